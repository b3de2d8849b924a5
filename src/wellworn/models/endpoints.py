"""What hosted models and embedders share: an address, a key, a client, and errors in our words."""

import importlib.util
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

from wellworn.base import forks
from wellworn.errors import InvalidInput, ModelError
from wellworn.text import secrets

if TYPE_CHECKING:
    import openai

# The SDKs repeat a request after a time-out, a lost connection, 408, 409, 429 or 5xx.
RETRIES = 2

# People paste the address of a whole route, which is what Azure's portal shows.
_ROUTE = re.compile(r"/chat/completions$|/v1/messages$|(?<=/v1)/embeddings$")
_AZURE_ROUTE = re.compile(r"(?<!/deployments)/(embeddings|responses)$")
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_AZURE_KEY = "AZURE_OPENAI_API_KEY"

_OLLAMA_CONTEXT, _HOSTED_CONTEXT = 4096, 32_768

_MAX_DETAIL = 300
_ADVICE_BY_STATUS = {
    403: "check what the API key may use",
    404: "check the model's name and the endpoint's URL",
    429: "wait, or raise the account's limit",
}

_log = logging.getLogger("wellworn")


class Address(NamedTuple):
    """A URL in parts. The SDKs append a route to their base, so a query cannot be part of it."""

    host: str
    origin: str
    path: str
    query: dict[str, str]

    @classmethod
    def of(cls, url: str) -> "Address":
        try:
            parts = urlsplit(url.strip())
            is_http = parts.scheme in ("http", "https") and parts.port != 0
        except (ValueError, AttributeError):
            is_http = False
        if not is_http or not parts.hostname:
            raise InvalidInput("A model's endpoint must be an http:// or https:// URL.")
        path = _ROUTE.sub("", parts.path.rstrip("/"))
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        return cls(parts.hostname, f"{parts.scheme}://{parts.netloc}", path, query)

    @property
    def is_azure(self) -> bool:
        return "api-version" in self.query or self.host.endswith(_AZURE_HOSTS)


@dataclass(frozen=True)
class Key:
    source: str
    """The variable or argument that it came from."""
    value: str = field(repr=False)


class _Closable(Protocol):
    def close(self) -> None: ...


Client = TypeVar("Client", bound=_Closable)


class Endpoint(ABC, Generic[Client]):
    """A named model at a provider. An SDK takes a second to import, so nothing loads it early."""

    _PROVIDER: ClassVar[str]
    _HOME: ClassVar[str]
    """The provider's own URL."""
    _PROVIDER_KEYS: ClassVar[tuple[str, ...]]
    _OWN_KEY: ClassVar[str] = "WELLWORN_LLM_API_KEY"

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None):
        if importlib.util.find_spec(self._PROVIDER) is None:
            raise InvalidInput(
                f"{self._PROVIDER} is not installed. Install Wellworn with that extra: "
                f"wellworn[{self._PROVIDER}]."
            )
        if not (isinstance(model, str) and model.strip() and isinstance(api_key, str | None)):
            raise InvalidInput("A model's name and its api_key must be strings.")
        self.model = model
        self.name = f"{self._PROVIDER}:{model}"
        self._given_address = Address.of(base_url) if base_url else None
        self._given_key = api_key
        self._client: Client | None = None
        self._client_key: Key | None = None
        self._has_warned = False
        self._lock = forks.Lock()
        forks.in_child(self, Endpoint._disown_client)
        self._warn_of_stray_key()

    @abstractmethod
    def _connect(self, key: Key | None) -> Client: ...

    @property
    def _address(self) -> Address:
        named = os.environ.get(f"{self._PROVIDER.upper()}_BASE_URL")
        return self._given_address or Address.of(named or self._HOME)

    @property
    def _is_at_home(self) -> bool:
        """A regional host, such as eu.api.openai.com, is the provider's too."""
        return f".{self._address.host}".endswith(f".{Address.of(self._HOME).host}")

    def _key_variables(self) -> tuple[str, ...]:
        return (self._OWN_KEY, *self._PROVIDER_KEYS)

    def _key(self) -> Key | None:
        """Read anew for each request, so that a long-lived program can change it."""
        keys = [Key("api_key", (self._given_key or "").strip())]
        keys += [Key(name, os.environ.get(name, "").strip()) for name in self._key_variables()]
        return next((key for key in keys if key.value), None)

    def _stray_key_warning(self) -> str | None:
        """A URL in the provider's own variable is meant for the provider's key, so it gets none."""
        key = self._key() if self._given_address else None
        if key is None or key.source not in self._PROVIDER_KEYS or self._is_at_home:
            return None
        return (
            f"{key.source} is sent to {self._address.host}, which is not {self._PROVIDER}'s host. "
            f"Set {self._OWN_KEY} to that endpoint's own key, or to 'none' if it needs none."
        )

    def _warn_of_stray_key(self) -> None:
        if not self._has_warned and (warning := self._stray_key_warning()):
            self._has_warned = True
            _log.warning("%s", warning)

    @property
    def _sdk(self) -> Client:
        key = self._key()
        with self._lock:
            if self._client is None or key != self._client_key:
                if key and not (key.value.isascii() and key.value.isprintable()):
                    raise ModelError(f"{key.source} holds a character that no key has.")
                self._warn_of_stray_key()
                # The old client may be in use in another thread. It closes when it is collected.
                self._client, self._client_key = self._connect(key), key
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

    @contextmanager
    def _reporting(self, *kinds: type[Exception]) -> Iterator[None]:
        """Turns an SDK's exception into ours, with the way out where one is known."""
        try:
            yield
        except kinds as error:
            detail, key = " ".join(str(error).split()), self._client_key
            # Some servers quote the key that they refuse, and a traceback would show the cause.
            secret = key.value if key and len(key.value) >= 8 and key.value in detail else None
            detail = secrets.mask(detail.replace(secret, "[key]") if secret else detail)
            kind, advice = self._diagnose(error)
            message = f"{self.name} failed{f' ({advice})' if advice else ''}"
            raise kind(f"{message}: {detail[:_MAX_DETAIL]}") from (None if secret else error)

    def _diagnose(self, error: Exception) -> tuple[type[ModelError], str | None]:
        status = getattr(error, "status_code", 0)
        if status == 401:
            key = self._client_key
            return ModelError, f"check {key.source}" if key else f"set {self._OWN_KEY}"
        if type(error).__name__ == "APIConnectionError":
            return ModelError, "check the endpoint's URL and that its server is running"
        return ModelError, _ADVICE_BY_STATUS.get(status)


def describe(endpoint: Endpoint[Any]) -> str:
    """Where its requests go and with which key, for `doctor`."""
    key, warning = endpoint._key(), endpoint._stray_key_warning()
    where = f"at {endpoint._address.host} with {key.source if key else 'no key'}"
    return f"{where}. Warning: {warning}" if warning else where


def default_context(model: object) -> int:
    """What `llm_context` is unless it is set. Of a model on another host, nothing is known."""
    is_hosted = isinstance(model, Endpoint) and (
        model._is_at_home or model._address.host.endswith(_AZURE_HOSTS)
    )
    return _HOSTED_CONTEXT if is_hosted else _OLLAMA_CONTEXT


class OpenAIEndpoint(Endpoint["openai.OpenAI"]):
    """OpenAI, Azure, or any server that speaks OpenAI's API."""

    _PROVIDER = "openai"
    _HOME = "https://api.openai.com/v1"
    _PROVIDER_KEYS = ("OPENAI_API_KEY",)

    def _key_variables(self) -> tuple[str, ...]:
        own, *others = super()._key_variables()
        return (own, _AZURE_KEY, *others) if self._address.is_azure else (own, *others)

    def _connect(self, key: Key | None) -> "openai.OpenAI":
        import openai

        if key is None and self._is_at_home:
            raise ModelError(
                f"{self.name} has no API key. Set {self._OWN_KEY} or OPENAI_API_KEY, or name a "
                f"local server as in '{self.name}@http://localhost:11434/v1'."
            )
        address = self._address
        path = self._azure_path() if address.is_azure else address.path
        secret = key.value if key else "unused"  # The SDK insists on one. Local servers ignore it.
        if "/deployments/" in path and "api-version" in address.query:
            return openai.AzureOpenAI(
                base_url=address.origin + path,
                api_key=secret,
                api_version=address.query["api-version"],
                default_query=address.query,
                max_retries=RETRIES,
            )
        return openai.OpenAI(
            base_url=address.origin + path,
            api_key=secret,
            default_headers={"api-key": secret} if address.is_azure else None,
            default_query=address.query,
            max_retries=RETRIES,
        )

    def _azure_path(self) -> str:
        """A dated version of the API has the deployment in its path, and v1 has it in the body."""
        path = _AZURE_ROUTE.sub("", self._address.path)
        if path not in ("", "/openai"):
            return path
        if self._address.query.get("api-version", "")[:1].isdigit():
            return f"/openai/deployments/{quote(self.model, safe='')}"
        return "/openai/v1"
