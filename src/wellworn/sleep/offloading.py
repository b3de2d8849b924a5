"""Keeps pgvector's index of a scope that has outgrown the cache."""

from collections.abc import Iterator
from contextlib import contextmanager

from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.errors import StoreBusy
from wellworn.results import Change
from wellworn.store import nearest, passages, scopes
from wellworn.store.meta import EmbedderMark
from wellworn.store.transaction import Transaction

_BATCH = 500


def offload(scope: Scope) -> list[Change]:
    try:
        return _offload(scope)
    except StoreBusy as error:
        return [Change("skipped", None, f"pgvector's index is left to the next sleep: {error}")]


def _offload(scope: Scope) -> list[Change]:
    with scope.read() as tx:
        if tx.connection.dialect != "postgresql" or tx.embedder is None:
            return []
        since, reached, embedder = nearest.revision(tx), tx.revision, tx.embedder
        is_large = passages.count(tx) > scope.settings_in(tx).cached_passages
        is_available = is_large and nearest.is_available(tx)
        has_table = nearest.exists(tx)
        seqs = nearest.indexed_since(tx, since or 0) if is_available else []
    width = EmbedderMark.from_json(embedder).width
    if not is_large or not width:
        if since is not None:
            with scope.write() as w:
                nearest.unmark(w.tx)
                scopes.expire_caches(w.tx)
        if has_table:
            with _unlocked(scope) as tx:
                nearest.drop(tx)
        return []
    if not is_available:
        reason = "the scope has outgrown the cache; run CREATE EXTENSION vector in its database"
        return [Change("skipped", None, reason)]
    if since is None:
        with _unlocked(scope) as tx:
            nearest.create(tx, width)
    for batch in batches(seqs, _BATCH):
        with scope.write() as w:
            nearest.add(w.tx, batch)
    with scope.write() as w:
        if w.tx.embedder == embedder:
            nearest.mark(w.tx, reached)
    return []


@contextmanager
def _unlocked(scope: Scope) -> Iterator[Transaction]:
    """A write that does not lock the scope."""
    with scope.engine.store.database.write() as connection:
        yield scopes.begin_read(connection, scope.name, scopes.digest(scope.name))
