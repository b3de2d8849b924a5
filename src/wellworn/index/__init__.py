"""The per-scope search index: NumPy arrays built from the passages in the store."""
