"""What commands and rules share: the results that a config calls for, and the care of their folder."""
