"""Benchmarks. Each runs as `python -m benchmarks.<feature>.<script> PATH_TO_DATA`."""
