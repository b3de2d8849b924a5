"""What Wellworn asks of an embedding model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into vectors that are close when the texts mean the same."""

    @property
    def name(self) -> str:
        """Identifies the vector space. A store keeps it, and refuses another embedder's vectors."""

    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """One row for each text, of any fixed width and any norm. Called from several threads."""
