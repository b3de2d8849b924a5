"""Chat through Anthropic's Messages API and its official SDK."""

from typing import TYPE_CHECKING, Any

from wellworn.errors import ModelError
from wellworn.models.endpoint import RETRIES, Endpoint, describe_failure
from wellworn.models.protocols import Completion, Prompt, UnusableReply

if TYPE_CHECKING:
    import anthropic


class AnthropicModel(Endpoint["anthropic.Anthropic"]):
    """A Claude model. The SDK takes no temperature, so a prompt's is ignored."""

    provider = "anthropic"

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        super().__init__(model, base_url=base_url, api_key=api_key)
        self._refused_schemas: set[str] = set()

    def _connect(self) -> "anthropic.Anthropic":
        import anthropic

        return anthropic.Anthropic(
            base_url=self._base_url, api_key=self._api_key, max_retries=RETRIES
        )

    def complete(self, prompt: Prompt) -> Completion:
        import anthropic

        try:
            return _completion(self._negotiate(prompt))
        except (anthropic.AnthropicError, TypeError) as error:
            # The SDK reports missing credentials as a TypeError.
            raise describe_failure(self.name, error) from error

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


def _completion(response: Any) -> Completion:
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
