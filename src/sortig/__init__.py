"""Sorts every substring of a DNA dataset, and reads the results."""
