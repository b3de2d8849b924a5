"""Hosted models, through the providers' official SDKs: OpenAI-compatible endpoints and Anthropic.

A spec such as "openai:gpt-5-mini" or "openai:qwen3:8b@http://gpu:11434/v1" names one. An SDK takes
a second to import, so none is loaded before the first call.
"""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wellworn.errors import InvalidInput, ModelError
from wellworn.models.endpoints import RETRIES, Endpoint, Key, OpenAIEndpoint
from wellworn.models.protocols import (
    Completion,
    LanguageModel,
    Prompt,
    PromptTooLong,
    UnusableReply,
)
from wellworn.models.remote_embedder import OpenAIEmbedder

if TYPE_CHECKING:
    import anthropic

# A model's own name may hold ":" and "@", so only "@" before a scheme starts the URL.
_BEFORE_URL = re.compile(r"@(?=[a-z]{1,10}://)")

# As OpenAI, vLLM, llama.cpp and Anthropic word it.
_OVERFLOW = re.compile(r"context[ _](length|size|window|limit)|prompt is too long", re.IGNORECASE)


def resolve_llm(llm: str | LanguageModel) -> LanguageModel:
    """The language model that a spec names. A model object is checked and passed through."""
    if isinstance(llm, str):
        provider, model, url = _parse(llm, providers=("openai", "anthropic"))
        adapter = OpenAIModel if provider == "openai" else AnthropicModel
        return adapter(model, base_url=url)
    if not isinstance(llm, LanguageModel):
        raise InvalidInput(
            f"llm must be a spec such as 'openai:MODEL' or have a complete(prompt) method, "
            f"not be a {type(llm).__name__}."
        )
    return llm


def resolve_embedder(spec: str) -> OpenAIEmbedder:
    """The remote embedder that a spec names."""
    _, model, url = _parse(spec, providers=("openai",))
    return OpenAIEmbedder(model, base_url=url)


def _parse(spec: str, providers: tuple[str, ...]) -> tuple[str, str, str | None]:
    name, *urls = _BEFORE_URL.split(spec.strip(), maxsplit=1)
    provider, _, model = name.partition(":")
    if provider not in providers or not model.strip() or "://" in model:
        forms = " or ".join(f"'{known}:MODEL'" for known in providers)
        raise InvalidInput(
            f"A model is named as {forms}, with '@URL' after it for another endpoint. For "
            "Ollama that is 'openai:MODEL@http://localhost:11434/v1'."
        )
    return provider, model.strip(), urls[0] if urls else None


def _diagnose_chat(error: Exception) -> tuple[type[ModelError], str] | None:
    """The failures that only a language model has."""
    if getattr(error, "status_code", 0) in (400, 413, 422) and _OVERFLOW.search(str(error)):
        return PromptTooLong, "set llm_context to the size of the model's context"
    if getattr(error, "code", None) == "content_filter":
        return UnusableReply, "the provider's content filter refused the prompt"
    if type(error).__name__ == "APITimeoutError":
        return ModelError, "raise the llm_timeout setting if the model is slow"
    return None


# Any OpenAI-compatible endpoint


@dataclass(frozen=True, slots=True)
class _Dialect:
    """The parameters that an endpoint accepts, learned from its refusals."""

    # Local servers ignore the newer name, and reasoning models refuse the older one.
    limit_name: str = "max_tokens"
    temperature: bool = True
    formats: tuple[str, ...] = ("json_schema", "json_object")

    def parameters(self, prompt: Prompt) -> dict[str, Any]:
        parameters: dict[str, Any] = {self.limit_name: prompt.max_tokens}
        if self.temperature:
            parameters["temperature"] = prompt.temperature
        if prompt.schema and self.formats:
            parameters["response_format"] = _response_format(self.formats[0], prompt.schema)
        return parameters

    def after_refusal(self, reason: str, prompt: Prompt) -> "_Dialect | None":
        """What to try next, or None when there is nothing left to give up."""
        if self.limit_name == "max_tokens" and "max_completion_tokens" in reason:
            return replace(self, limit_name="max_completion_tokens")
        if self.temperature and "temperature" in reason:
            return replace(self, temperature=False)
        # Servers word a refused format in too many ways to match on.
        if prompt.schema and self.formats:
            return replace(self, formats=self.formats[1:])
        return None


def _response_format(kind: str, schema: dict[str, Any]) -> dict[str, Any]:
    if kind == "json_object":
        return {"type": kind}
    named = {"name": schema.get("title", "reply"), "schema": schema, "strict": True}
    return {"type": kind, "json_schema": named}


class OpenAIModel(OpenAIEndpoint):
    """A chat model at OpenAI, at Azure, or on a server such as Ollama, vLLM or llama.cpp.

    Args:
        model: Its name, or at Azure its deployment's.
        base_url: By default `$OPENAI_BASE_URL`, or else OpenAI's own.
        api_key: By default `$WELLWORN_LLM_API_KEY`, or else `$OPENAI_API_KEY`.
    """

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        super().__init__(model, base_url=base_url, api_key=api_key)
        # By schema, so that one which a server cannot compile costs the others nothing.
        self._dialects: dict[str, _Dialect] = {}

    def complete(self, prompt: Prompt) -> Completion:
        """Makes one request, in the form that the server has been found to accept."""
        import openai

        # The SDK does not validate a response, so a malformed one fails in any of the last ways.
        with self._reporting(openai.OpenAIError, ValueError, AttributeError, TypeError):
            return _openai_completion(self._negotiate(prompt))

    def _diagnose(self, error: Exception) -> tuple[type[ModelError], str | None]:
        return _diagnose_chat(error) or super()._diagnose(error)

    def _negotiate(self, prompt: Prompt) -> Any:
        import openai

        key = repr(prompt.schema)
        dialect = self._dialects.get(key, _Dialect())
        while True:
            try:
                response = self._send(prompt, dialect)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as refusal:
                simpler = dialect.after_refusal(refusal.message, prompt)
                if simpler is None or _diagnose_chat(refusal):
                    raise
                dialect = simpler
            else:
                self._dialects[key] = dialect
                return response

    def _send(self, prompt: Prompt, dialect: _Dialect) -> Any:
        return self._sdk.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": prompt.system},
                {"role": "user", "content": prompt.user},
            ],
            timeout=prompt.timeout,
            **dialect.parameters(prompt),
        )


def _openai_completion(response: Any) -> Completion:
    if error := getattr(response, "error", None):  # Gateways report a late failure under a 200.
        raise ValueError(error)
    # A proxy's HTML page arrives here as a string.
    choices = getattr(response, "choices", None)
    if not choices or choices[0].message is None:
        raise ModelError("The endpoint sent no chat completion. Its URL usually ends in /v1.")
    choice = choices[0]
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise UnusableReply("The model declined to answer.")
    return Completion(
        text=_text_of(choice.message.content),
        input_tokens=getattr(response.usage, "prompt_tokens", None) or 0,
        output_tokens=getattr(response.usage, "completion_tokens", None) or 0,
        truncated=choice.finish_reason == "length",
    )


def _text_of(content: str | list[Any] | None) -> str:
    """Mistral's reasoning models and some gateways send a list of parts, thoughts among them."""
    if not isinstance(content, list):
        return content or ""
    parts = ({"text": part} if isinstance(part, str) else dict(part) for part in content)
    return "".join(
        part.get("text") or ""
        for part in parts
        if part.get("type", "text") in ("text", "output_text")
    )


# Anthropic's Messages API


class AnthropicModel(Endpoint["anthropic.Anthropic"]):
    """A Claude model. The SDK takes no temperature, so a prompt's is ignored.

    Args:
        model: Its name.
        base_url: By default `$ANTHROPIC_BASE_URL`, or else Anthropic's own.
        api_key: By default `$WELLWORN_LLM_API_KEY`, or else `$ANTHROPIC_API_KEY`.
    """

    _PROVIDER = "anthropic"
    _HOME = "https://api.anthropic.com"
    _PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        super().__init__(model, base_url=base_url, api_key=api_key)
        self._refused_schemas: set[str] = set()

    def _connect(self, key: Key | None) -> "anthropic.Anthropic":
        import anthropic

        # Given nothing, the SDK finds its own variables, or a profile with its URL.
        address = self._given_address
        return anthropic.Anthropic(
            base_url=address.origin + address.path if address else None,
            api_key=key.value if key and key.source not in self._PROVIDER_KEYS else None,
            default_query=address.query if address else None,
            max_retries=RETRIES,
        )

    def complete(self, prompt: Prompt) -> Completion:
        """Makes one request, with the reply held to the schema if the model can do that."""
        import anthropic

        # The SDK reports missing credentials as a TypeError.
        with self._reporting(anthropic.AnthropicError, ValueError, AttributeError, TypeError):
            return _anthropic_completion(self._negotiate(prompt))

    def _diagnose(self, error: Exception) -> tuple[type[ModelError], str | None]:
        if isinstance(error, TypeError) and self._key() is None:
            return ModelError, f"set {self._OWN_KEY} or ANTHROPIC_API_KEY"
        return _diagnose_chat(error) or super()._diagnose(error)

    def _negotiate(self, prompt: Prompt) -> Any:
        import anthropic

        key = repr(prompt.schema)
        if prompt.schema is None or key in self._refused_schemas:
            return self._send(prompt)
        constraint = {"type": "json_schema", "schema": anthropic.transform_schema(prompt.schema)}
        try:
            return self._send(prompt, output_config={"format": constraint})
        except anthropic.BadRequestError as refusal:
            if _diagnose_chat(refusal):
                raise
            # Older models have no structured outputs; the prompt's own wording has to do.
            response = self._send(prompt)
            self._refused_schemas.add(key)
            return response

    def _send(self, prompt: Prompt, **options: Any) -> Any:
        return self._sdk.messages.create(
            model=self.model,
            system=prompt.system,
            messages=[{"role": "user", "content": prompt.user}],
            max_tokens=prompt.max_tokens,
            timeout=prompt.timeout,
            **options,
        )


def _anthropic_completion(response: Any) -> Completion:
    blocks = getattr(response, "content", None)
    if blocks is None:
        raise ModelError("The endpoint sent no message. Its URL should not end in /v1.")
    if response.stop_reason == "refusal":
        raise UnusableReply("The model declined to answer.")
    if response.stop_reason == "schema_enforcement_failed":
        raise UnusableReply("The model's reply could not be held to the schema.")
    # `input_tokens` leaves out whatever was read from or written to the prompt cache.
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Completion(
        text="".join(block.text for block in blocks if block.type == "text"),
        input_tokens=sum(getattr(response.usage, name, None) or 0 for name in inputs),
        output_tokens=getattr(response.usage, "output_tokens", None) or 0,
        truncated=response.stop_reason in ("max_tokens", "model_context_window_exceeded"),
    )
