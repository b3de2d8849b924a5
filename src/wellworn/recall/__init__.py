"""Recall: from a query to a ranked, packed context."""
