"""Records and their earlier versions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import MISSING, fields
from typing import Any, Literal, NamedTuple

import msgspec

from wellworn.base.times import from_micros, offset_minutes, to_micros
from wellworn.records import Episode, Kind, Record, Step, StoredMessage
from wellworn.store.transaction import Row, Transaction
from wellworn.text.terms import count_tokens

_PLAIN = (
    *("id", "kind", "version", "status", "session", "key", "domain", "agent", "speaker", "role"),
    *("used", "helped", "importance", "fidelity", "text"),
)
_ENCODED = ("pinned", "at", "utc_offset", "recorded", "metadata", "sources", "data")
_COLUMNS = (*_PLAIN, "tokens", *_ENCODED)
_SELECT = f"SELECT seq, {', '.join(_COLUMNS)} FROM records WHERE scope = :scope"
_INSERT = f"""
    INSERT INTO records (scope, seq, revision, passages_revision, digest, {", ".join(_COLUMNS)})
    VALUES (:scope, :seq, :revision, :revision, :digest, {", ".join(f":{c}" for c in _COLUMNS)})
"""
_UPDATE = f"""
    UPDATE records SET revision = :revision, {", ".join(f"{c} = :{c}" for c in _COLUMNS[1:])}
    WHERE scope = :scope AND id = :id
"""
_OWN_FIELDS = {
    kind: [f for f in fields(cls) if f.name not in (*_COLUMNS, "scope")]
    for kind, cls in Record.classes.items()
}
# msgspec sets no defaults on the instance, and would then leave those fields out of its JSON.
_UNSET = {
    kind: {"sources": (), **{f.name: f.default for f in own if f.default is not MISSING}}
    for kind, own in _OWN_FIELDS.items()
}

_PAGE = 5_000
_VERSIONS_PAGE = 100  # A version is read whole, text and all.


class Position(NamedTuple):
    """A place in a scope's records, oldest first."""

    at: int = -(2**62)
    seq: int = 0


def token_count(record: Record) -> int:
    """A record's size in tokens, an episode's steps included."""
    steps = record.steps if isinstance(record, Episode) else ()
    return count_tokens(record.search_text) + sum(map(_step_size, steps))


def _step_size(step: Step) -> int:
    arguments = msgspec.json.encode(step.arguments).decode() if step.arguments else ""
    return count_tokens(f"{step.action} {arguments} {step.observation or ''}")


def _to_json(value: object) -> str | None:
    return msgspec.json.encode(value).decode() if value else None


def _encode(record: Record) -> dict[str, Any]:
    return {
        **{name: getattr(record, name, None) for name in _PLAIN},
        "tokens": token_count(record),
        "pinned": int(record.pinned),
        "at": to_micros(record.at),
        "utc_offset": offset_minutes(record.at),
        "recorded": to_micros(record.recorded),
        "metadata": _to_json(record.metadata),
        "sources": _to_json(record.sources),
        "data": _to_json(_own_fields(record)),
    }


def _own_fields(record: Record) -> dict[str, Any]:
    """The fields without a column, less those left unset."""
    values = ((field, getattr(record, field.name)) for field in _OWN_FIELDS[record.kind])
    return {
        f.name: value for f, value in values if not (value in (None, ()) and value == f.default)
    }


def _decode(row: Row, scope: str) -> Record:
    values = _UNSET[row[2]].copy()
    values.update(zip(_PLAIN, row[1:], strict=False))
    pinned, at, offset, recorded, metadata, sources, data = row[-len(_ENCODED) :]
    values["scope"], values["pinned"] = scope, bool(pinned)
    values["at"], values["recorded"] = from_micros(at, offset), from_micros(recorded)
    values["metadata"] = msgspec.json.decode(metadata) if metadata else {}
    if sources:
        values["sources"] = tuple(msgspec.json.decode(sources))
    if data:
        values.update(msgspec.json.decode(data))
    elif values["kind"] == "message":  # Nothing is left to convert, and recall reads dozens.
        message = object.__new__(StoredMessage)
        object.__setattr__(message, "__dict__", values)
        return message
    return msgspec.convert(values, Record.classes[values["kind"]])


def select(tx: Transaction, condition: str, /, **parameters: Any) -> dict[int, Record]:
    """Records by `seq`, in the order of the query. For the other modules of the store."""
    rows = tx.rows(f"{_SELECT} AND {condition}", **parameters)
    return {row[0]: _decode(row, tx.name) for row in rows}


def by_seq(tx: Transaction, seqs: Collection[int]) -> dict[int, Record]:
    return select(tx, "seq IN :seqs", seqs=seqs)


def by_id(tx: Transaction, ids: Collection[str]) -> dict[str, Record]:
    return {record.id: record for record in select(tx, "id IN :ids", ids=ids).values()}


def get(tx: Transaction, record_id: str) -> Record | None:
    return next(iter(select(tx, "id = :id", id=record_id).values()), None)


def by_key(tx: Transaction, key: str) -> Record | None:
    return next(iter(select(tx, "key = :key", key=key).values()), None)


def of_kind(tx: Transaction, kind: Kind) -> list[Record]:
    """Oldest first. For the kinds of which a scope has few."""
    return list(select(tx, "kind = :kind ORDER BY at, seq", kind=kind).values())


def latest_turns(tx: Transaction, besides: str, size: int) -> list[Record]:
    """The latest messages of any session but this one, newest first."""
    condition = "kind = 'message' AND session <> :session ORDER BY at DESC, seq DESC LIMIT :size"
    return list(select(tx, condition, session=besides, size=size).values())


def page(
    tx: Transaction,
    after: Position,
    size: int,
    kind: Kind | None = None,
    session: str | None = None,
) -> dict[int, Record]:
    """The next records, oldest first."""
    condition = "(at, seq) > (:at, :seq)"
    condition += " AND kind = :kind" if kind else ""
    condition += " AND session = :session" if session else ""
    return select(
        tx,
        f"{condition} ORDER BY at, seq LIMIT :size",
        **after._asdict(),
        kind=kind,
        session=session,
        size=size,
    )


def position(tx: Transaction, record_id: str) -> Position | None:
    rows = tx.rows("SELECT at, seq FROM records WHERE scope = :scope AND id = :id", id=record_id)
    return Position(*rows[0]) if rows else None


def seqs(tx: Transaction, ids: Collection[str]) -> dict[str, int]:
    rows = tx.rows("SELECT id, seq FROM records WHERE scope = :scope AND id IN :ids", ids=ids)
    return dict(rows)


def insert(tx: Transaction, record: Record, digest: bytes | None) -> int:
    """Returns the new record's `seq`."""
    tx.last_seq += 1
    tx.run(_INSERT, **_encode(record), seq=tx.last_seq, revision=tx.revision, digest=digest)
    return tx.last_seq


def update(tx: Transaction, record: Record) -> None:
    tx.run(_UPDATE, **_encode(record), revision=tx.revision)


def set_digest(tx: Transaction, record_id: str, digest: bytes) -> None:
    tx.run(
        "UPDATE records SET digest = :digest WHERE scope = :scope AND id = :id",
        id=record_id,
        digest=digest,
    )


def delete(tx: Transaction, ids: Collection[str]) -> None:
    """Deletes records with every row that belongs to them, and logs their removal."""
    tx.run(
        """
        INSERT INTO removals (scope, revision, seq, id)
        SELECT scope, :revision, seq, id FROM records WHERE scope = :scope AND id IN :ids
        """,
        revision=tx.revision,
        ids=ids,
    )
    tx.run("DELETE FROM records WHERE scope = :scope AND id IN :ids", ids=ids)


def history(tx: Transaction, record: Record) -> list[Record]:
    """Every version, oldest first, ending with `record`."""
    bodies = tx.column(
        "SELECT body FROM versions WHERE scope = :scope AND record = :id ORDER BY version",
        id=record.id,
    )
    earlier = (Record.from_dict({**msgspec.json.decode(b), "scope": tx.name}) for b in bodies)
    return [*earlier, record]


def _version_row(record: Record) -> dict[str, Any]:
    body = {name: value for name, value in record.to_dict().items() if name != "scope"}
    return {"id": record.id, "version": record.version, "body": _to_json(body)}


def keep_version(tx: Transaction, record: Record) -> None:
    """Copies the current version, `record`, into the history."""
    tx.run(
        """
        INSERT INTO versions (scope, record, version, digest, body)
        SELECT scope, id, :version, digest, :body FROM records WHERE scope = :scope AND id = :id
        """,
        **_version_row(record),
    )


def replace_versions(tx: Transaction, record_id: str, earlier: Sequence[Record]) -> None:
    tx.run(
        "DELETE FROM versions WHERE scope = :scope AND record = :id AND version NOT IN :kept",
        id=record_id,
        kept=[record.version for record in earlier] or [0],
    )
    tx.many(
        """
        INSERT INTO versions (scope, record, version, body) VALUES (:scope, :id, :version, :body)
        ON CONFLICT (scope, record, version) DO UPDATE SET body = excluded.body
        """,
        map(_version_row, earlier),
    )


def add_sources(tx: Transaction, record_id: str, sources: Iterable[str]) -> None:
    tx.many(
        """
        INSERT INTO derivations (scope, record, source) VALUES (:scope, :id, :source)
        ON CONFLICT DO NOTHING
        """,
        ({"id": record_id, "source": source} for source in sources),
    )


def source_ids(tx: Transaction, record_id: str) -> list[str]:
    """The sources of all of a record's versions."""
    return tx.column(
        "SELECT source FROM derivations WHERE scope = :scope AND record = :id", id=record_id
    )


def sources_of(tx: Transaction, ids: Collection[str]) -> set[str]:
    """The sources of all versions of these records."""
    query = "SELECT source FROM derivations WHERE scope = :scope AND record IN :ids"
    return set(tx.column(query, ids=ids))


def known_sources(tx: Transaction, record: Record) -> list[str]:
    """Those of this version's sources that `source_ids` lists."""
    return tx.column(
        "SELECT source FROM derivations WHERE scope = :scope AND record = :id AND source IN :ids",
        id=record.id,
        ids=record.sources,
    )


def drop_sources(tx: Transaction, record_id: str) -> None:
    tx.run("DELETE FROM derivations WHERE scope = :scope AND record = :id", id=record_id)


def derived_from(tx: Transaction, ids: Collection[str]) -> list[Record]:
    """The records of which some version has one of `ids` as a source."""
    found = tx.column(
        "SELECT record FROM derivations WHERE scope = :scope AND source IN :ids", ids=ids
    )
    return list(by_id(tx, set(found)).values())


# Narrow reads of the records table: ids by label, input digests and counts.


class StepLabels(msgspec.Struct):
    agent: str | None = None


class VersionLabels(msgspec.Struct):
    session: str | None = None
    agent: str | None = None
    partners: tuple[str, ...] = ()
    steps: tuple[StepLabels, ...] = ()


def all_ids(tx: Transaction) -> list[str]:
    return tx.column("SELECT id FROM records WHERE scope = :scope")


def seqs_after(tx: Transaction, after: int, size: int) -> list[int]:
    return tx.column(
        "SELECT seq FROM records WHERE scope = :scope AND seq > :after ORDER BY seq LIMIT :size",
        after=after,
        size=size,
    )


def ids_labelled(
    tx: Transaction, label: Literal["key", "session", "agent"], value: str
) -> list[str]:
    return tx.column(f"SELECT id FROM records WHERE scope = :scope AND {label} = :v", v=value)


def metadata(tx: Transaction) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record's id and metadata."""
    after = 0
    while rows := tx.rows(
        """
        SELECT seq, id, metadata FROM records WHERE scope = :scope AND seq > :after
        ORDER BY seq LIMIT :size
        """,
        after=after,
        size=_PAGE,
    ):
        yield from ((id_, msgspec.json.decode(data or "{}")) for _, id_, data in rows)
        after = rows[-1][0]


def earlier_labels(tx: Transaction) -> Iterator[tuple[str, VersionLabels]]:
    """For each earlier version but a fact's: the record's id, and the version's labels."""
    after = ("", 0)
    while rows := tx.rows(
        """
        SELECT v.record, v.version, v.body FROM versions v
        JOIN records r ON r.scope = v.scope AND r.id = v.record
        WHERE v.scope = :scope AND (v.record, v.version) > (:id, :version) AND r.kind <> 'fact'
        ORDER BY v.record, v.version LIMIT :size
        """,
        id=after[0],
        version=after[1],
        size=_VERSIONS_PAGE,
    ):
        yield from ((id_, msgspec.json.decode(b, type=VersionLabels)) for id_, _, b in rows)
        after = rows[-1][:2]


def keyed(tx: Transaction, key: str) -> tuple[str, str, bytes | None] | None:
    """The id, kind and input digest of the record that holds this key.

    A fact holds the keys of all its statements, though it shows only its current version's.
    """
    rows = tx.rows(
        """
        SELECT id, kind, digest FROM records WHERE scope = :scope AND key = :key
        UNION ALL SELECT record, 'fact', NULL FROM (
            SELECT record FROM assertions WHERE scope = :scope AND key = :key ORDER BY turn LIMIT 1
        ) stated
        ORDER BY 2 DESC LIMIT 1
        """,
        key=key,
    )
    return rows[0] if rows else None


def nth_with_digest(tx: Transaction, digest: bytes, nth: int) -> str | None:
    found: str | None = tx.value(
        "SELECT id FROM records WHERE scope = :scope AND digest = :digest LIMIT 1 OFFSET :nth",
        digest=digest,
        nth=nth,
    )
    return found


def session_turns(tx: Transaction, session: str) -> list[tuple[str, str, bytes]]:
    """The id, role and input digest of a session's messages, in order of arrival."""
    return tx.rows(
        """
        SELECT id, role, digest FROM records
        WHERE scope = :scope AND session = :session AND role IS NOT NULL AND digest IS NOT NULL
        ORDER BY seq
        """,
        session=session,
    )


def digests(tx: Transaction, ids: Collection[str]) -> list[bytes]:
    """The input digests of every version of these records."""
    found = tx.column(
        """
        SELECT digest FROM records WHERE scope = :scope AND id IN :ids
        UNION ALL SELECT digest FROM versions WHERE scope = :scope AND record IN :ids
        """,
        ids=ids,
    )
    return [digest for digest in found if digest]


def kinds(tx: Transaction, ids: Collection[str]) -> dict[str, str]:
    return dict(
        tx.rows("SELECT id, kind FROM records WHERE scope = :scope AND id IN :ids", ids=ids)
    )


def kinds_and_versions(tx: Transaction, ids: Collection[str]) -> dict[str, tuple[str, int]]:
    query = "SELECT id, kind, version FROM records WHERE scope = :scope AND id IN :ids"
    return {id_: (kind, version) for id_, kind, version in tx.rows(query, ids=ids)}


def census(tx: Transaction) -> list[tuple[str, str, int, int]]:
    """The number of records and their tokens, for each kind and status.

    Once sleep has measured a record, its figure is used, which counts earlier versions too.
    """
    return tx.rows(
        """
        SELECT r.kind, r.status, COUNT(*), CAST(SUM(COALESCE(t.tokens, r.tokens)) AS BIGINT)
        FROM records r
        LEFT JOIN traces t ON t.scope = r.scope AND t.record = r.id AND t.version = r.version
        WHERE r.scope = :scope GROUP BY r.kind, r.status
        """
    )


def keys_starting(tx: Transaction, prefix: str) -> list[tuple[str, str]]:
    """The id and key of each record whose key has this prefix."""
    return tx.rows(
        "SELECT id, key FROM records WHERE scope = :scope AND key >= :prefix AND key < :beyond",
        prefix=prefix,
        beyond=prefix[:-1] + chr(ord(prefix[-1]) + 1),
    )
