"""Reads a row's fields by meaning, however its author spelled their names and values."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.imports.items import Row

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d+)?(?:[eE][+-]?\d{1,3})?")
# "1,234" could be either of two numbers, so one separator before three digits settles nothing.
_THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3}){0,3}(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "n/a", "#n/a", "nan", "null", "-", "#div/0!", "#value!", "#ref!", "#num!"}


@lru_cache(maxsize=1024)
def field_name(written: str) -> str:
    """`Created At`, `createdAt` and `created-at` are all `created_at`."""
    return _WORD_BREAK.sub("_", unicodedata.normalize("NFKC", written).strip()).lower()


def keyword(value: object) -> str:
    """A value from a small vocabulary, such as a role, however it was typed."""
    return unicodedata.normalize("NFKC", str(value)).strip().rstrip(".!").casefold()


def label(value: object) -> str | None:
    """A name or an id as text, composed so that equal names compare equal."""
    if isinstance(value, Mapping):
        value = next(filter(None, map(value.get, ("name", "username", "role", "uuid", "id"))), None)
    if value is None or isinstance(value, list | Mapping):
        return None
    return unicodedata.normalize("NFC", str(value)).strip() or None


def mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def cell_value(cell: str) -> Any:
    """What a table's cell stands for: nothing, a truth value, a number, or its text."""
    plain = unicodedata.normalize("NFKC", cell).strip()
    if plain.lower() in _MISSING:
        return None
    if plain.lower() in ("true", "false"):
        return plain.lower() == "true"
    if _THOUSANDS_OR_DECIMAL.fullmatch(plain):
        return cell
    if not _NUMBER.fullmatch(plain) and (grouped := _GROUPED_NUMBER.fullmatch(plain)):
        plain = plain.replace(grouped[1], "")
    if not _NUMBER.fullmatch(plain):
        return cell
    number = float(plain.replace(",", "."))
    if not math.isfinite(number):
        return cell
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


class Fields:
    """A row's fields. Each is taken once, so what is left at the end is the row's extras."""

    def __init__(self, row: Row) -> None:
        self._from_table = row.from_table
        self._left = {field_name(name): (name, value) for name, value in row.fields.items()}

    def take(self, *names: str) -> Any:
        """The value of the first of `names` that has one."""
        for name in names:
            _, value = self._left.pop(name, (name, None))
            if value is not None and value != "":
                return value
        return None

    def label(self, *names: str) -> str | None:
        return label(self.take(*names))

    def structure(self, *names: str) -> Any:
        """A list or an object, which a table holds as JSON in one cell."""
        value = self.take(*names)
        if not (isinstance(value, str) and re.match(r'\{\s*["}]|\[\s*["{\]]', value)):
            return value
        try:
            return json.loads(value, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            raise InvalidInput(f"its {names[0]} field is not valid JSON") from None

    def extras(self) -> dict[str, Any]:
        """The fields that were not taken, under their own names."""
        left = dict(self._left.values())
        if self._from_table:
            left = {name: cell_value(cell) for name, cell in left.items()}
        return {name: value for name, value in left.items() if value is not None}
