"""A scope, bound once. Every feature function takes one, and can reach no other."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from wellworn.core.engine import Engine
from wellworn.core.writer import Commit, PassageMaker, Writer
from wellworn.models.language import LanguageModel
from wellworn.records import Record
from wellworn.settings import Settings
from wellworn.store import indexing, locks
from wellworn.store.served import ServedLog
from wellworn.store.transaction import Transaction

_SMALL_BATCH = 4  # passages


@dataclass(frozen=True)
class Scope:
    engine: Engine
    name: str
    shared: tuple["Scope", ...] = ()
    owner: object = None
    """Closes the store when it is collected, so an iterator or an `Agent` keeps it open."""

    @classmethod
    def bind(cls, engine: Engine, name: str, shared: Iterable[str], owner: object) -> "Scope":
        others = tuple(cls(engine, other) for other in shared if other != name)
        return cls(engine, name, others, owner)

    @property
    def readable(self) -> tuple["Scope", ...]:
        return (self, *self.shared)

    @property
    def llm(self) -> LanguageModel | None:
        return self.engine.llm

    @property
    def settings(self) -> Settings:
        """The process's settings under the scope's stored ones. It reads the store."""
        with self.engine.store.read(self.name) as tx:
            return self.settings_in(tx)

    def settings_in(self, tx: Transaction) -> Settings:
        return self.engine.settings_with(tx.settings)

    @property
    def served(self) -> ServedLog:
        return ServedLog(self.engine.store.database, self.name)

    def now(self) -> datetime:
        return self.engine.now()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32] | None:
        return self.engine.space.embed(texts)

    def vectors(self, seqs: Collection[int]) -> dict[int, NDArray[np.float32]]:
        """The unit vector of each record's first passage. Records without one are left out."""
        with self.read() as tx:
            packed = indexing.opening_vectors(tx, seqs)
        vectors = {seq: np.frombuffer(v, np.int8).astype(np.float32) for seq, v in packed.items()}
        return {seq: v / np.linalg.norm(v) for seq, v in vectors.items() if v.any()}

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.engine.store.read(self.name) as tx:
            self.engine.space.check(tx.embedder)
            yield tx

    @contextmanager
    def write(self, prepare: Iterable[Record] = (), reach: Iterable[str] = ()) -> Iterator[Writer]:
        """One transaction. The records in `prepare` are embedded before the lock is taken.

        It may go `into` the shared scopes, and those that this scope went into before. Name any
        others in `reach`, or two writes can deadlock.
        """
        maker, batch = PassageMaker(self.engine.space), list(prepare)
        is_large = len(maker.unembedded(batch)) > _SMALL_BATCH
        with locks.embedding_turn(self.engine.store, self.name) if is_large else nullcontext():
            maker.prepare(batch)
        others = {*reach, *(other.name for other in self.shared)}
        while True:
            with locks.writing(self.engine.store, self.name, others) as held:
                is_first = maker.has_passages and held.own.embedder is None
                if is_first and held.own.connection.dialect == "postgresql":
                    # Committed by itself, or every other scope would wait for this whole write.
                    self.engine.space.claim(held.own)
                    continue
                commit = Commit(self.engine, held, maker)
                yield commit.writer(self.name)
                commit.finish()
                break
        commit.announce()
