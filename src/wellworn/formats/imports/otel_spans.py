"""Reads OpenTelemetry's JSON into spans, keeping only what an episode needs.

It takes OTLP and the Python SDK's console output. A model's messages may be in the current
`gen_ai.*.messages` attributes, in indexed attributes (also OpenInference's), or in events and logs.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from wellworn.errors import InvalidInput
from wellworn.formats.chat import text_of, usual_role
from wellworn.formats.imports.items import Row, decoded, label, listed, mapping
from wellworn.formats.imports.transcript import clipped

_KINDS = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "workflow"), "agent"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "llm"), "model"),
}
_KIND = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_INPUT = ("gen_ai.tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input")
_OUTPUT = ("gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output")
_LABELS = {
    "user_id": ("user.id", "enduser.id", "traceloop.association.properties.user_id"),
    "session": ("gen_ai.conversation.id", "session.id"),
    "agent": ("gen_ai.agent.name", "agent.name"),
    "service": ("service.name",),
}
_INDEXED = re.compile(
    r"(?:gen_ai\.(prompt|completion)|llm\.(input|output)_messages)\.(\d{1,6})\.(?:message\.)?"
    r"(?:(tool_calls|contents)\.(\d{1,6})\.(?:tool_call\.|message_content\.)?(?:function\.)?)?(\w+)"
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(\w+)\.message")


class Call(NamedTuple):
    id: tuple[str, int]
    """Its id, and how many calls before it had the same: some models reuse ids, or give none."""
    name: str
    arguments: str


@dataclass
class Span:
    origin: str
    trace: str
    id: str
    parent: str = ""
    start: float = 0
    kind: str | None = None
    """agent, model or tool, if it is one of those."""
    name: str = ""
    error: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    prompt: str = ""
    """The user's last message."""
    calls: list[Call] = field(default_factory=list)
    """Those since the prompt. A tool's span has its own."""
    results: dict[tuple[str, int], str] = field(default_factory=dict)
    asks_for_tool: bool = False
    _seen: Counter[tuple[str, str]] = field(default_factory=Counter)

    def hear(self, message: Mapping[str, Any], *, is_reply: bool = False) -> None:
        """Takes in the next message of a conversation."""
        role = usual_role(str(message.get("role")))
        content = message.get("parts") or message.get("content") or message.get("contents")
        blocks = _structure(content) if str(content).startswith('[{"') else content
        parts = [part for part in listed(blocks) if isinstance(part, Mapping) and "type" in part]
        results = [p for p in parts if p["type"] in ("tool_call_response", "tool_result")]
        if role == "tool" and not results:
            results = [{**message, "response": _words(parts) or content}]
        if (
            role == "user"
            and not results
            and (text := _words(parts) if parts else text_of(content))
        ):
            self.prompt, self.calls, self.results = _kept(text), [], {}
            self._seen.clear()
        for result in results:
            id_ = _first(result, "tool_call_id", "tool_use_id", "id")
            output = _first(result, "response", "result", "content")
            # A result that has no id answers the oldest call that is waiting.
            waiting = (call.id for call in self.calls if not id_ and call.id not in self.results)
            self.results[next(waiting, None) or self._numbered("result", id_)] = _kept(output)
        calls = [part for part in parts if part["type"] in ("tool_call", "tool_use")]
        for call in calls or map(mapping, listed(_structure(message.get("tool_calls")))):
            details = {**call, **mapping(call.get("function"))}
            given = _text(_first(details, "arguments", "input"))
            id_ = self._numbered("call", call.get("id"))
            self.calls.append(Call(id_, str(details.get("name")), sys.intern(given)))
            self.asks_for_tool |= is_reply

    def _numbered(self, what: str, id_: object) -> tuple[str, int]:
        name = label(id_) or ""
        self._seen[what, name] += 1
        return name, self._seen[what, name] - 1


def recognises(fields: Mapping[str, Any]) -> bool:
    is_otlp = not {"resourceSpans", "resourceLogs", "resource_spans"}.isdisjoint(fields)
    is_log = {"trace_id", "span_id", "body", "severity_number"} <= {*fields}
    return (
        is_otlp
        or is_log
        or ("trace_id" in mapping(fields.get("context")) and "attributes" in fields)
    )


def read_into(spans: dict[tuple[str, str], Span], row: Row) -> None:
    """Adds a row's spans and log records. Either may come first."""
    if not recognises(row.fields):
        raise InvalidInput("it holds no spans")
    for record, resource in _records(row.fields):
        ids = {**record, **mapping(record.get("context"))}
        trace, id_ = _id(ids, "traceId", "trace_id"), _id(ids, "spanId", "span_id")
        if not (trace and id_):
            continue
        span = spans.setdefault((trace, id_), Span(row.origin, trace, id_))
        attributes = _attributes(resource) | _attributes(record)
        if "name" not in record:
            when = _first(record, "timeUnixNano", "observedTimeUnixNano", "timestamp")
            span.start = span.start or _seconds(when)
            name = _first(record, "eventName", "event_name") or attributes.get("event.name")
            _read_event(span, str(name), attributes, _value(record.get("body")))
        elif not span.name:  # An exporter that retries may write a span twice.
            _read_span(span, record, attributes)


def _records(fields: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any]]]:
    groups = _first(fields, "resourceSpans", "resource_spans", "resourceLogs")
    if groups is None:
        yield fields, mapping(fields.get("resource"))
    for group in map(mapping, listed(groups)):
        scopes = _first(group, "scopeSpans", "scope_spans", "scopeLogs")
        for scope in map(mapping, listed(scopes)):
            for record in listed(_first(scope, "spans", "logRecords")):
                yield mapping(record), mapping(group.get("resource"))


def _read_span(span: Span, record: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
    span.start = _seconds(_first(record, "startTimeUnixNano", "start_time_unix_nano", "start_time"))
    span.name = str(record["name"]) or "span"
    span.parent = _id(record, "parentSpanId", "parent_span_id", "parent_id")
    kinds = (_KINDS.get(str(attributes.get(name)).lower()) for name in _KIND)
    span.kind = next(filter(None, kinds), "tool" if "gen_ai.tool.name" in attributes else span.kind)
    found = {name: label(_first(attributes, *names)) for name, names in _LABELS.items()}
    span.labels = {name: value for name, value in found.items() if value}
    events = [mapping(event) for event in listed(record.get("events"))]
    span.error = _error(mapping(record.get("status")), attributes, events)
    if span.kind == "tool":
        name = _first(attributes, *_TOOL) or span.name.removeprefix("execute_tool ")
        id_ = (label(_first(attributes, "gen_ai.tool.call.id", "tool.id")) or "", 0)
        span.calls = [Call(id_, str(name), _text(_first(attributes, *_INPUT)))]
        output = _first(attributes, *_OUTPUT)
        span.results = {} if output is None else {id_: _kept(output)}
        return
    _read_messages(span, attributes)
    for event in events:
        details = _attributes(event)
        _read_event(span, str(event.get("name")), details, details.get("gen_ai.event.content"))
    given = attributes.get("input.value")
    if span.kind == "agent" and isinstance(given, str) and decoded(given) is None:
        span.prompt = span.prompt or _kept(given)


def _error(
    status: Mapping[str, Any], attributes: Mapping[str, Any], events: list[Mapping[str, Any]]
) -> str | None:
    is_error = _first(status, "code", "status_code") in (2, "STATUS_CODE_ERROR", "ERROR")
    if not (is_error or attributes.get("error.type")):
        return None
    raised = next((_attributes(e) for e in reversed(events) if e.get("name") == "exception"), {})
    kind = str(raised.get("exception.type") or attributes.get("error.type") or "").rpartition(".")[
        2
    ]
    said = str(raised.get("exception.message") or _first(status, "message", "description") or "")
    return _kept(said if said.startswith(kind) else f"{kind}: {said}".removesuffix(": "))


def _read_event(span: Span, name: str, attributes: Mapping[str, Any], body: object) -> None:
    fields = mapping(_structure(body)) or attributes
    if speaker := _MESSAGE_EVENT.fullmatch(name):
        span.kind = span.kind or "model"
        span.hear({**fields, "role": speaker[1]})
    elif name == "gen_ai.choice":
        span.hear({**fields, **mapping(_structure(fields.get("message")))}, is_reply=True)
    elif name.startswith("gen_ai."):
        _read_messages(span, attributes)


def _read_messages(span: Span, attributes: Mapping[str, Any]) -> None:
    asked, replied = _indexed(attributes)
    asked = _structure(_first(attributes, "gen_ai.input.messages", "gen_ai.prompt")) or asked
    replied = (
        _structure(_first(attributes, "gen_ai.output.messages", "gen_ai.completion")) or replied
    )
    for message in listed(asked):
        span.kind = span.kind or "model"
        span.hear(
            {"role": "user", "content": message} if isinstance(message, str) else mapping(message)
        )
    for message in listed(replied):
        span.hear(mapping(message), is_reply=True)


def _indexed(attributes: Mapping[str, Any]) -> tuple[Any, Any]:
    """The messages in and out, from attributes such as `gen_ai.prompt.2.tool_calls.0.name`."""
    asked: dict[int, dict[str, Any]] = {}
    replied: dict[int, dict[str, Any]] = {}
    matches = filter(None, map(_INDEXED.fullmatch, attributes))
    for match in sorted(matches, key=lambda match: (int(match[3]), int(match[5] or 0))):
        side = asked if (match[1] or match[2]) in ("prompt", "input") else replied
        holder = side.setdefault(int(match[3]), {})
        if match[4]:
            members = holder[match[4]] = listed(holder.get(match[4]))
            if len(members) <= int(match[5]) or not isinstance(members[-1], dict):
                members.append({})
            holder = members[-1]
        holder[match[6]] = attributes[match[0]]
    return list(asked.values()), list(replied.values())


# Values


def _attributes(holder: Mapping[str, Any]) -> dict[str, Any]:
    given = holder.get("attributes")
    if isinstance(given, Mapping):
        return dict(given)
    return {str(pair.get("key")): _value(pair.get("value")) for pair in map(mapping, listed(given))}


def _value(value: object) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not (isinstance(value, Mapping) and len(value) == 1):
        return value or None
    ((kind, inner),) = value.items()
    if not kind.endswith(("Value", "_value")):
        return value
    if kind.startswith("kvlist"):
        return _attributes({"attributes": mapping(inner).get("values")})
    if kind.startswith("array"):
        return [_value(each) for each in listed(mapping(inner).get("values"))]
    return decoded(str(inner)) if kind.startswith("int") else inner


def _id(fields: Mapping[str, Any], *names: str) -> str:
    id_ = str(_first(fields, *names) or "").removeprefix("0x")
    return id_ if id_.strip("0") else ""


def _seconds(time: object) -> float:
    """Unix time, from nanoseconds or an ISO time."""
    try:
        text = str(time or 0)
        return int(text[:20]) / 1e9 if text.isdigit() else datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise InvalidInput(f"a span's time, {time!r:.40}, cannot be read") from None


def _first(fields: Mapping[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _structure(value: object) -> Any:
    """An attribute holds a list or an object as its JSON."""
    is_json = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
    return decoded(str(value)) if is_json else value


def _words(parts: list[Mapping[str, Any]]) -> str:
    return text_of([{"text": part.get("content"), **part} for part in parts])


def _text(value: object) -> str:
    return (
        ""
        if value is None
        else value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )


def _kept(value: object) -> str:
    """Each call to a model repeats the conversation so far, so equal texts share their memory."""
    return sys.intern(clipped(_text(value)))
