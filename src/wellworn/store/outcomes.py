"""Contexts that have an outcome, and the credit that each gives to what it showed."""

from collections.abc import Collection
from dataclasses import dataclass

from wellworn.results import Served
from wellworn.store import served as served_lists
from wellworn.store.transaction import Transaction


@dataclass(frozen=True)
class Serving:
    context: str
    served: tuple[Served, ...]
    episode: str | None = None
    outcome: float | None = None

    @property
    def trial(self) -> str:
        return self.episode or self.context

    @property
    def scopes(self) -> set[str]:
        return {entry.scope for entry in self.served}


@dataclass(frozen=True)
class Credit:
    record: str
    version: int
    withheld: bool
    value: float


def _servings(tx: Transaction, condition: str, **parameters: object) -> list[Serving]:
    rows = tx.rows(
        f"""
        SELECT context, served, record, outcome FROM servings WHERE scope = :scope AND {condition}
        """,
        **parameters,
    )
    return [Serving(row[0], served_lists.decode(row[1], tx.name), *row[2:]) for row in rows]


def serving(tx: Transaction, context: str) -> Serving | None:
    return next(iter(_servings(tx, "context = :context", context=context)), None)


def servings_of(tx: Transaction, episodes: Collection[str]) -> list[Serving]:
    return _servings(tx, "record IN :episodes", episodes=episodes)


def all_servings(tx: Transaction) -> list[Serving]:
    return _servings(tx, "1 = 1")


def put_serving(tx: Transaction, entry: Serving) -> None:
    tx.run(
        """
        INSERT INTO servings (scope, context, record, outcome, served)
        VALUES (:scope, :context, :episode, :outcome, :served)
        ON CONFLICT (scope, context) DO UPDATE
        SET record = excluded.record, outcome = excluded.outcome
        """,
        context=entry.context,
        episode=entry.episode,
        outcome=entry.outcome,
        served=served_lists.encode(entry.served, tx.name),
    )


def credits_of_trial(tx: Transaction, trial: str) -> dict[str, Credit]:
    rows = tx.rows(
        """
        SELECT record, version, withheld, value FROM credits
        WHERE scope = :scope AND trial = :trial
        """,
        trial=trial,
    )
    return {row[0]: Credit(row[0], row[1], bool(row[2]), row[3]) for row in rows}


def put_credit(tx: Transaction, trial: str, credit: Credit) -> None:
    tx.run(
        """
        INSERT INTO credits (scope, record, trial, version, withheld, value, ordinal)
        VALUES (:scope, :record, :trial, :version, :withheld, :value, 1 + COALESCE(
            (SELECT MAX(ordinal) FROM credits WHERE scope = :scope AND record = :record), 0
        ))
        ON CONFLICT (scope, record, trial) DO UPDATE
        SET version = excluded.version, withheld = excluded.withheld, value = excluded.value
        """,
        record=credit.record,
        trial=trial,
        version=credit.version,
        withheld=int(credit.withheld),
        value=credit.value,
    )


def delete_credit(tx: Transaction, trial: str, record: str) -> None:
    tx.run(
        "DELETE FROM credits WHERE scope = :scope AND record = :record AND trial = :trial",
        record=record,
        trial=trial,
    )


def latest_values(tx: Transaction, record: str, count: int) -> list[float]:
    """The outcomes of the last tasks that were shown this record, oldest first."""
    values = tx.column(
        """
        SELECT value FROM credits WHERE scope = :scope AND record = :record AND withheld = 0
        ORDER BY ordinal DESC LIMIT :count
        """,
        record=record,
        count=count,
    )
    return values[::-1]
