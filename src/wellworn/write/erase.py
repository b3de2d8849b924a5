"""`erase` and `erase_scope`: removes records, their versions, and what was derived from them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from wellworn.agents import experience, profiles
from wellworn.api.agents import Goal
from wellworn.api.results import Erasure
from wellworn.api.writes import Erase, EraseScope
from wellworn.base.checks import checked_name, optional_name
from wellworn.base.filters import Filter, parse_where
from wellworn.engine import admission, jobs
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import Conflict, InvalidInput, StoreError
from wellworn.facts import filing as facts
from wellworn.facts import graph, supersession
from wellworn.facts.claim import USER
from wellworn.facts.graph import Aliases
from wellworn.facts.timeline import from_row
from wellworn.learn import lessons
from wellworn.learn.skills import on_write
from wellworn.learn.skills import unlearning as skills
from wellworn.learn.skills.serving import all_skills
from wellworn.records import PARTICIPANT, Episode
from wellworn.store import (
    agents,
    directory,
    mentions,
    outcomes,
    records,
    scopes,
    tables,
    tombstones,
)
from wellworn.store import facts as assertions
from wellworn.store.facts import AssertionRow
from wellworn.store.transaction import Transaction
from wellworn.text.entities import NameFinder, entity_key, fold_name
from wellworn.write import feedback
from wellworn.write.erasure_account import Account, authored_files

_SELECTORS = ("id", "key", "session", "entity", "agent", "where")
_OUTLIVE_THEIR_SCOPE = ("salts", "tombstones")

#: Fields whose values we chose, so that an entity called Active or Success does not match them.
_BOOKKEEPING = frozenset(
    """
    id kind status sources source at recorded since promoted repeated valid_until event result
    type change skills origin shape test priority state reflection audit
    """.split()  # noqa: SIM905
)
#: Fields that hold a caller's own JSON, where the keys are text too and none is bookkeeping.
_FREE_FORM = ("metadata", "arguments", "features", "cues", "bindings")
_USUAL_ROLES = ("user", "assistant", "system", "tool", PARTICIPANT)


class _DryRun(Exception):
    """Rolls the transaction back."""


def erase(scope: Scope, request: Erase) -> Erasure:
    """Erases what the selector picks in one transaction, then scrubs the old bytes.

    A dry run does all the same and rolls it back, so it cannot differ from the real thing.
    """
    _check(request)
    with suppress(_DryRun), scope.write() as w:
        w.begin_erasure()
        account = Account(w, request)
        (_erase_entity if request.entity else _erase)(w, request, account)
        erasure = account.close()
        if request.plan not in (None, erasure.plan):
            raise Conflict(
                "What this would erase has changed since you looked. Nothing was erased. "
                "Look at it again first."
            )
        if request.dry_run:
            raise _DryRun
    return erasure if request.dry_run else _scrubbed(scope, erasure)


def _check(request: Erase) -> None:
    given = {name: value for name in _SELECTORS if (value := getattr(request, name)) is not None}
    if len(given) != 1:
        raise InvalidInput(f"erase takes exactly one of: {', '.join(_SELECTORS)}.")
    ((name, value),) = given.items()
    if name != "where":
        checked_name(value, name)
    elif not parse_where(value).conditions:
        raise InvalidInput("An empty `where` would erase everything. Use erase_scope for that.")
    optional_name(request.plan, "plan")
    for flag in ("sources", "dry_run"):
        if not isinstance(value := getattr(request, flag), bool):
            raise InvalidInput(f"{flag} must be True or False, not {value!r:.40}.")


def _erase(w: Writer, selector: Erase, account: Account) -> None:
    """Erases by any selector but `entity`."""
    # Calls with different labels can feed one fact, which then keeps the other calls' part.
    emptied = facts.withdraw_stated(w, _statements(w.tx, selector))
    erase_records(w, account.take({*emptied, *_selected(w.tx, selector)}))
    if selector.agent:
        _erase_agent(w, selector.agent)


def _erase_entity(w: Writer, selector: Erase, account: Account) -> None:
    """Erases all that names an entity."""
    footprint = _EntityFootprint(w.tx, selector.entity or "")
    emptied = facts.withdraw_stated(w, footprint.statements())
    ids = {*emptied, *footprint.records()}
    # A skill that has the name from an episode or a fact loses it with that, and stays.
    quoting = ids & {skill.id for skill in all_skills(w.tx) if skill.facts or skill.sources}
    erase_records(w, account.take(ids - quoting))
    erase_records(w, account.take(footprint.facts()))
    if quoting:
        erase_records(w, account.take(quoting & footprint.records()))
    footprint.erase_outside_records(w)


def erase_records(w: Writer, ids: Collection[str]) -> None:
    w.begin_erasure()
    remove_records(w, ids)


def remove_records(w: Writer, ids: Collection[str]) -> None:
    """Removes records, and in turn whatever derives from them.

    Each feature first rebuilds what has other sources, so that survives.
    """
    while ids := list(records.kinds(w.tx, ids)):
        feedback.retract(w, outcomes.servings_of(w.tx, ids))
        admission.release(w, ids)
        facts.withdraw(w, ids)
        lessons.withdraw(w, ids)
        skills.withdraw(w, ids)
        experience.withdraw(w, ids)
        w.remove(ids)
        supersession.withdraw(w, ids)
        # A message's sources are duplicates merged into it. It was not derived from them.
        ids = [r.id for r in records.derived_from(w.tx, ids) if r.kind != "message"]
    skills.drop_erased_facts(w)


def erase_scope(scope: Scope, _: EraseScope) -> Erasure:
    """Empties the scope but for its tombstones, and takes back what it gave to shared ones."""
    with scope.write() as w:
        w.begin_erasure()
        kinds = records.kinds(w.tx, records.all_ids(w.tx))
        files = authored_files(w.tx, kinds)
        synced = bool(directory.marked(w.tx))
        w.bury(kinds)
        feedback.retract(w, outcomes.all_servings(w.tx))
        skills.withdraw(w, [id_ for id_, kind in kinds.items() if kind == "episode"])
        tables.clear(w.tx, keep=_OUTLIVE_THEIR_SCOPE)
        scopes.clear_name(w.tx)
    scope.served.clear()
    return _scrubbed(scope, Erasure(dict(Counter(kinds.values())), files, synced=synced))


def _statements(tx: Transaction, selector: Erase) -> list[AssertionRow]:
    """The `add_fact` statements that the selector covers."""
    if selector.key:
        return assertions.with_key(tx, selector.key)
    if selector.session:
        return assertions.stated_in(tx, selector.session)
    if not selector.where:
        return []
    wanted = parse_where(selector.where)
    given = ((row, from_row(row).claim.metadata) for row in assertions.without_source(tx))
    found = [(row, metadata) for row, metadata in given if wanted.matches(metadata)]
    fed = records.by_id(tx, {row.record for row, _ in found})
    return [row for row, then in found if _matched(wanted, then, fed[row.record].metadata)]


def _selected(tx: Transaction, selector: Erase) -> list[str]:
    if selector.id:
        return [selector.id]
    if selector.key:
        return records.ids_labelled(tx, "key", selector.key) or _turns_keyed(tx, selector.key)
    if selector.session:
        return _ever_labelled(tx, "session", selector.session)
    if selector.agent:
        return _ever_labelled(tx, "agent", selector.agent)
    # Only as it stands: erasing the drafts must spare what has since been marked final.
    wanted = parse_where(selector.where)
    return [id_ for id_, metadata in records.metadata(tx) if wanted.matches(metadata)]


def _ever_labelled(tx: Transaction, label: Literal["session", "agent"], value: str) -> list[str]:
    once = (id_ for id_, then in records.earlier_labels(tx) if getattr(then, label) == value)
    return [*records.ids_labelled(tx, label, value), *once]


def _matched(wanted: Filter, then: dict[str, Any], now: dict[str, Any]) -> bool:
    """Whether a statement's metadata matched when it was made, and still does.

    A field that was added later still protects a record: `{"keep": None}` must spare it.
    """
    return wanted.matches(then) and wanted.matches(now | then)


def _turns_keyed(tx: Transaction, key: str) -> list[str]:
    """The turns of a list that was remembered under one key."""
    found = records.keys_starting(tx, f"{key}[")
    return [id_ for id_, turn in found if turn[len(key) + 1 :].removesuffix("]").isdigit()]


def _scrubbed(scope: Scope, erasure: Erasure) -> Erasure:
    try:
        is_scrubbed = scope.engine.store.scrub(wait=True)
    except StoreError:  # The erasure has committed, and the store remembers that a scrub is owed.
        is_scrubbed = False
    return replace(erasure, scrubbed=is_scrubbed)


# Erasing an entity. It reads the whole scope: the index of mentions has only capitalised names.


class _EntityFootprint:
    """What a scope holds of one entity. Its aliases are read first: erasing removes them."""

    def __init__(self, tx: Transaction, entity: str) -> None:
        self._tx = tx
        key, aliases, known = entity_key(entity), Aliases(tx), mentions.known_names(tx)
        folded = fold_name(key)
        spellings = {key, *(entity_key(n) for n in known if fold_name(entity_key(n)) == folded)}
        self._keys = {name for spelling in spellings for name in aliases.family(spelling)}
        self._names = NameFinder(self._keys - {USER}, known)  # Nobody calls themselves "user".

    def statements(self) -> list[AssertionRow]:
        """The callers' statements about others that name it."""
        stated = assertions.without_source(self._tx)
        return [row for row in stated if row.entity not in self._keys and self._says(row)]

    def records(self) -> set[str]:
        """Its facts, their sources, and every other record but a fact that names it."""
        own = assertions.about(self._tx, self._keys)
        found = {id_ for row in own for id_ in (row.record, row.source) if id_}
        derived = assertions.with_source(self._tx)
        found.update(row.source for row in derived if row.source and self._says(row))
        return found | self._naming(facts=False) | self._shortened()

    def facts(self) -> set[str]:
        """Those that name it still, once they have been rebuilt without the rest."""
        return self._naming(facts=True)

    def erase_outside_records(self, w: Writer) -> None:
        """An agent of that name, descriptions and goals, and the errors of failed jobs."""
        for agent in filter(self._names.found_in, agents.names(w.tx)):
            _erase_agent(w, agent)
        profiles.erase_parts(w, self._is_in_profile)
        for agent, body, _ in agents.goals(w.tx, agents.names(w.tx)):
            if self._is_in_profile(goal := Goal.from_json(body)):
                agents.delete_goal(w.tx, agent, goal.name)
        for error in filter(self._names.found_in, mentions.job_errors(w.tx)):
            mentions.replace_job_error(w.tx, error, "Its error quoted text that was erased.")

    def _naming(self, *, facts: bool) -> set[str]:
        versions = mentions.versions(self._tx, facts=facts)
        return {id_ for id_, fields in versions if self._is_in(fields)}

    def _shortened(self) -> set[str]:
        """Retention shortens a record, and can leave its names in the rows that index it."""
        return {id_ for id_, name in mentions.indexed_names(self._tx) if self._names.found_in(name)}

    def _says(self, row: AssertionRow) -> bool:
        return self._is_in(vars(from_row(row).claim))

    def _is_in_profile(self, part: Goal | str) -> bool:
        return self._is_in(part.to_dict() if isinstance(part, Goal) else part)

    def _is_in(self, data: Any) -> bool:
        return any(map(self._names.found_in, _texts(data)))


def _texts(data: Any, *, is_free_form: bool = False) -> Iterator[str]:
    """Every string in it that came from a user."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | tuple):
        for part in data:
            yield from _texts(part, is_free_form=is_free_form)
    elif isinstance(data, dict):
        for name, value in data.items():
            if is_free_form:
                yield name
                yield from _texts(value, is_free_form=True)
            elif value and not _is_bookkeeping(name, value):
                yield from _texts(value, is_free_form=name in _FREE_FORM)
    elif is_free_form and type(data) is int:  # A customer's number, say.
        yield str(data)


def _is_bookkeeping(field: str, value: Any) -> bool:
    return field in _BOOKKEEPING or (field == "role" and value in _USUAL_ROLES)


# Erasing an agent's part in others' episodes, and in what those have taught


class AgentPart(NamedTuple):
    """An agent's part in an episode."""

    episode: str
    agent: str

    @property
    def identity(self) -> str:
        """What its tombstone stands for."""
        return f"part\0{self.episode}\0{self.agent}"


def _erase_agent(w: Writer, name: str) -> None:
    """Removes an agent's profile, and its part in others' episodes.

    The agent's own records are gone by now. The next sleep learns from the steps that remain.
    """
    agents.delete_agent(w.tx, name)
    ids = {part.episode for part in _earlier_parts(w.tx) if part.agent == name}
    ids.update(agents.episode_ids(w.tx, agents.episode_seqs(w.tx, name)).values())
    tombstones.bury(w.tx, (AgentPart(id_, name).identity.encode() for id_ in ids))
    _take_out(w, name, list(records.seqs(w.tx, ids).values()))


def all_parts(tx: Transaction) -> list[AgentPart]:
    return list({*(AgentPart(*row) for row in agents.parts(tx)), *_earlier_parts(tx)})


def _earlier_parts(tx: Transaction) -> Iterator[AgentPart]:
    """The parts in episodes' earlier versions, of which the experiences keep no row."""
    for id_, then in records.earlier_labels(tx):
        names = {*then.partners, *(step.agent for step in then.steps)}
        yield from (AgentPart(id_, name) for name in names if name)


def erase_parts_again(w: Writer, parts: Iterable[AgentPart]) -> None:
    """Takes out those of these parts that an erasure, here or in another store, has covered."""
    episodes: dict[str, list[str]] = {}
    for part in parts:
        if tombstones.is_buried(w.tx, part.identity.encode()):
            episodes.setdefault(part.agent, []).append(part.episode)
    for name, ids in episodes.items():
        w.begin_erasure()
        _take_out(w, name, list(records.seqs(w.tx, ids).values()))


def _take_out(w: Writer, name: str, seqs: Collection[int]) -> None:
    """Rewrites these episodes without the agent, and learns from what is left of them."""
    ids = agents.episode_ids(w.tx, seqs)
    experience.forget_reflections_on(w, name, list(ids.values()))
    # Retention may have taken the steps, and left what they taught.
    parts = agents.experiences_in(w.tx, seqs)
    shortened = {ids[part.seq] for part in parts if part.agent == name and part.role != "partner"}
    shortened.update(id_ for id_ in ids.values() if _took_steps(name, _history(w, id_)))
    if shortened:
        facts.withdraw(w, shortened)
        lessons.withdraw(w, shortened)
        skills.unlearn(w, shortened)
    rewritten = []
    for id_ in ids.values():
        before = _history(w, id_)
        versions = _without_reviews(w, before) if id_ in shortened else before
        episode = w.rewrite([_without(version, name) for version in versions])
        experience.on_episode(w, episode, before[-1])
        if id_ in shortened:
            rewritten.append(episode)
    if rewritten:
        lessons.learn(w, rewritten)
    graph.link(w, rewritten)
    on_write.on_episodes(w, rewritten)
    jobs.enqueue_enrichment(w, rewritten)


def _history(w: Writer, episode_id: str) -> list[Episode]:
    current = records.by_id(w.tx, [episode_id])[episode_id]
    return [version for version in records.history(w.tx, current) if isinstance(version, Episode)]


def _took_steps(name: str, versions: Iterable[Episode]) -> bool:
    return any(step.agent == name for version in versions for step in version.steps)


def _without(episode: Episode, name: str) -> Episode:
    return replace(
        episode,
        agent=None if episode.agent == name else episode.agent,
        partners=tuple(partner for partner in episode.partners if partner != name),
        steps=tuple(step for step in episode.steps if step.agent != name),
    )


def _without_reviews(w: Writer, versions: Sequence[Episode]) -> list[Episode]:
    """Without what sleep read from the steps. A lesson that came with an input is the caller's."""
    inputs = directory.input_digests(w.tx, [versions[0].id])[versions[0].id]
    given = {
        episode.lesson
        for episode in versions
        if episode.version == 1
        or inputs.get(episode.version - 1) not in (None, inputs.get(episode.version))
    }
    return [
        replace(
            episode,
            diagnosis=None,
            by_model=None,
            lesson=episode.lesson if episode.lesson in given else None,
        )
        for episode in versions
    ]
