"""The job queue's rows. A write locks its scope, so two workers never claim the same row."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from wellworn.api.results import JobCounts
from wellworn.store.transaction import Connection, Transaction


class Claimable(NamedTuple):
    name: str
    attempts: int


class DueJobs(NamedTuple):
    """A scope's jobs of one kind, and when the first can be claimed."""

    scope: str
    kind: str
    due: int


def add(tx: Transaction, kind: str, records: Sequence[str | None], now: int, due: int) -> None:
    """Queues jobs. Of those already there, a failed one revives and a running one will rerun."""
    tx.many(
        """
        INSERT INTO jobs (scope, kind, name, record, queued, due)
        VALUES (:scope, :kind, :name, :record, :queued, :due)
        ON CONFLICT (scope, kind, name) DO UPDATE SET
            again = CASE WHEN jobs.lease IS NULL THEN 0 ELSE 1 END,
            attempts = CASE WHEN jobs.due IS NULL THEN 0 ELSE jobs.attempts END,
            due = CASE WHEN jobs.due IS NULL OR (jobs.attempts = 0 AND excluded.due < jobs.due)
                       THEN excluded.due ELSE jobs.due END
        """,
        (
            {"kind": kind, "name": record or "", "record": record, "queued": now + i, "due": due}
            for i, record in enumerate(records)
        ),
    )


def claimable(tx: Transaction, kind: str, now: int, queued_by: int, limit: int) -> list[Claimable]:
    rows = tx.rows(
        """
        SELECT name, attempts FROM jobs
        WHERE scope = :scope AND kind = :kind AND queued <= :queued_by AND due <= :now
        ORDER BY due, queued LIMIT :limit
        """,
        kind=kind,
        now=now,
        queued_by=queued_by,
        limit=limit,
    )
    return [Claimable(*row) for row in rows]


def take(tx: Transaction, kind: str, names: Collection[str], lease: str, until: int) -> None:
    tx.run(
        """
        UPDATE jobs SET lease = :lease, due = :until, attempts = attempts + 1, again = 0
        WHERE scope = :scope AND kind = :kind AND name IN :names
        """,
        kind=kind,
        names=names,
        lease=lease,
        until=until,
    )


def renew(tx: Transaction, lease: str, until: int) -> None:
    tx.run(
        "UPDATE jobs SET due = :until WHERE scope = :scope AND lease = :lease",
        lease=lease,
        until=until,
    )


def finish(tx: Transaction, lease: str, now: int) -> set[str]:
    """Ends a lease. Returns the names of the jobs that were still its own and are now done."""
    mine = "scope = :scope AND lease = :lease"
    done = tx.column(f"SELECT name FROM jobs WHERE {mine} AND again = 0", lease=lease)
    tx.run(f"DELETE FROM jobs WHERE {mine} AND again = 0", lease=lease)
    tx.run(
        f"UPDATE jobs SET lease = NULL, due = :now, attempts = 0, error = NULL WHERE {mine}",
        lease=lease,
        now=now,
    )
    return set(done)


def fail(tx: Transaction, lease: str, error: str, retry_at: int | None) -> None:
    tx.run(
        """
        UPDATE jobs SET lease = NULL, due = :retry_at, error = :error
        WHERE scope = :scope AND lease = :lease
        """,
        lease=lease,
        error=error,
        retry_at=retry_at,
    )


def fail_abandoned(tx: Transaction, now: int, attempts: int, error: str) -> None:
    """Sets aside the jobs whose last allowed attempt ended with its lease running out."""
    tx.run(
        """
        UPDATE jobs SET lease = NULL, due = NULL, error = :error
        WHERE scope = :scope AND lease IS NOT NULL AND due <= :now AND attempts >= :attempts
        """,
        now=now,
        attempts=attempts,
        error=error,
    )


def release(tx: Transaction, lease: str, now: int) -> None:
    tx.run(
        """
        UPDATE jobs SET lease = NULL, due = :now, attempts = attempts - 1
        WHERE scope = :scope AND lease = :lease
        """,
        lease=lease,
        now=now,
    )


def hasten(tx: Transaction, kind: str, now: int) -> None:
    """Ends the wait of the jobs that are between two attempts."""
    tx.run(
        """
        UPDATE jobs SET due = :now
        WHERE scope = :scope AND kind = :kind AND lease IS NULL AND due > :now
        """,
        kind=kind,
        now=now,
    )


def restart(tx: Transaction, now: int) -> int:
    """Gives a fresh start to every job whose last attempt failed."""
    return tx.run(
        """
        UPDATE jobs SET due = :now, attempts = 0, error = NULL
        WHERE scope = :scope AND lease IS NULL AND attempts > 0
        """,
        now=now,
    )


def last_queued(tx: Transaction, kind: str) -> int | None:
    last: int | None = tx.value(
        "SELECT MAX(queued) FROM jobs WHERE scope = :scope AND kind = :kind AND due IS NOT NULL",
        kind=kind,
    )
    return last


def any_pending(tx: Transaction, kinds: Collection[str]) -> bool:
    query = "SELECT 1 FROM jobs WHERE scope = :scope AND kind IN :kinds AND due IS NOT NULL LIMIT 1"
    return bool(tx.rows(query, kinds=kinds))


def any_leased(tx: Transaction, kind: str, queued_by: int) -> bool:
    rows = tx.rows(
        """
        SELECT 1 FROM jobs
        WHERE scope = :scope AND lease IS NOT NULL AND kind = :kind AND queued <= :queued_by LIMIT 1
        """,
        kind=kind,
        queued_by=queued_by,
    )
    return bool(rows)


def summary(tx: Transaction) -> JobCounts:
    total, pending = tx.rows("SELECT COUNT(*), COUNT(due) FROM jobs WHERE scope = :scope")[0]
    errors = tx.column(
        """
        SELECT error FROM jobs WHERE scope = :scope AND error IS NOT NULL
        GROUP BY error ORDER BY MAX(queued) DESC LIMIT 5
        """
    )
    return JobCounts(pending=pending, failed=total - pending, failures=tuple(errors))


def backlogs(connection: Connection, kinds: Collection[str]) -> list[DueJobs]:
    """Of all scopes, the longest overdue first.

    It steps through the index from scope to scope. GROUP BY would read every job, every round.
    """
    query = """
        WITH RECURSIVE busy (scope) AS (
            SELECT MIN(scope) FROM jobs
            UNION ALL
            SELECT (SELECT MIN(j.scope) FROM jobs j WHERE j.scope > busy.scope)
            FROM busy WHERE busy.scope IS NOT NULL
        )
        SELECT
            (SELECT s.name FROM scopes s WHERE s.id = busy.scope),
            (SELECT MIN(j.due) FROM jobs j WHERE j.scope = busy.scope AND j.kind = :kind)
        FROM busy
    """
    found = [
        DueJobs(scope, kind, due)
        for kind in kinds
        for scope, due in connection.rows(query, {"kind": kind})
        if scope is not None and due is not None
    ]
    return sorted(found, key=lambda backlog: backlog.due)
