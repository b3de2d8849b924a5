"""Sleep's phase for skills."""

from wellworn.results import Change
from wellworn.scope import Scope
from wellworn.skills import lift


def learn(scope: Scope, *, dry_run: bool) -> list[Change]:
    return lift.retire_harmful(scope, dry_run=dry_run)
