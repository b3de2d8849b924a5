"""Writes a whole skill from episodes without a model: its steps, its trigger and its warnings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from wellworn.learn.skills import diagnosis, markdown
from wellworn.learn.skills.conformance import extras, follows, performs, skipped
from wellworn.learn.skills.induction import SIGNIFICANT, Procedure, chance, induce, telling_word
from wellworn.learn.skills.matching import SHORT_WORDING
from wellworn.learn.skills.particulars import Particulars
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import ANY_VALUE, HIDDEN, SLOT, cue_terms, excerpt
from wellworn.learn.wording import is_old_remark
from wellworn.records.skill import Skill, SkillStep
from wellworn.text.shortening import slug

MAX_PATTERNS = 24
MAX_PITFALLS = 5

_MAX_CUES = 60
_DESCRIPTION_CHARS = 100
_NAME_WORDS = 4
_USUAL = 0.75
_LESSON_CHARS = 240
_STEP_CHARS = 80
_RARE = 0.15
_MAX_LESSONS = 3


def draft(base: Skill, successes: Sequence[Trace], failures: Sequence[Trace] = ()) -> Skill:
    """`base` gives the identity and, in a revision, the wordings that were learned earlier."""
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
    skill = markdown.with_text(Particulars([*successes, *failures]).removed_from(skill))
    is_shared = any(trace.is_shared for trace in (*successes, *failures))
    return Skill.from_json(HIDDEN.sub(ANY_VALUE, skill.to_json())) if is_shared else skill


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
    return Counter(complete | leading or fallback or procedure.patterns)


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
    return tuple(found[:MAX_PITFALLS])


def _preconditions(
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


def _lessons(traces: Sequence[Trace]) -> list[str]:
    """The commonest of the episodes' own lessons, without the ids of single episodes."""
    texts = [text for t in traces if (text := t.episode.lesson) and not is_old_remark(text)]
    if not texts:
        return []
    particulars = set[str]().union(*(trace.identifiers for trace in traces))
    counts = Counter(diagnosis.masked(excerpt(t, _LESSON_CHARS), particulars) for t in texts)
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
        if chance(count, len(failures), won, len(successes)) <= SIGNIFICANT:
            action = excerpt(step.action, _STEP_CHARS)
            yield f"Do not skip `{action}`: {count} of {count + won} attempts without it failed."


def _missteps(successes: Sequence[Trace], failures: Sequence[Trace]) -> Iterator[str]:
    """An operation that failures have and hardly any success."""
    won, lost = (
        Counter(
            name
            for trace in traces
            for name in dict.fromkeys(diagnosis.name_of(trace, c) for c in trace.calls if c.writes)
        )
        for traces in (successes, failures)
    )
    for name, count in lost.most_common():
        # Every operation that the failures used is a suspect, so each must clear a higher bar.
        is_evident = (
            chance(count, len(failures), won[name], len(successes)) * len(lost) <= SIGNIFICANT
        )
        if is_evident and won[name] <= _RARE * len(successes):
            yield f"Avoid `{name}`: {count} of {count + won[name]} attempts that used it failed."
            return
