"""How many credentials masking misses, and how much ordinary code it changes."""
