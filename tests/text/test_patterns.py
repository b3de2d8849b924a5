"""Regular expressions must match alike on every Python that we support."""

import re
from pathlib import Path

import wellworn

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_is_repeated_possessively():
    """Before Python 3.11.5, `(?:ab?c)*+` matches "a". Write `(?>(?:ab?c)*)` instead."""
    paths = list(Path(wellworn.__file__).parent.rglob("*.py"))
    assert paths
    assert [path.name for path in paths if POSSESSIVE_GROUP.search(path.read_text("utf-8"))] == []
