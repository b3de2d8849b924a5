"""Joins the holes that hold one value into slots, names them, and finds where each comes from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wellworn.learn.skills.alignment import Column
from wellworn.learn.skills.templates import Hole, is_stated
from wellworn.learn.skills.traces import Trace, noun_of
from wellworn.learn.skills.wording import Token, find, is_filler, shape_of
from wellworn.records.skill import Shape, Slot

_AGREEMENT = 0.7
_PREPOSITIONS = {
    "from": "source",
    **dict.fromkeys(("to", "in", "into", "on", "onto", "at"), "target"),
    **dict.fromkeys(("with", "using"), "tool"),
}
_FLAG = re.compile(r"--([\w-]{2,})[ =]$")
_SHAPES = {"email": r"\S+@\S+", "url": r"https?://\S+", "path": r"\S*/\S+", "number": r"[\d.]+"}


@dataclass(frozen=True)
class Place:
    """Where a hole is."""

    hole: Hole
    step: int
    argument: str | None
    before: str
    """The fixed text just before it."""


@dataclass(frozen=True)
class Variable:
    """A slot, with the holes that it fills and its value in each trace."""

    slot: Slot
    holes: list[Hole]
    values: dict[int, str]


def variables(
    places: Sequence[Place], columns: Sequence[Column], traces: Sequence[Trace]
) -> list[Variable]:
    found: list[Variable] = []
    for group in _same_values(places, traces):
        values = {i: v for place in reversed(group) for i, v in place.hole.values.items()}
        name = _unique(_name(group, values, traces), [variable.slot.name for variable in found])
        if is_stated(group[0].hole, traces):
            spans = stated_spans(values, traces)
            slot = Slot(name, "task", shape=_shape([span.text for span in spans.values()]))
        elif step := _supplier(values, columns[: group[0].step]):
            slot = Slot(name, "step", step)
        else:
            slot = Slot(name, "choice")
        found.append(Variable(slot, [place.hole for place in group], values))
    return found


def stated_spans(values: dict[int, str], traces: Sequence[Trace]) -> dict[int, Token]:
    """Where each task gives its value."""
    return {i: span for i, value in values.items() if (span := traces[i].stated(value))}


def _same_values(places: Sequence[Place], traces: Sequence[Trace]) -> list[list[Place]]:
    """Groups in order of first use, each led by its fullest hole."""
    groups: list[list[Place]] = []
    for place in sorted(places, key=lambda place: -len(place.hole.values)):
        group = next((g for g in groups if _agree(g[0].hole, place.hole, traces)), None)
        if group is None:
            groups.append([place])
        else:
            group.append(place)
    return sorted(groups, key=lambda group: min(map(places.index, group)))


def _agree(first: Hole, second: Hole, traces: Sequence[Trace]) -> bool:
    pairs = [
        (v.lower(), second.values[i].lower()) for i, v in first.values.items() if i in second.values
    ]
    if is_stated(first, traces):
        pairs = [(noun_of(one), noun_of(other)) for one, other in pairs]
    return bool(pairs) and sum(one == other for one, other in pairs) >= _AGREEMENT * len(pairs)


def _supplier(values: dict[int, str], earlier: Sequence[Column]) -> int | None:
    """The number of the first step whose result usually shows the value."""
    for number, column in enumerate(earlier, 1):
        shown = sum(
            find(value, column.cells[i].call.observation) is not None
            and value.lower() not in column.cells[i].values
            for i, value in values.items()
            if i in column.cells
        )
        if shown >= 0.6 * len(values):
            return number
    return None


def _shape(values: list[str]) -> Shape:
    shapes = set(map(shape_of, values))
    return shapes.pop() if len(shapes) == 1 else "text" if "text" in shapes else "word"


def _name(group: list[Place], values: dict[int, str], traces: Sequence[Trace]) -> str:
    """The argument's name, else the word before it in the tasks or the steps, else its looks."""
    in_steps = [_last_word(place.before) for place in sorted(group, key=lambda p: -p.step)]
    in_tasks = [
        _last_word(traces[i].task[: span.start].partition(" ")[2])
        for i, span in stated_spans(values, traces).items()
    ]
    label = in_tasks[0] if len(in_tasks) == len(values) and len(set(in_tasks)) == 1 else ""
    is_id = _shape(list(values.values())) == "id"
    candidates = [
        *(place.argument for place in group),
        *(flag[1] for place in group if (flag := _FLAG.search(place.before))),
        *(word for word in (label, *in_steps) if is_id and len(word) > 2 and not is_filler(word)),
        *(
            n
            for n, shape in _SHAPES.items()
            if all(re.fullmatch(shape, v) for v in values.values())
        ),
        "name" if all(value.istitle() for value in values.values()) else None,
        *(role for word, role in _PREPOSITIONS.items() if word in in_steps),
        _PREPOSITIONS.get(label),
    ]
    names = (re.sub(r"\W+", "_", name).strip("_0123456789")[:32] for name in candidates if name)
    return next(filter(None, names), "item")


def _last_word(text: str) -> str:
    return next(reversed(re.findall(r"[^\W\d]+", text.lower())), "")


def _unique(name: str, taken: list[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(option for option in (name, *numbered) if option not in taken)
