"""`reindex`: changes a store's embedder."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from wellworn.core.engine import Engine
from wellworn.core.rebuilding import embed_missing
from wellworn.core.scope import Scope
from wellworn.core.vectors import VectorSpace
from wellworn.index import blocks
from wellworn.opening import (
    AUTO,
    EmbedderChoice,
    Location,
    Runtime,
    choose_embedder,
    configured,
    require_store,
)
from wellworn.settings.environment import read_environment
from wellworn.store import locks, meta, passages, scopes
from wellworn.store.meta import EmbedderMark


def reindex(
    db: Location | None = None,
    *,
    embedder: EmbedderChoice = AUTO,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Embed every scope afresh, to change a store's embedder.

    If it is stopped, run it again and it carries on. Until it ends, the store opens only with
    `embedder=None`.

    Args:
        db: The store, as for `Memory`. It cannot be a server.
        embedder: As for `Memory`. By default, the one that a new store would get.
        progress: Called with the records done and their total.

    Returns:
        How many records were embedded.

    Raises:
        ModelError: The embedder failed. If it failed from the start, nothing has changed.
        InvalidInput: The embedder is not known.
    """
    require_store(db, "reindex")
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
