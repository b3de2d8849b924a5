"""A loopback server with scripted replies, which the real OpenAI and Anthropic SDKs talk to.

    model_server.script("facts", {"facts": []})
    memory = open_memory(llm=model_server.spec)

Replies are scripted by the name of the prompt's template ("" for a prompt without a schema) and are
served in order; the last one repeats. A reply is a dict (sent as JSON), a string, a `Reply`, or a
function from the `Call` to one of those.
"""

import json
import re
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


@dataclass
class Reply:
    text: str = ""
    status: int = 200  # any other makes `text` the error's message
    truncated: bool = False
    raw: bool = False  # `text` is the whole body
    wait: threading.Event | None = None  # the reply is held back until this is set


@dataclass
class Call:
    path: str
    body: dict
    headers: dict

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def template(self):
        if "messages" not in self.body:
            return "embeddings"
        title = re.search(r'\{"title":"([\w-]+)"', self.system)
        return title[1] if title else ""


class ModelServer:
    def __init__(self):
        self.calls = []
        self._scripts = {
            "facts": [{"facts": []}],
            "episode_facts": [{"facts": []}],
            "fact_change": [{"means": "", "news": "unclear"}],
            "rule_check": [{"kind": "remark"}],
            "episode_review": [{"lesson": ""}],
            "lesson_reason": [{"reason": ""}],
            "fact_check": [{"shown": "yes"}],
        }
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.daemon_threads = False
        self._http.owner = self
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.02,))
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.spec = f"openai:scripted@{self.url}/v1"
        self.anthropic_spec = f"anthropic:scripted@{self.url}"

    def script(self, template, *replies):
        with self._changed:
            self._scripts[template] = list(replies)

    def calls_to(self, template):
        return [call for call in self.calls if call.template == template]

    def wait_for(self, template, count=1):
        """Block until `count` calls for `template` have arrived."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.calls_to(template)) >= count, 120)
        assert arrived, f"call {count} for {template!r} never came"

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    def answer(self, call):
        with self._changed:
            self.calls.append(call)
            self._changed.notify_all()
            script = self._scripts.get(call.template) or [_unscripted]
            reply = script.pop(0) if len(script) > 1 else script[0]
        if callable(reply):
            reply = reply(call)
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        while reply.wait and not reply.wait.wait(0.02) and not self._closing.is_set():
            pass
        return reply


def _unscripted(call):
    if call.template != "embeddings":
        return Reply(f"no reply is scripted for {call.template!r}", status=404)
    return embeddings(call)


def embeddings(call, wait=None):
    rows = [{"index": i, "embedding": _vector(text)} for i, text in enumerate(call.body["input"])]
    return Reply(json.dumps({"object": "list", "data": rows[::-1]}), raw=True, wait=wait)


def _vector(text):
    vector = [0.01] * 32
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 32] += 1
    return vector


def _body(call, reply):
    if reply.status != 200:
        return {"type": "error", "error": {"type": "scripted", "message": reply.text}}
    if "/messages" in call.path:
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": reply.text}],
            "stop_reason": "max_tokens" if reply.truncated else "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": reply.text},
        "finish_reason": "length" if reply.truncated else "stop",
    }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {"object": "chat.completion", "choices": [choice], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, request, {k.lower(): v for k, v in self.headers.items()})
        reply = self.server.owner.answer(call)
        body = (reply.text if reply.raw else json.dumps(_body(call, reply))).encode()
        with suppress(ConnectionError):  # the client timed out or was killed
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Retry-After-Ms", "1")  # spares tests the SDKs' back-off
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def model_server(monkeypatch):
    server = ModelServer()
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("WELLWORN_LLM_API_KEY", "scripted")
    monkeypatch.setenv("WELLWORN_EMBEDDER_API_KEY", "scripted")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.close()
