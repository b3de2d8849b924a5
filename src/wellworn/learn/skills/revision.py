"""Decides what a cluster's evidence does: make a skill, change one, or only support it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Any, Literal, TypeVar

from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.errors import ModelError
from wellworn.learn.shared_lessons import LEAST_SCOPES
from wellworn.learn.skills import audit, clustering, drafting, known_facts, procedures
from wellworn.learn.skills.drafting import MAX_STEPS
from wellworn.learn.skills.mining import Cluster, blank_skill
from wellworn.learn.skills.traces import ANY_VALUE, HIDDEN, Trace, cue_terms, excerpt
from wellworn.models.protocols import UnusableReply
from wellworn.records import Check, Skill, SkillStep, Slot
from wellworn.settings import Settings
from wellworn.store import scopes
from wellworn.text.cleaning import clean_text
from wellworn.text.spans import clip, slug

_BEFORE, _AFTER = 0.15, 0.85
"""A step that goes from the one share of successes to the other marks a change of method."""

_EXAMPLES = 5

_TEMPERATURE = 0.3
_SHOWN_STEPS = 12
_OBSERVATION_CHARS = 120
_LINE_CHARS = 400
_MAX_NOTES = 8
_SHORTEST_LINE, _SHORT_LINE, _LONGEST_LINE = 60, 160, 1_000

STAND_INS = "skills.stand_ins"
"""In the scope's state: skills whose version by a model was erased, and is to be written again."""

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Decision:
    """What to do about one cluster."""

    action: Literal[
        "learned", "revised", "rebuilt", "rejected", "withdrawn", "supported", "deferred"
    ]
    skill: Skill | None = None
    """The version to store, if there is a new one."""
    reason: str = ""


_UNDONE = Decision("rejected", reason="the same revision was rejected or rolled back")


@dataclass
class ModelBudget:
    """How many calls to the language model one sleep has left, and what went wrong with them."""

    proposals: int
    errors: list[str] = field(default_factory=list)

    def note(self, error: ModelError) -> None:
        self.errors.append(str(error))
        if not isinstance(error, UnusableReply):
            self.proposals = 0  # It is unreachable, and more calls would only wait.


def least_support(settings: Settings, successes: Sequence[Trace]) -> int:
    is_shared = any(trace.is_shared for trace in successes)
    return max(settings.skill_min_successes, LEAST_SCOPES if is_shared else 0)


@dataclass(frozen=True)
class Judge:
    """Drafts and audits a skill for each cluster, and decides whether to keep it."""

    scope: Scope
    settings: Settings
    budget: ModelBudget

    @cached_property
    def facts(self) -> known_facts.FactPool:
        with self.scope.read() as tx:
            return known_facts.FactPool(tx, self.settings)

    def decide(self, cluster: Cluster, undone: Sequence[Skill]) -> Decision:
        """Whether the cluster makes a skill, revises its skill, or only supports it.

        `undone` holds the versions that someone rejected or rolled back.
        """
        current, successes = cluster.skill, cluster.successes
        if current is None:
            return self._create(cluster, blank_skill(self.scope, successes[0]), "learned")
        if current.status == "withdrawn" or not current.text:
            if not successes:
                return Decision("rejected", reason="none of its successes is left")
            name = current.name if current.text else ""
            rebuilt = self._create(cluster, replace(current, name=name), "rebuilt")
            is_refused = rebuilt.skill and _is_undone(rebuilt.skill, current, undone)
            return _UNDONE if is_refused and current.text else rebuilt
        is_settled = current.pinned or current.origin == "written" or current.status == "retired"
        if is_settled or not (self.settings.revise_skills or self._is_misinformed(current)):
            return Decision("supported")
        if len({trace.witness for trace in successes}) < least_support(self.settings, successes):
            return Decision("supported")
        return self._revise(cluster, current, undone)

    def _is_stand_in(self, skill: Skill) -> bool:
        with self.scope.read() as tx:
            return skill.id in scopes.get_state(tx, STAND_INS, [])

    def _true_facts(self, skill: Skill) -> dict[str, str]:
        with self.scope.read() as tx:
            stale = known_facts.no_longer_true(tx, skill)
        return {id_: text for id_, text in skill.facts.items() if id_ not in stale}

    def _is_misinformed(self, skill: Skill) -> bool:
        """Whether a model wrote it with a fact in view that no longer holds. It is not served."""
        return skill.origin == "model" and self._true_facts(skill) != skill.facts

    def _create(
        self, cluster: Cluster, base: Skill, action: Literal["learned", "rebuilt"]
    ) -> Decision:
        case = self._case(base, cluster.successes, cluster.failures)
        if objection := clustering.objection(self.scope, case.skill, case.successes):
            return Decision("rejected", reason=objection)
        wanted_model = self.scope.llm is not None and self.settings.skill_model_proposals > 0
        had_model = self.budget.proposals > 0
        skill, reason = self._best(case, None, allow_aligned=True)
        if skill is None:
            awaits_model = wanted_model and not had_model and action == "learned"
            return Decision("deferred" if awaits_model else "rejected", reason=reason)
        if action == "learned":
            traces = (*case.successes, *case.failures)
            start = min(max(fmean(trace.episode.outcome or 0 for trace in traces), 0.4), 0.95)
            skill = replace(skill, initial_utility=start, utility=start)
        return Decision(action, skill, reason)

    def _revise(self, cluster: Cluster, current: Skill, undone: Sequence[Skill]) -> Decision:
        case = self._case(current, cluster.successes, cluster.failures)
        if not any(step.condition for step in case.aligned):
            recent = _since_change(case.successes, case.least_support)
            if len(recent) < len(case.successes):
                case = self._case(current, recent, case.failures)
        if objection := clustering.objection(self.scope, case.skill, case.successes):
            return Decision("withdrawn", reason=objection)
        held = replace(case, skill=current)
        has_other_facts = case.skill.facts != current.facts
        new_evidence = _new_evidence(held, case.skill, cluster.joining) or (
            "the facts that bear on it changed" if has_other_facts else None
        )
        if self.budget.proposals and self._is_stand_in(current):
            new_evidence = "an erasure took the version that a model wrote"
        if not new_evidence:
            return Decision("supported")
        still_fits = not audit.has_fatal_failure(audit.computed_checks(held))
        is_misinformed = self._is_misinformed(current)
        allow_aligned = current.origin == "aligned" or not still_fits or is_misinformed
        if not (allow_aligned or self.budget.proposals or has_other_facts):
            return Decision("supported")
        shown = replace(current, text="") if is_misinformed else current
        skill, reason = self._best(case, shown, allow_aligned=allow_aligned)
        if skill is None and has_other_facts and not allow_aligned:
            skill = procedures.with_text(replace(current, facts=case.skill.facts))
            reason = "its steps stay"
        if skill is None:
            return Decision("rejected", reason=f"version {current.version} stays: {reason}")
        if _is_undone(skill, current, undone):
            return _UNDONE
        if (skill.text, set(skill.patterns)) == (current.text, set(current.patterns)):
            return Decision("supported")
        return Decision("revised", skill, f"{new_evidence}; {reason}")

    def _case(self, base: Skill, won: Sequence[Trace], lost: Sequence[Trace]) -> audit.AuditCase:
        aligned = drafting.draft(replace(base, facts={}), won, lost)
        facts = self.facts.for_draft(aligned, self._true_facts(base), base.origin == "model")
        aligned = procedures.with_text(replace(aligned, facts=facts)) if facts else aligned
        least = least_support(self.settings, won)
        return audit.AuditCase(aligned, won, lost, aligned.procedure, least)

    def _best(
        self, case: audit.AuditCase, current: Skill | None, *, allow_aligned: bool
    ) -> tuple[Skill | None, str]:
        """The model's skill if it passes the audit, else the aligned one if that does."""
        uses_model, remarks = self.budget.proposals > 0, []
        if len({trace.witness for trace in case.successes}) < case.least_support:
            uses_model = False
        if uses_model:
            self.budget.proposals -= 1
            cases = _examples(case.successes, case.failures)
            try:
                draft = _propose(self.scope, case.skill, current, cases)
                draft = self._audited(replace(case, skill=draft), with_model=True)
                if audit.admits(draft.audit):
                    return draft, audit.summary(draft.audit)
                remarks.append(f"the model's draft {audit.summary(draft.audit)}")
            except ModelError as error:
                self.budget.note(error)
                remarks.append("the model gave no usable draft or audit")
                uses_model = False
        if not allow_aligned:
            return None, "; ".join(remarks)
        try:
            draft = self._audited(case, with_model=uses_model)
        except ModelError as error:
            self.budget.note(error)
            draft = self._audited(case, with_model=False)
        reason = audit.summary(draft.audit) + "".join(f" ({remark})" for remark in remarks)
        return draft if audit.admits(draft.audit) else None, reason

    def _audited(self, case: audit.AuditCase, *, with_model: bool) -> Skill:
        skill = replace(case.skill, audit=audit.computed_checks(case))
        if with_model and not audit.has_fatal_failure(skill.audit):
            cases = _examples(case.successes, case.failures)
            return replace(skill, audit=_review(self.scope, skill, cases))
        return skill


def _since_change(successes: Sequence[Trace], least: int) -> Sequence[Trace]:
    """The latest successes, if they all took up or gave up a step; otherwise all of them."""
    start, sharpest = 0, 0.0
    for operation in sorted(set[str]().union(*(trace.operations for trace in successes))):
        taken = [operation in trace.operations for trace in successes]
        for split in range(least, len(taken) - least + 1):
            low, high = sorted((fmean(taken[:split]), fmean(taken[split:])))
            is_change = low <= _BEFORE and high >= _AFTER and taken[split] != taken[split - 1]
            if is_change and (high - low, split) > (sharpest, start):
                start, sharpest = split, high - low
    recent = successes[start:]
    return recent if len({trace.witness for trace in recent}) >= least else successes


def _new_evidence(held: audit.AuditCase, aligned: Skill, joining: Sequence[Trace]) -> str | None:
    """What the evidence shows that the current version lacks. More of the same shows nothing."""
    current = held.skill
    if current.origin == "aligned":
        steps, old = aligned.procedure, current.procedure
        if _shape(aligned) != _shape(current):
            is_better = procedures.fit(held.successes, steps) >= procedures.fit(held.successes, old)
            return "its steps changed" if is_better else None
        warnings = {*current.pitfalls, *current.preconditions}
        if not warnings.issuperset([*aligned.pitfalls, *aligned.preconditions]):
            return "it has a new pitfall or precondition"
    else:
        won = [trace for trace in joining if trace.succeeded]
        if len(held.followers(won)) < len(won) or any(_departs(t, held) for t in won):
            return "some successes did not follow it"
        if any(t.lesson or t.episode.result == "failure" for t in joining):
            return "there are new failures or lessons"
    is_open = len(current.patterns) < drafting.MAX_PATTERNS and current.origin == "aligned"
    if is_open and set(aligned.patterns) != set(current.patterns):
        return "the wordings of its tasks changed"
    return None


def _departs(trace: Trace, held: audit.AuditCase) -> bool:
    """Whether it took a step that none of the episodes behind the current version took."""
    known = [old.operations for old in held.successes if old.id in held.skill.sources]
    return not trace.operations <= frozenset[str]().union(*known)


def _shape(skill: Skill) -> tuple[object, ...]:
    conditions = {step.condition for step in skill.procedure}
    return procedures.outline(skill.procedure), conditions


def _is_undone(draft: Skill, current: Skill, undone: Sequence[Skill]) -> bool:
    """Whether the draft only repeats a revision that someone rejected or rolled back."""
    return any(
        draft.text == old.text != current.text
        or _shape(draft) == _shape(old) != _shape(current)
        or (draft.text == old.text and {*draft.patterns} == {*old.patterns} != {*current.patterns})
        for old in undone
    )


# The language model's part: it writes a skill, and in a fresh context it audits one.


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


def _examples(successes: Sequence[Trace], failures: Sequence[Trace]) -> list[Trace]:
    """Up to five varied episodes to show the model, of which up to two are failures."""
    lost = _diverse(failures, 2)
    return [*_diverse(successes, _EXAMPLES - len(lost)), *lost]


def _diverse(traces: Sequence[Trace], count: int) -> list[Trace]:
    """Greedily picks varied episodes: weight times the share of terms not yet covered.

    Of equals, the newest wins.
    """
    features = {t: {*cue_terms(t.task), *t.operations} for t in reversed(traces)}
    chosen: list[Trace] = []
    seen: set[str] = set()
    while features and len(chosen) < count:
        scores = {
            t: _weight(t) * (1 + len(own - seen)) / (1 + len(own)) for t, own in features.items()
        }
        chosen.append(max(scores, key=scores.__getitem__))
        seen |= features.pop(chosen[-1])
    return chosen


def _weight(trace: Trace) -> float:
    episode = trace.episode
    return 0.7 + 0.6 * (episode.outcome or 0) + 0.3 * bool(episode.lesson)


def for_prompt(trace: Trace) -> dict[str, Any]:
    """An episode as a prompt gives it."""
    calls, half = trace.calls, _SHOWN_STEPS // 2
    steps = [
        f"{drafting.call_as_written(call)} -> {excerpt(call.observation, _OBSERVATION_CHARS)}"
        for call in (calls if len(calls) <= _SHOWN_STEPS else [*calls[:half], *calls[-half:]])
    ]
    if len(calls) > _SHOWN_STEPS:
        steps.insert(half, f"({len(calls) - _SHOWN_STEPS} more steps are not shown)")
    return {
        "task": HIDDEN.sub(ANY_VALUE, trace.task),
        "result": trace.episode.result,
        "steps": [HIDDEN.sub(ANY_VALUE, step) for step in steps],
        "diagnosis": trace.episode.diagnosis,
        "lesson": excerpt(trace.episode.lesson or "", _LINE_CHARS),
    }


def _consult_on_episodes(
    scope: Scope,
    template: str,
    shape: type[Reply],
    *,
    episodes: Sequence[dict[str, Any]],
    temperature: float = 0.0,
    **rest: Any,
) -> Reply:
    """`consult`, with as much of the episodes as fits beside the rest, which is never cut.

    Their lines are shortened first. Then the later examples go, successes and failures in turn.
    The last two are shortened further before one goes, since a contrast shows the most.
    """
    results = [episode["result"] for episode in episodes]
    best_first = sorted(range(len(episodes)), key=lambda i: results[:i].count(results[i]))

    def variables(count: int, width: int) -> dict[str, Any]:
        shown = [
            _clipped(episodes[i], max(width, _SHORTEST_LINE)) for i in sorted(best_first[:count])
        ]
        return rest | {"episodes": shown}

    most = partial(most_that_fit, scope, template, shape)
    count = most(len(episodes), lambda n: variables(n, _SHORT_LINE if n > 2 else 0)) or 1
    width = most(_LONGEST_LINE, lambda n: variables(count, n))
    return consult(scope, template, shape, temperature=temperature, **variables(count, width))


def _clipped(episode: dict[str, Any], width: int) -> dict[str, Any]:
    lines = {name: clip(text, width) for name, text in episode.items() if isinstance(text, str)}
    return episode | lines | {"steps": [clip(step, width) for step in episode["steps"]]}


def _propose(scope: Scope, aligned: Skill, current: Skill | None, cases: Sequence[Trace]) -> Skill:
    """The aligned draft as the model rewrites it. Its trigger stays, since it was measured."""
    reply = _consult_on_episodes(
        scope,
        "skill",
        _Proposal,
        temperature=_TEMPERATURE,
        episodes=[for_prompt(trace) for trace in cases],
        facts=list(aligned.facts.values()),
        aligned=procedures.without_facts(aligned).text.splitlines() if aligned.procedure else [],
        current=procedures.without_facts(current).text.splitlines() if current else [],
    )
    description, steps = _lines([reply.when], 1), _lines(reply.steps, MAX_STEPS)
    if not description or not steps:
        raise UnusableReply("The model's skill has no steps, or does not say when to use it.")
    known = {procedures.call_text(step): step for step in aligned.procedure}
    known |= {
        procedures.step_line(s, n, aligned.slots): s for n, s in enumerate(aligned.procedure, 1)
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
    skill = procedures.with_text(skill)
    stated = {slot.name: slot for slot in aligned.slots if slot.source == "task"}
    others = (name for name in procedures.slot_names(skill.text) if name not in stated)
    return replace(skill, slots=(*stated.values(), *(Slot(name, "choice") for name in others)))


def _lines(texts: Sequence[str], most: int) -> tuple[str, ...]:
    lines = (clean_text(excerpt(text, _LINE_CHARS), "The model's skill") for text in texts[:most])
    return tuple(filter(None, (procedures.without_marker(line) for line in lines)))


def _review(scope: Scope, skill: Skill, cases: Sequence[Trace]) -> tuple[Check, ...]:
    """The skill's computed checks with the model's verdicts. A missing verdict is a fail.

    For an aligned skill the computed checks are exact, and stand. Prose can only be measured
    roughly, so there a check needs both. One that had nothing to judge stays not run.
    """
    reply = _consult_on_episodes(
        scope,
        "skill_audit",
        _Audit,
        rules=audit.RULES,
        skill=[skill.name, *skill.text.splitlines()],
        episodes=[for_prompt(trace) for trace in cases],
    )
    passed = {v.check for v in reply.verdicts} - {v.check for v in reply.verdicts if not v.passed}
    for_model = {rule.name for rule in audit.RULES if rule.compute is None}
    checks = []
    for check in skill.audit:
        if check.name in for_model or (check.passed and skill.origin != "aligned"):
            agrees = check.name in passed
            check = Check(check.name, agrees, "" if agrees else "by the model")
        checks.append(check)
    return tuple(checks)
