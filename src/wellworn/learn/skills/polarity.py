"""The small words that turn a task into another one, and that terms and embedders overlook."""

import re

_PAIRS = {"on": "off", "up": "down", "in": "out", "before": "after", "with": "without"}
OPPOSITES = _PAIRS | {other: one for one, other in _PAIRS.items()}

_STANCES = {
    "forbids": re.compile(r"^(?:please )?(?:don['’]?t|do not|never)\b(?! forget)"),
    "limits": re.compile(r"\b(?:except|excluding|but not|apart from|other than)\b"),
    "asks": re.compile(
        r"^(?:what|where|when|who|why|which|is|was|did|has)\b"
        r"(?!.*\b(?:steps?|procedure|process|way|should|(?:do|can) (?:i|we))\b)"
    ),
}
STANCES = frozenset(_STANCES)


def polarity_of(text: str) -> frozenset[str]:
    lowered = text.lower()
    stances = (name for name, pattern in _STANCES.items() if pattern.search(lowered))
    return frozenset(stances).union(OPPOSITES.keys() & re.findall(r"[a-z]+", lowered))
