"""Finds what varies between aligned steps, and makes it a skill's slots.

What the traces share in one field of a step stays, and the rest become *holes*. The holes that hold
one value are joined into a slot, which is then named and traced to its source.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from wellworn.learn.skills.alignment import Column
from wellworn.learn.skills.traces import (
    MAX_FIELD_CHARS,
    Token,
    Trace,
    atoms,
    find_value,
    is_code,
    is_filler_word,
    is_serial,
    noun_of,
    shape_of,
    tokens,
    units,
)
from wellworn.records import Shape, Slot

_Form = TypeVar("_Form")
Texts: TypeAlias = Mapping[int, str]
"""By the position of the trace."""

_USUAL = 0.8
_MOST = 0.6
_GAP = ""

_AGREEMENT = 0.7
_PREPOSITIONS = {
    "from": "source",
    **dict.fromkeys(("to", "in", "into", "on", "onto", "at"), "target"),
    **dict.fromkeys(("with", "using"), "tool"),
}
_FLAG = re.compile(r"--([\w-]{2,})[ =]$")
_VERSION = re.compile(r"v?\d+\.\d+\.\d{1,3}(?:-\w[\w.]*)?")
_SHAPES = {"email": r"\S+@\S+", "url": r"https?://\S+", "path": r"\S*/\S+", "number": r"[\d.]+"}


@dataclass(eq=False)
class Hole:
    """What stood in one place of a step, in each trace."""

    values: Texts


Template: TypeAlias = list[str | Hole]


def command_template(texts: Texts, traces: Sequence[Trace], name: Sequence[str]) -> Template:
    """`name` holds the words of the command's operation, which are never holes."""
    split = {i: units(text, traces[i].numbers) for i, text in texts.items()}
    heads = {own[0].key for own in split.values() if own}
    named = heads.union(name)
    return (
        _around(texts, split, named | _fixed_words(split, traces), traces)
        or _around(texts, split, heads, traces)
        or [Hole(texts)]
    )


def argument_template(texts: Texts, traces: Sequence[Trace]) -> Template:
    """An argument is one value, unless it is a fixed phrase around values of the task."""
    split = {i: tokens(text) for i, text in texts.items()}
    whole = max(map(len, texts.values())) > MAX_FIELD_CHARS or _all_stated(texts, traces)
    if whole and len(set(texts.values())) > 1:
        return [Hole(texts)]
    template = _around(texts, split, _fixed_words(split, traces), traces) or [Hole(texts)]
    holes = [part for part in template if isinstance(part, Hole)]
    is_bare = not any(isinstance(part, str) and part.strip('[]" ') for part in template)
    if all(_is_stated(hole, traces) for hole in holes) or (is_bare and len(holes) == 1):
        return template
    return [Hole(texts)]


def _is_stated(hole: Hole, traces: Sequence[Trace]) -> bool:
    """Whether the task usually gives this value."""
    stated = sum(traces[i].stated(value) is not None for i, value in hole.values.items())
    return stated >= _MOST * len(hole.values)


def is_peculiar(word: str, trace: Trace) -> bool:
    """Whether it is an id that the episode was told, and so no constant however often it recurs."""
    if not is_serial(word):
        return False
    return any(find_value(word, text) for text in (trace.task, *_earlier_observations(word, trace)))


def _earlier_observations(word: str, trace: Trace) -> list[str]:
    """The observations that came before the trace first used `word`."""
    news = []
    for call in trace.calls:
        if any(find_value(word, text) for text in call.fields.values()):
            break
        news.append(call.observation)
    return news


def _all_stated(texts: Texts, traces: Sequence[Trace]) -> bool:
    return all(find_value(text, traces[i].task) for i, text in texts.items())


def _fixed_words(split: Mapping[int, list[Token]], traces: Sequence[Trace]) -> set[str]:
    users: dict[str, list[Trace]] = {}
    for i, own in split.items():
        for key in {token.key for token in own}:
            users.setdefault(key, []).append(traces[i])
    return {
        key
        for key, seen in users.items()
        if len(seen) >= _USUAL * len(split) and _is_constant(key, seen, traces)
    }


def _is_constant(word: str, users: list[Trace], traces: Sequence[Trace]) -> bool:
    """A usual word is still a value if it comes from tasks, and other tasks say something else."""
    if any(is_peculiar(word, trace) for trace in users):
        return False
    given = [any(find_value(value.text, word) for value in trace.values) for trace in users]
    return not all(given) or len(users) == len(traces)


def _commonest(shapes: Mapping[int, _Form]) -> list[int]:
    """The positions that have the commonest shape."""
    shape, _ = Counter(shapes.values()).most_common(1)[0]
    return [i for i, own in shapes.items() if own == shape]


def _around(
    texts: Texts, split: Mapping[int, list[Token]], fixed: set[str], traces: Sequence[Trace]
) -> Template | None:
    """The commonest arrangement of the fixed words, with the gaps between them generalised."""
    runs = {i: _runs(own, fixed) for i, own in split.items()}
    members = _commonest({i: tuple(run.text for run in own) for i, own in runs.items()})
    if len(members) < min(len(texts), max(2, 0.4 * len(texts))):
        return None
    model, position = texts[members[0]], 0
    template: Template = []
    for index, run in enumerate(runs[members[0]]):
        if run.text == _GAP:
            cells = {i: texts[i][runs[i][index].start : runs[i][index].stop] for i in members}
            template += [model[position : run.start], *_gap(cells, traces)]
            position = run.stop
    return [*template, model[position:]]


def _runs(own: list[Token], fixed: set[str]) -> list[Token]:
    """The fixed words, and one gap for each stretch of others. A quotation is a gap by itself."""
    runs: list[Token] = []
    for token in own:
        if token.key in fixed:
            runs.append(token._replace(text=token.key))
        elif runs and runs[-1].text == _GAP and not (token.quoted or runs[-1].quoted):
            runs[-1] = runs[-1]._replace(stop=token.stop)
        else:
            runs.append(token._replace(text=_GAP))
    return runs


def _gap(cells: Texts, traces: Sequence[Trace]) -> Template:
    nouns = {noun_of(cell) for cell in cells.values()}
    numbered = all(noun_of(cell) != cell for cell in cells.values())
    if numbered and len(nouns) == 1 and len(cells) > 1 and len(set(cells.values())) > 1:
        (noun,) = nouns
        if len(cells) == len(traces) or not _is_stated(Hole(cells), traces):
            return [f"{noun} ", Hole({i: cell.split()[-1] for i, cell in cells.items()})]
    if _is_stated(Hole(cells), traces):
        return _words_and_codes(cells, traces) or [Hole(cells)]
    return _side_by_side(cells, traces) or _embedded(cells, traces) or [Hole(cells)]


def _words_and_codes(cells: Texts, traces: Sequence[Trace]) -> Template | None:
    """In the message `Release 1.2.0` only the code is a value, though the task has both words."""
    template = _embedded(cells, traces) if all(" " in cell for cell in cells.values()) else None
    values = (v for part in template or () if isinstance(part, Hole) for v in part.values.values())
    return template if all(map(is_code, values)) else None


def _side_by_side(cells: Texts, traces: Sequence[Trace]) -> Template | None:
    """Several values in a row, as in `cp a.txt b.txt`."""
    split = {i: cell.split() for i, cell in cells.items()}
    widths = {len(words) for words in split.values()}
    separate = all(
        noun_of(cells[i]) == cells[i] and (is_code(word) or traces[i].stated(word))
        for i, words in split.items()
        for word in words
    )
    if len(widths) > 1 or widths == {1} or not separate:
        return None
    template: Template = []
    for index in range(widths.pop()):
        own = {i: words[index] for i, words in split.items()}
        word, *others = set(own.values())
        template += [" ", *(_gap(own, traces) if others or is_serial(word) else [word])]
    return template[1:]


def _embedded(cells: Texts, traces: Sequence[Trace]) -> Template | None:
    """Values of the task inside fixed text, as in `deployment/<service>`."""
    everywhere = set.intersection(*(set(atoms(cell)) for cell in cells.values()))
    pieces = {i: _cut_at_values(cell, traces[i], everywhere) for i, cell in cells.items()}
    members = _commonest({i: tuple(own[::2]) for i, own in pieces.items()})
    model = pieces[members[0]]
    if len(model) == 1 or len(members) < max(2, _MOST * len(cells)):
        return None
    return [
        Hole({i: pieces[i][index] for i in members}) if index % 2 else piece
        for index, piece in enumerate(model)
    ]


def _cut_at_values(cell: str, trace: Trace, everywhere: set[str]) -> list[str]:
    """Fixed text and values of the task, by turns."""
    varying = (
        token.text
        for token in trace.values
        if is_serial(token.text)
        or _VERSION.fullmatch(token.text)  # 1.0.0 has no digit that 1.1.0 lacks.
        or not everywhere.issuperset(atoms(token.text))
    )
    spans = sorted(
        filter(None, (find_value(value, cell) for value in varying)), key=lambda s: s.start
    )
    pieces, position = [], 0
    for span in spans:
        if span.start >= position:
            pieces += [cell[position : span.start], span.text]
            position = span.stop
    return [*pieces, cell[position:]]


# From holes to slots


@dataclass(frozen=True)
class HolePosition:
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


def find_variables(
    places: Sequence[HolePosition], columns: Sequence[Column], traces: Sequence[Trace]
) -> list[Variable]:
    found: list[Variable] = []
    for group in _same_values(places, traces):
        values = {i: v for place in reversed(group) for i, v in place.hole.values.items()}
        name = _unique(_name(group, values, traces), [variable.slot.name for variable in found])
        if _is_stated(group[0].hole, traces):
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


def _same_values(
    places: Sequence[HolePosition], traces: Sequence[Trace]
) -> list[list[HolePosition]]:
    """Groups in order of first use, each led by its fullest hole."""
    groups: list[list[HolePosition]] = []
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
    if _is_stated(first, traces):
        pairs = [(noun_of(one), noun_of(other)) for one, other in pairs]
    return bool(pairs) and sum(one == other for one, other in pairs) >= _AGREEMENT * len(pairs)


def _supplier(values: dict[int, str], earlier: Sequence[Column]) -> int | None:
    """The number of the first step whose result usually shows the value."""
    for number, column in enumerate(earlier, 1):
        shown = sum(
            find_value(value, column.cells[i].call.observation) is not None
            and value.lower() not in column.cells[i].values
            for i, value in values.items()
            if i in column.cells
        )
        if shown >= 0.6 * len(values):
            return number
    return None


def _shape(values: list[str]) -> Shape:
    shapes = set(map(shape_of, values))
    if len(shapes) == 1:
        return shapes.pop()
    return "text" if "text" in shapes else "word"


def _name(group: list[HolePosition], values: dict[int, str], traces: Sequence[Trace]) -> str:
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
        "version" if all(map(_VERSION.fullmatch, values.values())) else None,
        *(
            word
            for word in (label, *in_steps)
            if is_id and len(word) > 2 and not is_filler_word(word)
        ),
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
