"""The language model's part: it writes a skill, and in a fresh context it audits one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from wellworn.core.consult import consult
from wellworn.core.labels import clean_text
from wellworn.core.scope import Scope
from wellworn.learn.skills import audit, diagnosis, markdown
from wellworn.learn.skills.induction import MAX_STEPS
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import ANY_VALUE, HIDDEN, cue_terms, excerpt
from wellworn.models.language import UnusableReply
from wellworn.records.skill import Check, Skill, SkillStep, Slot
from wellworn.text.shortening import slug

EXAMPLES = 5

_TEMPERATURE = 0.3
_SHOWN_STEPS = 12
_OBSERVATION_CHARS = 120
_LINE_CHARS = 400
_MAX_NOTES = 8


@dataclass(frozen=True)
class _Proposal:
    name: str
    when: str
    preconditions: list[str]
    steps: list[str]
    pitfalls: list[str]


@dataclass(frozen=True)
class _Verdict:
    check: str
    passed: bool


@dataclass(frozen=True)
class _Audit:
    verdicts: list[_Verdict]


def examples(successes: Sequence[Trace], failures: Sequence[Trace]) -> list[Trace]:
    """Up to five weighty episodes that are unlike each other. Failures have two of the places."""
    lost = _diverse(failures, 2)
    return [*_diverse(successes, EXAMPLES - len(lost)), *lost]


def _diverse(traces: Sequence[Trace], count: int) -> list[Trace]:
    """Each pick has the most weight for what it adds. Of equals, the newest wins."""
    features = {t: {*cue_terms(t.task), *t.operations} for t in reversed(traces)}
    chosen: list[Trace] = []
    seen: set[str] = set()
    while features and len(chosen) < count:
        worth = {
            t: _weight(t) * (1 + len(own - seen)) / (1 + len(own)) for t, own in features.items()
        }
        chosen.append(max(worth, key=worth.__getitem__))
        seen |= features.pop(chosen[-1])
    return chosen


def _weight(trace: Trace) -> float:
    episode = trace.episode
    return 0.7 + 0.6 * (episode.outcome or 0) + 0.3 * bool(episode.lesson)


def shown(trace: Trace) -> dict[str, Any]:
    """An episode as a prompt gives it."""
    calls, half = trace.calls, _SHOWN_STEPS // 2
    steps = [
        f"{diagnosis.written(call)} -> {excerpt(call.observation, _OBSERVATION_CHARS)}"
        for call in (calls if len(calls) <= _SHOWN_STEPS else [*calls[:half], *calls[-half:]])
    ]
    return {
        "task": HIDDEN.sub(ANY_VALUE, trace.task),
        "result": trace.episode.result,
        "steps": [HIDDEN.sub(ANY_VALUE, step) for step in steps],
        "diagnosis": trace.episode.diagnosis,
        "lesson": excerpt(trace.episode.lesson or "", _LINE_CHARS),
    }


def propose(scope: Scope, aligned: Skill, current: Skill | None, cases: Sequence[Trace]) -> Skill:
    """The aligned draft as the model rewrites it. Its trigger stays, since it was measured."""
    reply = consult(
        scope,
        "skill",
        _Proposal,
        temperature=_TEMPERATURE,
        episodes=[shown(trace) for trace in cases],
        aligned=aligned.text.splitlines() if aligned.procedure else [],
        current=current.text.splitlines() if current else [],
    )
    description, steps = _lines([reply.when], 1), _lines(reply.steps, MAX_STEPS)
    if not description or not steps:
        raise UnusableReply("The model's skill has no steps, or does not say when to use it.")
    known = {markdown.call_text(step): step for step in aligned.procedure}
    known |= {
        markdown.step_line(s, n, aligned.slots): s for n, s in enumerate(aligned.procedure, 1)
    }
    skill = replace(
        aligned,
        name=aligned.name if current else slug("".join(_lines([reply.name], 1)), aligned.name),
        description=description[0],
        preconditions=_lines(reply.preconditions, _MAX_NOTES),
        procedure=tuple(known.get(line, SkillStep(line)) for line in steps),
        pitfalls=_lines(reply.pitfalls, _MAX_NOTES),
        slots=(),
        origin="model",
    )
    skill = markdown.with_text(skill)
    stated = {slot.name: slot for slot in aligned.slots if slot.source == "task"}
    others = (name for name in markdown.slot_names(skill.text) if name not in stated)
    return replace(skill, slots=(*stated.values(), *(Slot(name, "choice") for name in others)))


def _lines(texts: Sequence[str], most: int) -> tuple[str, ...]:
    lines = (clean_text(excerpt(text, _LINE_CHARS), "The model's skill") for text in texts[:most])
    return tuple(filter(None, (markdown.without_marker(line) for line in lines)))


def review(scope: Scope, skill: Skill, cases: Sequence[Trace]) -> tuple[Check, ...]:
    """The skill's computed checks with the model's verdicts. A missing verdict is a fail.

    For an aligned skill the computed checks are exact, and stand. Prose can only be measured
    roughly, so there a check needs both. One that had nothing to judge stays not run.
    """
    reply = consult(
        scope,
        "skill_audit",
        _Audit,
        rules=audit.RULES,
        skill=[skill.name, *skill.text.splitlines()],
        episodes=[shown(trace) for trace in cases],
    )
    passed = {v.check for v in reply.verdicts} - {v.check for v in reply.verdicts if not v.passed}
    for_model = {rule.name for rule in audit.RULES if rule.compute is None}
    return tuple(
        Check(check.name, check.name in passed, "" if check.name in passed else "by the model")
        if check.name in for_model or (check.passed and skill.origin != "aligned")
        else check
        for check in skill.audit
    )
