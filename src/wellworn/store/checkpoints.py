"""Where the derivation of each long fact stopped, and the sourced claims that lie behind it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wellworn.store.transaction import Transaction


class PastClaim(NamedTuple):
    assertion: str
    value: str
    version: int
    until: int


def get(tx: Transaction, fact: str) -> str | None:
    """Nothing if the fact was given another version or history since it was saved."""
    body: str | None = tx.value(
        """
        SELECT c.body FROM checkpoints c JOIN records r ON r.scope = c.scope AND r.id = c.fact
        WHERE c.scope = :scope AND c.fact = :fact AND c.revision = r.passages_revision
        """,
        fact=fact,
    )
    return body


def put(tx: Transaction, fact: str, body: str) -> None:
    tx.run(
        """
        INSERT INTO checkpoints (scope, fact, revision, body)
        SELECT scope, id, passages_revision, :body FROM records WHERE scope = :scope AND id = :fact
        ON CONFLICT (scope, fact) DO UPDATE SET revision = excluded.revision, body = excluded.body
        """,
        fact=fact,
        body=body,
    )


def drop(tx: Transaction, facts: Collection[str]) -> None:
    for table in ("checkpoints", "past_claims"):
        tx.run(f"DELETE FROM {table} WHERE scope = :scope AND fact IN :facts", facts=facts)


def put_past(tx: Transaction, fact: str, claims: Iterable[PastClaim]) -> None:
    tx.many(
        """
        INSERT INTO past_claims (scope, assertion, value, fact, version, until)
        VALUES (:scope, :assertion, :value, :fact, :version, :until)
        ON CONFLICT (scope, assertion, value)
        DO UPDATE SET fact = excluded.fact, version = excluded.version, until = excluded.until
        """,
        ({"fact": fact, **claim._asdict()} for claim in claims),
    )


def past(tx: Transaction, assertions: Collection[str]) -> list[PastClaim]:
    """Oldest first."""
    rows = tx.rows(
        """
        SELECT assertion, value, version, until FROM past_claims
        WHERE scope = :scope AND assertion IN :assertions
        """,
        assertions=assertions,
    )
    return sorted((PastClaim(*row) for row in rows), key=lambda claim: claim.version)


def past_assertions(tx: Transaction, fact: str, values: Collection[str] | None) -> list[str]:
    """Those with one of these values, or with `None`, all."""
    query = "SELECT assertion FROM past_claims WHERE scope = :scope AND fact = :fact"
    if values is None:
        return tx.column(query, fact=fact)
    return tx.column(f"{query} AND value IN :values", fact=fact, values=values)
