"""What each kind of job does."""

from wellworn.agents.reflection import work as reflect
from wellworn.api.writes import Sleep
from wellworn.core.leases import Lease
from wellworn.facts.enrichment import enrich
from wellworn.sleep.cycle import sleep


def run(lease: Lease) -> None:
    """Does the leased work and marks it done.

    Enrichment commits with that mark. Sleep and reflection commit in steps and start from what the
    store holds, so a run that takes over from a dead one does only what is left.
    """
    if lease.kind == "enrich":
        enrich(lease)
    elif lease.kind == "reflect":
        reflect(lease)
    else:
        sleep(lease.scope, Sleep())
        with lease.scope.write() as w:
            lease.finish(w)
