"""Everyday topics, through which a rule and a task meet though they share no word.

"I'm allergic to peanuts" and "a quick dinner" are far apart for an embedder, yet each is near a
phrase about food. `topics.txt` has a line of such phrases for each topic.

`topics.npy` holds MiniLM's vectors of them. To embed them takes about 0.13 s of CPU, which a hook
would pay at every prompt, since each is a new process. A test fails if the two files disagree:
after an edit, run `python -m wellworn.recall.topics`.
"""

from pathlib import Path

import numpy as np

from wellworn.core.vectors import VectorSpace
from wellworn.index.arrays import Scores
from wellworn.models.minilm import MiniLM

_PHRASES = Path(__file__).with_name("topics.txt")
_VECTORS = _PHRASES.with_suffix(".npy")
_NEAR = 0.21


class Topics:
    """Loaded once for each open store."""

    def __init__(self) -> None:
        lines = [line.split(" | ") for line in _PHRASES.read_text("utf-8").splitlines()]
        self.phrases = [phrase for line in lines for phrase in line]
        self._starts = np.cumsum([0, *map(len, lines[:-1])])
        self._vectors: Scores | None = None

    def vectors(self, space: VectorSpace) -> Scores:
        if self._vectors is None:
            is_known = space.embedder and space.embedder.name == MiniLM.name
            rows = np.load(_VECTORS) if is_known else space.embed(self.phrases)
            rows = np.asarray(rows, np.float32)
            self._vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return self._vectors

    def of(self, space: VectorSpace, texts: Scores, baseline: float, margin: float) -> Scores:
        """How near each text's vector is to each topic: 0 unless within `margin` of its nearest."""
        cosines = np.maximum.reduceat(texts @ self.vectors(space).T, self._starts, axis=1)
        near = (cosines - baseline) / (1 - baseline)
        least = np.maximum(near.max(axis=1, keepdims=True) - margin, _NEAR)
        return np.where(near >= least, near, 0).astype(np.float32)


if __name__ == "__main__":
    packed = VectorSpace(MiniLM()).pack(Topics().phrases)
    np.save(_VECTORS, np.array([np.frombuffer(row or b"", np.int8) for row in packed]))
