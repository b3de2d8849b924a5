"""Finds the statements that later ones replace. `supersession.py` keeps the marks."""
