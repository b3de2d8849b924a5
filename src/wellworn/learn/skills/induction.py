"""The model-free proposer: a procedure from the steps that successful traces have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from wellworn.learn.skills import slots, templates
from wellworn.learn.skills.alignment import Column, align
from wellworn.learn.skills.pruning import useful_moves
from wellworn.learn.skills.slots import Place, Variable
from wellworn.learn.skills.templates import Hole, Template
from wellworn.learn.skills.traces import COMMAND, Trace
from wellworn.learn.skills.wording import (
    ANY_VALUE,
    atoms,
    is_code,
    is_filler,
    is_serial,
    replace_spans,
)
from wellworn.records.skill import SkillStep, Slot

MAX_STEPS = 24

_KEPT = 0.5
_REQUIRED = 0.75
_ALWAYS = 0.9
"""A tool call that writes needs this share of the successes, or else a condition."""
_REPEATED = 0.3
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Procedure:
    steps: tuple[SkillStep, ...]
    slots: tuple[Slot, ...]
    patterns: list[str]
    """Each trace's task, with slots in place of its values."""


def induce(traces: Sequence[Trace]) -> Procedure:
    columns, conditions = _worth_keeping(align(useful_moves(traces)), traces)
    fields = [_generalised(column, traces) for column in columns]
    places = [place for step, own in enumerate(fields) for place in _places(step, own, columns)]
    variables = slots.variables(places, columns, traces)
    names = {hole: variable.slot.name for variable in variables for hole in variable.holes}
    steps = tuple(
        _step(column, {name: _filled(t, names) for name, t in own.items()}, conditions, len(traces))
        for column, own in zip(columns, fields, strict=True)
    )
    return Procedure(steps, tuple(v.slot for v in variables), _patterns(traces, variables))


def _worth_keeping(
    columns: list[Column], traces: Sequence[Trace]
) -> tuple[list[Column], dict[Column, str]]:
    """The steps that most traces took, and the rarer ones that an observation called for."""
    kept: list[Column] = []
    conditions = {}
    for column in columns:
        share = len(column.cells) / len(traces)
        if kept and share < _REQUIRED and kept[-1].operation == column.operation:
            continue
        if share < 1 and (condition := _condition(column, kept[-1:], traces)):
            conditions[column] = condition
        call = next(iter(column.cells.values())).call
        is_write = call.writes and (call.tool is not None or call.is_on_machine)
        if share >= (_ALWAYS if is_write else _KEPT) or column in conditions:
            kept.append(column)
    most_usual = set(sorted(kept, key=lambda column: -len(column.cells))[:MAX_STEPS])
    return [column for column in kept if column in most_usual], conditions


def _condition(column: Column, before: list[Column], traces: Sequence[Trace]) -> str | None:
    """A word in the last result, or else in the task, that foretells whether this step is taken."""
    results = {i: move.call.observation for last in before for i, move in last.cells.items()}
    values = {atom for move in column.cells.values() for v in move.values for atom in atoms(v)}

    def telling(texts: dict[int, str], ignored: set[str]) -> str | None:
        taken = [text for i, text in texts.items() if i in column.cells]
        skipped = [text for i, text in texts.items() if i not in column.cells]
        return telling_word(taken, skipped, ignored)

    return telling(results, values) or telling({i: t.task for i, t in enumerate(traces)}, set())


def telling_word(present: list[str], absent: list[str], ignored: set[str]) -> str | None:
    """A word that nearly all of one set of texts have, and nearly none of the other.

    The more words there are to choose from, the stronger the evidence has to be.
    """
    if min(len(present), len(absent)) < 2:
        return None
    counts, others = (
        Counter(atom for text in texts for atom in dict.fromkeys(atoms(text)))
        for texts in (present, absent)
    )
    telling = [
        word
        for word, count in counts.most_common()
        if count >= 0.85 * len(present) and others[word] <= 0.15 * len(absent)
        if word not in ignored and not is_code(word) and not is_filler(word)
        if chance(count, len(present), others[word], len(absent)) * len(counts) <= SIGNIFICANT
    ]
    # Long results differ in many words by chance, and then none of them means anything.
    return telling[0] if 0 < len(telling) <= 3 else None


def chance(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The chance that so many of all the hits fall in the first group: Fisher's exact test."""
    total = hits + other_hits
    ways = sum(comb(size, k) * comb(other_size, total - k) for k in range(hits, total + 1))
    return ways / comb(size + other_size, total)


def _generalised(column: Column, traces: Sequence[Trace]) -> dict[str, Template]:
    calls = {i: move.call for i, move in column.cells.items()}
    commands = {call.command for call in calls.values()}
    counts = Counter(name for call in calls.values() for name in call.fields)
    fields = {}
    for name in (name for name, count in counts.items() if count > len(calls) / 2):
        texts = {i: call.fields[name] for i, call in calls.items() if name in call.fields}
        if name in commands:
            fields[name] = templates.of_command(texts, traces, column.operation[1:])
        else:
            fields[name] = templates.of_argument(texts, traces)
    return fields


def _places(step: int, fields: dict[str, Template], columns: list[Column]) -> list[Place]:
    commands = {move.call.command for move in columns[step].cells.values()}
    places = []
    for name, template in fields.items():
        is_whole = name not in commands and sum(isinstance(p, Hole) for p in template) == 1
        for index, part in enumerate(template):
            if isinstance(part, Hole):
                before = "".join(p for p in template[:index] if isinstance(p, str))
                places.append(Place(part, step, name if is_whole else None, before))
    return places


def _filled(template: Template, names: dict[Hole, str]) -> str:
    return "".join(part if isinstance(part, str) else f"<{names[part]}>" for part in template)


def _step(
    column: Column, fields: dict[str, str], conditions: dict[Column, str], count: int
) -> SkillStep:
    moves = column.cells.values()
    tool = next(iter(moves)).call.tool
    is_command = COMMAND in fields
    return SkillStep(
        action=fields[COMMAND] if is_command else tool or column.operation[0],
        arguments=None if is_command else fields,
        condition=conditions.get(column),
        optional=column not in conditions and len(moves) < _REQUIRED * count,
        repeat=sum(move.retried for move in moves) >= max(1, _REPEATED * len(moves)),
    )


def _patterns(traces: Sequence[Trace], variables: list[Variable]) -> list[str]:
    spans = {
        variable.slot.name: slots.stated_spans(variable.values, traces)
        for variable in variables
        if variable.slot.source == "task"
    }
    universal = set.intersection(*({t.key for t in trace.task_tokens} for trace in traces))
    patterns = []
    for i, trace in enumerate(traces):
        named = {own[i]: f"<{name}>" for name, own in spans.items() if i in own}
        others = {
            token: ANY_VALUE
            for token in trace.particulars
            if is_serial(token.text) or token.key not in universal
            if not any(span.start < token.stop and token.start < span.stop for span in named)
        }
        pattern = replace_spans(trace.task, named | others)
        while (pair := f"{ANY_VALUE} {ANY_VALUE}") in pattern:
            pattern = pattern.replace(pair, ANY_VALUE)
        patterns.append(pattern.rstrip(".!? "))
    return patterns
