"""Adapters for harnesses and frameworks."""
