"""Data loaders and an embedding cache that the benchmarks share."""
