"""For long jobs such as sleep: batches of bounded size, and failures that stop only a part."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.errors import EmbedderMismatch, StoreError, WellwornError
from wellworn.records import Kind
from wellworn.results import Change
from wellworn.store import sleep as rows

Key = TypeVar("Key", str, int)

WRITE_RECORDS, WRITE_CHARS = 200, 1_000_000
"""One transaction rewrites no more than this, so that other writers wait only a moment."""

log = logging.getLogger("wellworn")


def record_batches(
    scope: Scope, keys: Sequence[Key], most: int = WRITE_RECORDS, chars: int = WRITE_CHARS
) -> Iterator[Sequence[Key]]:
    """Cuts ids or seqs into runs of at most `most` records that hold about `chars` characters.

    A count alone is no bound: one episode can be a thousand times as large as another.
    """
    for run in batches(keys, most):
        with scope.read() as tx:
            sizes = rows.stored_chars(tx, run)
        start = total = 0
        for place, key in enumerate(run):
            size = sizes.get(key, 0)
            if total and total + size > chars:
                yield run[start:place]
                start, total = place, 0
            total += size
        yield run[start:]


@contextmanager
def reported(
    changes: list[Change], part: str, kind: Kind | None = None, sources: Sequence[str] = ()
) -> Iterator[None]:
    """Turns an error in the block into a `failed` change, so that the job goes on.

    An error of the store itself is raised, since nothing after it could be saved either.
    """
    try:
        yield
    except (StoreError, EmbedderMismatch):
        raise
    except Exception as error:
        log.exception("%s failed", part)
        # Only our own messages are repeated: another's may quote a record.
        cause = str(error) if isinstance(error, WellwornError) else type(error).__name__
        reason = f"{part} failed, and the next sleep tries again: {cause}"
        changes.append(Change("failed", None, reason, kind, tuple(sources)))
