"""The real service on a loopback port, in a thread of the test's process."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from wellworn.api.internal import CreateKey
from wellworn.memory import send
from wellworn.server.app import create_app
from wellworn.server.options import Options


@contextmanager
def serving(memory, **options):
    app = create_app(memory, Options(**{"worker": False, **options}))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def new_key(memory, role="write", scopes=("ana",), shared=()):
    return send(memory, CreateKey("test", role, scopes, shared))[1]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
