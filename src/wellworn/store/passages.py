"""Passages: the spans of a record that are indexed, with their terms and vectors."""

from collections.abc import Iterable
from dataclasses import dataclass

from wellworn.store.transaction import Transaction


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
