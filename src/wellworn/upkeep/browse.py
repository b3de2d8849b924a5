"""Reading records without ranking them: `get`, `history`, `records`, `entities` and `stats`."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import msgspec

from wellworn.base.limits import checked_count, checked_name, optional_name
from wellworn.base.times import When, to_datetime, to_micros
from wellworn.base.where import Where, parse_where
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts import graph
from wellworn.records import Kind, Record, checked_kind
from wellworn.results import Stats
from wellworn.store import facts, jobs, lookups, meta, passages, records, schema, usage
from wellworn.store.records import Position
from wellworn.store.transaction import Transaction

_PAGE = 500


def get(scope: Scope, record_id: str | None, key: str | None) -> Record:
    """An id is also looked for in the shared scopes; a key is the scope's own."""
    if (record_id is None) == (key is None):
        raise InvalidInput("get takes an id or a key, and not both.")
    if key is None:
        return _find(scope, checked_name(record_id, "id"))[1]
    with scope.read() as tx:
        record = records.by_key(tx, checked_name(key, "key")) or _fact_fed_by(tx, key)
    if record is None:
        raise NotFound(f"This scope has no record with the key {key!r}.")
    return record


def history(scope: Scope, record_id: str) -> list[Record]:
    holder, _ = _find(scope, checked_name(record_id, "id"))
    with holder.read() as tx:
        record = records.get(tx, record_id)
        if record is None:
            raise _missing(record_id)
        return records.history(tx, record)


def iterate(
    scope: Scope,
    kind: Kind | None,
    session: str | None,
    where: Where | None,
    after: When | None,
    limit: int | None,
) -> Iterator[Record]:
    """Checks its arguments at once, and reads a page at a time."""
    wanted = parse_where(where)
    kind = None if kind is None else checked_kind(kind)
    found = _pages(scope, _start(scope, after), kind, optional_name(session, "session"))
    kept = (r for r in found if r.status != "forgotten" and wanted.matches(r.metadata))
    return islice(kept, None if limit is None else checked_count(limit, "limit"))


def entities(scope: Scope) -> list[graph.Entity]:
    with scope.read() as tx:
        return graph.entities(tx)


def entity(scope: Scope, name: str) -> graph.Neighbourhood:
    with scope.read() as tx:
        return graph.neighbourhood(tx, name)


def stats(scope: Scope) -> Stats:
    kinds: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    with scope.read() as tx:
        census = lookups.census(tx)
        for kind, status, count, _ in census:
            statuses[status] += count
            kinds[kind] += 0 if status == "forgotten" else count
        mark = meta.embedder(tx.connection)
        return Stats(
            scope=scope.name,
            records=dict(+kinds),
            statuses=dict(statuses),
            passages=passages.count(tx),
            tokens=sum(tokens for *_, tokens in census),
            embedder=mark.name if mark else None,
            format=schema.FORMAT_VERSION,
            llm=usage.totals(tx),
            jobs=jobs.summary(tx),
            settings=msgspec.json.decode(tx.settings),
        )


def _find(scope: Scope, record_id: str) -> tuple[Scope, Record]:
    for holder in scope.readable:
        with holder.read() as tx:
            if record := records.get(tx, record_id):
                return holder, record
    raise _missing(record_id)


def _missing(record_id: str) -> NotFound:
    return NotFound(f"This scope has no record {record_id!r}. Check the id and the scope.")


def _fact_fed_by(tx: Transaction, key: str) -> Record | None:
    fact_id = facts.fact_with_key(tx, key)
    return records.get(tx, fact_id) if fact_id else None


def _start(scope: Scope, after: When | None) -> Position:
    if after is None:
        return Position()
    with scope.read() as tx:
        if isinstance(after, str) and not after[:1].isdigit():
            position = records.position(tx, checked_name(after, "after"))
            if position is None:
                raise _missing(after)
            return position
        moment = to_datetime(after, scope.settings_in(tx).zone)
    return Position(to_micros(moment), 2**62)


def _pages(
    scope: Scope, start: Position, kind: Kind | None, session: str | None
) -> Iterator[Record]:
    while True:
        with scope.read() as tx:
            page = records.page(tx, start, _PAGE, kind, session)
        yield from page.values()
        if len(page) < _PAGE:
            return
        seq, last = page.popitem()
        start = Position(to_micros(last.at), seq)
