"""Facts: what is true of an entity, and since when.

| Step | Modules |
|---|---|
| Read claims in a text | `extractor`, `rules`; with a model, `enrichment` and `grounding` |
| File each under a fact | `filing`, `ledger`, `endings`, `aliases`, `comparison`, `rows` |
| Derive the fact | `timeline`, `projection`, `checkpoints`, `graph` |
| Say what still holds | `supersession`, `signs`, `doubt`, `profile` |
"""
