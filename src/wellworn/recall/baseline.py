"""The cosine that an embedder gives to unrelated texts: near 0 for some, 0.8 for others."""

from wellworn.core.vectors import VectorSpace
from wellworn.models.minilm import MiniLM

_KNOWN = {MiniLM.name: 0.05}
_UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "Which invoice did the auditor query?",
    "Knead the dough until it is smooth.",
    "My violin needs a new string.",
    "How does the compiler inline a function?",
    "Glaciers carve valleys over millennia.",
    "She scored twice in the second half.",
    "Is the dentist open on Saturdays?",
)


class Baseline:
    """Measured once for each open store, with one call to its embedder."""

    def __init__(self) -> None:
        self._cosine: float | None = None

    def cosine(self, space: VectorSpace) -> float:
        if self._cosine is None:
            known = _KNOWN.get(space.embedder.name) if space.embedder else None
            self._cosine = _measure(space) if known is None else known
        return self._cosine


def _measure(space: VectorSpace) -> float:
    vectors = space.embed(_UNRELATED)
    if vectors is None:
        return 0.0
    cosines = vectors @ vectors.T
    return float((cosines.sum() - cosines.trace()) / (cosines.size - len(cosines)))
