"""Narrow reads of the records table: ids by label, input digests and counts."""

from collections.abc import Collection, Iterator
from typing import Any, Literal

import msgspec

from wellworn.store.transaction import Transaction

_PAGE = 5_000
_VERSIONS_PAGE = 100  # A version is read whole, text and all.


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


def census(tx: Transaction) -> list[tuple[str, str, int, int]]:
    """The number of records and their tokens, for each kind and status."""
    return tx.rows(
        """
        SELECT kind, status, COUNT(*), CAST(SUM(tokens) AS BIGINT) FROM records
        WHERE scope = :scope GROUP BY kind, status
        """
    )


def keys_starting(tx: Transaction, prefix: str) -> list[tuple[str, str]]:
    """The id and key of each record whose key has this prefix."""
    return tx.rows(
        "SELECT id, key FROM records WHERE scope = :scope AND key >= :prefix AND key < :beyond",
        prefix=prefix,
        beyond=prefix[:-1] + chr(ord(prefix[-1]) + 1),
    )
