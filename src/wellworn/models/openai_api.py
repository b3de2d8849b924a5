"""Chat and embeddings from any OpenAI-compatible endpoint, through the official SDK."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wellworn.base.containers import batches
from wellworn.errors import ModelError
from wellworn.models.endpoint import RETRIES, Endpoint, describe_failure
from wellworn.models.protocols import Completion, Prompt, UnusableReply

if TYPE_CHECKING:
    import openai

# Well inside the API's 2,048 inputs and 300,000 tokens a request.
_EMBEDDING_BATCH = 64
_EMBEDDING_TIMEOUT = 60.0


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
        return openai.OpenAI(base_url=url, api_key=key or "unused", max_retries=RETRIES)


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
            return _completion(self._negotiate(prompt))
        except openai.OpenAIError as error:
            raise describe_failure(self.name, error) from error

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


def _completion(response: Any) -> Completion:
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
            raise describe_failure(self.name, error) from error
        rows = sorted(getattr(response, "data", None) or [], key=lambda row: row.index or 0)
        if len(rows) != len(texts):
            raise ModelError(
                f"{self.name} returned {len(rows)} vectors for {len(texts)} texts. "
                "Check that it is an embedding model."
            )
        return [row.embedding for row in rows]
