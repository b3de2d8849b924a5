"""What the inspector asks of a scope, beyond the public verbs. Nothing here writes."""

from collections import Counter
from collections.abc import Collection
from typing import get_args

from wellworn.api import internal
from wellworn.api.internal import Knowledge, Listing, ScopeCounts, ServedContext, Surroundings
from wellworn.base.checks import checked_name, optional_name
from wellworn.base.times import from_micros
from wellworn.engine.scope import Scope
from wellworn.errors import NotFound
from wellworn.facts.graph import Aliases
from wellworn.facts.profile import profile
from wellworn.learn.advice import best_lessons
from wellworn.learn.lesson_text import is_noise
from wellworn.records import Record
from wellworn.store import browsing, directory, facts, outcomes, records, replacements
from wellworn.store.browsing import Filter
from wellworn.store.records import Position
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key

#: One page of a search reads this many records at most. The next page goes on from there.
MOST_SEARCHED = 50_000
_BATCH = 2_500
_TURNS_EACH_SIDE = 4
_MOST_PINNED = 100


def count_scopes(scope: Scope, request: internal.CountScopes) -> list[ScopeCounts]:
    found = []
    for name in request.names:
        with scope.engine.store.read(name) as tx:
            kinds, aside = browsing.kinds(tx), browsing.set_aside(tx)
        counts = Counter({kind: count for kind, count, _ in kinds})
        counts -= Counter({kind: count for kind, status, count in aside if status == "forgotten"})
        pending = sum(count for _, status, count in aside if status == "pending")
        latest = from_micros(max(at for *_, at in kinds)) if kinds else None
        found.append(ScopeCounts(name, dict(counts), pending, latest))
    return found


def browse(scope: Scope, request: internal.Browse) -> Listing:
    session = optional_name(request.session, "session")
    agent = optional_name(request.agent, "agent")
    entity = optional_name(request.entity, "entity")
    edge = optional_name(request.after or request.before, "The page's first record")
    with scope.read() as tx:
        aliases = Aliases(tx)
        names = aliases.family(aliases.canonical(entity_key(entity))) if entity else None
        wanted = Filter(request.kind, request.group, request.status, session, agent, names)
        # If the record at the page's edge has been erased, the list starts again at the newest.
        start = records.position(tx, edge) if edge else None
        is_newer = bool(start and request.after)
        ids, onward = _search(tx, wanted, request.words, start, request.size, newer=is_newer)
        back = (ids[0] if ids else edge) if start else None
        is_unfinished = onward is not None and len(ids) < request.size
        if is_newer:
            return Listing(_in_order(tx, ids[::-1]), onward, back, is_unfinished)
        return Listing(_in_order(tx, ids), back, onward, is_unfinished)


def _search(
    tx: Transaction, wanted: Filter, text: str, start: Position | None, size: int, *, newer: bool
) -> tuple[list[str], str | None]:
    """The ids on one side of `start`, nearest first, and the one to go on from if more may follow.

    Words are matched here, since the two databases fold case differently beyond ASCII.
    """
    words = text.casefold().split()
    batch = min(_BATCH, MOST_SEARCHED) if words else size + 1
    ids: list[str] = []
    for _ in range(MOST_SEARCHED // batch):
        lines = browsing.lines(tx, wanted, start, batch, newer=newer)
        for line in lines:
            searched = line.searched.casefold()
            if all(word in searched or word == line.id for word in words):
                if len(ids) == size:
                    return ids, ids[-1]
                ids.append(line.id)
        if len(lines) < batch:
            return ids, None
        start = Position(lines[-1].at, lines[-1].seq)
    return ids, lines[-1].id


def _in_order(tx: Transaction, ids: Collection[str]) -> list[Record]:
    found = records.by_id(tx, ids)
    return [found[id_] for id_ in ids if id_ in found]


def surroundings(scope: Scope, request: internal.GetSurroundings) -> Surroundings:
    id_ = checked_name(request.id, "id")
    with scope.read() as tx:
        if (record := records.get(tx, id_)) is None:
            raise NotFound(f"This scope has no record {id_!r}. Check the id and the scope.")
        older = {link.record for link in replacements.to(tx, [id_])}
        older.update(facts.outdated_by(tx, id_))
        marks = replacements.marks(tx, {id_, *older})
        onward = replacements.onward(tx, [id_], steps=1)
        doubts = [link.successor for link in onward if link.origin in ("doubt", "corrected")]
        return Surroundings(
            conversation=_conversation(tx, record) if record.kind == "message" else None,
            replaced_by=records.get(tx, marks[id_][0]) if id_ in marks else None,
            questioned_by=_in_order(tx, sorted(set(doubts))),
            replaces=sorted(old for old, (successor, _) in marks.items() if successor == id_),
            derived=browsing.derived_ids(tx, id_),
        )


def _conversation(tx: Transaction, message: Record) -> Listing:
    wanted = Filter(kind="message", session=message.session or "")
    place = records.position(tx, message.id)
    later, newer = _search(tx, wanted, "", place, _TURNS_EACH_SIDE, newer=True)
    earlier, older = _search(tx, wanted, "", place, _TURNS_EACH_SIDE, newer=False)
    return Listing(_in_order(tx, [*later[::-1], message.id, *earlier]), newer, older)


def knowledge(scope: Scope, _: internal.ReadKnowledge) -> Knowledge:
    with scope.read() as tx:
        groups = get_args(internal.FactGroup)
        counts = {group: browsing.count(tx, Filter(group=group)) for group in groups}
    known = Knowledge([], [], [], [], counts)
    for readable in scope.readable:
        with readable.read() as tx:
            found = profile(tx, scope.now())
            known.pinned.extend(directory.pinned(tx, _MOST_PINNED))
            known.rules.extend(found.rules)
            known.profile.extend(fact for fact, _ in found.facts if not is_noise(fact))
            known.lessons.extend(fact for fact in best_lessons(tx) if not fact.pinned)
    return known


def served(scope: Scope, request: internal.ListServed) -> list[ServedContext]:
    logged = scope.served.latest(scope.now() - scope.settings.context_ttl, request.limit)
    held: dict[tuple[str, str], Record] = {}
    for readable in scope.readable:
        ids = {e.id for *_, entries in logged for e in entries if e.scope == readable.name}
        with readable.read() as tx:
            held |= {(r.scope, r.id): r for r in records.by_id(tx, ids).values()}
    found = []
    with scope.read() as tx:
        for context, at, entries in logged:
            shown = [(entry.scope, entry.id) for entry in entries if not entry.withheld]
            seen = [held[place] for place in shown if place in held]
            trial = outcomes.serving(tx, context)
            found.append(
                ServedContext(
                    at=from_micros(at),
                    records=seen,
                    unseen=len(shown) - len(seen),
                    withheld=len(entries) - len(shown),
                    outcome=trial.outcome if trial else None,
                    episode=records.get(tx, trial.episode) if trial and trial.episode else None,
                )
            )
    return found
