"""A durable queue of background work. A job commits with the write that calls for it."""

import time
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypeAlias

from wellworn.api.writes import RetryJobs
from wellworn.records import Episode, Record, StoredMessage
from wellworn.store import jobs as rows

if TYPE_CHECKING:
    from wellworn.core.engine import Engine
    from wellworn.core.scope import Scope
    from wellworn.core.writer import Writer

JobKind: TypeAlias = Literal["enrich", "reflect", "sleep"]


def queue_time(delay: timedelta = timedelta()) -> int:
    """Microseconds by the system's clock. Workers share it, as they would not a simulated one."""
    return time.time_ns() // 1000 + delay // timedelta(microseconds=1)


def enqueue(w: "Writer", kind: JobKind, *, delay: timedelta = timedelta()) -> None:
    """Asks for a job on the whole scope. Asking twice makes one job, at the earlier time."""
    _add(w, kind, [None], delay)


def enqueue_enrichment(w: "Writer", records: Iterable[Record]) -> int:
    """Queues those of `records` that the model should read, and returns how many."""
    if w.engine.llm is None or not w.settings.enrich:
        return 0
    ids = [record.id for record in records if _can_yield_facts(record)]
    if ids:
        _add(w, "enrich", ids, timedelta())
    return len(ids)


def resume(scope: "Scope") -> None:
    """Has the background thread take up what an earlier process left."""
    if not scope.engine.settings.background:
        return
    with scope.engine.store.read(scope.name) as tx:
        if scope.settings_in(tx).background and rows.any_pending(tx, runnable(scope.engine)):
            scope.engine.wake(scope.name)


def runnable(engine: "Engine") -> list[JobKind]:
    """Without a model, enrichment is left for a process that has one."""
    return ["reflect", "sleep"] if engine.llm is None else ["reflect", "sleep", "enrich"]


def retry_failed(scope: "Scope", _: RetryJobs) -> int:
    """Makes every job whose last attempt failed due at once, and returns how many."""
    with scope.write() as w:
        _wake_after(w)
        return rows.restart(w.tx, queue_time())


def _add(w: "Writer", kind: JobKind, records: Sequence[str | None], delay: timedelta) -> None:
    rows.add(w.tx, kind, records, queue_time(), queue_time(delay))
    _wake_after(w)


def _wake_after(w: "Writer") -> None:
    if w.engine.settings.background and w.settings.background:
        w.after_commit(lambda: w.engine.wake(w.name))


def _can_yield_facts(record: Record) -> bool:
    """A system prompt, an assistant's guess and a task's wording are no evidence."""
    if isinstance(record, StoredMessage):
        return record.role == "user"
    return isinstance(record, Episode) and (
        record.event == "observation"
        or bool(record.lesson)
        or any(step.observation for step in record.steps)
    )
