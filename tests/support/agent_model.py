"""A scripted model for real coding agents. It streams in four protocols, and keeps what it is sent.

A script is the replies to one prompt, in order: a `Tool` call or a text. It answers the requests
that offer tools and hold its prompt in a user's message. Any other request gets "ok".
"""

import itertools
import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FULL = "My context is full."  # In chat completions, this reply reports a million tokens used.


@dataclass
class Tool:
    name: str
    arguments: dict | str  # A string is the input of a free-form tool.
    namespace: str | None = None


@dataclass
class Request:
    path: str
    body: dict = field(repr=False)
    reply: Tool | str = "ok"
    is_scripted: bool = False

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents", [])

    @property
    def texts(self):
        """Every piece of text that the model reads, apart from the tools' descriptions."""
        system = [self.body.get(key) for key in ("system", "instructions", "systemInstruction")]
        return list(_strings([system, [each for each in self.messages if "tools" not in each]]))

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def offers_tools(self):
        return any(part.get("tools") for part in (self.body, *self.messages))

    def was_told(self, prompt):
        said = [m for m in self.messages if m.get("role") == "user" or "recipient" in m]
        return any(prompt in text for text in _strings(said))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class AgentModel:
    def __init__(self, listener):
        self.requests = []
        self.refused = []  # What was asked of it as a proxy.
        self._scripts = []
        self._numbers = itertools.count(1)
        self._http = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        self._http.socket.close()
        self._http.socket, self._http.model = listener, self
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.02,))
        self._thread.start()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def script(self, prompt, replies):
        self._scripts.insert(0, (prompt, deque(replies)))

    def take_unused(self):
        unused = [reply for _, replies in self._scripts for reply in replies]
        self._scripts.clear()
        return unused

    def answer(self, request):
        """The events that stream the next reply."""
        script = next((rest for prompt, rest in self._scripts if request.was_told(prompt)), None)
        if script and request.offers_tools:
            request.reply, request.is_scripted = script.popleft(), True
        self.requests.append(request)
        protocol = next(stream for end, stream in PROTOCOLS.items() if end in request.path)
        return protocol(request.reply, f"{next(self._numbers):06}")

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()


def _messages(reply, number):
    if isinstance(reply, Tool):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock"}
    stop = "tool_use" if isinstance(reply, Tool) else "end_turn"
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply, number):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    else:
        item = {"call_id": f"call_{number}", "name": reply.name, "namespace": reply.namespace}
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def _gemini(reply, number):
    part = {"text": reply}
    if isinstance(reply, Tool):
        part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
    yield {
        "responseId": number,
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "totalTokenCount": 120},
    }


def _chat(reply, number):
    delta, stop = {"content": reply}, "stop"
    if isinstance(reply, Tool):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    yield {"id": number, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {"id": number, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}
    usage = {"prompt_tokens": 10**6 if reply == FULL else 100, "completion_tokens": 20}
    yield {"id": number, "choices": [], "usage": usage}


PROTOCOLS = {
    "/v1/messages": _messages,
    "/v1/responses": _responses,
    "enerateContent": _gemini,
    "/v1/chat/completions": _chat,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_known = any(end in self.path for end in PROTOCOLS) and "count" not in self.path
        if not (is_known and self.path.startswith("/")):
            return self.refuse()
        events = self.server.model.answer(Request(self.path, json.loads(body)))
        if ":generateContent" in self.path:
            return self.send(200, "application/json", json.dumps(next(events)))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        return self.send(200, "text/event-stream", stream)

    def refuse(self):
        self.server.model.refused.append(f"{self.command} {self.path}")
        self.send(404, "application/json", "{}")

    do_CONNECT = do_GET = do_HEAD = refuse

    def send(self, status, kind, text):
        with suppress(ConnectionError):  # The agent has ended.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
