"""Lessons end to end: a model works in a toy repository, with and without memory."""
