"""`erase` and `erase_scope`: removes records, their versions, and what was derived from them."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Literal

from wellworn.agents import experience
from wellworn.api.writes import Erase, EraseScope
from wellworn.base.limits import checked_name
from wellworn.base.where import Filter, parse_where
from wellworn.core import duplicates
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput, StoreError
from wellworn.facts import filing as facts
from wellworn.facts import supersession
from wellworn.facts.rows import from_row
from wellworn.intake import agent_erasure, credit
from wellworn.intake.entity_erasure import Footprint
from wellworn.learn import lessons
from wellworn.learn.skills import intake as skills
from wellworn.records import Note
from wellworn.results import Erasure
from wellworn.store import facts as assertions
from wellworn.store import lookups, outcomes, records, scopes, tables
from wellworn.store.facts import AssertionRow
from wellworn.store.transaction import Transaction

_OUTLIVE_THEIR_SCOPE = ("salts", "tombstones")


def erase(scope: Scope, selector: Erase) -> Erasure:
    _check(selector)
    with scope.write() as w:
        w.begin_erasure()
        files = _erase_entity(w, selector.entity) if selector.entity else _erase(w, selector)
    return _scrubbed(scope, w.removed, files)


def _check(selector: Erase) -> None:
    given = {name: value for name, value in vars(selector).items() if value is not None}
    if len(given) != 1:
        raise InvalidInput(f"erase takes exactly one of: {', '.join(vars(selector))}.")
    ((name, value),) = given.items()
    if name != "where":
        checked_name(value, name)
    elif not parse_where(value).conditions:
        raise InvalidInput("An empty `where` would erase everything. Use erase_scope for that.")


def _erase(w: Writer, selector: Erase) -> tuple[str, ...]:
    """Returns the paths of the notes that went."""
    # Calls with different labels can feed one fact, which then keeps the other calls' part.
    emptied = facts.withdraw_stated(w, _statements(w.tx, selector))
    ids = {*emptied, *_selected(w.tx, selector)}
    files = _files(w.tx, ids)
    erase_records(w, ids)
    if selector.agent:
        agent_erasure.erase_agent(w, selector.agent)
    return files


def _erase_entity(w: Writer, entity: str) -> tuple[str, ...]:
    """Returns the paths of the notes that went."""
    footprint = Footprint(w.tx, entity)
    emptied = facts.withdraw_stated(w, footprint.statements())
    ids = {*emptied, *footprint.records()}
    files = _files(w.tx, ids)
    erase_records(w, ids)
    erase_records(w, footprint.facts())
    footprint.erase_outside_records(w)
    return files


def erase_records(w: Writer, ids: Collection[str]) -> None:
    """Each feature first rebuilds what has other sources; whatever still derives from them goes."""
    w.begin_erasure()
    while ids := list(lookups.kinds(w.tx, ids)):
        credit.retract(w, outcomes.servings_of(w.tx, ids))
        duplicates.release(w, ids)
        facts.withdraw(w, ids)
        lessons.withdraw(w, ids)
        skills.withdraw(w, ids)
        experience.withdraw(w, ids)
        w.remove(ids)
        supersession.withdraw(w, ids)
        # A message's sources are duplicates merged into it. It was not derived from them.
        ids = [r.id for r in records.derived_from(w.tx, ids) if r.kind != "message"]


def erase_scope(scope: Scope, _: EraseScope) -> Erasure:
    with scope.write() as w:
        w.begin_erasure()
        kinds = lookups.kinds(w.tx, lookups.all_ids(w.tx))
        files = _files(w.tx, kinds)
        w.bury(kinds)
        credit.retract(w, outcomes.all_servings(w.tx))
        skills.withdraw(w, [id_ for id_, kind in kinds.items() if kind == "episode"])
        tables.clear(w.tx, keep=_OUTLIVE_THEIR_SCOPE)
        scopes.strike(w.tx)
    scope.served.clear()
    return _scrubbed(scope, Counter(kinds.values()), files)


def _statements(tx: Transaction, selector: Erase) -> list[AssertionRow]:
    """The calls of `add_fact` that it covers."""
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
        return lookups.ids_labelled(tx, "key", selector.key) or _turns_keyed(tx, selector.key)
    if selector.session:
        return _ever_labelled(tx, "session", selector.session)
    if selector.agent:
        return _ever_labelled(tx, "agent", selector.agent)
    # Only as it stands: erasing the drafts must spare what has since been marked final.
    wanted = parse_where(selector.where)
    return [id_ for id_, metadata in lookups.metadata(tx) if wanted.matches(metadata)]


def _ever_labelled(tx: Transaction, label: Literal["session", "agent"], value: str) -> list[str]:
    once = (id_ for id_, then in lookups.earlier_labels(tx) if getattr(then, label) == value)
    return [*lookups.ids_labelled(tx, label, value), *once]


def _matched(wanted: Filter, then: dict[str, Any], now: dict[str, Any]) -> bool:
    """A field that was added later still protects a record: `{"keep": None}` must spare it."""
    return wanted.matches(then) and wanted.matches(now | then)


def _turns_keyed(tx: Transaction, key: str) -> list[str]:
    """The turns of a list that was remembered under one key."""
    found = lookups.keys_starting(tx, f"{key}[")
    return [id_ for id_, turn in found if turn[len(key) + 1 :].removesuffix("]").isdigit()]


def _files(tx: Transaction, ids: Collection[str]) -> tuple[str, ...]:
    doomed = set(ids)
    notes = records.of_kind(tx, "note")
    return tuple(note.path for note in notes if isinstance(note, Note) and note.id in doomed)


def _scrubbed(scope: Scope, counts: Counter[str], files: tuple[str, ...]) -> Erasure:
    try:
        is_scrubbed = scope.engine.store.scrub(wait=True)
    except StoreError:  # The erasure has committed, and the store remembers that a scrub is owed.
        is_scrubbed = False
    return Erasure(dict(counts), files, is_scrubbed)
