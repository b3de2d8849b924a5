"""The sentence splitter."""

import re

_NO_TITLE = r"(?<!\b[DM]r\.)(?<!\bM[st]\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!\b[A-Z]\.)"
# German writes a day with a full stop, as in "14. März".
_GERMAN_MONTH = "Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
_END = re.compile(
    rf"""(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.){_NO_TITLE}\s+(?!(?<=\d\.\ )(?:{_GERMAN_MONTH})\b)
    | (?<=[.!?]["')\]])\s+ | (?<=[。！？]) | \n""",
    re.VERBOSE | re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """A line's end is a sentence's too. "Dr.", an initial and a list item's number are not."""
    return [stripped for part in _END.split(text) if (stripped := part.strip())]
