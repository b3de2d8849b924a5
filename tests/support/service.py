"""The real service on a loopback port, in a thread of the test's process."""

import itertools
import socket
import threading
from contextlib import contextmanager
from contextvars import ContextVar
from unittest import mock

import httpx
import uvicorn

from wellworn.api.internal import CreateKey
from wellworn.memory import Memory, send
from wellworn.server import Options
from wellworn.server.app import create_app


@contextmanager
def _listening(app):
    config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", interface="asgi3")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(memory, **options):
    app = create_app(memory, Options(**{"worker": False, **options}))
    with _listening(app) as url, httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client


def new_key(memory, role="write", scopes=("ana",), shared=()):
    return send(memory, CreateKey("test", role, scopes, shared))[1]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class SharedServer:
    """One running service that any number of stores can be put behind, each under its own path.

    To start a service takes much longer than most tests do.
    """

    def __init__(self):
        self._stores = {}
        self._numbers = itertools.count()
        self._current = ContextVar("store")

    @contextmanager
    def running(self):
        with Memory(":memory:", embedder=None) as root:
            self._app = create_app(root, Options(worker=False, rate=10**6))
            with mock.patch.object(root, "_backend", self), _listening(self._route) as self._url:
                yield self

    @contextmanager
    def serve(self, memory):
        """Yields the URL at which `memory`'s store is served."""
        number = str(next(self._numbers))
        self._stores[number] = memory._backend
        try:
            yield f"{self._url}/{number}"
        finally:
            del self._stores[number]

    async def _route(self, scope, receive, send):
        if scope["type"] == "http":
            _, number, path = scope["path"].split("/", 2)
            self._current.set(self._stores[number])
            scope = {**scope, "path": f"/{path}"}
        await self._app(scope, receive, send)

    # The service's own `Memory` has this object as its backend.

    def run(self, request):
        return self._current.get().run(request)

    def scoped(self, name, shared):
        return self._current.get().scoped(name, shared)
