"""The seam between Wellworn and any language model."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from wellworn.errors import ModelError


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request: instructions in `system`, and the stored text they apply to in `user`."""

    system: str
    user: str
    # The reply's JSON Schema, or None for free text. `system` spells it out as well, so a model
    # that cannot constrain its output may ignore this.
    schema: dict[str, Any] | None = None
    max_tokens: int = 4096
    temperature: float = 0.0
    timeout: float = 120.0  # seconds, for each HTTP request


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's reply, and what it cost."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    truncated: bool = False  # it stopped at `max_tokens`


@runtime_checkable
class LanguageModel(Protocol):
    """Anything that completes a prompt. It may be called from several threads at once."""

    def complete(self, prompt: Prompt) -> Completion: ...


class UnusableReply(ModelError):
    """The model answered, but not with what was asked for."""
