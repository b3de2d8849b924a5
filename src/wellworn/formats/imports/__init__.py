"""Readers for what `ingest` imports. They know nothing of the store.

`sources` finds the files, `json_rows` and `table_rows` cut them into rows, and `detect` picks the
reader that turns those rows into messages and runs.
"""
