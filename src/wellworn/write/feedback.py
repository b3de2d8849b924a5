"""`feedback`, and the credit that an outcome gives to the records that a context showed.

An outcome can come late, or replace an earlier one. A *trial* is an episode with its contexts, or a
context alone, and it gives each record one credit.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from wellworn.agents import experience
from wellworn.api.results import Context, Feedback, Item, Served
from wellworn.api.writes import Contexts, GiveFeedback
from wellworn.base.checks import MAX_STEPS, checked_list, checked_name
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.learn.skills import on_write as skills
from wellworn.records import Episode, Fact, Record, Result, Skill, read_outcome
from wellworn.store import facts, outcomes, records
from wellworn.store.outcomes import Credit, Serving

_UTILITY_RATE = 0.2
# An outcome further back than this weighs under 1e-12 in the moving average.
_UTILITY_MEMORY = 128


def feedback(scope: Scope, request: GiveFeedback) -> Feedback:
    """Sets the outcome of a context or, if the context is part of an episode, of that."""
    target = request.target
    value, result = read_outcome(request.outcome)
    named = target.id if isinstance(target, Context | Record | Item) else target
    target_id = checked_name(named, "The target (a Context, an episode or the id of one)")
    found = _find_serving(scope, target if isinstance(target, Context) else target_id)
    with scope.write(reach=found.scopes if found else ()) as w:
        serving = outcomes.serving(w.tx, target_id) or found
        if serving and not serving.episode:
            credited = _record_outcome(w, serving.trial, [serving], value)
            return Feedback(value, tuple(credited), replaced=serving.outcome is not None)
        episode = _episode(w, serving.trial if serving else target_id)
        return _set_episode_outcome(w, episode, value, result)


def _episode(w: Writer, episode_id: str) -> Episode:
    record = records.get(w.tx, episode_id)
    if record is None:
        raise NotFound(
            f"This scope has no context or episode {episode_id!r}. The id of an untracked or "
            "expired context is not known: pass the whole Context, or recall again."
        )
    if not isinstance(record, Episode):
        raise InvalidInput(
            f"{episode_id} is a {record.kind}. Give feedback on the context that showed it."
        )
    return record


def _set_episode_outcome(
    w: Writer, previous: Episode, value: float | None, result: Result | None
) -> Feedback:
    episode = replace(previous, outcome=value, result=result)
    if episode != previous:
        w.amend(episode)
        experience.on_episode(w, episode, previous)
        skills.on_episodes(w, [episode])
    credited = settle_episode(w, episode)
    return Feedback(value, tuple(credited), episode.id, replaced=previous.outcome is not None)


def _find_serving(scope: Scope, context: Context | str) -> Serving | None:
    """What a context of this scope showed: by the store's record, else by the `Context` itself."""
    context_id = checked_name(context.id if isinstance(context, Context) else context, "context")
    with scope.read() as tx:
        if known := outcomes.serving(tx, context_id):
            return known
        oldest = scope.now() - scope.settings_in(tx).context_ttl
    if (logged := scope.served.get(context_id, oldest)) is not None:
        return Serving(context_id, logged)
    if not isinstance(context, Context) or context.scope != scope.name:
        return None
    readable = {other.name for other in scope.readable}
    return Serving(context_id, tuple(s for s in context.served if s.scope in readable))


def find_servings(scope: Scope, contexts: Contexts) -> tuple[list[Serving], list[str]]:
    """Those that were found, and the ids of those that were not."""
    if contexts is None:
        return [], []
    given = [contexts] if isinstance(contexts, Context | str) else contexts
    if not isinstance(given, Iterable):
        raise InvalidInput("context must be a Context, its id, or a list of those.")
    listed = checked_list(given, "context", "Pass only those that the task used.", MAX_STEPS)
    found = {getattr(each, "id", str(each)): _find_serving(scope, each) for each in listed}
    return [s for s in found.values() if s], [id_ for id_, s in found.items() if not s]


def attach(w: Writer, episode_id: str, servings: Sequence[Serving]) -> None:
    """Makes contexts part of an episode, taking back any credit that they gave before."""
    if not servings:
        return
    for serving in servings:
        before = outcomes.serving(w.tx, serving.context)
        outcomes.put_serving(w.tx, replace(serving, episode=episode_id))
        if before and before.episode != episode_id:
            rest = outcomes.servings_of(w.tx, [before.episode]) if before.episode else []
            _credit_records(w, before.trial, rest, before.outcome, formerly=before.served)
    episode = records.get(w.tx, episode_id)
    if isinstance(episode, Episode):
        settle_episode(w, episode)


def settle_episode(w: Writer, episode: Episode) -> list[str]:
    """Brings an episode's credits into line with its outcome. Returns the credited ids."""
    return _record_outcome(w, episode.id, outcomes.servings_of(w.tx, [episode.id]), episode.outcome)


def _record_outcome(
    w: Writer, trial: str, servings: Sequence[Serving], outcome: float | None
) -> list[str]:
    """Stores the outcome of these contexts, and credits what they showed."""
    for serving in servings:
        outcomes.put_serving(w.tx, replace(serving, outcome=outcome))
    return _credit_records(w, trial, servings, outcome)


def retract(w: Writer, servings: Iterable[Serving]) -> None:
    """Takes back the credit that these contexts gave, in every scope."""
    for serving in servings:
        _credit_records(w, serving.trial, [], None, formerly=serving.served)


def _credit_records(
    w: Writer,
    trial: str,
    servings: Sequence[Serving],
    outcome: float | None,
    formerly: Collection[Served] = (),
) -> list[str]:
    """Gives each served record the trial's outcome, in whichever scope it is.

    Records that were `formerly` served lose their credit. Returns the ids of those that were shown.
    """
    # A record that one context withheld and another showed was shown, so those come last.
    served = sorted((s for serving in servings for s in serving.served), key=lambda s: -s.withheld)
    credited = []
    for name in sorted({entry.scope for entry in (*served, *formerly)}):
        due = {
            entry.id: Credit(entry.id, entry.version, entry.withheld, outcome)
            for entry in served
            if entry.scope == name and outcome is not None
        }
        credited += _replace_credits(w.into(name), trial, due)
    return credited


def _replace_credits(w: Writer, trial: str, due: dict[str, Credit]) -> list[str]:
    given = outcomes.credits_of_trial(w.tx, trial)
    present = records.by_id(w.tx, given.keys() | due.keys())
    # A credit that was given before its kind was switched off still follows its outcome.
    settings = w.settings
    is_off = {"fact": not settings.credit_facts, "skill": not settings.credit_skills}
    due = {
        id_: credit
        for id_, credit in due.items()
        if id_ in present and (id_ in given or not is_off.get(present[id_].kind))
    }
    changed = [record for id_, record in present.items() if given.get(id_) != due.get(id_)]
    for record in changed:
        if record.id in due:
            outcomes.put_credit(w.tx, trial, due[record.id])
        else:
            outcomes.delete_credit(w.tx, trial, record.id)
    shown = [id_ for id_, credit in due.items() if not credit.withheld]
    skills = {id_ for id_ in shown if isinstance(present[id_], Skill)}
    for record in changed:
        record = _rescored(w, record, given.get(record.id), due.get(record.id))
        w.amend(_with_skills(w, record, skills if record.id in shown else None))
    return shown


def _with_skills(w: Writer, record: Record, skills: set[str] | None) -> Record:
    """A fact lists the skills that it was served with. `None` has the list worked out afresh."""
    if not isinstance(record, Fact):
        return record
    if skills is None:
        return replace(record, skills=facts.skills_served_with(w.tx, record.id))
    return replace(record, skills=tuple(sorted(skills.union(record.skills))))


def _rescored(w: Writer, record: Record, old: Credit | None, new: Credit | None) -> Record:
    """The record with its counts, and a skill's utility, after one credit replaces another."""
    used, helped = record.used, record.helped
    for sign, credit in ((-1, old), (1, new)):
        if credit and not credit.withheld:
            used, helped = used + sign, helped + sign * credit.value
    record = replace(record, used=used, helped=abs(round(helped, 9)))
    if not isinstance(record, Skill):
        return record
    utility = record.initial_utility
    for value in outcomes.latest_values(w.tx, record.id, _UTILITY_MEMORY):
        utility += _UTILITY_RATE * (value - utility)
    return replace(record, utility=utility)
