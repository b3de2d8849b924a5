"""The one way that features ask a scope's language model for something."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from wellworn.errors import ModelError, StoreError
from wellworn.models.language import Completion, LanguageModel, Prompt, UnusableReply
from wellworn.models.replies import parse_reply, reply_schema
from wellworn.store import usage
from wellworn.text import secrets

if TYPE_CHECKING:
    from wellworn.core.scope import Scope

T = TypeVar("T")


def consult(
    scope: "Scope", template: str, shape: type[T], *, temperature: float = 0.0, **variables: Any
) -> T:
    """Fill `models/prompts/<template>.jinja`, make one call, and read the reply as `shape`.

    `shape` is a dataclass of strings, numbers, booleans, `Literal`s, lists and other dataclasses.
    Raises `UnusableReply` if the reply does not fit, and its parent `ModelError` if the call fails.
    Never call this inside a write.
    """
    model = required_model(scope)
    prompt = _prompt(scope, template, shape, temperature, variables)
    spent = {"calls": 1}
    try:
        completion = _complete(model, prompt)
        spent |= {
            "input_tokens": completion.input_tokens,
            "output_tokens": completion.output_tokens,
        }
        return _read(completion, prompt, shape)
    except ModelError as error:
        spent["unusable_replies" if isinstance(error, UnusableReply) else "failed_calls"] = 1
        raise
    finally:
        # A store that is read-only or busy must not cost the caller a reply that was paid for.
        with suppress(StoreError), scope.write() as w:
            usage.add(w.tx, spent)


def required_model(scope: "Scope") -> LanguageModel:
    if scope.llm is None:
        raise ModelError(
            "This needs a language model. Set WELLWORN_LLM, llm= or --llm, such as openai:MODEL."
        )
    return scope.llm


def _prompt(
    scope: "Scope", template: str, shape: type, temperature: float, variables: dict[str, Any]
) -> Prompt:
    from wellworn.models.templates import render  # Jinja is slow to import

    system, user = render(template, variables)
    schema = reply_schema(shape, title=template)
    spelled_out = msgspec.json.encode(schema).decode()
    settings = scope.settings
    return Prompt(
        system=f"{system}\n\nReply with one JSON object that fits this schema:\n{spelled_out}",
        user=user,
        schema=schema,
        max_tokens=settings.llm_max_tokens,
        temperature=temperature,
        timeout=settings.llm_timeout.total_seconds(),
    )


def _complete(model: LanguageModel, prompt: Prompt) -> Completion:
    try:
        completion = model.complete(prompt)
    except UnusableReply:
        raise
    except Exception as error:  # The model may be the user's own code, which can raise anything.
        reason = str(error) if isinstance(error, ModelError) else f"The model raised {error!r}"
        raise ModelError(secrets.mask_error(reason, prompt.user)) from error
    if not isinstance(completion, Completion):
        raise ModelError(f"complete() must return a Completion, not a {type(completion).__name__}.")
    return completion


def _read(completion: Completion, prompt: Prompt, shape: type[T]) -> T:
    if completion.truncated:
        raise UnusableReply(
            f"The model's reply was cut off at {prompt.max_tokens} tokens. "
            "Raise the llm_max_tokens setting if the model reasons at length."
        )
    return parse_reply(completion.text, shape)
