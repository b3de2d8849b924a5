"""What a language model adds to lessons: an episode's lesson and diagnosis, and a fix's reason.

It runs in sleep or in a job, never in a write. `review_checks` decides what is kept.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

from wellworn.api.results import Change
from wellworn.engine.maintenance import record_batches
from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.errors import ModelError
from wellworn.learn import lesson_text, lessons
from wellworn.learn.fixes import encounters
from wellworn.learn.review_checks import Shown
from wellworn.learn.skills.drafting import diagnose
from wellworn.learn.skills.revision import ModelBudget
from wellworn.learn.skills.traces import Trace
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Episode, Fact, Occurrence
from wellworn.store import learning, records
from wellworn.text.spans import clip

T = TypeVar("T")

_LATEST_STEPS = 200
_SHOWN_STEPS, _SHOWN_STEPS_OF_FIX = 12, 6
_TASK_CHARS, _STEP_CHARS, _OUTPUT_CHARS = 300, 160, 160
_LESSONS = 300
_TRIES = 2
"""How many of a fix's occurrences are shown to a model that finds no reason."""


# An episode gets a diagnosis if it failed, and with a model a lesson.


@dataclass(frozen=True)
class _Review:
    diagnosis: str = ""
    lesson: str = ""


def review_episodes(scope: Scope, traces: Sequence[Trace], budget: ModelBudget) -> None:
    """The model's calls go to failures first, and then to the latest successes."""
    in_turn = sorted(traces, key=lambda trace: trace.episode.result == "failure")[::-1]
    reviewed = [(trace.episode, _reviewed(scope, trace, budget)) for trace in in_turn]
    changed = {old.id: (old, new) for old, new in reviewed if new != old}
    for ids in record_batches(scope, list(changed)):
        batch = [changed[id_] for id_ in ids]
        with scope.write(prepare=[new for old, new in batch if new.lesson != old.lesson]) as w:
            stored = records.by_id(w.tx, ids)
            for old, new in batch:
                if stored.get(old.id) == old:
                    # A lesson is searched and served, so it makes a new version.
                    store = w.amend if new.lesson == old.lesson else w.revise
                    store(new)


def _reviewed(scope: Scope, trace: Trace, budget: ModelBudget) -> Episode:
    episode = lesson_text.without_stale_notes(trace.episode)
    if episode.result == "failure":
        if episode.diagnosis:
            return episode
        episode = replace(episode, diagnosis=diagnose(trace))
    else:
        episode = replace(episode, diagnosis=None)
        if episode.result != "success" or episode.lesson:
            return episode
    if not budget.proposals or not episode.steps:
        return episode
    try:
        return _with_notes(scope, episode, budget)
    except ModelError as error:
        budget.note(error)
        return episode


def _with_notes(scope: Scope, episode: Episode, budget: ModelBudget) -> Episode:
    actions = [a for a in read_actions(episode.steps[-_LATEST_STEPS:]) if not a.was_refused]
    has_failed = episode.result == "failure"
    if not (has_failed or any(action.failed for action in actions)):
        return episode  # Its steps, which are served with it, already say all that it can teach.
    if has_failed:
        actions = _without_setbacks(actions)
    budget.proposals -= 1
    review, shown = _ask(
        scope,
        "episode_review",
        _Review,
        _most_telling(actions, _SHOWN_STEPS),
        with_outputs=has_failed,
        task=clip(" ".join(episode.text.split()), _TASK_CHARS),
        result=episode.result,
    )
    notes: dict[str, Any] = {}
    if has_failed and (diagnosis := shown.diagnosis(review.diagnosis)):
        notes["diagnosis"] = diagnosis
    if not episode.lesson and (lesson := shown.lesson(review.lesson)):
        notes["lesson"] = lesson
    by_model = dict.fromkeys(notes, episode.result or "failure")
    return replace(episode, **notes, by_model=by_model) if notes else episode


# A lesson's fix gets a reason, which is kept with the occurrence that it was read from.


@dataclass(frozen=True)
class _Reason:
    reason: str = ""


def explain_fixes(scope: Scope) -> list[Change]:
    """Sleep's part: asks for the reasons that lessons in service lack. Returns what went wrong."""
    if scope.llm is None:
        return []
    budget = ModelBudget(scope.settings.skill_model_proposals)
    with scope.read() as tx:
        found = learning.lessons_in_service(tx, _LESSONS)
    _explain(scope, found, budget)
    errors = dict.fromkeys(budget.errors)
    return [Change("failed", None, f"Lessons: {error}", "fact") for error in errors]


def explain_new_fixes(scope: Scope, episode_ids: Collection[str]) -> None:
    """A job's part, for episodes that were just stored. What fails is left for sleep."""
    with scope.read() as tx:
        found = learning.learned(records.derived_from(tx, episode_ids))
    _explain(scope, found, ModelBudget(scope.settings.skill_model_proposals))


def _explain(scope: Scope, facts: Sequence[Fact], budget: ModelBudget) -> None:
    for fact in facts:
        for occurrence in _unexplained(fact):
            if not budget.proposals:
                return
            try:
                _explain_one(scope, fact, occurrence, budget)
            except ModelError as error:
                budget.note(error)


def _unexplained(fact: Fact) -> Iterator[Occurrence]:
    """For the fix that is served first, if it has no reason: the latest occurrence to ask about."""
    lesson = fact.lesson
    if lesson is None or lesson.edited or fact.status != "active":
        return
    for fix in lesson.fixes[:1]:
        alike = lesson_text.fixed_by(fix, lesson.occurrences, lesson.error)
        unasked = [each for each in alike if each.reason is None]
        is_settled = any(each.reason for each in alike) or len(alike) - len(unasked) >= _TRIES
        if fix.marks and not is_settled:
            yield from unasked[-1:]


def _explain_one(scope: Scope, fact: Fact, occurrence: Occurrence, budget: ModelBudget) -> None:
    with scope.read() as tx:
        episode = records.get(tx, occurrence.episode)
    if not isinstance(episode, Episode) or occurrence.fix is None:
        return  # It came from a teammate's store, or another scope.
    if not (actions := _around_the_error(episode, occurrence)):
        return
    budget.proposals -= 1
    error, fix = occurrence.error, lesson_text.fix_text(occurrence.fix)
    reply, shown = _ask(scope, "lesson_reason", _Reason, actions, True, fix=fix)
    shown = replace(shown, worked=[*shown.worked, fix])
    reason = shown.reason(reply.reason, error, occurrence.step)
    with scope.write() as w:
        # The call was slow: the episode may since have been erased or changed.
        now = records.get(w.tx, episode.id)
        if isinstance(now, Episode) and now.steps == episode.steps:
            lessons.add_reason(w, fact.id, occurrence, reason or "")


def _around_the_error(episode: Episode, occurrence: Occurrence) -> list[Action]:
    """The step that failed, and what the agent did until it ran the fix."""
    evidence = lessons.EpisodeEvidence(episode)
    met = next((m for m in evidence.encounters if m.error.message == occurrence.error), None)
    if met is None or met.fix is None:
        return []  # Retention has taken its outputs.
    start, marks = evidence.actions.index(met.action), set(met.fix.marks)
    later = range(start + 1, len(evidence.actions))
    end = next((n for n in later if marks <= evidence.marks_through(n)), start)
    between = evidence.actions[start + 1 : end + 1]
    return [met.action, *between[1 - _SHOWN_STEPS_OF_FIX :]]


# Showing steps to the model


def _without_setbacks(actions: Sequence[Action]) -> list[Action]:
    """Without failures of a step that later passed. A model blames them for a failed task."""
    last_pass = {action.name: n for n, action in enumerate(actions) if not action.failed}
    return [a for n, a in enumerate(actions) if not a.failed or last_pass.get(a.name, -1) < n]


def _most_telling(actions: Sequence[Action], count: int) -> list[Action]:
    """In their order, the last step, errors that were got past, and other work before reading."""
    cured = {met.action for met in encounters(actions) if met.fix}
    after_failure = {now for then, now in pairwise(actions) if then.failed}

    def rank(action: Action) -> tuple[bool, ...]:
        is_work = action.effect != "read"
        is_turning_point = is_work and (action.failed or action in after_failure)
        return action is actions[-1], action in cured, is_turning_point, is_work

    distinct = {(lesson_text.step_text(a, _STEP_CHARS), a.failed): a for a in actions}
    kept = set(sorted(distinct.values(), key=rank)[-count:])
    return [action for action in actions if action in kept]


def _ask(
    scope: Scope,
    template: str,
    shape: type[T],
    actions: Sequence[Action],
    with_outputs: bool,
    **variables: Any,
) -> tuple[T, Shown]:
    """The model's reply about these steps, and what it has to be checked against."""
    calls = {action: lesson_text.step_text(action, _STEP_CHARS) for action in actions}
    errors = {action: action.error.message for action in actions if action.error}
    outputs = {action: _excerpt(action) for action in actions if with_outputs}
    steps = [
        f"{calls[a]} -> {'failed' if a.failed else 'ok'}: {outputs.get(a) or errors.get(a, '')}"
        for a in actions
    ]
    steps = [step.removesuffix(": ") for step in steps]

    def latest(count: int) -> dict[str, Any]:
        return {**variables, "steps": steps[len(steps) - count :]}

    count = most_that_fit(scope, template, shape, len(steps), latest)
    shown = Shown(
        task=variables.get("task", ""),
        worked=[calls[action] for action in actions if not action.failed],
        failed=[calls[action] for action in actions if action.failed],
        errors=list(errors.values()),
        outputs=list(outputs.values()),
    )
    return consult(scope, template, shape, **latest(count)), shown


def _excerpt(action: Action) -> str:
    """An error from its own line on, and any other output from its start."""
    output = action.output
    start = max(output.rfind(action.error.line), 0) if action.error else 0
    chars = _OUTPUT_CHARS * (2 if action.error else 1)
    return clip(" ".join(output[start : start + 4 * chars].split()), chars)
