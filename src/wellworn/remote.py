"""The backend that sends requests to a server started by `wellworn serve`."""

import copy
import json
import logging
import os
import random
import time
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import urlsplit

import httpx
import msgspec

from wellworn import __version__
from wellworn.api import wire
from wellworn.api.request import R, Request
from wellworn.api.writes import Ingest
from wellworn.base import forks
from wellworn.base.addresses import is_loopback
from wellworn.errors import InvalidInput, StoreBusy, StoreError, WellwornError
from wellworn.results import Receipt

KEY_VARIABLE = "WELLWORN_API_KEY"

_CONNECT_SECONDS = 5
_REPLY_SECONDS, _SLOW_REPLY_SECONDS = 30, 900
_BYTES_STORED_A_SECOND = 10_000  # A large write is given longer, at this cautious rate.
_PAUSES = (0.1, 0.4, 1.2)  # Seconds before each retry.
_GATEWAY_FAULTS = (502, 503, 504)

_log = logging.getLogger("wellworn")


class RemoteBackend:
    def __init__(self, url: str, api_key: str | None, name: str, shared: tuple[str, ...]) -> None:
        self._server = _Server(url, api_key or os.environ.get(KEY_VARIABLE))
        self._query = _query(name, shared)

    def run(self, request: Request[R]) -> R:
        if isinstance(request, Ingest):
            return cast(R, self._upload(request))
        if request.needs is None:
            raise InvalidInput(
                f"{request.verb} cannot work through a server. "
                "Run it where the store is, with the store's path or postgresql:// URL."
            )
        body = wire.encode_request(request)
        reply = self._server.post(
            request, f"/v1/call/{request.verb}", len(body), params=self._query, content=body
        )
        return self._server.result(request, reply)

    def scoped(self, name: str, shared: tuple[str, ...]) -> Self:
        other = copy.copy(self)
        other._query = _query(name, shared)
        return other

    def close(self) -> None:
        self._server.close()

    def _upload(self, request: Ingest) -> Receipt:
        path = Path(request.path).expanduser()
        if request.scope_by is not None or not path.is_file():
            raise InvalidInput("Through a server, ingest takes one file, and no scope_by.")
        given = json.loads(wire.encode_request(replace(request, path="", progress=None)))
        del given["path"]
        if "metadata" in given:
            given["metadata"] = json.dumps(given["metadata"])
        reply = self._server.post(
            request,
            "/v1/ingest",
            path.stat().st_size,
            params=self._query | given,
            files={"file": (path.name, path.read_bytes())},
        )
        return self._server.result(request, reply)


class _Server:
    """The connections to one server, which all the handles on it share."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self._url = _checked_url(url)
        self._headers = {"User-Agent": f"wellworn/{__version__}"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {_checked_key(api_key, self._url)}"
        self._is_closed = False
        self._connect()
        forks.in_child(self, _Server._reconnect)

    def _connect(self) -> None:
        # A redirect is never followed: it could take the key to another host.
        self._client = httpx.Client(headers=self._headers, follow_redirects=False)
        self._finalise = weakref.finalize(self, self._client.close)

    def _reconnect(self) -> None:
        """In a forked child, the inherited connections are still the parent's."""
        self._finalise.detach()
        forks.abandon(self._client)
        self._connect()

    def close(self) -> None:
        self._is_closed = True
        self._finalise()

    def post(self, request: Request[Any], path: str, size: int, **parts: Any) -> httpx.Response:
        """Tries again only where the server cannot have acted, or where acting twice is safe."""
        if self._is_closed:
            raise StoreError("This memory is closed. Open a new one.")
        if size > wire.MAX_BODY_BYTES:
            raise InvalidInput(
                f"A call to a server holds at most {wire.MAX_BODY_BYTES:,} bytes, and this one "
                f"has {size:,}. Send it in parts."
            )
        seconds = _SLOW_REPLY_SECONDS if request.is_slow else _REPLY_SECONDS
        timeout = httpx.Timeout(seconds + size / _BYTES_STORED_A_SECOND, connect=_CONNECT_SECONDS)
        pauses = list(_PAUSES)
        while True:
            try:
                reply = self._client.post(self._url + path, timeout=timeout, **parts)
            except httpx.RequestError as error:
                was_sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                is_safe = request.is_repeatable or not was_sent
                # After a time-out, another try would only make the caller wait as long again.
                if not (pauses and is_safe) or isinstance(error, httpx.TimeoutException):
                    raise self._unanswered(request, is_safe, error) from error
            else:
                is_passing = reply.status_code in _GATEWAY_FAULTS and request.is_repeatable
                if not (pauses and (is_passing or reply.status_code == 429)):
                    return reply
            time.sleep(pauses.pop(0) * random.uniform(1, 1.5))

    def result(self, request: Request[R], reply: httpx.Response) -> R:
        if not reply.is_success:
            raise self._refusal(request, reply)
        try:
            return wire.decode_result(request, reply.content)
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise StoreError(f"{self._url} did not answer as a Wellworn server does.") from error

    def _unanswered(self, request: Request[Any], is_safe: bool, cause: object) -> StoreError:
        fault = f"{self._url} did not answer ({cause or type(cause).__name__})"
        if is_safe:
            return StoreBusy(f"{fault}. Check the address, and try again.")
        return StoreError(
            f"{fault}, so this {request.verb} may or may not have been done. "
            "Look before you repeat it; a write with a `key` is safe to repeat."
        )

    def _refusal(self, request: Request[Any], reply: httpx.Response) -> WellwornError:
        status = reply.status_code
        if reply.is_redirect:
            return StoreError(
                f"{self._url} redirects to {reply.headers.get('location')!r:.200}. "
                "Redirects are not followed. If that is your server, open its address instead."
            )
        try:
            problem = msgspec.json.decode(reply.content, type=_Problem)
        except msgspec.MsgspecError:
            if status in _GATEWAY_FAULTS:
                return self._unanswered(request, request.is_repeatable, f"HTTP {status}")
            return StoreError(f"{self._url} answered HTTP {status}. Is it a Wellworn server?")
        if status == 401:
            return StoreError(f"{self._url} needs a valid key. Set api_key or ${KEY_VARIABLE}.")
        by_status = {413: InvalidInput, 429: StoreBusy}.get(status, StoreError)
        return (wire.error_named(problem.error) or by_status)(problem.message)


class _Problem(msgspec.Struct):
    error: str
    message: str


def _query(name: str, shared: tuple[str, ...]) -> dict[str, Any]:
    """An empty `shared` asks for none, where a missing one would ask for the key's."""
    return {"scope": name, "shared": shared or ""}


def _checked_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidInput(f"This is not a server's address: {error}.") from None
    if not parsed.host or parsed.userinfo or parsed.query or parsed.fragment:
        raise InvalidInput(
            "A server's address is https://HOST, with a port and a path if it needs them. "
            f"Give the key as api_key or ${KEY_VARIABLE}, and the scope as scope."
        )
    return str(parsed).rstrip("/")


def _checked_key(api_key: object, url: str) -> str:
    key = api_key.strip() if isinstance(api_key, str) else ""
    if not (key and key.isascii() and key.isprintable()):
        raise InvalidInput("api_key is not a key. Use what `wellworn keys create` printed.")
    parts = urlsplit(url)
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        _log.warning("The API key goes to %s unencrypted. Use https.", parts.hostname)
    return key
