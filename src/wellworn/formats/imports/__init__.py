"""Readers for what `ingest` imports. They know nothing of the store.

`sources` finds the files, `rows` cuts them into rows, and `detect` picks the reader that
turns those rows into messages and runs.
"""
