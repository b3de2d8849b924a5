"""The stamp that a chat channel or a gateway puts before a message, such as `[Mon 12:34 EDT]`."""

import re

# Only brackets with a time of day in them: "[draft]" and "[1] see above" are the writer's own.
_ENVELOPE = re.compile(
    r"(?:\s{0,4}\[(?=[^\]\n]{0,120}(?<![\d:])(?:[01]?\d|2[0-3]):[0-5]\d(?!\d))[^\]\n]{4,160}\]"
    r"(?!\()[:\s]{0,4}){1,3}(?=\S)"
)


def envelope_length(text: str) -> int:
    found = _ENVELOPE.match(text)
    return found.end() if found else 0


def without_envelope(text: str) -> str:
    """What was said. The stamp is stored with it, but is not searched, read or shown."""
    return text[envelope_length(text) :]
