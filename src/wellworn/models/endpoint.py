"""What the SDK adapters share: a client that is made on first use, and readable failures."""

import importlib.util
from abc import ABC, abstractmethod
from typing import ClassVar, Generic, Protocol, TypeVar

from wellworn.base import forks
from wellworn.errors import InvalidInput, ModelError
from wellworn.text import secrets

# The SDKs repeat a request after a time-out, a lost connection, 408, 409, 429 or 5xx.
RETRIES = 2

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


def describe_failure(name: str, error: Exception) -> ModelError:
    """An SDK's exception as ours, with the way out where one is known."""
    advice = _ADVICE_BY_STATUS.get(getattr(error, "status_code", 0))
    advice = advice or _ADVICE_BY_ERROR.get(type(error).__name__)
    detail = secrets.mask(" ".join(str(error).split()))[:_MAX_DETAIL]
    return ModelError(f"{name} failed{f' ({advice})' if advice else ''}: {detail}")
