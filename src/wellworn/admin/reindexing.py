"""`reindex`: changes a store's embedder."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from wellworn.core.engine import Engine
from wellworn.core.rebuilding import embed_missing
from wellworn.core.scope import Scope
from wellworn.core.vectors import VectorSpace
from wellworn.index import blocks
from wellworn.opening import AUTO, EmbedderChoice, Location, Runtime, choose_embedder, configured
from wellworn.settings.environment import read_environment
from wellworn.store import locks, meta, passages, scopes
from wellworn.store.meta import EmbedderMark


def reindex(
    db: Location | None = None,
    *,
    embedder: EmbedderChoice = AUTO,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Re-embeds every scope, and returns the number of records embedded.

    By default the embedder is the one that `Memory` would use for a new store.
    If it is stopped, run it again and it carries on. Until it ends, the store opens only with
    `embedder=None`. `progress` is told the records done and their total.
    """
    with ExitStack() as opened:
        choice = configured(embedder, read_environment())
        space = VectorSpace(choose_embedder(choice, opened), reindexing=True)
        probe = space.embed(["Does this embedder work?"])  # Found out before anything is cleared.
        mark = EmbedderMark(None)
        if space.embedder and probe is not None:
            mark = EmbedderMark(space.embedder.name, probe.shape[1])
        engine = opened.enter_context(closing(Runtime(db, "none", None, None, None))).engine
        _begin(engine, mark)
        engine.space = space
        done = _fill(engine, progress or (lambda done, total: None))
        with engine.store.database.write() as connection:
            meta.put(connection, "embedder", mark.to_json())
        return done


def _begin(engine: Engine, mark: EmbedderMark) -> None:
    """Drops the old vectors, unless an earlier run did or they are this embedder's."""
    with engine.store.database.write() as connection:
        locks.guard_whole_store(connection)
        current = meta.embedder(connection)
        if current and replace(current, reindexing=False) == mark:
            return
        meta.put(connection, "embedder", replace(mark, reindexing=bool(mark.name)).to_json())
        for name in scopes.names(connection):
            tx = engine.store.begin_write(connection, name)
            passages.clear_vectors(tx)
            blocks.discard_all(tx)
            scopes.expire_caches(tx)
            scopes.finish_write(tx)


def _fill(engine: Engine, progress: Callable[[int, int], None]) -> int:
    every = [Scope(engine, name) for name in engine.store.scope_names()]
    total = done = 0
    for scope in every:
        with scope.read() as tx:
            total += passages.count_without_vectors(tx)
    for scope in every:
        for count in embed_missing(scope):
            done += count
            progress(done, total)
    return done
