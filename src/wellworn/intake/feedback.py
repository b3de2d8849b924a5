"""`feedback`: an outcome that comes late, or replaces an earlier one."""

from dataclasses import replace

from wellworn.agents import experience
from wellworn.api.writes import GiveFeedback
from wellworn.base.limits import checked_name
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.intake import credit
from wellworn.learn.skills import intake as skills
from wellworn.records import Episode, Record, Result, read_outcome
from wellworn.results import Context, Feedback, Item
from wellworn.store import outcomes, records


def feedback(scope: Scope, request: GiveFeedback) -> Feedback:
    target = request.target
    value, result = read_outcome(request.outcome)
    named = target.id if isinstance(target, Context | Record | Item) else target
    target_id = checked_name(named, "The target (a Context, an episode or the id of one)")
    found = credit.find_serving(scope, target if isinstance(target, Context) else target_id)
    with scope.write(reach=found.scopes if found else ()) as w:
        serving = outcomes.serving(w.tx, target_id) or found
        if serving and not serving.episode:
            credited = credit.settle(w, serving.trial, [serving], value)
            return Feedback(value, tuple(credited), replaced=serving.outcome is not None)
        episode = _episode(w, serving.trial if serving else target_id)
        return _conclude(w, episode, value, result)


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


def _conclude(w: Writer, previous: Episode, value: float | None, result: Result | None) -> Feedback:
    episode = replace(previous, outcome=value, result=result)
    if episode != previous:
        w.amend(episode)
        experience.on_episode(w, episode, previous)
        skills.on_episodes(w, [episode])
    credited = credit.settle_episode(w, episode)
    return Feedback(value, tuple(credited), episode.id, replaced=previous.outcome is not None)
