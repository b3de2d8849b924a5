"""The verbs that look at a scope without ranking, and `configure`, which stores its settings."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from wellworn.agents import profiles
from wellworn.api import reads
from wellworn.api.internal import CloseFiles, Ping
from wellworn.api.results import Entity, Neighbourhood, Page, Stats
from wellworn.api.writes import Configure
from wellworn.base.checks import checked_count, checked_name, optional_name
from wellworn.base.filters import parse_where
from wellworn.base.times import When, to_datetime, to_micros
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts import graph
from wellworn.recall.cues import WEIGHTS
from wellworn.records import Record, checked_kind
from wellworn.settings import storable
from wellworn.store import facts, jobs, passages, records, schema, scopes
from wellworn.store.records import Position
from wellworn.store.transaction import Transaction

_PAGE = 500
_Bounded = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]


def get(scope: Scope, request: reads.Get) -> Record:
    """One record. An id is also looked for in the shared scopes; a key is the scope's own."""
    record_id, key = request.id, request.key
    if (record_id is None) == (key is None):
        raise InvalidInput("get takes an id or a key, and not both.")
    if key is None:
        return _find(scope, checked_name(record_id, "id"))[1]
    with scope.read() as tx:
        record = records.by_key(tx, checked_name(key, "key")) or _fact_fed_by(tx, key)
    if record is None:
        raise NotFound(f"This scope has no record with the key {key!r}.")
    return record


def history(scope: Scope, request: reads.GetHistory) -> list[Record]:
    record_id = checked_name(request.id, "id")
    holder, _ = _find(scope, record_id)
    with holder.read() as tx:
        record = records.get(tx, record_id)
        if record is None:
            raise _missing(record_id)
        return records.history(tx, record)


def list_records(scope: Scope, request: reads.ListRecords) -> Page:
    """One page. It reads a bounded number of records, so a filtered page may be short or empty."""
    wanted = parse_where(request.where)
    kind = None if request.kind is None else checked_kind(request.kind)
    session = optional_name(request.session, "session")
    limit = _PAGE + 1 if request.limit is None else checked_count(request.limit, "limit")
    start = _start(scope, request.after) if request.cursor is None else _position(request.cursor)
    with scope.read() as tx:
        read = records.page(tx, start, _PAGE, kind, session)
    kept = [r for r in read.values() if r.status != "forgotten" and wanted.matches(r.metadata)]
    if len(read) < _PAGE or len(kept) >= limit:
        return Page(tuple(kept[:limit]), None)
    seq, last = read.popitem()
    return Page(tuple(kept), (to_micros(last.at), seq))


def entities(scope: Scope, _: reads.ListEntities) -> list[Entity]:
    with scope.read() as tx:
        return graph.entities(tx)


def entity(scope: Scope, request: reads.GetEntity) -> Neighbourhood:
    with scope.read() as tx:
        return graph.neighbourhood(tx, request.name, scope.now())


def list_scopes(scope: Scope, _: reads.ListScopes) -> list[str]:
    return scope.engine.store.scope_names()


def close_files(scope: Scope, _: CloseFiles) -> None:
    scope.engine.store.close_files()


def ping(scope: Scope, _: Ping) -> None:
    with scope.read():
        pass


def stats(scope: Scope, request: reads.GetStats) -> Stats:
    kinds: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    with scope.read() as tx:
        census = records.census(tx)
        for kind, status, count, _ in census:
            statuses[status] += count
            kinds[kind] += 0 if status == "forgotten" else count
        mark = schema.embedder(tx.connection)
        return Stats(
            scope=scope.name,
            records=dict(+kinds),
            statuses=dict(statuses),
            passages=passages.count(tx),
            tokens=sum(tokens for _, status, _, tokens in census if status != "forgotten"),
            embedder=mark.name if mark else None,
            format=schema.FORMAT_VERSION,
            llm=scopes.model_usage(tx),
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


def _position(cursor: object) -> Position:
    try:
        return Position(*msgspec.convert(cursor, tuple[_Bounded, _Bounded]))
    except (msgspec.ValidationError, UnicodeError):
        raise InvalidInput("This is not a page's cursor. Send it unchanged.") from None


def configure(scope: Scope, request: Configure) -> dict[str, Any]:
    """Stores settings with the scope, and returns all that it has. `None` removes one."""
    if not isinstance(request.settings, Mapping):
        raise InvalidInput("The settings must be a mapping of names to values.")
    checked = {name: storable(name, value) for name, value in request.settings.items()}
    check_cues(checked.get("cue_weights"))
    if not checked:
        with scope.read() as tx:
            return dict(msgspec.json.decode(tx.settings))
    with scope.write() as w:
        merged = {**msgspec.json.decode(w.tx.settings), **checked}
        stored = {name: value for name, value in sorted(merged.items()) if value is not None}
        scope.engine.settings.updated(stored)  # Refuses settings that conflict with one another.
        scopes.set_settings(w.tx, msgspec.json.encode(stored).decode())
        if "capability_demands" in checked:
            profiles.follow_new_demands(w)
    return stored


def check_cues(weights: Mapping[str, float] | None) -> None:
    """Refuses an unknown cue. Stored weights are not checked: a name may outlive its cue."""
    for name in weights or ():
        if name not in WEIGHTS:
            raise InvalidInput(
                f"The setting cue_weights names no cue {name!r:.60}. Cues: {', '.join(WEIGHTS)}."
            )
