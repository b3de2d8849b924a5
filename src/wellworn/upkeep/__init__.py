"""Looking after one scope: reading its records unranked, and its stored settings."""
