"""Hosted models, through the providers' official SDKs: OpenAI-compatible endpoints and Anthropic.

A spec such as "openai:gpt-5-mini" or "openai:qwen3:8b@http://gpu:11434/v1" names one. An SDK takes
a second to import, so none is loaded before the first call.
"""

import importlib.util
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar
from urllib.parse import urlsplit

from wellworn.base import forks
from wellworn.base.containers import batches
from wellworn.errors import InvalidInput, ModelError
from wellworn.models.protocols import Completion, LanguageModel, Prompt, UnusableReply
from wellworn.text import secrets

if TYPE_CHECKING:
    import anthropic
    import openai

# A model's own name may hold ":" and "@", so only "@" before a scheme starts the URL.
_BEFORE_URL = re.compile(r"@(?=[a-z]{1,10}://)")

# The SDKs repeat a request after a time-out, a lost connection, 408, 409, 429 or 5xx.
_RETRIES = 2

_MAX_DETAIL = 300
_ADVICE_BY_STATUS = {
    401: "check the API key",
    403: "check what the API key may use",
    404: "check the model's name and the endpoint's URL",
    429: "wait, or raise the account's limit",
}
_ADVICE_BY_ERROR = {
    "APITimeoutError": "raise the llm_timeout setting if the model is slow",
    "APIConnectionError": "check the endpoint's URL and that its server is running",
}

# Well inside the API's 2,048 inputs and 300,000 tokens a request.
_EMBEDDING_BATCH = 64
_EMBEDDING_TIMEOUT = 60.0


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


def resolve_embedder(spec: str) -> "OpenAIEmbedder":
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
    if urls and not _is_http(urls[0]):
        raise InvalidInput(f"The endpoint of {name} must be an http:// or https:// URL.")
    return provider, model.strip(), urls[0] if urls else None


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class _Closable(Protocol):
    def close(self) -> None: ...


Client = TypeVar("Client", bound=_Closable)


class Endpoint(ABC, Generic[Client]):
    """A named model at a provider. An SDK takes a second to import, so nothing loads it early."""

    provider: ClassVar[str]

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        if importlib.util.find_spec(self.provider) is None:
            raise InvalidInput(
                f"{self.provider} is not installed. Install Wellworn with that extra: "
                f"wellworn[{self.provider}]."
            )
        self.model = model
        self.name = f"{self.provider}:{model}"
        self._base_url = base_url
        self._api_key = api_key
        self._client: Client | None = None
        self._lock = forks.Lock()
        forks.in_child(self, Endpoint._disown_client)

    @abstractmethod
    def _connect(self) -> Client: ...

    @property
    def client(self) -> Client:
        with self._lock:
            if self._client is None:
                self._client = self._connect()
            return self._client

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def _disown_client(self) -> None:
        """On the parent's sockets, a child could read the reply to another process's request."""
        if self._client is not None:
            forks.abandon(self._client)
            self._client = None


def _describe_failure(name: str, error: Exception) -> ModelError:
    """An SDK's exception as ours, with the way out where one is known."""
    advice = _ADVICE_BY_STATUS.get(getattr(error, "status_code", 0))
    advice = advice or _ADVICE_BY_ERROR.get(type(error).__name__)
    detail = secrets.mask(" ".join(str(error).split()))[:_MAX_DETAIL]
    return ModelError(f"{name} failed{f' ({advice})' if advice else ''}: {detail}")


# Any OpenAI-compatible endpoint


class _OpenAIEndpoint(Endpoint["openai.OpenAI"]):
    provider = "openai"

    def _connect(self) -> "openai.OpenAI":
        import openai

        url = self._base_url or os.environ.get("OPENAI_BASE_URL") or None
        key = self._api_key or os.environ.get("OPENAI_API_KEY")
        if not key and not url:
            raise ModelError(
                f"{self.name} has no API key. Set OPENAI_API_KEY, or name a local server as in "
                f"'{self.name}@http://localhost:11434/v1'."
            )
        # The SDK insists on a key, which local servers ignore.
        return openai.OpenAI(base_url=url, api_key=key or "unused", max_retries=_RETRIES)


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


class OpenAIModel(_OpenAIEndpoint):
    """A chat model behind `/chat/completions`: OpenAI, Ollama, vLLM, llama.cpp and others."""

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        super().__init__(model, base_url=base_url, api_key=api_key)
        # By schema, so that one which a server cannot compile costs the others nothing.
        self._dialects: dict[str, _Dialect] = {}

    def complete(self, prompt: Prompt) -> Completion:
        import openai

        try:
            return _openai_completion(self._negotiate(prompt))
        except openai.OpenAIError as error:
            raise _describe_failure(self.name, error) from error

    def _negotiate(self, prompt: Prompt) -> Any:
        import openai

        key = repr(prompt.schema)
        dialect = self._dialects.get(key, _Dialect())
        while True:
            try:
                response = self._send(prompt, dialect)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as refusal:
                simpler = dialect.after_refusal(refusal.message, prompt)
                if simpler is None:
                    raise
                dialect = simpler
            else:
                self._dialects[key] = dialect
                return response

    def _send(self, prompt: Prompt, dialect: _Dialect) -> Any:
        return self.client.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": prompt.system},
                {"role": "user", "content": prompt.user},
            ],
            timeout=prompt.timeout,
            **dialect.parameters(prompt),
        )


def _openai_completion(response: Any) -> Completion:
    # The SDK does not validate responses: a proxy's HTML page arrives here as a string.
    choices = getattr(response, "choices", None)
    if not choices or choices[0].message is None:
        raise ModelError("The endpoint sent no chat completion. Its URL usually ends in /v1.")
    choice = choices[0]
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise UnusableReply("The model declined to answer.")
    return Completion(
        text=choice.message.content or "",
        input_tokens=getattr(response.usage, "prompt_tokens", None) or 0,
        output_tokens=getattr(response.usage, "completion_tokens", None) or 0,
        truncated=choice.finish_reason == "length",
    )


class OpenAIEmbedder(_OpenAIEndpoint):
    """An embedding model behind `/embeddings`."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        for batch in batches(texts, _EMBEDDING_BATCH):
            vectors += self._embed_batch(batch)
        return vectors

    def _embed_batch(self, texts: Sequence[str]) -> list[list[float]]:
        import openai

        try:
            response = self.client.embeddings.create(
                model=self.model,
                input=[text or " " for text in texts],  # the API refuses an empty string
                encoding_format="float",  # the SDK's default, base64, is not served everywhere
                timeout=_EMBEDDING_TIMEOUT,
            )
        except (openai.OpenAIError, ValueError, AttributeError) as error:
            # The last two are how the SDK meets a body that holds no embeddings.
            raise _describe_failure(self.name, error) from error
        rows = sorted(getattr(response, "data", None) or [], key=lambda row: row.index or 0)
        if len(rows) != len(texts):
            raise ModelError(
                f"{self.name} returned {len(rows)} vectors for {len(texts)} texts. "
                "Check that it is an embedding model."
            )
        return [row.embedding for row in rows]


# Anthropic's Messages API


class AnthropicModel(Endpoint["anthropic.Anthropic"]):
    """A Claude model. The SDK takes no temperature, so a prompt's is ignored."""

    provider = "anthropic"

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        super().__init__(model, base_url=base_url, api_key=api_key)
        self._refused_schemas: set[str] = set()

    def _connect(self) -> "anthropic.Anthropic":
        import anthropic

        return anthropic.Anthropic(
            base_url=self._base_url, api_key=self._api_key, max_retries=_RETRIES
        )

    def complete(self, prompt: Prompt) -> Completion:
        import anthropic

        try:
            return _anthropic_completion(self._negotiate(prompt))
        except (anthropic.AnthropicError, TypeError) as error:
            # The SDK reports missing credentials as a TypeError.
            raise _describe_failure(self.name, error) from error

    def _negotiate(self, prompt: Prompt) -> Any:
        import anthropic

        key = repr(prompt.schema)
        if prompt.schema is None or key in self._refused_schemas:
            return self._send(prompt)
        constraint = {"type": "json_schema", "schema": anthropic.transform_schema(prompt.schema)}
        try:
            return self._send(prompt, output_config={"format": constraint})
        except anthropic.BadRequestError:
            # Older models have no structured outputs; the prompt's own wording has to do.
            response = self._send(prompt)
            self._refused_schemas.add(key)
            return response

    def _send(self, prompt: Prompt, **options: Any) -> Any:
        return self.client.messages.create(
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
