"""Puts the service together: the API, MCP, the inspector and the worker, behind one guard."""

import logging
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import Any

from opentelemetry import trace
from opentelemetry.propagate import extract
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wellworn.errors import InvalidInput, WellwornError, needs_extra

with needs_extra("server"):
    import python_multipart  # noqa: F401 (FastAPI would miss it later, and name no extra)
    from fastapi import FastAPI
    from fastapi.exceptions import RequestValidationError
    from mcp.server.mcpserver import Context
    from mcp.server.transport_security import TransportSecuritySettings
    from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
    from starlette.exceptions import HTTPException
    from starlette.responses import RedirectResponse, Response
    from starlette.routing import BaseRoute

    from wellworn import __version__
    from wellworn.api.internal import ListKeys, NewWorker, Ping
    from wellworn.api.results import Erasure
    from wellworn.api.wire import MAX_BODY_BYTES
    from wellworn.integrations.mcp import build_server
    from wellworn.memory import Memory, send
    from wellworn.server import Options, calls, routes, schemas
    from wellworn.server.access import Caller
    from wellworn.server.guard import Guard
    from wellworn.server.inspector import forms, pages, sign_in, trials
    from wellworn.server.problems import problem

_SHUTDOWN_SECONDS = 10

log = logging.getLogger("wellworn.server")

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(memory: Memory, options: Options) -> FastAPI:
    """`memory` stays the caller's to close."""
    keys = send(memory, ListKeys())
    if not options.is_local and all(key.revoked for key in keys):
        raise InvalidInput(
            "Serving beyond this machine needs an API key. Make one with `wellworn keys create`."
        )
    mcp_routes, mcp_sessions = _mcp()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with _working(memory) if options.worker else nullcontext():
            async with mcp_sessions.run():
                yield

    # The usual documentation pages load their scripts from elsewhere.
    app = FastAPI(
        title="Wellworn",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # FastAPI's own would record query strings, and set up exporters unasked.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.router.routes += calls.routes()  # First, since routes are tried in order.
    for module in (routes, pages, trials, forms, sign_in):
        app.include_router(module.router)
    app.router.routes += mcp_routes
    registry = CollectorRegistry()
    _add_probes(app, memory, registry)
    schemas.add_responses(app.openapi(), routes.router.routes)  # FastAPI keeps this one document.
    for error in (WellwornError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, problem)
    app.add_middleware(Guard, memory=memory, options=options)
    app.add_middleware(_Telemetry, registry=registry)
    return app


def _mcp() -> tuple[list[BaseRoute], Any]:
    def resolve(call: Context[Any, Any], writes: bool) -> Memory:
        request: Any = call.request_context.request
        return Caller.of(request).memory_for("write" if writes else "read", request)

    def note_erasure(call: Context[Any, Any], memory: Memory, erasure: Erasure) -> None:
        request: Any = call.request_context.request
        Caller.of(request).note_erasure(memory, erasure)

    server = build_server(resolve, on_erasure=note_erasure)
    app = server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=MAX_BODY_BYTES,
        # The guard has checked Host and Origin.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return app.routes, server.session_manager


def _add_probes(app: FastAPI, memory: Memory, registry: CollectorRegistry) -> None:
    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is up."""
        return {"status": "ok"}

    @app.get("/ready")
    def ready() -> dict[str, str]:
        """The database answers."""
        send(memory, Ping())
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return RedirectResponse("/ui/")


@contextmanager
def _working(memory: Memory) -> Iterator[None]:
    worker = send(memory, NewWorker())
    thread = threading.Thread(target=worker.run, name="wellworn-worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join(_SHUTDOWN_SECONDS)
        worker.abandon()


class _Telemetry:
    """A metric, a span and a log line for each request, naming its route but never its content."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app, self._tracer = app, trace.get_tracer("wellworn")
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "wellworn_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "wellworn_request_seconds", "Time to answer.", ["route"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, started = 500, time.perf_counter()

        async def observed(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        parent = extract(Headers(scope=scope))
        with self._tracer.start_as_current_span(
            "request",
            parent,
            trace.SpanKind.SERVER,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                await self._app(scope, receive, observed)
            finally:
                self._observe(span, scope, status, time.perf_counter() - started)

    def _observe(self, span: trace.Span, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = f"{method} {getattr(scope.get('route'), 'path', '(no route)')}"
        span.update_name(route)
        span.set_attribute("http.response.status_code", status)
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        caller = scope.get("wellworn.caller")
        log.info("%s %d %.0f ms key=%s", route, status, 1000 * seconds, caller and caller.key.id)
