"""What Wellworn asks of an embedder and of a language model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from wellworn.errors import ModelError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@runtime_checkable
class Embedder(Protocol):
    """Turns texts into vectors that are close when the texts mean the same.

    One that treats a query differently from a passage also has `embed_queries(texts)`.
    """

    @property
    def name(self) -> str:
        """Identifies the vector space. A store keeps it, and refuses another embedder's vectors."""

    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """One row for each text, of any fixed width and any norm. Called from several threads."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request: instructions in `system`, and the stored text they apply to in `user`."""

    system: str
    user: str
    schema: dict[str, Any] | None = None
    """The reply's JSON Schema, or `None` for free text. `system` spells it out as well, so a model
    that cannot constrain its output may ignore this."""
    max_tokens: int = 4096
    temperature: float = 0.0
    timeout: float = 120.0
    """In seconds, for each HTTP request."""


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's reply, and what it cost."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    truncated: bool = False
    """Whether it stopped at `max_tokens`."""


@runtime_checkable
class LanguageModel(Protocol):
    """Anything that completes a prompt. It may be called from several threads at once."""

    def complete(self, prompt: Prompt) -> Completion:
        """Answer the prompt, or raise an exception."""


class EmbedderDown(ModelError):
    """The embedder's endpoint is late or away for now. The caller carries on without vectors."""


class UnusableReply(ModelError):
    """The model answered, but not with what was asked for."""


class PromptTooLong(UnusableReply):
    """The prompt does not fit the model's context. Like its parent, it does not mean an outage."""
