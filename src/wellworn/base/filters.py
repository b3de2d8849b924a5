"""The `where` filter on metadata: equality, membership and ranges."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from wellworn.base.checks import checked_data
from wellworn.errors import InvalidInput


@dataclass(frozen=True)
class FieldTest:
    field: str
    operator: str
    operand: Any

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        return _OPERATORS[self.operator](_look_up(metadata, self.field), self.operand)

    @property
    def marks(self) -> list[str] | None:
        """Index keys, one of which any match has (see `marks_in`). `None` if no index can help."""
        options = {"eq": [self.operand], "in": self.operand}.get(self.operator)
        if options is None or not all(isinstance(o, str | int | float) for o in options):
            return None
        return [_mark(self.field, option) for option in options]


@dataclass(frozen=True)
class Filter:
    """All of its conditions must hold. A missing field counts as `None`."""

    conditions: tuple[FieldTest, ...] = ()

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        return all(condition.matches(metadata) for condition in self.conditions)


Where: TypeAlias = Mapping[str, Any]


def parse_where(where: Where | None) -> Filter:
    """Reads `{"team": "ops", "tier": [1, 2], "cost": {"gte": 5, "lt": 9}, "repo.name": "api"}`."""
    conditions = []
    for field, test in checked_data(where, "where").items():
        if not isinstance(test, dict):
            test = {"in" if isinstance(test, list) else "eq": test}
        if not test:
            raise InvalidInput(f"where has no condition for {field!r}. Give a value to match.")
        conditions += [_field_test(field, name, operand) for name, operand in test.items()]
    return Filter(tuple(conditions))


def marks_in(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The index keys of some metadata: "field=value" for each plain value that it holds."""
    for name, value in metadata.items():
        if isinstance(value, dict):
            yield from marks_in(value, f"{prefix}{name}.")
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, str | int | float):
                yield _mark(prefix + name, entry)


def _mark(field: str, value: str | float) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return f"{field}={int(value) if is_whole else value}"


def _field_test(field: str, name: str, operand: Any) -> FieldTest:
    name = name.removeprefix("$")
    if name not in _OPERATORS:
        raise InvalidInput(
            f"where has an unknown operator {name!r:.40} for {field!r:.40}. Use one of: "
            f"{', '.join(_OPERATORS)}; name a nested field with dots, as in 'repo.name'."
        )
    if name == "in" and not isinstance(operand, list):
        raise InvalidInput(f"where needs a list after 'in' for {field!r:.40}.")
    if name in _RANGES and type(operand) not in (int, float, str):
        raise InvalidInput(
            f"where needs a number, string or date after {name!r} for {field!r:.40}."
        )
    return FieldTest(field, name, operand)


def _look_up(metadata: Mapping[str, Any], field: str) -> Any:
    if field in metadata:
        return metadata[field]
    value: Any = metadata
    for part in field.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _equal(value: Any, wanted: Any) -> bool:
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def _holds(value: Any, wanted: Any) -> bool:
    """Equal, or one of the entries of a list such as tags."""
    if _equal(value, wanted):
        return True
    return isinstance(value, list) and any(_equal(entry, wanted) for entry in value)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def test(value: Any, bound: Any) -> bool:
        comparable = (str,) if isinstance(bound, str) else (int, float)
        return type(value) in comparable and compare(value, bound)

    return test


_RANGES = ("gt", "gte", "lt", "lte")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _holds,
    "ne": lambda value, wanted: not _holds(value, wanted),
    "in": lambda value, options: any(_holds(value, option) for option in options),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
}
