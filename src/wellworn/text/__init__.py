"""Pure functions over text: terms, dates, secrets, passages and token counts."""
