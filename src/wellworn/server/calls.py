"""The Python client's routes, under /v1/call.

They skip the schemas, so that the library checks the arguments, and refuses them in the same words
as it does a local call.
"""

import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from typing import IO, Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from wellworn import __version__
from wellworn.api import wire
from wellworn.api.internal import Admission, IngestParcel, Ping
from wellworn.api.reads import ListScopes
from wellworn.api.request import Request as Verb
from wellworn.api.writes import Ingest
from wellworn.errors import InvalidInput
from wellworn.memory import Memory, send
from wellworn.server.access import Caller, Refused

VERBS = {wire.CALLS + name: verb for name, verb in Verb.by_verb.items() if verb.needs}
"""By path."""


def routes() -> list[Route]:
    return [
        *(_route(path, partial(_call, verb)) for path, verb in VERBS.items()),
        _route(wire.UPLOAD, _upload),
        _route(wire.ADMISSION, _admission),
    ]


def _route(path: str, answer: Callable[[Request], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        request.scope["route"] = route  # For the metrics and the log.
        return await answer(request)

    route = Route(path, endpoint, methods=["POST"])
    return route


async def _call(verb: type[Verb[Any]], request: Request) -> Response:
    def run(body: bytes) -> Response:
        caller = Caller.of(request)
        caller.confirm()
        if issubclass(verb, ListScopes | Ping):
            return _reply(caller.run_on_store(wire.decode_request(verb, body)))
        memory = caller.memory_for(verb.needs or "admin", request)
        return _reply(caller.run(memory, wire.decode_request(verb, body)))

    return await run_in_threadpool(run, await request.body())


async def _admission(request: Request) -> Response:
    return _reply(Admission(__version__, Caller.of(request).key))


async def _upload(request: Request) -> Response:
    """A line of arguments, then a parcel of files. It is too large for the guard to hold."""
    caller = Caller.of(request)
    memory = caller.memory_for("write", request)
    with tempfile.TemporaryFile() as body:
        try:
            async for chunk in request.stream():
                if body.tell() + len(chunk) > wire.MAX_UPLOAD_BYTES:
                    limit = f"{wire.MAX_UPLOAD_BYTES:,} bytes"
                    raise Refused(413, f"An upload is at most {limit}. Import it in parts.")
                await run_in_threadpool(body.write, chunk)
        except ClientDisconnect:
            raise InvalidInput("The upload was cut short. Nothing was stored.") from None
        return await run_in_threadpool(_ingest, caller, memory, body)


def _ingest(caller: Caller, memory: Memory, body: IO[bytes]) -> Response:
    body.seek(0)
    asked = wire.decode_request(Ingest, body.readline(wire.MAX_BODY_BYTES))
    is_folder = isinstance(asked.path, str) and asked.path.endswith("/")
    given: dict[str, Any] = {**vars(asked), "progress": None}
    parcel = IngestParcel(**given, parcel=body, is_folder=is_folder, check_scope=caller.check_scope)
    return _reply(send(memory, parcel))


def _reply(result: object) -> Response:
    return Response(wire.encode_result(result), media_type=wire.MEDIA_TYPE)
