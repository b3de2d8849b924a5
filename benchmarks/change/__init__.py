"""Statements that change: model-written sets, and how recall does on them."""
