"""The job that turns stored messages and episodes into model-written facts."""

import time
from collections.abc import Sequence

from wellworn.core import leases
from wellworn.core.jobs import queue_time
from wellworn.core.leases import Lease
from wellworn.core.scope import Scope
from wellworn.errors import ModelError
from wellworn.facts import intake
from wellworn.facts.proposals import propose
from wellworn.models.language import UnusableReply
from wellworn.records import Record
from wellworn.results import Change, Entry
from wellworn.store import jobs, records, usage
from wellworn.store.transaction import Transaction

# At temperature 0, a second attempt would only repeat an unusable reply.
_RETRY_TEMPERATURE = 0.4
_WAIT_SECONDS = 0.05


def enrich(lease: Lease) -> list[Entry]:
    """Commits the leased records' facts and the end of their jobs together, so it happens once."""
    scope = lease.scope
    with scope.read() as tx:
        sources = _readable(tx, lease.names)
    proposals = propose(scope, sources, _RETRY_TEMPERATURE if lease.attempt > 1 else 0.0)
    with scope.write(prepare=intake.drafts(scope, proposals.claims)) as w:
        done = lease.finish(w)
        # The call was slow: a source may since have been erased, shortened or corrected.
        now = {source.id: source.text for source in _readable(w.tx, lease.names)}
        intact = done & {source.id for source in sources if now.get(source.id) == source.text}
        usage.add(w.tx, {"dropped_claims": proposals.dropped})
        return intake.assert_claims(w, [c for c in proposals.claims if c.source in intact])


def drain(scope: Scope) -> list[Change]:
    """Tries every job that is queued now, and waits for those that other workers hold."""
    if scope.llm is None or (last := _make_due(scope)) is None:
        return []
    changes: list[Change] = []
    while lease := _next_lease(scope, last):
        try:
            with lease:
                changes += _changes(enrich(lease))
        except ModelError as error:
            changes.append(Change("failed", None, f"Enrichment: {error}", None, tuple(lease.names)))
            if not isinstance(error, UnusableReply):
                break  # The model is unreachable, so the rest would only wait for their time-outs.
    return changes


def _readable(tx: Transaction, ids: Sequence[str]) -> list[Record]:
    found = records.by_id(tx, ids)
    in_order = (found[record_id] for record_id in ids if record_id in found)
    return [record for record in in_order if intake.can_assert(record)]


def _make_due(scope: Scope) -> int | None:
    """Returns when the last job was queued, or `None` if there is none."""
    with scope.write() as w:
        jobs.hasten(w.tx, "enrich", queue_time())
        return jobs.last_queued(w.tx, "enrich")


def _next_lease(scope: Scope, queued_by: int) -> Lease | None:
    while (lease := leases.claim(scope, "enrich", queued_by)) is None:
        with scope.read() as tx:
            if not jobs.any_leased(tx, "enrich", queued_by):
                return None
        time.sleep(_WAIT_SECONDS)
    return lease


def _changes(entries: Sequence[Entry]) -> list[Change]:
    return [
        Change("learned" if e.status == "stored" else e.status, e.id, "The model read it.", "fact")
        for e in entries
        if e.status in ("stored", "merged", "revised")
    ]
