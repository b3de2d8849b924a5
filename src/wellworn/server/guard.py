"""What every request passes before any route: Host, Origin, key, rate, size and nesting."""

import hashlib
import ipaddress
import re
import time
from collections import OrderedDict
from functools import partial
from itertools import accumulate
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wellworn.api.internal import ApiKey, IdentifyKey
from wellworn.api.wire import CALLS, MAX_BODY_BYTES, MAX_CALL_BYTES, UPLOAD
from wellworn.errors import WellwornError
from wellworn.memory import Memory
from wellworn.memory import send as send_request
from wellworn.server import MAX_NESTING, Options
from wellworn.server.access import Caller, Refused
from wellworn.server.calls import VERBS
from wellworn.server.inspector.rendering import KEY_COOKIE
from wellworn.server.problems import problem

_PROBES = ("/health", "/ready")
_OPEN = ("/ui/login", "/ui/style.css", "/openapi.json")
_NOT_A_BRACKET = bytes(set(range(256)) - set(b"[]{}"))
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NO_KEY = "Send a valid API key, as `Authorization: Bearer KEY`."
_MAX_BUCKETS = 10_000


class Guard:
    """ASGI middleware. A request that passes carries its `Caller`."""

    def __init__(self, app: ASGIApp, memory: Memory, options: Options) -> None:
        self._app, self._memory, self._options = app, memory, options
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._known: dict[bytes, ApiKey] = {}
        """The keys that were valid when last seen, by their tokens' digests."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _PROBES:
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            self._check_host(request)
            if scope["path"] not in _OPEN:
                scope["wellworn.caller"] = await self._identified(request)
            if scope["path"] != UPLOAD:  # That route spools its body to disk.
                receive = _replay(await _body(request), receive)
        except WellwornError as error:
            await problem(request, error)(scope, receive, send)
        except ClientDisconnect:
            return
        else:
            await self._app(scope, receive, send)

    def _check_host(self, request: Request) -> None:
        """A page on another site can reach loopback, by a form or by rebinding its own name."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name, source = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc
        except ValueError:
            raise Refused(400, "The Host or Origin header is malformed.") from None
        allowed = ("localhost", self._options.host, *self._options.allowed_hosts)
        if not _is_address(name) and name not in map(str.lower, allowed):
            raise Refused(421, "This Host is not served. Allow it with --allow-host.")
        if origin is not None and source.lower() != host.lower():
            raise Refused(403, "Requests from another origin are refused.")

    async def _identified(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            # Only the inspector takes the cookie, since only its forms carry a CSRF token.
            is_page = request.scope["path"].startswith("/ui")
            token = request.cookies.get(KEY_COOKIE, "") if is_page else ""
        asked = IdentifyKey(token.strip(), self._options.is_local)
        digest = hashlib.sha256(asked.token.encode()).digest()
        if request.scope["path"] in VERBS and (known := self._known.get(digest)):
            # To save a trip to a thread, the route confirms the key in the one that it runs on.
            self._rate_limit(known.id)
            return Caller(known, self._memory, confirm=partial(self._confirm, asked, digest, known))
        key = await run_in_threadpool(send_request, self._memory, asked)
        self._rate_limit(key.id if key else f"stranger {request.client and request.client.host}")
        if key is None:
            raise Refused(401, _NO_KEY)
        if key.created:
            self._known[digest] = key
        return Caller(key, self._memory)

    def _confirm(self, asked: IdentifyKey, digest: bytes, known: ApiKey) -> None:
        if send_request(self._memory, asked) != known:
            self._known.pop(digest, None)
            raise Refused(401, _NO_KEY)

    def _rate_limit(self, client_id: str) -> None:
        """Takes one request from a token bucket, which holds two seconds' worth."""
        rate, now = self._options.rate, time.monotonic()
        tokens, since = self._buckets.pop(client_id, (2 * rate, now))
        tokens = min(2 * rate, tokens + rate * (now - since))
        self._buckets[client_id] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > _MAX_BUCKETS:
            self._buckets.popitem(last=False)
        if tokens < 1:
            raise Refused(429, f"The limit is {rate:g} requests a second. Wait, and try again.")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


async def _body(request: Request) -> bytes:
    limit = MAX_CALL_BYTES if request.scope["path"].startswith(CALLS) else MAX_BODY_BYTES
    too_large = Refused(413, f"A body is at most {limit:,} bytes. Send it in parts.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    is_json = "json" in request.headers.get("content-type", "json")
    if is_json and await _is_too_deep(bytes(body)):
        raise Refused(400, f"JSON may nest {MAX_NESTING} deep. Flatten it.")
    return bytes(body)


async def _is_too_deep(body: bytes) -> bool:
    def measure() -> bool:
        outside_strings = b"".join(_ESCAPE.sub(b"", body).split(b'"')[::2])
        steps = (1 if b in b"[{" else -1 for b in outside_strings.translate(None, _NOT_A_BRACKET))
        return any(depth > MAX_NESTING for depth in accumulate(steps))

    return measure() if len(body) < 2**16 else await run_in_threadpool(measure)


def _replay(body: bytes, receive: Receive) -> Receive:
    """Gives the route the body that the guard has already read."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
