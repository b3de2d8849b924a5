"""Writes a whole skill from episodes without a model: its steps, its trigger and its warnings."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb
from statistics import fmean

from wellworn.learn.lesson_text import author_mark, is_old_remark
from wellworn.learn.skills import procedures
from wellworn.learn.skills.alignment import Column, align, useful_moves
from wellworn.learn.skills.particulars import Particulars
from wellworn.learn.skills.procedures import extras, follows, performs, skipped
from wellworn.learn.skills.slots import (
    Hole,
    HolePosition,
    Template,
    Variable,
    argument_template,
    command_template,
    find_variables,
    stated_spans,
)
from wellworn.learn.skills.traces import (
    ANY_VALUE,
    COMMAND,
    HIDDEN,
    SLOT,
    Trace,
    TracedCall,
    atoms,
    cue_terms,
    excerpt,
    is_code,
    is_filler_word,
    is_serial,
    replace_spans,
    tokens,
)
from wellworn.learn.skills.triggers import SHORT_WORDING
from wellworn.records import Skill, SkillStep, Slot
from wellworn.text.spans import slug

MAX_STEPS = 24

_KEPT = 0.5
_REQUIRED = 0.75
_ALWAYS = 0.9
"""A tool call that writes needs this share of the successes, or else a condition."""
_REPEATED = 0.3
_SIGNIFICANT = 0.05

MAX_PATTERNS = 24
_MAX_PITFALLS = 5

_MAX_CUES = 60
_DESCRIPTION_CHARS = 100
_NAME_WORDS = 4
_USUAL = 0.75
_LESSON_CHARS = 240
_STEP_CHARS = 80
_RARE = 0.15
_MAX_LESSONS = 3

_ERROR_CHARS = 140
_CALL_CHARS = 100
_LOOP = 3


def draft(base: Skill, successes: Sequence[Trace], failures: Sequence[Trace] = ()) -> Skill:
    """A skill from these episodes, with nothing in it that belongs to one case.

    `base` gives the identity and, in a revision, the wordings that were learned earlier.
    """
    procedure = induce(successes)
    counts = _patterns(procedure, successes)
    cues = _cues(counts)
    ranked = sorted(counts, key=lambda text: (-counts[text], -_typicality(text, cues)))
    stated = [slot.name for slot in procedure.slots if slot.source == "task"]
    patterns = _with_earlier(ranked, base, stated, refused=set(procedure.patterns) - set(counts))
    needs = [f"{', '.join(stated)} from the task"] if stated else []
    skill = replace(
        base,
        name=base.name or _name(ranked[0], cues),
        description=excerpt(ranked[0], _DESCRIPTION_CHARS),
        preconditions=(*needs, *_preconditions(procedure.steps, successes, failures)),
        procedure=procedure.steps,
        slots=procedure.slots,
        pitfalls=_pitfalls(procedure.steps, successes, failures),
        patterns=patterns,
        cues=cues,
        origin="aligned",
    )
    skill = procedures.with_text(Particulars([*successes, *failures]).removed_from(skill))
    is_shared = any(trace.is_shared for trace in (*successes, *failures))
    return Skill.from_json(HIDDEN.sub(ANY_VALUE, skill.to_json())) if is_shared else skill


@dataclass(frozen=True)
class Procedure:
    steps: tuple[SkillStep, ...]
    slots: tuple[Slot, ...]
    patterns: list[str]
    """Each trace's task, with slots in place of its values."""


def _patterns(procedure: Procedure, successes: Sequence[Trace]) -> Counter[str]:
    """The wordings of the tasks that the procedure completes, and how often each occurred."""
    traces: dict[str, list[Trace]] = {}
    spellings: dict[str, str] = {}
    for pattern, trace in zip(procedure.patterns, successes, strict=True):
        if follows(trace, procedure.steps):
            traces.setdefault(spellings.setdefault(pattern.lower(), pattern), []).append(trace)
    complete = {p: len(own) for p, own in traces.items() if not _asks_more(p, own, procedure)}
    commonest = max(map(len, traces.values()), default=0)
    leading = {p: len(own) for p, own in traces.items() if 2 * len(own) > len(successes)}
    fallback = {p: len(own) for p, own in traces.items() if len(own) == commonest}
    return Counter((complete | leading) or fallback or procedure.patterns)


def _asks_more(pattern: str, traces: list[Trace], procedure: Procedure) -> bool:
    """Whether a short wording always took a further step, and so is another task."""
    if len(cue_terms(pattern)) > SHORT_WORDING:
        return False
    heads = Counter(h for t in traces for h in {call.head for call in extras(t, procedure.steps)})
    return any(count >= _USUAL * len(traces) for count in heads.values())


def _with_earlier(
    ranked: list[str], base: Skill, stated: list[str], refused: set[str]
) -> tuple[str, ...]:
    """Wordings stay known after their episodes have left the sample, while their slots do."""
    known = {*stated, ANY_VALUE[1:-1]}
    earlier = [p for p in base.patterns if p not in refused and known >= set(SLOT.findall(p))]
    spellings = {pattern.lower(): pattern for pattern in (*ranked, *earlier)}
    return tuple(spellings.values())[:MAX_PATTERNS]


def _cues(patterns: Counter[str]) -> dict[str, float]:
    """The commonest terms of the tasks, each with the share of tasks that have it."""
    counts = Counter(term for pattern in patterns.elements() for term in cue_terms(pattern))
    return {term: round(n / patterns.total(), 3) for term, n in counts.most_common(_MAX_CUES)}


def _typicality(pattern: str, cues: dict[str, float]) -> float:
    return fmean([cues.get(term, 0) for term in cue_terms(pattern)] or [0])


def _name(pattern: str, cues: dict[str, float]) -> str:
    """The most usual words of the most usual wording, in their order."""
    found = re.findall(r"\w+(?:['’]\w+)?", SLOT.sub(" ", pattern).lower())
    words = list(dict.fromkeys(word for word in found if cue_terms(word)))
    usual = sorted(words, key=lambda word: -cues.get(cue_terms(word)[0], 0))[:_NAME_WORDS]
    return slug(" ".join(word for word in words if word in usual), "task")


def _pitfalls(
    procedure: Sequence[SkillStep], successes: Sequence[Trace], failures: Sequence[Trace]
) -> tuple[str, ...]:
    found = [
        *_lessons([*reversed(failures), *reversed(successes)]),
        *_omissions(procedure, successes, failures),
        *_missteps(successes, failures),
    ]
    return tuple(found[:_MAX_PITFALLS])


def _preconditions(
    procedure: Sequence[SkillStep], successes: Sequence[Trace], failures: Sequence[Trace]
) -> Iterator[str]:
    """What a step showed in the successes and did not show in the failures."""
    for step in procedure[:-1]:
        won, lost = (_results(step, traces) for traces in (successes, failures))
        if word := _predictive_word(won, lost, set()):
            yield f'`{excerpt(step.action, _STEP_CHARS)}` shows "{word}"'
            return


def _results(step: SkillStep, traces: Sequence[Trace]) -> list[str]:
    own = ([c for c in t.calls if not c.failed and performs(c, step)] for t in traces)
    return [calls[-1].observation for calls in own if calls]


def _lessons(traces: Sequence[Trace]) -> list[str]:
    """The commonest of the episodes' own lessons, without the ids of single episodes."""
    taught = [(t.episode, t.lesson) for t in traces if t.lesson and not is_old_remark(t.lesson)]
    if not taught:
        return []
    particulars = set[str]().union(*(trace.identifiers for trace in traces))
    counts = Counter(
        _masked(excerpt(text, _LESSON_CHARS), particulars) + author_mark(episode, "lesson")
        for episode, text in taught
    )
    return [text for text, _ in counts.most_common(_MAX_LESSONS)]


def _omissions(
    procedure: Sequence[SkillStep], successes: Sequence[Trace], failures: Sequence[Trace]
) -> Iterator[str]:
    """A step that failures left out although they went on to a later one."""
    counts: Counter[SkillStep] = Counter()
    for trace in failures:
        tried = [i for i, s in enumerate(procedure) if any(performs(c, s) for c in trace.calls)]
        for step in skipped(trace, procedure):
            if (place := procedure.index(step)) not in tried and place < max(tried, default=0):
                counts[step] += 1
    for step, count in counts.most_common(2):
        won = sum(step in skipped(trace, procedure) for trace in successes)
        if fisher_p_value(count, len(failures), won, len(successes)) <= _SIGNIFICANT:
            action = excerpt(step.action, _STEP_CHARS)
            yield f"Do not skip `{action}`: {count} of {count + won} attempts without it failed."


def _missteps(successes: Sequence[Trace], failures: Sequence[Trace]) -> Iterator[str]:
    """An operation that failures have and hardly any success."""
    won, lost = (
        Counter(
            name
            for trace in traces
            for name in dict.fromkeys(_name_of(trace, c) for c in trace.calls if c.writes)
        )
        for traces in (successes, failures)
    )
    for name, count in lost.most_common():
        # A Bonferroni correction, since every operation that the failures used is tested.
        is_evident = (
            fisher_p_value(count, len(failures), won[name], len(successes)) * len(lost)
            <= _SIGNIFICANT
        )
        if is_evident and won[name] <= _RARE * len(successes):
            yield f"Avoid `{name}`: {count} of {count + won[name]} attempts that used it failed."
            return


# The procedure: the steps that successful traces have in common


def induce(traces: Sequence[Trace]) -> Procedure:
    """Aligns the traces, keeps their common steps, and turns what varies into slots."""
    columns, conditions = _worth_keeping(align(useful_moves(traces)), traces)
    fields = [_field_templates(column, traces) for column in columns]
    places = [place for step, own in enumerate(fields) for place in _places(step, own, columns)]
    variables = find_variables(places, columns, traces)
    names = {hole: variable.slot.name for variable in variables for hole in variable.holes}
    steps = tuple(
        _step(column, {name: _filled(t, names) for name, t in own.items()}, conditions, len(traces))
        for column, own in zip(columns, fields, strict=True)
    )
    return Procedure(steps, tuple(v.slot for v in variables), _task_patterns(traces, variables))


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
    """A word in the last result, or else in the task, that predicts whether this step is taken."""
    results = {i: move.call.observation for last in before for i, move in last.cells.items()}
    values = {atom for move in column.cells.values() for v in move.values for atom in atoms(v)}

    def telling(texts: dict[int, str], ignored: set[str]) -> str | None:
        taken = [text for i, text in texts.items() if i in column.cells]
        skipped = [text for i, text in texts.items() if i not in column.cells]
        return _predictive_word(taken, skipped, ignored)

    return telling(results, values) or telling({i: t.task for i, t in enumerate(traces)}, set())


def _predictive_word(present: list[str], absent: list[str], ignored: set[str]) -> str | None:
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
        if word not in ignored and not is_code(word) and not is_filler_word(word)
        if fisher_p_value(count, len(present), others[word], len(absent)) * len(counts)
        <= _SIGNIFICANT
    ]
    # Long results differ in many words by chance, and then none of them means anything.
    return telling[0] if 0 < len(telling) <= 3 else None


def fisher_p_value(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Fisher's exact test: the chance that so many of all the hits fall in the first group."""
    total = hits + other_hits
    ways = sum(comb(size, k) * comb(other_size, total - k) for k in range(hits, total + 1))
    return ways / comb(size + other_size, total)


def _field_templates(column: Column, traces: Sequence[Trace]) -> dict[str, Template]:
    calls = {i: move.call for i, move in column.cells.items()}
    commands = {call.command for call in calls.values()}
    counts = Counter(name for call in calls.values() for name in call.fields)
    fields = {}
    for name in (name for name, count in counts.items() if count > len(calls) / 2):
        texts = {i: call.fields[name] for i, call in calls.items() if name in call.fields}
        if name in commands:
            fields[name] = command_template(texts, traces, column.operation[1:])
        else:
            fields[name] = argument_template(texts, traces)
    return fields


def _places(step: int, fields: dict[str, Template], columns: list[Column]) -> list[HolePosition]:
    commands = {move.call.command for move in columns[step].cells.values()}
    places = []
    for name, template in fields.items():
        is_whole = name not in commands and sum(isinstance(p, Hole) for p in template) == 1
        for index, part in enumerate(template):
            if isinstance(part, Hole):
                before = "".join(p for p in template[:index] if isinstance(p, str))
                places.append(HolePosition(part, step, name if is_whole else None, before))
    return places


def _filled(template: Template, names: dict[Hole, str]) -> str:
    return "".join(part if isinstance(part, str) else f"<{names[part]}>" for part in template)


def _step(
    column: Column, fields: dict[str, str], conditions: dict[Column, str], count: int
) -> SkillStep:
    moves = column.cells.values()
    tool = next(iter(moves)).call.tool or column.operation[0]
    is_command = COMMAND in fields
    return SkillStep(
        action=fields[COMMAND] if is_command else tool,
        arguments=None if is_command else fields,
        condition=conditions.get(column),
        optional=column not in conditions and len(moves) < _REQUIRED * count,
        repeat=sum(move.retried for move in moves) >= max(1, _REPEATED * len(moves)),
    )


def _task_patterns(traces: Sequence[Trace], variables: list[Variable]) -> list[str]:
    """Each trace's task, with slots for its values and a wildcard for its other particulars."""
    spans = {
        variable.slot.name: stated_spans(variable.values, traces)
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


# Why one episode failed, by its own steps


def diagnose(trace: Trace) -> str | None:
    """The error that it never got past, else the step that it was stuck on, else where it ended."""
    if trace.episode.result != "failure" or not trace.calls:
        return None
    for index, call in reversed(list(enumerate(trace.calls))):
        if call.failed and _retry(trace, index) is None:
            error = _error_of(call)
            return f"`{call_as_written(call)}` failed" + (f": {error}" if error else ".")
    step, count = Counter(map(call_as_written, trace.calls)).most_common(1)[0]
    if count >= _LOOP:
        return f"It repeated `{step}` {count} times without finishing."
    return f"No step gave an error. It ended with `{call_as_written(trace.calls[-1])}`."


def _retry(trace: Trace, index: int) -> int | None:
    """Where the operation that failed at `index` later worked."""
    wanted = trace.operation(trace.calls[index])
    later = enumerate(trace.calls[index + 1 :], index + 1)
    return next((i for i, c in later if not c.failed and trace.operation(c) == wanted), None)


def _error_of(call: TracedCall) -> str:
    """A traceback ends with its error, and other messages open with it."""
    lines = HIDDEN.sub("", call.observation).strip().splitlines() or [""]
    is_traceback = lines[0].startswith("Traceback")
    return excerpt(lines[-1] if is_traceback else " ".join(lines), _ERROR_CHARS)


def _name_of(trace: Trace, call: TracedCall) -> str:
    return trace.operation(call).removeprefix(f"{call.tool} ")


def call_as_written(call: TracedCall) -> str:
    if call.tool is None:
        return excerpt(call.fields[COMMAND], _CALL_CHARS)
    arguments = ", ".join(f"{name}={value}" for name, value in call.fields.items())
    return excerpt(f"{call.tool}({arguments})", _CALL_CHARS)


def _masked(text: str, particulars: Collection[str]) -> str:
    words = tokens(text)
    inner = [
        part._replace(start=word.start + part.start, stop=word.start + part.stop)
        for word in words
        if word.quoted
        for part in tokens(word.text)
    ]
    return replace_spans(text, {w: ANY_VALUE for w in words + inner if w.key in particulars})
