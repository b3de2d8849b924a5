"""The records that a new one is compared with.

They are the latest thousand, not the whole scope, so that sleep's time follows what is new.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wellworn.sleep.wording import saturated
from wellworn.store.meta import EmbedderMark
from wellworn.store.sleep import Indexed
from wellworn.store.transaction import Transaction

SIZE = 1_000

_TERM_VECTOR_WIDTH = 1_024
_TURN_TERMS = 30


@dataclass(frozen=True)
class Encoding:
    """A record's meaning and terms, read from the passages that are already stored."""

    terms: frozenset[int]
    vector: NDArray[np.float32]


@dataclass(frozen=True)
class Comparison:
    """A new record beside the ones before it."""

    ids: Sequence[str]
    similarities: NDArray[np.float32]
    novelty: float
    """From 0 to 1: how many of its terms are new or rare."""

    def at_least(self, similarity: float) -> dict[str, float]:
        places = np.flatnonzero(self.similarities >= similarity)
        return {self.ids[place]: float(self.similarities[place]) for place in places.tolist()}


def stored_width(tx: Transaction) -> int:
    """The width of the store's vectors, or 0 if it has none."""
    return EmbedderMark.from_json(tx.embedder).width if tx.embedder else 0


def encode(passages: Sequence[Indexed], width: int) -> Encoding:
    """In a store without vectors, terms are compared in their place."""
    hashes = np.frombuffer(b"".join(passage.terms for passage in passages), "<u4")
    if width:
        stored = b"".join(passage.vector or b"" for passage in passages)
        vector = np.frombuffer(stored, np.int8).reshape(-1, width).sum(axis=0, dtype=np.float32)
    else:
        vector = np.zeros(_TERM_VECTOR_WIDTH, np.float32)
        vector[hashes % _TERM_VECTOR_WIDTH] = np.where(hashes >> 31, 1, -1)
    return Encoding(frozenset(hashes.tolist()), vector / max(float(vector @ vector) ** 0.5, 1e-9))


class Window:
    """A ring of the latest consolidated records."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._vectors = np.zeros((SIZE, width or _TERM_VECTOR_WIDTH), np.float32)
        self._ids: list[str] = []
        self._entries: deque[tuple[frozenset[int], float]] = deque()
        self._term_counts: Counter[int] = Counter()
        self._added = 0

    @property
    def importances(self) -> list[float]:
        return [importance for _, importance in self._entries]

    def compare(self, encoding: Encoding) -> Comparison:
        """The result holds until the next `add`."""
        rarity = sum(1 / (1 + self._term_counts.get(term, 0)) for term in encoding.terms)
        density = rarity * _TURN_TERMS / max(len(encoding.terms), _TURN_TERMS)
        similarities = self._vectors[: len(self._ids)] @ encoding.vector
        return Comparison(self._ids, similarities, saturated(density, half=5))

    def add(self, record_id: str, encoding: Encoding, importance: float) -> None:
        if len(self._entries) == SIZE:
            self._term_counts.subtract(self._entries.popleft()[0])
        place = self._added % SIZE
        self._ids[place : place + 1] = [record_id]
        self._vectors[place] = encoding.vector
        self._entries.append((encoding.terms, importance))
        self._term_counts.update(encoding.terms)
        self._added += 1
