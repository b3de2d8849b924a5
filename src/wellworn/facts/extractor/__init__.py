"""The model-free extractor: plain English statements, read by patterns that are data.

`sincerity` keeps what the speaker asserts, `clauses` finds who each clause is about, `patterns`
matches what is said of them, and `values` reads the values. `reader` puts the four together.
"""
