"""Passages: the spans of a record that are indexed, with their terms and vectors."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from wellworn.base.times import from_micros
from wellworn.store.transaction import Row, Transaction

FOREVER = 2**62
"""The `until` of a passage of the current version."""

_PASSAGE = f"seq, version, start, stop, since, COALESCE(until, {FOREVER}), cues, terms"
_IN_RANGE = "scope = :scope AND seq >= :low AND seq < :high"
_IN_ORDER = "ORDER BY seq, version, start"


@dataclass(frozen=True)
class Passage:
    start: int
    stop: int
    terms: bytes
    cues: bytes
    vector: bytes | None = None
    """int8, scaled so that its largest component is 127: a direction, not a unit vector."""


@dataclass(frozen=True)
class Span:
    """The time in which one version of a record held, in microseconds."""

    version: int
    since: int
    until: int | None = None


def insert(tx: Transaction, seq: int, span: Span, passages: Iterable[Passage]) -> None:
    tx.many(
        """
        INSERT INTO passages (scope, seq, version, since, until, start, stop, terms, cues, vector)
        VALUES (:scope, :seq, :version, :since, :until, :start, :stop, :terms, :cues, :vector)
        """,
        ({"seq": seq, **vars(span), **vars(passage)} for passage in passages),
    )


def end_at(tx: Transaction, seq: int, moment: int) -> None:
    """Ends the versions that held at `moment`, and drops those that now never held."""
    where = "WHERE scope = :scope AND seq = :seq"
    # Each stored version starts later than the one before, so only the last few are read.
    held = tx.value(
        f"SELECT version FROM passages {where} AND since < :moment ORDER BY version DESC LIMIT 1",
        seq=seq,
        moment=moment,
    )
    held = -1 if held is None else held
    tx.run(f"DELETE FROM passages {where} AND version > :held", seq=seq, held=held)
    tx.run(
        f"""
        UPDATE passages SET until = :moment {where}
        AND version = :held AND (until IS NULL OR until > :moment)
        """,
        seq=seq,
        held=held,
        moment=moment,
    )
    _note_change(tx, seq)


def delete(tx: Transaction, seq: int) -> None:
    tx.run("DELETE FROM passages WHERE scope = :scope AND seq = :seq", seq=seq)
    _note_change(tx, seq)


def _note_change(tx: Transaction, seq: int) -> None:
    tx.run(
        """
        UPDATE records SET revision = :revision, passages_revision = :revision
        WHERE scope = :scope AND seq = :seq
        """,
        revision=tx.revision,
        seq=seq,
    )


def vectors(tx: Transaction, seq: int, first: int = 0) -> dict[tuple[int, int], bytes]:
    """A record's vectors from version `first` on, by version and start."""
    rows = tx.rows(
        """
        SELECT version, start, vector FROM passages
        WHERE scope = :scope AND seq = :seq AND version >= :first AND vector IS NOT NULL
        """,
        seq=seq,
        first=first,
    )
    return {(version, start): vector for version, start, vector in rows}


def without_vectors(tx: Transaction, after: int, size: int) -> list[int]:
    """The next records, by `seq`, that have a passage still to embed."""
    return tx.column(
        """
        SELECT DISTINCT seq FROM passages WHERE scope = :scope AND vector IS NULL AND seq > :after
        ORDER BY seq LIMIT :size
        """,
        after=after,
        size=size,
    )


def count_without_vectors(tx: Transaction) -> int:
    """How many records have a passage still to embed."""
    return int(
        tx.value("SELECT COUNT(DISTINCT seq) FROM passages WHERE scope = :scope AND vector IS NULL")
    )


def count_unindexed(tx: Transaction) -> int:
    """How many records that have text lack passages."""
    return int(
        tx.value(
            """
            SELECT COUNT(*) FROM records r WHERE scope = :scope AND TRIM(text) <> ''
            AND status <> 'forgotten'
            AND NOT EXISTS (SELECT 1 FROM passages p WHERE p.scope = :scope AND p.seq = r.seq)
            """
        )
    )


def clear_vectors(tx: Transaction) -> None:
    tx.run("UPDATE passages SET vector = NULL WHERE scope = :scope AND vector IS NOT NULL")


def count(tx: Transaction) -> int:
    return int(tx.value("SELECT COUNT(*) FROM passages WHERE scope = :scope"))


# What the search index reads: passages in bulk, packed blocks, and statuses


def passages_in(tx: Transaction, seqs: range) -> list[Row]:
    query = f"SELECT {_PASSAGE} FROM passages WHERE {_IN_RANGE} {_IN_ORDER}"
    return tx.rows(query, low=seqs.start, high=seqs.stop)


def vectors_in(tx: Transaction, seqs: range) -> list[bytes | None]:
    """In the order of `passages_in`."""
    query = f"SELECT vector FROM passages WHERE {_IN_RANGE} {_IN_ORDER}"
    return tx.column(query, low=seqs.start, high=seqs.stop)


def passages_of(tx: Transaction, seqs: Collection[int]) -> list[Row]:
    """As `passages_in` gives them, each followed by its vector."""
    where = "WHERE scope = :scope AND seq IN :seqs"
    return tx.rows(f"SELECT {_PASSAGE}, vector FROM passages {where} {_IN_ORDER}", seqs=seqs)


def opening_vectors(tx: Transaction, seqs: Collection[int]) -> dict[int, bytes]:
    query = """
        SELECT seq, vector FROM passages
        WHERE scope = :scope AND seq IN :seqs AND start = 0 AND until IS NULL AND vector IS NOT NULL
    """
    return dict(tx.rows(query, seqs=seqs))


def inactive(tx: Transaction) -> dict[int, str]:
    """The status of each record that is not active, by `seq`."""
    return dict(
        tx.rows("SELECT seq, status FROM records WHERE scope = :scope AND status <> 'active'")
    )


def changed_since(tx: Transaction, revision: int) -> list[tuple[int, str, int]]:
    """The `seq`, status and latest revision of the passages of each record changed since then."""
    return tx.rows(
        """
        SELECT seq, status, passages_revision FROM records
        WHERE scope = :scope AND revision > :revision
        """,
        revision=revision,
    )


def removed_since(tx: Transaction, revision: int) -> list[int]:
    query = "SELECT seq FROM removals WHERE scope = :scope AND revision > :revision"
    return tx.column(query, revision=revision)


def times(tx: Transaction, seqs: Collection[int]) -> dict[str, datetime]:
    """When each record happened, by id, in order of arrival."""
    query = "SELECT id, at, utc_offset FROM records WHERE scope = :scope AND seq IN :seqs"
    rows = tx.rows(f"{query} ORDER BY seq", seqs=seqs)
    return {id_: from_micros(at, offset) for id_, at, offset in rows}


def with_standing(tx: Transaction, seqs: Collection[int], session: str | None) -> list[int]:
    """Those that are pinned, have helped, have three sources or belong to the session."""
    return tx.column(
        """
        SELECT seq FROM records WHERE scope = :scope AND seq IN :seqs
        AND (pinned = 1 OR helped > 0 OR sources LIKE :several OR session = :session)
        """,
        seqs=seqs,
        several="%,%,%",
        session=session or "",
    )


def metadata(tx: Transaction, seqs: Collection[int]) -> dict[int, dict[str, Any]]:
    query = "SELECT seq, metadata FROM records WHERE scope = :scope AND seq IN :seqs"
    return {seq: msgspec.json.decode(data or "{}") for seq, data in tx.rows(query, seqs=seqs)}


def block(tx: Transaction, number: int) -> bytes | None:
    query = "SELECT body FROM blocks WHERE scope = :scope AND number = :number"
    body: bytes | None = tx.value(query, number=number)
    return body


def blocks(tx: Transaction) -> dict[int, int | None]:
    """For each block that was ever packed, the revision that discarded it, if one did."""
    return dict(tx.rows("SELECT number, discarded FROM blocks WHERE scope = :scope"))


def put_block(tx: Transaction, number: int, body: bytes) -> None:
    tx.run(
        """
        INSERT INTO blocks (scope, number, body) VALUES (:scope, :number, :body)
        ON CONFLICT (scope, number) DO UPDATE SET body = excluded.body, discarded = NULL
        """,
        number=number,
        body=body,
    )


def discard_blocks(tx: Transaction, numbers: Collection[int]) -> None:
    tx.run(
        """
        UPDATE blocks SET body = NULL, discarded = :revision
        WHERE scope = :scope AND number IN :numbers
        """,
        revision=tx.revision,
        numbers=numbers,
    )


def delete_blocks(tx: Transaction) -> None:
    tx.run("DELETE FROM blocks WHERE scope = :scope")
