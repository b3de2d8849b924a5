"""Tools for long jobs such as sleep and `reindex`.

They work in batches of bounded size, a failure stops only one part, and passages and vectors can be
made again from the records.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from wellworn.api.results import Change
from wellworn.base.containers import batches
from wellworn.engine.scope import Scope
from wellworn.errors import EmbedderMismatch, StoreError, WellwornError
from wellworn.models.remote_embedder import patiently
from wellworn.records import Kind, Record
from wellworn.store import passages, records, sleep
from wellworn.store.transaction import Transaction

Key = TypeVar("Key", str, int)

_WRITE_RECORDS, _WRITE_CHARS = 200, 1_000_000
"""One transaction rewrites no more than this, so that other writers wait only a moment."""

log = logging.getLogger("wellworn")


def record_batches(
    scope: Scope, keys: Sequence[Key], most: int = _WRITE_RECORDS, chars: int = _WRITE_CHARS
) -> Iterator[Sequence[Key]]:
    """Cuts ids or seqs into runs of at most `most` records that hold about `chars` characters.

    A count alone is no bound: one episode can be a thousand times as large as another.
    """
    for run in batches(keys, most):
        with scope.read() as tx:
            sizes = sleep.stored_chars(tx, run)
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


def embed_missing(scope: Scope) -> Iterator[int]:
    """Gives vectors to the passages that have none. Yields the number of records in each batch."""
    if scope.engine.space.embedder is not None:
        yield from _index_again(scope, passages.without_vectors)


def rebuild_passages(scope: Scope) -> Iterator[int]:
    """Cuts and embeds every record afresh. Yields the number of records in each batch."""
    return _index_again(scope, records.seqs_after)


def _index_again(
    scope: Scope, next_seqs: Callable[[Transaction, int, int], list[int]]
) -> Iterator[int]:
    after = 0
    while True:
        with scope.read() as tx:
            seqs = next_seqs(tx, after, _WRITE_RECORDS)
        if not seqs:
            return
        for batch in record_batches(scope, seqs):
            _index_batch(scope, batch)
            yield len(batch)
        after = seqs[-1]


def _index_batch(scope: Scope, seqs: Sequence[int]) -> None:
    with scope.read() as tx:
        versions = [version for history in _histories(tx, seqs).values() for version in history]
    with patiently(), scope.write(prepare=versions) as w:
        for seq, history in _histories(w.tx, seqs).items():
            passages.delete(w.tx, seq)  # Or their vectors would be reused.
            w.rewrite(history)


def _histories(tx: Transaction, seqs: Sequence[int]) -> dict[int, list[Record]]:
    return {seq: records.history(tx, record) for seq, record in records.by_seq(tx, seqs).items()}
