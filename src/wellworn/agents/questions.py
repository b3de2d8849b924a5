"""Which conditions are worth asking of a set of tasks. Outcomes play no part in the choice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, Protocol, TypeAlias

from wellworn.records.reflection import Condition, is_missing, is_number

FEWEST_ON_A_SIDE = 4

_MOST_FEATURES = 200
_MOST_VALUES = 12
_MOST_VALUES_TO_GROUP = 6
_LONGEST_VALUE = 80
_QUANTILES = 20

Family: TypeAlias = dict[Condition, float]
"""The conditions on one feature or partner, each with its relative prior weight."""


class Trial(Protocol):
    @property
    def features(self) -> dict[str, Any]: ...
    @property
    def partners(self) -> tuple[str, ...]: ...
    @property
    def value(self) -> float: ...


def families(trials: Sequence[Trial]) -> Iterator[Family]:
    columns: dict[str, list[Any]] = {}
    for trial in trials:
        for name, value in trial.features.items():
            if not is_missing(value):
                columns.setdefault(name, []).append(value)
    for name in sorted(columns, key=lambda name: -len(columns[name]))[:_MOST_FEATURES]:
        if family := _family(name, columns[name], len(trials)):
            yield family
    partners = Counter(partner for trial in trials for partner in trial.partners)
    for partner, count in partners.most_common(_MOST_FEATURES):
        if _divides(count, len(trials)):
            yield {Condition(partner, "partner"): 1.0}


def _family(name: str, values: list[Any], trials: int) -> Family:
    family = _thresholds(name, sorted(filter(is_number, values)))
    family |= _labels(name, Counter(filter(_is_label, values)))
    lists = (value for value in values if isinstance(value, list))
    members = Counter(m for items in lists for m in dict.fromkeys(filter(_is_label, items)))
    for member, count in members.most_common(_MOST_VALUES):
        if _divides(count, trials):
            family[Condition(name, "contains", member)] = 1.0
    if _divides(len(values), trials):
        family[Condition(name, "present")] = sum(family.values()) or 1.0
    return family


def _thresholds(name: str, numbers: list[float]) -> Family:
    """Cuts at evenly spaced ranks. Even splits weigh most, as they are the ones that can show."""
    cuts = {numbers[len(numbers) * q // _QUANTILES] for q in range(_QUANTILES)} if numbers else ()
    family = {}
    for cut in sorted(cuts):
        above = sum(number > cut for number in numbers)
        if _divides(above, len(numbers)):
            evenness = 4 * above * (len(numbers) - above) / len(numbers) ** 2
            family[Condition(name, "above", cut)] = evenness**4
    return family


def _labels(name: str, counts: Counter[Any]) -> Family:
    """Each label against the rest and, among few labels, each group against the rest."""
    common = [label for label, _ in counts.most_common(_MOST_VALUES)]
    if len(counts) == 2:
        common = [max(common, key=str)]  # Two labels are one question: "True", "yes".
    total = counts.total()
    family = {Condition(name, "equals", v): 1.0 for v in common if _divides(counts[v], total)}
    if len(counts) <= _MOST_VALUES_TO_GROUP and all(isinstance(label, str) for label in counts):
        groups = [g for g in _groups(sorted(counts)) if _divides(sum(counts[v] for v in g), total)]
        family |= {Condition(name, "among", group): len(counts) / len(groups) for group in groups}
    return family


def _groups(labels: list[str]) -> Iterator[tuple[str, ...]]:
    """The smaller side of each way to part the labels with at least two on a side."""
    for size in range(2, len(labels) // 2 + 1):
        for group in combinations(labels, size):
            if 2 * size < len(labels) or labels[0] in group:
                yield group


def _is_label(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and len(value) <= _LONGEST_VALUE)


def _divides(inside: int, total: int) -> bool:
    return min(inside, total - inside) >= FEWEST_ON_A_SIDE
