"""Benchmarks of facts and the entity graph."""
