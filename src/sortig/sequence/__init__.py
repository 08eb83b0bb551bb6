"""A dataset as 2 bits a base, with masks."""
