"""The one way that features ask a scope's language model for something."""

from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from wellworn.errors import ModelError
from wellworn.models.language import Completion, Prompt, UnusableReply
from wellworn.models.replies import parse_reply, reply_schema

if TYPE_CHECKING:
    from wellworn.scope import Scope

T = TypeVar("T")

# An error that repeats this many characters of the prompt is quoting it.
_ECHO = 16


def consult(
    scope: "Scope", template: str, shape: type[T], *, temperature: float = 0.0, **variables: Any
) -> T:
    """Fill `models/prompts/<template>.jinja`, make one call, and read the reply as `shape`.

    `shape` is a dataclass of strings, numbers, booleans, `Literal`s, lists and other dataclasses.
    Raises `UnusableReply` if the reply does not fit, and its parent `ModelError` if the call fails.
    Never call this inside a write.
    """
    completion = _complete(scope, _prompt(scope, template, shape, temperature, variables))
    if completion.truncated:
        raise UnusableReply(
            f"the model's reply was cut off at {scope.settings.llm_max_tokens} tokens; "
            "raise the llm_max_tokens setting if the model reasons at length"
        )
    return parse_reply(completion.text, shape)


def _prompt(
    scope: "Scope", template: str, shape: type, temperature: float, variables: dict[str, Any]
) -> Prompt:
    from wellworn.models.templates import render  # Jinja is slow to import

    system, user = render(template, variables)
    schema = reply_schema(shape, title=template)
    spelled_out = msgspec.json.encode(schema).decode()
    return Prompt(
        system=f"{system}\n\nReply with one JSON object that fits this schema:\n{spelled_out}",
        user=user,
        schema=schema,
        max_tokens=scope.settings.llm_max_tokens,
        temperature=temperature,
        timeout=scope.settings.llm_timeout,
    )


def _complete(scope: "Scope", prompt: Prompt) -> Completion:
    if scope.llm is None:
        raise ModelError("this needs a language model: pass llm='openai:MODEL' or set WELLWORN_LLM")
    return scope.llm.complete(prompt)
