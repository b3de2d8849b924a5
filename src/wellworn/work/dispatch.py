"""What each kind of job does."""

from wellworn.agents.reflection import reflect_due
from wellworn.facts.enrichment import enrich
from wellworn.leases import Lease
from wellworn.sleep.cycle import sleep


def run(lease: Lease) -> None:
    """Does the leased work and marks it done.

    Enrichment commits with that mark. Sleep and reflection commit in steps and start from what the
    store holds, so a run that takes over from a dead one does only what is left.
    """
    if lease.kind == "enrich":
        enrich(lease)
        return
    work = sleep if lease.kind == "sleep" else reflect_due
    work(lease.scope, dry_run=False)
    with lease.scope.write() as w:
        lease.finish(w)
