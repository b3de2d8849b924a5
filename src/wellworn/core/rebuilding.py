"""Makes passages and vectors again from the records, a batch to a transaction."""

from collections.abc import Callable, Iterator, Sequence

from wellworn.core.maintenance import WRITE_RECORDS, record_batches
from wellworn.core.scope import Scope
from wellworn.records import Record
from wellworn.store import lookups, passages, records
from wellworn.store.transaction import Transaction


def embed_missing(scope: Scope) -> Iterator[int]:
    """Gives vectors to the passages that have none. Yields the number of records in each batch."""
    if scope.engine.space.embedder is not None:
        yield from _index_again(scope, passages.without_vectors)


def rebuild_passages(scope: Scope) -> Iterator[int]:
    """Cuts and embeds every record afresh. Yields the number of records in each batch."""
    return _index_again(scope, lookups.seqs_after)


def _index_again(
    scope: Scope, next_seqs: Callable[[Transaction, int, int], list[int]]
) -> Iterator[int]:
    after = 0
    while True:
        with scope.read() as tx:
            seqs = next_seqs(tx, after, WRITE_RECORDS)
        if not seqs:
            return
        for batch in record_batches(scope, seqs):
            _index_batch(scope, batch)
            yield len(batch)
        after = seqs[-1]


def _index_batch(scope: Scope, seqs: Sequence[int]) -> None:
    with scope.read() as tx:
        versions = [version for history in _histories(tx, seqs).values() for version in history]
    with scope.write(prepare=versions) as w:
        for seq, history in _histories(w.tx, seqs).items():
            passages.delete(w.tx, seq)  # Or their vectors would be reused.
            w.rewrite(history)


def _histories(tx: Transaction, seqs: Sequence[int]) -> dict[int, list[Record]]:
    return {seq: records.history(tx, record) for seq, record in records.by_seq(tx, seqs).items()}
