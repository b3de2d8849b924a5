"""Keeps pgvector's index of a scope that has outgrown the cache."""

from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.results import Change
from wellworn.store import nearest, passages, scopes
from wellworn.store.meta import EmbedderMark

_BATCH = 500


def offload(scope: Scope) -> list[Change]:
    with scope.read() as tx:
        if tx.connection.dialect != "postgresql" or tx.embedder is None:
            return []
        since, reached, embedder = nearest.revision(tx), tx.revision, tx.embedder
        is_large = passages.count(tx) > scope.settings_in(tx).cached_passages
        is_available = nearest.is_available(tx)
        seqs = nearest.indexed_since(tx, since or 0) if is_large and is_available else []
    width = EmbedderMark.from_json(embedder).width
    if not is_large or not width:
        if since is not None:
            with scope.write() as w:
                nearest.drop(w.tx)
                scopes.expire_caches(w.tx)
        return []
    if not is_available:
        reason = "the scope has outgrown the cache; run CREATE EXTENSION vector in its database"
        return [Change("skipped", None, reason)]
    if since is None:
        with scope.write() as w:
            nearest.create(w.tx, width)
    for batch in batches(seqs, _BATCH):
        with scope.write() as w:
            nearest.add(w.tx, batch)
    with scope.write() as w:
        if w.tx.embedder == embedder:
            nearest.mark(w.tx, reached)
    return []
