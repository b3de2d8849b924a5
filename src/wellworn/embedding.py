"""Gives vectors to the passages that have none."""

from collections.abc import Iterator

from wellworn.scope import Scope
from wellworn.store import passages, records

_BATCH = 256


def embed_missing(scope: Scope) -> Iterator[int]:
    """Commits a batch at a time, and yields the number of records in each."""
    if scope.engine.space.embedder is None:
        return
    after = 0
    while True:
        with scope.read() as tx:
            seqs = passages.without_vectors(tx, after, _BATCH)
            batch = records.by_seq(tx, seqs).values()
            versions = [version for record in batch for version in records.history(tx, record)]
        if not seqs:
            return
        with scope.write(prepare=versions) as w:
            for record in records.by_seq(w.tx, seqs).values():
                w.rewrite(records.history(w.tx, record))
        after = seqs[-1]
        yield len(seqs)
