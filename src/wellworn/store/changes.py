"""The change log, from which caches, sync and sleep catch up. It holds no text."""

from dataclasses import dataclass

from wellworn.store.transaction import Transaction

_REMOVALS_KEPT = 5_000


@dataclass(frozen=True)
class Changes:
    changed: list[int]
    """The `seq` of each record that was added or changed."""
    removed: dict[int, str]
    """The id of each record that was removed, by `seq`."""


def since(tx: Transaction, revision: int) -> Changes | None:
    """What happened after `revision`; `None` if the log is too short to say, so start afresh."""
    if 0 < revision < tx.horizon or revision > tx.revision:
        return None
    changed = tx.column(
        "SELECT seq FROM records WHERE scope = :scope AND revision > :revision", revision=revision
    )
    removed = tx.rows(
        "SELECT seq, id FROM removals WHERE scope = :scope AND revision > :revision",
        revision=revision,
    )
    return Changes(sorted(changed), dict(removed))


def trim(tx: Transaction) -> None:
    """Drops the oldest removals, so that the log stays bounded."""
    horizon = tx.value(
        """
        SELECT revision FROM removals WHERE scope = :scope
        ORDER BY revision DESC LIMIT 1 OFFSET :kept
        """,
        kept=_REMOVALS_KEPT,
    )
    if horizon is not None:
        tx.run("DELETE FROM removals WHERE scope = :scope AND revision <= :last", last=horizon)
        tx.horizon = max(tx.horizon, horizon)
