"""The model-free extractor: plain English statements, read by patterns that are data.

`sincerity` keeps what the speaker asserts. `reader` finds whom each clause is about and makes the
claims, with `patterns` to match what is said of them and to read the values.
"""
