"""Rules: the user's standing instructions and constraints, kept as facts in their own words."""
