"""An embedder behind `/embeddings`, and the deadline that keeps its outages from hanging a call."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from wellworn.base.containers import batches
from wellworn.errors import ModelError
from wellworn.models.endpoints import OpenAIEndpoint
from wellworn.models.protocols import EmbedderDown
from wellworn.text.terms import count_tokens

# Well inside OpenAI's 2,048 inputs and 300,000 tokens a request. Other servers allow 32, or 10.
_BATCH = 64
_REQUEST_SECONDS = 60.0
_SHORTEST_CUT = 200  # characters

_TOO_MANY = re.compile(r"batch|too many", re.IGNORECASE)
_TOO_LONG = re.compile(r"\btokens\b|too long|too large to process|context length", re.IGNORECASE)

# A request gets the time-out once, and once more for each so many tokens.
_TOKENS_PER_TIMEOUT = 1_000
# In an outage, one call in so many seconds tries the endpoint, and waits for a moment only.
_RETRY_SECONDS, _MOMENT = 5.0, 0.25
_FORGET_SECONDS = 300.0


class _Unreachable(ModelError):
    """A failure that may pass, unlike a wrong key or name."""


class _TooMany(ModelError):
    """The server refused a request, perhaps for its number of texts."""


class _TooLong(ModelError):
    """The server refused a request for the length of its texts."""


class OpenAIEmbedder(OpenAIEndpoint):
    """An embedding model at OpenAI, at Azure, or on a server that speaks OpenAI's API.

    Args:
        model: Its name, or at Azure its deployment's.
        base_url: By default `$OPENAI_BASE_URL`, or else OpenAI's own.
        api_key: By default `$WELLWORN_EMBEDDER_API_KEY`, or else `$OPENAI_API_KEY`.
    """

    _OWN_KEY = "WELLWORN_EMBEDDER_API_KEY"
    _batch = _BATCH

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """One vector for each text. A text that is too long for the model loses its end."""
        vectors: list[list[float]] = []
        while len(vectors) < len(texts):
            vectors += self._embed_first(texts[len(vectors) : len(vectors) + self._batch])
        return vectors

    def _embed_first(self, texts: Sequence[str]) -> list[list[float]]:
        """The vectors of as many of the first texts as the server takes at once.

        No API tells its limits, and each words its refusal in its own way. So a request is halved
        until it passes, and only then is the limit believed.
        """
        limit = self._batch
        while True:
            try:
                vectors = self._request(texts)
            except (_TooMany, _TooLong) as refusal:
                if len(texts) > 1:
                    texts = texts[: (len(texts) + 1) // 2]
                    limit = len(texts) if isinstance(refusal, _TooMany) else limit
                elif isinstance(refusal, _TooLong) and len(texts[0]) > _SHORTEST_CUT:
                    texts = [texts[0][: len(texts[0]) // 2]]
                else:
                    raise
            else:
                self._batch = min(self._batch, limit)
                return vectors

    def _request(self, texts: Sequence[str]) -> list[list[float]]:
        import openai

        client = self._sdk
        # The last two are how the SDK meets a body that holds no embeddings.
        with self._reporting(openai.OpenAIError, ValueError, AttributeError):
            response = client.embeddings.create(
                model=self.model,
                input=[text or " " for text in texts],  # the API refuses an empty string
                encoding_format="float",  # the SDK's default, base64, is not served everywhere
                timeout=_REQUEST_SECONDS,
            )
            rows = sorted(getattr(response, "data", None) or [], key=lambda row: row.index or 0)
        if len(rows) != len(texts):
            raise _TooMany(
                f"{self.name} returned {len(rows)} vectors for {len(texts)} texts. "
                "Check that it is an embedding model."
            )
        return [row.embedding for row in rows]

    def _diagnose(self, error: Exception) -> tuple[type[ModelError], str | None]:
        import openai

        kind, advice = super()._diagnose(error)
        status = getattr(error, "status_code", 0)
        # llama.cpp refuses what is too large with a 500.
        if status in (400, 413, 422, 500) and _TOO_LONG.search(str(error)):
            kind = _TooLong
        elif status in (400, 413, 422) or (status == 500 and _TOO_MANY.search(str(error))):
            kind = _TooMany
        elif status in (408, 429) or status >= 500 or isinstance(error, openai.APIConnectionError):
            kind = _Unreachable
        return kind, advice


@dataclass(frozen=True)
class _Outage:
    reason: str
    last_try: float


# By endpoint and model, for the whole process: a program may open a `Memory` for each request.
_outages: dict[tuple[str, ...], _Outage] = {}
_is_patient = ContextVar("is_patient", default=False)


@contextmanager
def patiently() -> Iterator[None]:
    """For work that is pointless without vectors: it waits for the endpoint, or fails."""
    token = _is_patient.set(True)
    try:
        yield
    finally:
        _is_patient.reset(token)


class TimedEmbedder:
    """Raises `EmbedderDown` when the endpoint is late, and then at once until it answers again.

    A request runs in a thread, since an HTTP time-out covers neither a name lookup nor a reply that
    trickles. A late one is left to finish, as the server may only be loading its model.
    """

    def __init__(self, remote: OpenAIEmbedder, seconds: float) -> None:
        self.remote, self.name, self._seconds = remote, remote.name, seconds
        self._id = (remote._address.origin, remote._address.path, remote.model)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if _is_patient.get():
            return self._ask(texts)
        _ = self.remote._sdk.embeddings  # Importing the SDK must not count against the endpoint.
        return [row for batch in batches(texts, _BATCH) for row in self._in_time(batch)]

    def _in_time(self, texts: Sequence[str]) -> list[list[float]]:
        outage, now = _outages.get(self._id), time.monotonic()
        if outage is None or now - outage.last_try > _FORGET_SECONDS:
            seconds = self._seconds * (1 + sum(map(count_tokens, texts)) // _TOKENS_PER_TIMEOUT)
            reason = f"{self.name} did not answer within {seconds:g} s (embedder_timeout)"
        elif now - outage.last_try < _RETRY_SECONDS:
            raise EmbedderDown(outage.reason)
        else:
            seconds, reason = _MOMENT, outage.reason
            _outages[self._id] = _Outage(reason, now)
        reply: Future[list[list[float]]] = Future()
        threading.Thread(
            target=self._fulfil, args=(reply, texts), name="wellworn-embed", daemon=True
        ).start()
        if wait([reply], seconds).done:
            if not isinstance(reply.exception(), _Unreachable):
                return reply.result()
            reason = str(reply.exception())
        _outages[self._id] = _Outage(reason, time.monotonic())
        raise EmbedderDown(reason)

    def _fulfil(self, reply: Future[list[list[float]]], texts: Sequence[str]) -> None:
        try:
            reply.set_result(self._ask(texts))
        except Exception as error:  # noqa: BLE001 (the caller raises it, if it is still waiting)
            reply.set_exception(error)

    def _ask(self, texts: Sequence[str]) -> list[list[float]]:
        vectors = self.remote.embed(texts)
        _outages.pop(self._id, None)
        return vectors
