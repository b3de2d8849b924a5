"""The verbs of an `Agent` handle: declare a profile, list experiences and summarise a record.

Track records and relationships are not stored. They are counted from experiences on reading.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from wellworn.agents import goals, profiles
from wellworn.agents.profiles import FUNCTIONS
from wellworn.api.agents import (
    AgentSummary,
    Declare,
    Goal,
    ListAgents,
    ListExperiences,
    Profile,
    Relationship,
    Summarise,
    TrackRecord,
)
from wellworn.base.checks import checked_count, checked_name, checked_text
from wellworn.base.times import from_micros
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Tally
from wellworn.settings import Function
from wellworn.store import agents, records
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_text

_RECENT = 20

_MAX_DESCRIPTION_CHARS = 2_000
_MAX_DECLARED_GOALS = 100


def declare(scope: Scope, request: Declare) -> Profile:
    with scope.write() as w:
        return _declare(w, checked_name(request.agent, "agent"), request)


def _declare(w: Writer, agent: str, request: Declare) -> Profile:
    description, wanted, disposition = request.description, request.goals, request.disposition
    before = profiles.profile_of(w.tx, agent)
    if description is not None:
        checked_text(description, "description", _MAX_DESCRIPTION_CHARS)
    listed = [wanted] if isinstance(wanted, str | Goal) else wanted
    profile = Profile(
        before.description if description is None else clean_text(description, "description"),
        goals.with_declared(before.goals, map(goals.checked_goal, listed), agent, w.now),
        before.disposition if disposition is None else _checked_pair(disposition),
    )
    if len(profile.goals) > _MAX_DECLARED_GOALS:
        raise InvalidInput(f"An agent can declare at most {_MAX_DECLARED_GOALS} goals.")
    agents.put_profile(w.tx, agent, profile.to_json())
    if profile.disposition != before.disposition:
        profiles.replay(w, [agent])
    return profile


def _checked_pair(given: Sequence[Function]) -> tuple[Function, Function]:
    pair = tuple(given) if isinstance(given, tuple | list) else ()
    if len(pair) != 2 or pair[0] == pair[1] or any(f not in FUNCTIONS for f in pair):
        raise InvalidInput(
            "disposition must be a dominant and a different auxiliary function, such as "
            f"('Ti', 'Ne'), out of: {', '.join(FUNCTIONS)}."
        )
    return pair[0], pair[1]


def list_agents(scope: Scope, _: ListAgents) -> list[str]:
    with scope.read() as tx:
        return agents.names(tx)


def list_experiences(scope: Scope, request: ListExperiences) -> list[Episode]:
    name, limit = (
        checked_name(request.agent, "agent"),
        min(checked_count(request.limit, "limit"), 2**62),
    )
    with scope.read() as tx:
        seqs = agents.newest_seqs(tx, name, limit)
        found = records.by_seq(tx, seqs)
    return [episode for seq in seqs if isinstance(episode := found[seq], Episode)]


def summarise(scope: Scope, request: Summarise) -> AgentSummary:
    name = checked_name(request.agent, "agent")
    with scope.read() as tx:
        return AgentSummary(
            name,
            profiles.profile_of(tx, name).description,
            _track_record(tx, name),
            tuple(_relationships(tx, name)),
            tuple(agents.reflections(tx, [name], active=True)),
            tuple(goals.goals_of(tx, name, scope.now())),
            profiles.disposition_of(tx, name),
        )


def _track_record(tx: Transaction, name: str) -> TrackRecord:
    roles: Counter[str] = Counter()
    results: Counter[str] = Counter()
    tallies: dict[str, list[Tally]] = {}
    for role, capability, result, rows, known, total in agents.totals(tx, name):
        roles[role] += rows
        if role == "task":
            results[result or "unknown"] += rows
            tallies.setdefault(capability, []).append(Tally(known, total))
    recent = agents.trials(tx, name, _RECENT, capability=None, domain=None)
    by_capability = {capability: _sum(tallies[capability]) for capability in sorted(tallies)}
    return TrackRecord(
        overall=_sum(by_capability.values()),
        recent=_sum(Tally(1, trial.value) for trial in recent),
        capabilities={capability: t for capability, t in by_capability.items() if capability},
        results=dict(sorted(results.items())),
        observations=roles["observation"],
        actions=roles["action"],
    )


def _relationships(tx: Transaction, name: str) -> list[Relationship]:
    all_known, all_total = agents.joint_total(tx, name)
    found = []
    for partner, tasks, known, total, last in agents.partnerships(tx, name):
        together = Tally(known, round(total, 6))
        usual = Tally(all_known - known, round(all_total - total, 6))
        lift = None
        if together.rate is not None and usual.rate is not None:
            lift = round(together.rate - usual.rate, 4)
        found.append(Relationship(partner, tasks, together, usual, lift, from_micros(last)))
    return sorted(found, key=lambda relationship: (-relationship.tasks, relationship.partner))


def _sum(tallies: Iterable[Tally]) -> Tally:
    parts = list(tallies)
    return Tally(sum(t.tasks for t in parts), round(float(sum(t.successes for t in parts)), 6))
