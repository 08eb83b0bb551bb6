"""What the rules in `rules/` and their scripts call."""
