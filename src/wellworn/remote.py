"""The backend that sends requests to a server started by `wellworn serve`."""

import copy
import itertools
import logging
import os
import random
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, Self, cast
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec

from wellworn import __version__
from wellworn.api import wire
from wellworn.api.internal import Admission, Ping
from wellworn.api.request import R, Request
from wellworn.api.results import Receipt
from wellworn.api.writes import Ingest
from wellworn.base import forks
from wellworn.base.checks import is_loopback, refuse_server
from wellworn.errors import InvalidInput, StoreBusy, StoreError, WellwornError

KEY_VARIABLE = "WELLWORN_API_KEY"

_CONNECT_SECONDS = 5
_REPLY_SECONDS = 45  # A server waits 30 for a lock, and should have time to say so.
_SLOW_REPLY_SECONDS = 900
_BYTES_STORED_A_SECOND = 10_000  # A large write is given longer, at this cautious rate.
_IDLE_SECONDS = 4  # Servers close idle connections after 5, and a write must not race that.
_PAUSES = (0.1, 0.4, 1.2)  # Seconds before each retry.
_RATE_PAUSES = (0.1, 0.2, 0.5, 1.0, 1.0, 2.0, 2.0)  # The same, when over the rate limit.
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_GATEWAY_FAULTS = (502, 503, 504)
_ADVICE = {
    413: "A proxy in front of it takes less than that. Raise its limit, or send less.",
    429: "There were too many requests. Wait, and try again.",
    500: "It may or may not have been done. The server's log has the cause.",
}

_log = logging.getLogger("wellworn")
_jitter = random.SystemRandom()  # It leaves a seeded `random` alone, and differs after a fork.


class RemoteBackend:
    def __init__(self, url: str, api_key: str | None, name: str, shared: tuple[str, ...]) -> None:
        self._server = _Server(url, api_key or os.environ.get(KEY_VARIABLE))
        self._query = _query(name, shared)

    def run(self, request: Request[R]) -> R:
        if isinstance(request, Ingest):
            return cast(R, self._upload(request))
        if request.needs is None:
            refuse_server(self._server.url, request.verb)
        body = wire.encode_request(request)
        if len(body) > wire.MAX_CALL_BYTES:
            raise InvalidInput(
                f"A call to a server holds at most {wire.MAX_CALL_BYTES:,} bytes, and this "
                f"{request.verb} has {len(body):,}. Send it in parts, or `ingest` it from a file."
            )
        reply = self._server.post(request, wire.CALLS + request.verb + self._query, body)
        return self._server.read(reply, partial(wire.decode_result, request))

    def admission(self) -> Admission:
        """The server's release, and what it knows of this key."""
        return self._server.read(
            self._server.post(Ping(), wire.ADMISSION, b""), Admission.from_json
        )

    def scoped(self, name: str, shared: tuple[str, ...]) -> Self:
        other = copy.copy(self)
        other._query = _query(name, shared)
        return other

    def close(self) -> None:
        self._server.close()

    def _upload(self, request: Ingest) -> Receipt:
        """One request holds all the files, so they are checked and stored as they are locally."""
        from wellworn.formats.imports import detect
        from wellworn.formats.imports.detect import checked_format

        if not isinstance(request.path, str | os.PathLike) or not os.fspath(request.path):
            raise InvalidInput("path must name a file or a folder.")
        path = Path(request.path)
        shown = f"{path}/" if path.expanduser().is_dir() else str(path)  # A slash marks a folder.
        with tempfile.TemporaryFile() as body:
            body.write(wire.encode_request(replace(request, path=shown, progress=None)) + b"\n")
            detect.pack(path, checked_format(request.format), body)
            if body.tell() > wire.MAX_UPLOAD_BYTES:
                raise InvalidInput(
                    f"A server takes {wire.MAX_UPLOAD_BYTES:,} bytes in one ingest, and {path} "
                    f"packs to {body.tell():,}. Import it in parts, or where the store is."
                )
            body.flush()
            reply = self._server.post(request, wire.UPLOAD + self._query, body)
        receipt = self._server.read(reply, Receipt.from_json)
        if request.progress:
            request.progress(len(receipt.entries), len(receipt.entries))
        return receipt


class _Server:
    """The connections to one server, which all the handles on it share."""

    def __init__(self, url: str, api_key: str | None) -> None:
        self.url = _checked_url(url)
        self._headers = {"User-Agent": f"wellworn/{__version__}", "Accept-Encoding": "gzip"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {_checked_key(api_key, self.url)}"
        self._is_closed = False
        self._lock = forks.Lock()
        self._transport: httpx.HTTPTransport | None = None
        forks.in_child(self, _Server._disown)

    def _connected(self) -> httpx.HTTPTransport:
        with self._lock:
            if self._is_closed:
                raise StoreError("This memory is closed. Open a new one.")
            if self._transport is None:
                self._transport = _new_transport(self.url)
                self._finalise = weakref.finalize(self, self._transport.close)
            return self._transport

    def _disown(self) -> None:
        """In a forked child, the inherited connections are still the parent's."""
        if self._transport is not None:
            self._finalise.detach()
            forks.abandon(self._transport)
            self._transport = None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._transport is not None:
                self._finalise()

    def post(self, request: Request[Any], path: str, body: bytes | IO[bytes]) -> bytes:
        """Tries again only where the server cannot have acted, or where acting twice is safe."""
        size = len(body) if isinstance(body, bytes) else body.tell()
        seconds = _SLOW_REPLY_SECONDS if request.is_slow else _REPLY_SECONDS
        timeout = httpx.Timeout(seconds + size / _BYTES_STORED_A_SECOND, connect=_CONNECT_SECONDS)
        for tries in itertools.count():
            try:
                reply = self._send(path, body, timeout)
            except httpx.RequestError as error:
                is_safe = request.is_repeatable or isinstance(error, _NOT_SENT)
                # After a time-out, another try would only make the caller wait as long again.
                is_worthwhile = is_safe and not isinstance(error, httpx.TimeoutException)
                if not (is_worthwhile and _pause(_PAUSES, tries)):
                    raise self._unanswered(request, is_safe, error) from error
                continue
            if reply.is_success or not _pause(_pauses_after(reply, request), tries):
                break
        if not reply.is_success:
            raise self._refusal(request, reply)
        if reply.headers.get("content-type") != wire.MEDIA_TYPE:
            raise StoreError(f"{self.url} did not answer as a Wellworn server does.")
        return reply.content

    def _send(self, path: str, body: bytes | IO[bytes], timeout: httpx.Timeout) -> httpx.Response:
        if not isinstance(body, bytes):
            body.seek(0)
        request = httpx.Request(
            "POST",
            _parsed(self.url + path),
            headers=self._headers,
            content=body,
            extensions={"timeout": timeout.as_dict()},
        )
        with closing(self._connected().handle_request(request)) as reply:
            reply.read()
        return reply

    def read(self, reply: bytes, decode: Callable[[bytes], R]) -> R:
        try:
            return decode(reply)
        except (msgspec.MsgspecError, ValueError, TypeError, AttributeError, KeyError) as error:
            raise StoreError(f"{self.url} did not answer as a Wellworn server does.") from error

    def _unanswered(self, request: Request[Any], is_safe: bool, cause: object) -> StoreError:
        fault = f"{self.url} did not answer ({str(cause) or type(cause).__name__})"
        if is_safe:
            return StoreBusy(f"{fault}. Check the address, and try again.")
        return StoreError(
            f"{fault}, so this {request.verb} may or may not have been done. "
            "Look before you repeat it; a write with a `key` is safe to repeat."
        )

    def _refusal(self, request: Request[Any], reply: httpx.Response) -> WellwornError:
        status, problem = reply.status_code, _problem_in(reply)
        if reply.is_redirect:
            return StoreError(
                f"{self.url} redirects to {reply.headers.get('location')!r:.200}. "
                "Redirects are not followed. If that is your server, open its address instead."
            )
        if status == 401:
            return StoreError(f"{self.url} needs a valid key. Set api_key or ${KEY_VARIABLE}.")
        by_status = {413: InvalidInput, 429: StoreBusy}.get(status, StoreError)
        if problem is None:
            if status in _GATEWAY_FAULTS:
                return self._unanswered(request, request.is_repeatable, f"HTTP {status}")
            advice = _ADVICE.get(status, "Is it a Wellworn server?")
            return by_status(
                f"{self.url} answered this {request.verb} with HTTP {status}. {advice}"
            )
        if status == 404 and "/openapi.json" in problem.message:  # No route, rather than no record.
            return StoreError(
                f"{self.url} has no call {request.verb}. Check the address, or upgrade the server."
            )
        return (wire.error_named(problem.error) or by_status)(problem.message)


class _Problem(msgspec.Struct):
    error: str
    message: str


def _problem_in(reply: httpx.Response) -> _Problem | None:
    """`None` if the answer is not Wellworn's own, but a proxy's, say."""
    try:
        return msgspec.json.decode(reply.content, type=_Problem)
    except msgspec.MsgspecError:
        return None


def _pauses_after(reply: httpx.Response, request: Request[Any]) -> tuple[float, ...]:
    if reply.status_code == 429:
        return _RATE_PAUSES
    # The server's own 503 comes after it has waited for the store, as a local call does.
    is_passing = reply.status_code in _GATEWAY_FAULTS and _problem_in(reply) is None
    return _PAUSES if is_passing and request.is_repeatable else ()


def _pause(pauses: tuple[float, ...], tries: int) -> bool:
    """Waits before another try. False if there is to be none."""
    if tries >= len(pauses):
        return False
    time.sleep(pauses[tries] * _jitter.uniform(1, 1.5))
    return True


def _new_transport(url: str) -> httpx.HTTPTransport:
    """Unlike a client, a transport cannot follow a redirect, which could take the key to another
    host. It also keeps no cookies, and costs half as much."""
    parts, proxies = urlsplit(url), getproxies()
    is_direct = is_loopback(parts.hostname or "") or proxy_bypass(parts.netloc)
    proxy = None if is_direct else proxies.get(parts.scheme) or proxies.get("all")
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    limits = httpx.Limits(max_connections=100, keepalive_expiry=_IDLE_SECONDS)
    return httpx.HTTPTransport(limits=limits, proxy=proxy)


@lru_cache(maxsize=1024)
def _parsed(url: str) -> httpx.URL:
    return httpx.URL(url)


def _query(name: str, shared: tuple[str, ...]) -> str:
    """An empty `shared` asks for none, where a missing one would ask for the key's."""
    return "?" + urlencode({"scope": name, "shared": shared or ""}, doseq=True)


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
