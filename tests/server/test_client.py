"""What the client does when the other end misbehaves. Each mock listens on loopback."""

import socket
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import wellworn
from wellworn import InvalidInput, Memory, StoreBusy, StoreError, remote
from wellworn.api import wire

DROP, HANG = "drop", "hang"
OURS = ("Content-Type", wire.MEDIA_TYPE)
RECEIPT, NAMES = (200, '{"ids": ["msg_1"]}', OURS), (200, '["bot"]', OURS)
HTML = "<html>Sign in to the network</html>"


@contextmanager
def _mock(replies):
    """Gives each reply in turn, and then the last one again. `seen` has each request's headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append(self.headers)
            reply = replies[min(len(server.seen), len(replies)) - 1]
            if reply == HANG:
                ended.wait()
            elif reply != DROP:
                self.send_response(reply[0])
                for header in (*reply[2:], ("Content-Length", len(reply[1]))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[1].encode())

        def log_message(self, *_):
            pass

    ended = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            ended.set()
            server.shutdown()


@pytest.fixture
def mock(monkeypatch):
    """Starts a mock with these replies. Its `memory` is a client of it that does not pause."""
    monkeypatch.setattr(remote, "_PAUSES", (0,) * len(remote._PAUSES))
    monkeypatch.setattr(remote, "_RATE_PAUSES", (0,) * len(remote._RATE_PAUSES))
    with ExitStack() as opened:

        def start(*replies):
            server = opened.enter_context(_mock(replies))
            server.memory = opened.enter_context(Memory(server.url, api_key="ww_test"))
            return server

        yield start


@pytest.mark.parametrize("fault", [DROP, (502, HTML), (503, HTML), (504, HTML)])
def test_a_read_is_tried_again_and_a_write_that_may_have_arrived_is_not(mock, fault):
    assert mock(fault, fault, NAMES).memory.agents() == ["bot"]
    server = mock(fault, RECEIPT)
    with pytest.raises(StoreError, match="remember may or may not have been done") as raised:
        server.memory.remember("crate 4")
    assert (len(server.seen), isinstance(raised.value, StoreBusy)) == (1, False)
    server = mock(fault)
    with pytest.raises(StoreBusy, match="did not answer"):
        server.memory.agents()
    assert len(server.seen) == 4


def test_a_write_over_the_rate_limit_is_tried_again_whole(mock, tmp_path):
    (tmp_path / "a.md").write_text("crate 4")
    assert mock((429, ""), RECEIPT).memory.remember("crate 4").ids == ("msg_1",)
    server = mock((429, ""), RECEIPT)
    assert server.memory.ingest(tmp_path / "a.md").ids == ("msg_1",)
    assert len({headers["Content-Length"] for headers in server.seen}) == 1
    with pytest.raises(StoreBusy, match="too many requests"):
        mock((429, "")).memory.remember("crate 4")


def test_a_busy_store_is_the_callers_to_try_again_as_it_is_locally(mock):
    server = mock((503, '{"error": "StoreBusy", "message": "It is locked."}'))
    with pytest.raises(StoreBusy, match="It is locked"):
        server.memory.agents()
    assert len(server.seen) == 1


def test_a_server_that_hangs_is_given_up_on(mock, monkeypatch):
    monkeypatch.setattr(remote, "_REPLY_SECONDS", 0.2)
    server = mock(HANG)
    with pytest.raises(StoreBusy, match="timed out"):
        server.memory.agents()
    with pytest.raises(StoreError, match="may or may not"):
        server.memory.remember("crate 4")
    assert len(server.seen) <= 2


def test_a_write_that_could_not_connect_is_safe_to_repeat(mock):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            Memory(f"http://127.0.0.1:{deaf.getsockname()[1]}") as memory,
            pytest.raises(StoreBusy, match="Check the address"),
        ):
            memory.remember("crate 4")


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_the_key_follows_no_redirect(mock, status):
    other = mock(NAMES)
    server = mock((status, "", ("Location", f"{other.url}/v1/call/agents")))
    with pytest.raises(StoreError, match="Redirects are not followed"):
        server.memory.agents()
    assert ([h["Authorization"] for h in server.seen], other.seen) == (["Bearer ww_test"], [])


def test_a_proxy_is_used_except_for_loopback(mock, monkeypatch):
    proxy = mock(NAMES)
    for name, value in {"http_proxy": proxy.url, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    assert (mock(NAMES).memory.agents(), proxy.seen) == (["bot"], [])
    monkeypatch.setattr(remote, "is_loopback", lambda host: False)  # As if it were elsewhere.
    assert (mock(NAMES).memory.agents(), len(proxy.seen)) == (["bot"], 1)


@pytest.mark.parametrize(
    "reply", [(200, HTML), (200, ""), (200, '{"status": "ok"}'), (200, "[7]", OURS), (404, HTML)]
)
def test_an_answer_from_something_else_is_no_result(mock, reply):
    memory = mock(reply).memory
    for call in (memory.agents, memory.core, memory.stats, lambda: memory.remember("crate 4")):
        with pytest.raises(StoreError, match="Wellworn server"):
            call()


def test_what_needs_the_store_itself_says_so_and_sends_nothing(mock, tmp_path, monkeypatch):
    server = mock(NAMES)
    monkeypatch.setenv("WELLWORN_DB", server.url)
    calls = {
        "sync": lambda: server.memory.sync(tmp_path),
        "subscribe": lambda: server.memory.subscribe(print),
        "backup": lambda: wellworn.backup(tmp_path / "file"),
        "restore": lambda: wellworn.restore(tmp_path / "file", db=server.url),
        "reindex": wellworn.reindex,
        "remask": wellworn.remask,
        "llm": lambda: Memory(llm="openai:any"),
        "embedder": lambda: Memory(embedder=None),
        "settings": lambda: Memory(settings={"background": False}),
    }
    for name, call in calls.items():
        with pytest.raises(InvalidInput, match=f"^{name} cannot .* through a server"):
            call()
    with pytest.raises(InvalidInput, match="Send it in parts"):
        server.memory.remember(["x" * 900_000] * 40)
    assert server.seen == []


def test_a_bad_address_or_key_is_refused_without_being_quoted(mock):
    url = mock(NAMES).url
    for address in ("https://", url.replace("//", "//ana:hunter2@"), f"{url}?key=hunter2"):
        with pytest.raises(InvalidInput, match="address") as raised:
            Memory(address)
        assert "hunter2" not in str(raised.value)
    with pytest.raises(InvalidInput, match="not a key"):
        Memory(url, api_key="hunter2\r\nX: y")
