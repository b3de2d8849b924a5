"""One sleep: enrich, learn, reflect, consolidate, forget.

Every phase commits in short batches and rechecks what it read, so a sleep can be killed, or
started twice, and the next one carries on. A part that fails is reported, and the rest goes on.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from wellworn.agents.reflection import reflect_due
from wellworn.api.internal import ListSleeps
from wellworn.api.results import Change, Size, SleepReport, SleepSummary
from wellworn.api.writes import Sleep
from wellworn.base.containers import batches
from wellworn.engine import jobs, maintenance
from wellworn.engine.maintenance import reported
from wellworn.engine.scope import Scope
from wellworn.errors import StoreBusy
from wellworn.facts import enrichment, supersession
from wellworn.facts.filing import catch_up_on_rules
from wellworn.learn import lessons, reviews
from wellworn.learn.skills.learning import learn
from wellworn.sleep import forgetting
from wellworn.sleep.consolidation import Consolidation, ScoredBatch
from wellworn.store import passages, pgvector, scopes
from wellworn.store import sleep as sleep_rows
from wellworn.store.schema import EmbedderMark
from wellworn.store.transaction import Transaction

_CURSOR = "sleep cursor"

_VECTORS_PER_BATCH = 500


def sleep(scope: Scope, request: Sleep) -> SleepReport:
    """Runs each phase in turn, and reports what changed."""
    dry_run = request.dry_run
    started = time.monotonic()
    changes: list[Change] = []
    if not dry_run:
        with reported(changes, "Embedding"):
            for _ in maintenance.embed_missing(scope):
                pass
        with reported(changes, "Enrichment", "fact"):
            changes += enrichment.drain(scope)
        with reported(changes, "Reading earlier episodes for lessons", "fact"):
            lessons.catch_up(scope)
        with reported(changes, "Explaining fixes", "fact"):
            changes += reviews.explain_fixes(scope)
        with reported(changes, "Reading earlier turns for rules", "fact"):
            catch_up_on_rules(scope)
        with reported(changes, "Reading earlier statements for changes", "message"):
            supersession.catch_up(scope)
    with reported(changes, "Learning skills", "skill"):
        changes += learn(scope, dry_run=dry_run)
    with reported(changes, "Reflection", "reflection"):
        changes += reflect_due(scope, dry_run=dry_run)
    with scope.read() as tx:
        since, revision = scopes.get_state(tx, _CURSOR, 0), tx.revision
    if since > revision:  # A restored scope can be behind its own cursor.
        since = 0
    consolidation = Consolidation(scope, dry_run=dry_run)
    consolidated, unwritten = _consolidate(consolidation, since, changes, dry_run)
    size = None
    with reported(changes, "Forgetting"):
        size = _forget(scope, unwritten, changes, dry_run)
    if not dry_run:
        with reported(changes, "Indexing with pgvector"):
            changes += _update_vector_index(scope)
    report = SleepReport(
        at=scope.now(),
        seconds=round(time.monotonic() - started, 3),
        consolidated=consolidated,
        size=size or forgetting.measure(scope),
        counts=dict(Counter(change.action for change in changes)),
        dry_run=dry_run,
        changes=tuple(changes),
    )
    if revision and not dry_run:  # A scope that was never written to is not created by sleeping.
        # The cursor stays behind a batch that failed, so that the next sleep comes back to it.
        _finish(scope, since if consolidation.failures else revision, report)
    return report


def recent_sleeps(scope: Scope, _: ListSleeps) -> list[SleepSummary]:
    """Oldest first."""
    with scope.read() as tx:
        return [SleepSummary.from_json(body) for body in sleep_rows.reports(tx)]


def _consolidate(
    consolidation: Consolidation, since: int, changes: list[Change], dry_run: bool
) -> tuple[int, list[ScoredBatch]]:
    """Runs consolidation, adding to `changes`.

    Returns how many records were scored and, in a dry run, the batches it did not write.
    """
    count, unwritten = 0, []
    for batch in consolidation.batches(since):
        count += batch.consolidated
        changes += batch.changes()
        if dry_run:
            unwritten.append(batch)
    changes += [*consolidation.failures, *consolidation.gists.failures]
    return count, unwritten


def _forget(
    scope: Scope, unwritten: list[ScoredBatch], changes: list[Change], dry_run: bool
) -> Size:
    """Applies the retention policy, adding to `changes`. Returns the size that is left."""
    settings = scope.settings
    if dry_run:
        plan = forgetting.plan(scope, unwritten)
        changes += map(forgetting.describe, plan.steps)
        size = plan.size
    else:
        if settings.is_lossy:
            changes += map(forgetting.describe, forgetting.enforce(scope))
        size = forgetting.measure(scope)
    changes += forgetting.overruns(size, settings)
    return size


def _finish(scope: Scope, cursor: int, report: SleepReport) -> None:
    with scope.write() as w:
        scopes.put_state(w.tx, _CURSOR, cursor)
        sleep_rows.add_report(w.tx, report.summary().to_json())
        jobs.note_sleep(w)


def _update_vector_index(scope: Scope) -> list[Change]:
    """Keeps pgvector's index of a scope that has outgrown the cache."""
    try:
        return _fill_vector_index(scope)
    except StoreBusy as error:
        return [Change("skipped", None, f"pgvector's index is left to the next sleep: {error}")]


def _fill_vector_index(scope: Scope) -> list[Change]:
    with scope.read() as tx:
        if tx.connection.dialect != "postgresql" or tx.embedder is None:
            return []
        since, reached, embedder = pgvector.revision(tx), tx.revision, tx.embedder
        is_large = passages.count(tx) > scope.settings_in(tx).cached_passages
        is_available = is_large and pgvector.is_available(tx)
        has_table = pgvector.exists(tx)
        seqs = pgvector.indexed_since(tx, since or 0) if is_available else []
    width = EmbedderMark.from_json(embedder).width
    if not is_large or not width:
        if since is not None:
            with scope.write() as w:
                pgvector.unmark(w.tx)
                scopes.expire_caches(w.tx)
        if has_table:
            with _unlocked(scope) as tx:
                pgvector.drop(tx)
        return []
    if not is_available:
        reason = "the scope has outgrown the cache; run CREATE EXTENSION vector in its database"
        return [Change("skipped", None, reason)]
    if since is None:
        with _unlocked(scope) as tx:
            pgvector.create(tx, width)
    for batch in batches(seqs, _VECTORS_PER_BATCH):
        with scope.write() as w:
            pgvector.add(w.tx, batch)
    with scope.write() as w:
        if w.tx.embedder == embedder:
            pgvector.mark(w.tx, reached)
    return []


@contextmanager
def _unlocked(scope: Scope) -> Iterator[Transaction]:
    """A write that does not lock the scope."""
    with scope.engine.store.database.write() as connection:
        yield scopes.begin_read(connection, scope.name, scopes.digest(scope.name))
