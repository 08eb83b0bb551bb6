"""Reads the stored products: dumps, searches and the Python API."""
