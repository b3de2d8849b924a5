"""Goals: declared ones and discovered ones, merged and judged by recent results on reading."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import get_args

from wellworn.agents import profiles
from wellworn.api.agents import Goal, GoalState, SetGoal
from wellworn.base.checks import checked_name, checked_names, checked_text
from wellworn.base.times import from_micros, to_micros
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.records import Condition, Reflection, Tally
from wellworn.store import agents
from wellworn.store.agents import Trial
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_data, clean_labels, clean_text
from wellworn.text.spans import clip

_MAX_NAME_CHARS = 100
_MAX_DESCRIPTION_CHARS = 500

_MOST_PER_REFLECTION = 2
_RECENT = 20
_SEARCHED_FOR_A_CONDITION = 100
_FEWEST_TO_JUDGE = 10
_GOOD, _POOR, _HOPELESS = 0.8, 0.3, 0.1
_REFUSALS_TO_BLOCK = 3
_IDLE = timedelta(days=30)


def checked_goal(goal: Goal | str) -> Goal:
    """What a caller or an extractor may set of a goal, within limits and masked."""
    given = Goal(goal) if isinstance(goal, str) else goal
    if not isinstance(given, Goal):
        raise InvalidInput(f"A goal must be a Goal or its name, not {type(goal).__name__}.")
    name = clean_text(checked_text(given.name, "A goal's name", _MAX_NAME_CHARS), "name").strip()
    about = checked_text(given.description, "A goal's description", _MAX_DESCRIPTION_CHARS)
    if not name:
        raise InvalidInput("A goal's name cannot be empty. Say what the agent works towards.")
    if given.priority not in ("primary", "secondary"):
        raise InvalidInput(
            f"priority must be 'primary' or 'secondary', not {given.priority!r:.40}."
        )
    if not isinstance(given.holds, bool):
        raise InvalidInput(f"holds must be True or False, not {given.holds!r:.40}.")
    return Goal(
        name,
        clean_text(about, "description"),
        priority=given.priority,
        capabilities=checked_names(given.capabilities, "capabilities"),
        condition=None if given.condition is None else _checked_condition(given.condition),
        holds=given.holds,
    )


def _checked_condition(given: object) -> Condition:
    if not isinstance(given, Condition):
        raise InvalidInput(
            "A goal's condition must be a Condition, such as Condition('tier', 'equals', 'gold'), "
            f"not {type(given).__name__}."
        )
    condition = Condition.from_dict(clean_data(vars(given), "condition"))
    # Masked as the feature itself was, which depends on its name too.
    ((name, value),) = clean_labels({condition.name: condition.value}, "condition").items()
    return Condition.from_dict({"name": name, "test": condition.test, "value": value})


def with_declared(
    existing: Sequence[Goal], wanted: Iterable[Goal], agent: str, now: datetime
) -> tuple[Goal, ...]:
    """Adds newly declared goals. They are an agent's identity, so none that exists can change."""
    goals = {goal.name: goal for goal in existing}
    for goal in wanted:
        if checked_goal(goals.setdefault(goal.name, replace(goal, agent=agent, since=now))) != goal:
            raise InvalidInput(
                f"{agent} has already declared the goal {goal.name!r}, which cannot change. "
                "Mark it completed or abandoned, and declare another."
            )
    return tuple(goals.values())


def from_reflection(reflection: Reflection) -> Iterator[Goal]:
    """The default extractor: an insight's own goal, or overcoming a condition that goes badly."""
    capabilities = (reflection.capability,) if reflection.capability else ()
    finding = reflection.finding
    if finding is None:
        if aim := reflection.metadata.get("goal"):
            name = clip(aim, _MAX_NAME_CHARS)
            yield Goal(name, "" if name == aim else aim, capabilities=capabilities)
        return
    weak = finding.gap < 0
    if (finding.side(weak).rate or 0.0) < _GOOD:
        work = f"Succeed at {reflection.capability}" if reflection.capability else "Succeed"
        aim = f"{work} {finding.condition.describe(weak)}"
        yield Goal(
            aim[:_MAX_NAME_CHARS],
            capabilities=capabilities,
            condition=finding.condition,
            holds=weak,
        )


def adopt(w: Writer, reflection: Reflection, proposed: Sequence[Goal]) -> list[Goal]:
    """Stores those of a reflection's goals that are new and that there is room for."""
    agent = reflection.agent or ""
    _drop_lapsed(w, agent)
    current = goals_of(w.tx, agent, w.now)
    names = {goal.name.casefold() for goal in current}
    room = w.settings.goal_limit - sum(g.state not in ("completed", "abandoned") for g in current)
    fresh = {goal.name.casefold(): goal for goal in proposed if goal.name.casefold() not in names}
    adopted = [
        replace(
            goal,
            agent=agent,
            origin="discovered",
            reflection=reflection.id,
            domain=reflection.domain,
            since=w.now,
        )
        for goal in list(fresh.values())[: max(0, min(room, _MOST_PER_REFLECTION))]
    ]
    for goal in adopted:
        agents.put_goal(w.tx, agent, goal.name, reflection.id, goal.to_json())
    return adopted


def _drop_lapsed(w: Writer, agent: str) -> None:
    """Drops the goals of withdrawn insights, which never return and would fill `goal_limit`.

    A statistical finding can return, so its goal waits. So does one whose state was set by hand.
    """
    for goal, reflection_stands in discovered(w.tx, [agent]):
        if not reflection_stands and goal.condition is None and goal.state == "active":
            agents.delete_goal(w.tx, agent, goal.name)


def set_state(scope: Scope, request: SetGoal) -> None:
    with scope.write() as w:
        agent = checked_name(request.agent, "agent")
        _set_state(w, agent, request.name, request.state, request.reason)


def _set_state(w: Writer, agent: str, name: str, state: GoalState, reason: str | None) -> None:
    """A state set by hand stands until it is set to active again."""
    if state not in get_args(GoalState):
        raise InvalidInput(f"state must be one of: {', '.join(get_args(GoalState))}.")
    reason = reason and clean_text(checked_text(reason, "reason", _MAX_DESCRIPTION_CHARS), "reason")
    profile = profiles.profile_of(w.tx, agent)
    discovered = (Goal.from_json(body) for _, body, _ in agents.goals(w.tx, [agent]))
    goal = next((goal for goal in (*profile.goals, *discovered) if goal.name == name), None)
    if goal is None:
        raise NotFound(f"{agent} has no goal {name!r:.120}. `goals()` lists those it has.")
    marked = replace(goal, state=state, reason=reason)
    if goal.reflection:
        agents.put_goal(w.tx, agent, name, goal.reflection, marked.to_json())
    else:
        goals = tuple(marked if other == goal else other for other in profile.goals)
        agents.put_profile(w.tx, agent, replace(profile, goals=goals).to_json())


def goals_of(tx: Transaction, agent: str, now: datetime) -> list[Goal]:
    """An agent's declared and discovered goals, each with its current state."""
    stored = [(goal, True) for goal in profiles.profile_of(tx, agent).goals]
    declared = {goal.name for goal, _ in stored}
    stored += [pair for pair in discovered(tx, [agent]) if pair[0].name not in declared]
    goals = [
        with_current_state(tx, goal, now, reflection_stands) for goal, reflection_stands in stored
    ]
    had_primary = any(goal.priority == "primary" for goal, _ in stored)
    return _with_a_primary(goals) if had_primary else goals


def discovered(tx: Transaction, names: Sequence[str]) -> list[tuple[Goal, bool]]:
    """Each goal as it was stored, and whether its reflection still stands."""
    return [
        (Goal.from_json(body), status == "active") for _, body, status in agents.goals(tx, names)
    ]


def with_current_state(tx: Transaction, goal: Goal, now: datetime, reflection_stands: bool) -> Goal:
    """A stored goal with the state and priority that its recent results give it."""
    trials = _recent_trials(tx, goal)
    goal = replace(goal, recent=Tally(len(trials), round(sum(t.value for t in trials), 6)))
    if goal.state != "active":
        return goal
    state, reason = _state(goal, trials, now, reflection_stands)
    return _prioritised(goal) if state == "active" else replace(goal, state=state, reason=reason)


def _recent_trials(tx: Transaction, goal: Goal) -> list[Trial]:
    limit = _SEARCHED_FOR_A_CONDITION if goal.condition else _RECENT
    trials = [
        trial
        for capability in goal.capabilities or (None,)
        for trial in agents.trials(
            tx, goal.agent or "", limit, capability=capability, domain=goal.domain
        )
    ]
    if goal.reflection and goal.since:
        # The failures that prompted a goal are not attempts at it.
        trials = [trial for trial in trials if trial.at > to_micros(goal.since)]
    if condition := goal.condition:
        trials = [t for t in trials if condition.holds(t.features, t.partners) == goal.holds]
    return sorted(trials, key=lambda trial: (trial.at, trial.seq), reverse=True)[:_RECENT]


def _state(
    goal: Goal, trials: Sequence[Trial], now: datetime, reflection_stands: bool
) -> tuple[GoalState, str | None]:
    """An active goal's state by its recent trials, and the reason for any change."""
    rate = goal.recent.rate or 0.0
    if len(trials) == _RECENT and rate <= _HOPELESS:
        return "abandoned", f"only {goal.recent} recent tasks succeeded"
    if len(trials) == _RECENT and rate >= _GOOD and goal.reflection and goal.condition:
        return "completed", f"{goal.recent} recent tasks succeeded"
    if not reflection_stands:
        return "dormant", "its reflection no longer stands"
    refusals = sum(t.result in ("declined", "expired") for t in trials[:_REFUSALS_TO_BLOCK])
    if refusals == _REFUSALS_TO_BLOCK:
        return "blocked", f"the last {refusals} tasks were declined or expired"
    touched = [goal.since or now, *(from_micros(trial.at) for trial in trials[:1])]
    if now - max(touched) > _IDLE:
        return "dormant", f"no task for over {_IDLE.days} days"
    return "active", None


def _prioritised(goal: Goal) -> Goal:
    """Promotes a goal that is going well, and demotes one that is going badly."""
    rate = goal.recent.rate or 0.0
    if goal.recent.tasks < _FEWEST_TO_JUDGE:
        return goal
    if goal.priority == "secondary" and rate >= _GOOD:
        return replace(goal, priority="primary", reason=f"promoted: {goal.recent} succeeded")
    if goal.priority == "primary" and rate <= _POOR:
        return replace(goal, priority="secondary", reason=f"demoted: {goal.recent} succeeded")
    return goal


def _with_a_primary(goals: list[Goal]) -> list[Goal]:
    """An agent that had a primary goal keeps one: its best active goal takes the place."""
    active = [goal for goal in goals if goal.state == "active"]
    if not active or any(goal.priority == "primary" for goal in active):
        return goals
    best = max(active, key=lambda goal: (goal.recent.successes + 1) / (goal.recent.tasks + 2))
    leading = replace(best, priority="primary", reason="no other primary goal is left")
    return [leading if goal is best else goal for goal in goals]
