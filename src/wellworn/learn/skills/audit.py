"""MemCryst's 13 checks on a draft. One that could not fail for it is reported as not run."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from wellworn.learn.skills.particulars import Particulars, identifiers
from wellworn.learn.skills.procedures import (
    call_text,
    is_required,
    performs,
    slot_names,
    without_facts,
)
from wellworn.learn.skills.slots import is_peculiar
from wellworn.learn.skills.traces import (
    SLOT,
    Trace,
    TracedCall,
    atoms,
    cue_terms,
    find_value,
    is_filler_word,
    is_serial,
    tokens,
)
from wellworn.records import Check, Skill, SkillStep

_MAX_LINES = 100
_MANDATORY = ("no_particulars", "fits_episodes", "has_key")
_LEAST_SUCCESS_RATE = 1 / 3


@dataclass(frozen=True)
class AuditCase:
    """A draft, and the evidence that it is judged on."""

    skill: Skill
    successes: Sequence[Trace] = ()
    failures: Sequence[Trace] = ()
    aligned: Sequence[SkillStep] = ()
    """What the successes have in common."""
    least_support: int = 1
    is_word: Callable[[str], bool] | None = None
    """Looks a word up in a vocabulary, if there is one."""

    @property
    def traces(self) -> tuple[Trace, ...]:
        return (*self.successes, *self.failures)

    def shows(self, trace: Trace, step: SkillStep) -> bool:
        """Whether the trace took this step. A step in prose is judged by its terms."""
        if any(performs(call, step) for call in trace.calls if call.counts):
            return True
        if self.skill.origin == "aligned":
            return False
        text = SLOT.sub(" ", call_text(step))
        tools = {word.key for word in tokens(text) if "_" in word.text}
        terms, known = cue_terms(text), trace.vocabulary
        return tools <= known and 2 * len(known.intersection(terms)) >= len(terms)

    def followers(self, traces: Sequence[Trace]) -> list[Trace]:
        required = [step for step in self.skill.procedure if is_required(step)]
        # Prose adds advice that no trace spells out, so it is held to most of its steps.
        needed = len(required) if self.skill.origin == "aligned" else len(required) // 2 + 1
        return [t for t in traces if sum(self.shows(t, step) for step in required) >= needed]


class _NotRun(Exception):
    """The check has nothing to judge in this case, so it could not fail."""


# Each check returns what is wrong, or nothing.


def _no_particulars(case: AuditCase) -> str | None:
    """The note names no value, since it is stored and shown."""
    skill = case.skill
    text = "\n".join([skill.description, skill.text, *skill.patterns])
    words = {word.text for word in tokens(SLOT.sub(" ", text))}
    ids = [w for w in words if any(is_peculiar(w, t) and _has(t, w) for t in case.successes)]
    if ids:
        return f"{len(ids)} of its words are ids from single episodes"
    known = Particulars(case.traces)
    values = [value for step in skill.procedure for value in known.in_step(step)]
    if skill.origin != "aligned":
        values += known.in_text(text)
        # What all of its episodes used without being told is a constant, whatever it looks like.
        for word in filter(is_serial, words if len(case.successes) > 1 else ()):
            text = text.replace(word, "*") if all(_has(t, word) for t in case.successes) else text
        if kinds := identifiers(text):
            return f"it names {' and '.join(kinds)}: write a slot, such as <order_id>, instead"
    return f"{len(set(values))} of its values belong to single episodes" if values else None


def _has(trace: Trace, word: str) -> bool:
    given = [trace.task, *(text for call in trace.calls for text in call.fields.values())]
    return any(find_value(word, text) for text in given)


def _general(case: AuditCase) -> str | None:
    return "it retells one episode" if len(case.followers(case.successes)) < 2 else None


def _inspects_first(case: AuditCase) -> str | None:
    skill = case.skill
    if not any(slot_names(call_text(step)) for step in skill.procedure):
        raise _NotRun("its steps have no slots")
    known = set(slot_names(" ".join([skill.description, *skill.preconditions, *skill.patterns])))
    supplier = {slot.name: slot.step for slot in skill.slots}
    for number, step in enumerate(skill.procedure, 1):
        for name in sorted(set(slot_names(call_text(step))) - known):
            is_blind = number == 1 and not step.repeat
            if is_blind or (supplier.get(name) or 0) >= number:
                return f"step {number} needs <{name}> before anything provides it"
    return None


def _slots_for_variation(case: AuditCase) -> str | None:
    if len(case.successes) < 2 or not any(trace.values for trace in case.successes):
        raise _NotRun("needs two successes, and values in their tasks")
    fixed = set(atoms(SLOT.sub(" ", " ".join(map(call_text, case.skill.procedure)))))
    given = {value.key for trace in case.successes for value in trace.values} & fixed
    for word in given:
        if (
            sum(word in t.vocabulary or _has(t, word) for t in case.successes)
            <= len(case.successes) / 2
        ):
            return "a value that differs between episodes is not a slot"
    return None


def _no_idle_opening(case: AuditCase) -> str | None:
    opening = case.skill.procedure[:2]
    if len(opening) < 2 and not case.successes:
        raise _NotRun("it has one step")
    if len(opening) == 2 and opening[0] == opening[1]:
        return "it opens with the same step twice"
    takers = sum(case.shows(trace, step) for trace in case.successes for step in opening[:1])
    return (
        "most successes did not take its first step" if 2 * takers < len(case.successes) else None
    )


def _skips_nothing(case: AuditCase) -> str | None:
    """Judged by the episodes' own calls, and not by their alignment, which a draft comes from."""
    calls: dict[str, list[TracedCall]] = defaultdict(list)
    takers: Counter[str] = Counter()
    for trace in case.successes:
        acting = [c for c in trace.calls if c.counts and c.action.effect != "read"]
        takers.update({trace.operation(call) for call in acting})
        for call in acting:
            calls[trace.operation(call)].append(call)
    relied_on = sorted(name for name, n in takers.items() if n == len(case.successes))
    if len(case.successes) < 2 or not relied_on:
        raise _NotRun("needs an action that all successes took")
    steps = case.skill.procedure
    written = set(cue_terms(" ".join(map(call_text, steps)).replace("_", " ")))
    for name in relied_on:
        own = cue_terms(name.replace("_", " "))
        is_named = case.skill.origin != "aligned" and 2 * len(written.intersection(own)) > len(own)
        if not is_named and not any(performs(c, step) for c in calls[name] for step in steps):
            return f"it leaves out `{calls[name][0].head}`, which every success ran"
    return None


def _one_structure(case: AuditCase) -> str | None:
    steps = case.skill.procedure
    if case.skill.text.count("\n") >= _MAX_LINES:
        return f"it is over {_MAX_LINES} lines long"
    return (
        "most of its steps are optional"
        if 2 * sum(s.optional for s in steps) > len(steps)
        else None
    )


def _fits_episodes(case: AuditCase) -> str | None:
    if not any(map(is_required, case.skill.procedure)):
        return "the successes have no step in common"
    won, lost = case.followers(case.successes), case.followers(case.failures)
    if 2 * len(won) <= len(case.successes):
        return f"only {len(won)} of {len(case.successes)} successes follow it"
    if (witnesses := len({trace.witness for trace in won})) < case.least_support:
        return f"it has the support of {witnesses}, and needs {case.least_support}"
    if len(won) < _LEAST_SUCCESS_RATE * (len(won) + len(lost)):
        return f"{len(lost)} of the {len(won) + len(lost)} episodes that follow it failed"
    return None


def _covers_pitfalls(case: AuditCase) -> str | None:
    written = set(cue_terms(case.skill.text))
    lessons = [cue_terms(t.lesson or "") for t in (*case.failures, *case.successes)]
    covered = [2 * len(written.intersection(own)) >= len(own) for own in lessons if own]
    if not covered:
        raise _NotRun("no episode has a lesson")
    return "it ignores most of the lessons" if 2 * sum(covered) < len(covered) else None


def _within_evidence(case: AuditCase) -> str | None:
    if case.skill.origin == "aligned":
        raise _NotRun("its description is an episode's own task")
    claimed = cue_terms(case.skill.description)
    seen = {word for word in claimed if any(word in t.vocabulary for t in case.traces)}
    return "it claims tasks that no episode shows" if 3 * len(seen) < len(claimed) else None


def _has_key(case: AuditCase) -> str | None:
    skill = case.skill
    if not skill.procedure:
        return "it has no steps"
    is_open = any(slot.source == "choice" for slot in skill.slots)
    if skill.origin == "aligned" and len(skill.procedure) == 1 and is_open:
        return "its only step leaves the work to the agent"
    if not skill.capability and not cue_terms(f"{skill.name} {skill.description}"):
        return "nothing says which tasks it is for"
    if not case.traces and _is_unreadable(case):
        return "neither its description nor its steps read as words or commands"
    return None


def _is_unreadable(case: AuditCase) -> bool:
    """Any sign of meaning will do, since a skill may be in any language or all jargon."""
    skill = case.skill
    steps = " ".join(map(call_text, skill.procedure))
    text = f"{skill.description} {steps}"
    words = [word.lower() for word in re.findall("[A-Za-z]{2,}", text)]
    has_code = re.search(r"\w[-_./=(]\w|[`<$]| --?\w", steps)
    is_on_topic = set(cue_terms(steps)) & set(cue_terms(f"{skill.name} {skill.description}"))
    if not text.isascii() or has_code or is_on_topic or any(map(is_filler_word, words)):
        return False
    return not any(map(case.is_word, words)) if case.is_word else len(steps.split()) < 2


@dataclass(frozen=True)
class _CheckRule:
    name: str
    question: str
    """As the model is asked it."""
    compute: Callable[[AuditCase], str | None] | None = None
    needs_episodes: bool = True


RULES = (
    _CheckRule(
        "no_particulars",
        "Is it free of names and ids from single episodes?",
        _no_particulars,
        False,
    ),
    _CheckRule("general", "Is it a method, rather than the story of one episode?", _general),
    _CheckRule(
        "inspects_first", "Is each value known before a step needs it?", _inspects_first, False
    ),
    _CheckRule(
        "slots_for_variation", "Is all that varies between episodes a slot?", _slots_for_variation
    ),
    _CheckRule("no_idle_opening", "Is its first step a useful one?", _no_idle_opening, False),
    _CheckRule(
        "skips_nothing", "Does it keep every call that the successes relied on?", _skips_nothing
    ),
    _CheckRule("observable_end", "Does it claim to be done only on something that can be seen?"),
    _CheckRule(
        "one_structure", "Would the same steps serve every such task?", _one_structure, False
    ),
    _CheckRule("fits_episodes", "Do most of the successes follow it?", _fits_episodes),
    _CheckRule(
        "covers_pitfalls", "Does it address half of the recorded lessons?", _covers_pitfalls
    ),
    _CheckRule("within_evidence", "Does it claim only the kinds of task shown?", _within_evidence),
    _CheckRule("neutral_style", "Could any agent follow it, whichever model runs it?"),
    _CheckRule("has_key", "Do its name and trigger say what the steps achieve?", _has_key, False),
)


def computed_checks(case: AuditCase) -> tuple[Check, ...]:
    """Quoted facts are left out: they rest on their own sources, and not on these episodes."""
    own = replace(case, skill=without_facts(case.skill))
    return tuple(_run(rule, own) for rule in RULES)


def _run(rule: _CheckRule, case: AuditCase) -> Check:
    if rule.compute is None:
        return Check(rule.name, None, "needs a language model")
    if rule.needs_episodes and not (case.successes or case.failures):
        return Check(rule.name, None, "needs episodes")
    try:
        fault = rule.compute(case)
    except _NotRun as reason:
        return Check(rule.name, None, str(reason))
    return Check(rule.name, fault is None, fault or "")


def has_fatal_failure(checks: Sequence[Check]) -> bool:
    """Whether a check failed that no number of passes makes up for."""
    return any(check.passed is False and check.name in _MANDATORY for check in checks)


def admits(checks: Sequence[Check]) -> bool:
    """Of the checks that are not mandatory one may fail, or three if a model judged as well."""
    for_model = {rule.name for rule in RULES if rule.compute is None}
    had_model = any(check.passed is not None for check in checks if check.name in for_model)
    failed = sum(check.passed is False for check in checks)
    return not has_fatal_failure(checks) and failed <= (3 if had_model else 1)


def tally(checks: Sequence[Check]) -> str:
    verdicts = [check.passed for check in checks if check.passed is not None]
    return f"passed {sum(verdicts)} of the {len(verdicts)} checks that could run"


def summary(checks: Sequence[Check]) -> str:
    failed = [f"{check.name} ({check.note})" for check in checks if check.passed is False]
    not_run = [check.name for check in checks if check.passed is None]
    parts = [tally(checks)]
    parts += [f"failed: {', '.join(failed)}"] if failed else []
    parts += [f"not run: {', '.join(not_run)}"] if not_run else []
    return "; ".join(parts)
