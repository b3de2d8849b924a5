"""Facts: what is true of an entity, and since when.

| Step | Modules |
|---|---|
| Read claims in a text | `extractor`, `rules`; with a model, `enrichment` and `grounding` |
| File each `claim` under a fact | `filing`, `ledger`, `endings` |
| Derive the fact | `timeline`, `projection`, `graph` |
| Say what still holds | `supersession`, `change`, `doubt`, `profile` |
"""
