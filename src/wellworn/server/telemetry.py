"""A metric, a span and a log line for each request. They name its route, never its content."""

import logging
import time

from opentelemetry import trace
from opentelemetry.propagate import extract
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Telemetry:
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
