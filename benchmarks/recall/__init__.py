"""How well and how fast recall finds evidence."""
