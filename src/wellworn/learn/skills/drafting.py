"""Writes a whole skill from episodes without a model: its steps, its trigger and its warnings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from wellworn.learn.skills import markdown, pitfalls
from wellworn.learn.skills.conformance import extras, follows
from wellworn.learn.skills.induction import Procedure, induce
from wellworn.learn.skills.matching import SHORT_WORDING
from wellworn.learn.skills.particulars import Particulars
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import ANY_VALUE, HIDDEN, SLOT, cue_terms, excerpt
from wellworn.records import Skill
from wellworn.text.shortening import slug

MAX_PATTERNS = 24

_MAX_CUES = 60
_DESCRIPTION_CHARS = 100
_NAME_WORDS = 4
_USUAL = 0.75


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
        preconditions=(*needs, *pitfalls.preconditions(procedure.steps, successes, failures)),
        procedure=procedure.steps,
        slots=procedure.slots,
        pitfalls=pitfalls.pitfalls(procedure.steps, successes, failures),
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
