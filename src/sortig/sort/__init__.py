"""Sorts every window of a packed reference, one range of keys at a time."""
