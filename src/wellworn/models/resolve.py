"""From a spec such as "openai:gpt-5-mini" or "openai:qwen3:8b@http://gpu:11434/v1" to a model."""

import re
from urllib.parse import urlsplit

from wellworn.errors import InvalidInput
from wellworn.models.anthropic_api import AnthropicModel
from wellworn.models.openai_api import OpenAIEmbedder, OpenAIModel
from wellworn.models.protocols import LanguageModel

# A model's own name may hold ":" and "@", so only "@" before a scheme starts the URL.
_BEFORE_URL = re.compile(r"@(?=[a-z]{1,10}://)")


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
    if urls and not _is_http(urls[0]):
        raise InvalidInput(f"The endpoint of {name} must be an http:// or https:// URL.")
    return provider, model.strip(), urls[0] if urls else None


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
