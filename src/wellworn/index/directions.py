"""The passages' int8 vectors, and the exact scan that compares a query with all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import simsimd

from wellworn.index.arrays import Array, Rows, Scores, appended


@dataclass(frozen=True)
class Directions:
    matrix: Array
    scale: Scores
    """What makes each row a unit vector; 0 for a passage that has no vector."""

    @classmethod
    def empty(cls, width: int, capacity: int) -> Self:
        return cls(np.empty((capacity, width), np.int8)[:0], np.empty(0, np.float32))

    def extended(self, vectors: Sequence[bytes | None]) -> "Directions":
        width = self.matrix.shape[1]
        blank = bytes(width)
        joined = b"".join([v if v and len(v) == width else blank for v in vectors])
        extra = np.frombuffer(joined, np.int8).reshape(len(vectors), width)
        return Directions(appended(self.matrix, extra), appended(self.scale, _scales(extra)))

    def cosines(self, vector: Scores) -> Scores:
        """How close each row is to `vector`."""
        if not self.matrix.size or not vector.any():
            return np.zeros(len(self.matrix), np.float32)
        query = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)[None]
        dots = simsimd.cdist(query, self.matrix, metric="dot", out_dtype="float32")
        cosines: Scores = np.asarray(dots).ravel() * self.scale
        cosines *= _scales(query)[0]
        return cosines

    def of(self, rows: Rows) -> "Directions":
        return Directions(self.matrix.take(rows, axis=0), self.scale[rows])

    def units(self, rows: Rows) -> Scores:
        units: Scores = self.matrix[rows] * self.scale[rows, None]
        return units


def _scales(matrix: Array) -> Scores:
    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.int32)
    scales: Scores = ((squares > 0) / np.sqrt(np.maximum(squares, 1))).astype(np.float32)
    return scales
