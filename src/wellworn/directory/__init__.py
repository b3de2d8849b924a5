"""The Agent Memory directory: memory as a folder of Markdown."""
