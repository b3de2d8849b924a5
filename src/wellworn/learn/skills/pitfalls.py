"""Contrasts failures with successes, for a skill's pitfalls and preconditions."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wellworn.learn.skills import diagnosis
from wellworn.learn.skills.conformance import performs, skipped
from wellworn.learn.skills.induction import telling_word
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import excerpt
from wellworn.records.skill import SkillStep

MAX_PITFALLS = 5

_LESSON_CHARS = 240
_STEP_CHARS = 80
_RARE = 0.15


def pitfalls(
    procedure: Sequence[SkillStep], successes: Sequence[Trace], failures: Sequence[Trace]
) -> tuple[str, ...]:
    traces = [*reversed(failures), *reversed(successes)]
    lessons = _recurring([t.episode.lesson or diagnosis.recovery(t) for t in traces], traces, 3)
    errors = _recurring([_last_error(trace) for trace in failures], traces, 2, len(failures) / 5)
    found = [
        *lessons,
        *(error for error in errors if not any(error[:-1] in lesson for lesson in lessons)),
        *_omissions(procedure, failures),
        *_missteps(successes, failures),
    ]
    return tuple(found[:MAX_PITFALLS])


def preconditions(
    procedure: Sequence[SkillStep], successes: Sequence[Trace], failures: Sequence[Trace]
) -> Iterator[str]:
    """What a step showed in the successes and did not show in the failures."""
    for step in procedure[:-1]:
        won, lost = (_results(step, traces) for traces in (successes, failures))
        if word := telling_word(won, lost, set()):
            yield f'`{excerpt(step.action, _STEP_CHARS)}` shows "{word}"'
            return


def _results(step: SkillStep, traces: Sequence[Trace]) -> list[str]:
    own = ([c for c in t.calls if not c.failed and performs(c, step)] for t in traces)
    return [calls[-1].observation for calls in own if calls]


def _recurring(
    texts: Sequence[str | None], traces: Sequence[Trace], most: int, least: float = 1
) -> list[str]:
    """The commonest texts, once the ids of single episodes are out of them."""
    if not any(texts):
        return []
    particulars = set[str]().union(*(trace.identifiers for trace in traces))
    counts = Counter(diagnosis.masked(excerpt(t, _LESSON_CHARS), particulars) for t in texts if t)
    return [text for text, count in counts.most_common(most) if count >= least]


def _last_error(trace: Trace) -> str | None:
    failed = [call for call in trace.calls if call.failed]
    return f"{diagnosis.failure_of(trace, failed[-1])}." if failed else None


def _omissions(procedure: Sequence[SkillStep], failures: Sequence[Trace]) -> Iterator[str]:
    """A step that failures left out although they went on to a later one."""
    counts: Counter[str] = Counter()
    for trace in failures:
        tried = [i for i, s in enumerate(procedure) if any(performs(c, s) for c in trace.calls)]
        for step in skipped(trace, procedure):
            if (place := procedure.index(step)) not in tried and place < max(tried, default=0):
                counts[excerpt(step.action, _STEP_CHARS)] += 1
    for action, count in counts.most_common(2):
        if 3 * count >= len(failures):
            yield f"Do not skip `{action}`: attempts without it failed."


def _missteps(successes: Sequence[Trace], failures: Sequence[Trace]) -> Iterator[str]:
    """An operation that most failures have and hardly any success."""
    won, lost = (
        Counter(
            name
            for trace in traces
            for name in dict.fromkeys(diagnosis.name_of(trace, c) for c in trace.calls)
        )
        for traces in (successes, failures)
    )
    for name, count in lost.most_common():
        if 2 * count >= len(failures) and won[name] <= _RARE * len(successes):
            yield f"Avoid `{name}`: the attempts that used it tended to fail."
            return
