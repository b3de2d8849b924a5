"""How well a language model answers with what a memory gives it."""
