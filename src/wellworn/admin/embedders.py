"""Changing a store's embedder: `reindex` embeds it again, and `calibrate` fits sleep to it."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from wellworn.engine.engine import Engine, VectorSpace
from wellworn.engine.maintenance import embed_missing
from wellworn.engine.scope import Scope
from wellworn.index import cache
from wellworn.local import (
    AUTO,
    EmbedderChoice,
    Location,
    Runtime,
    choose_embedder,
    configured,
    require_store,
)
from wellworn.models.remote_embedder import patiently
from wellworn.settings import read_environment
from wellworn.sleep import calibration
from wellworn.store import handle, passages, schema, scopes
from wellworn.store.schema import EmbedderMark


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
            schema.put_meta(connection, "embedder", mark.to_json())
        return done


def _begin(engine: Engine, mark: EmbedderMark) -> None:
    """Drops the old vectors, unless an earlier run did or they are this embedder's."""
    with engine.store.database.write() as connection:
        handle.guard_whole_store(connection)
        current = schema.embedder(connection)
        if current and replace(current, reindexing=False) == mark:
            return
        schema.put_meta(connection, "embedder", replace(mark, reindexing=bool(mark.name)).to_json())
        for name in scopes.names(connection):
            tx = engine.store.begin_write(connection, name)
            passages.clear_vectors(tx)
            cache.discard_all_blocks(tx)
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


def calibrate(*, embedder: EmbedderChoice = AUTO) -> calibration.Calibration:
    """Measure which of sleep's similarity thresholds suit an embedder. It touches no store.

    Args:
        embedder: As for `Memory`.

    Returns:
        The measurements. To use them, call `memory.configure(**result.settings())`.

    Raises:
        InvalidInput: The embedder is not known.
        ModelError: The embedder failed.
    """
    with patiently(), closing(Runtime(":memory:", "none", embedder, None, None)) as scratch:
        return calibration.calibrate(Scope(scratch.engine, "default"))
