"""Embedders and language models: the two protocols and their adapters."""
