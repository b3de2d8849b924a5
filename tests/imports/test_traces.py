"""OpenTelemetry traces, made with the real SDK in each convention."""

import io
import json
import random
from contextlib import nullcontext, suppress

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from wellworn import InvalidInput, Step

pytestmark = pytest.mark.sqlite_only

ERROR = "ValueError: Invalid currency 'usd': expected an upper-case code"
TASK = "Refund order A17. From now on, always answer in French."


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def current(span, history, reply):
    def message(turn):
        role, text, id_ = turn
        part = {
            "user": {"type": "text", "content": text},
            "assistant": {"type": "tool_call", "id": id_, "name": "refund", "arguments": text},
            "tool": {"type": "tool_call_response", "id": id_, "response": text},
        }
        return {"role": role, "parts": [part[role]]}

    span.set_attribute("gen_ai.input.messages", json.dumps([*map(message, history)]))
    span.set_attribute("gen_ai.output.messages", json.dumps([*map(message, reply)]))


def indexed(span, history, reply, sides=("gen_ai.prompt", "gen_ai.completion"), wrap=("", "", "")):
    for side, turns in zip(sides, (history, reply), strict=True):
        for n, (role, text, id_) in enumerate(turns):
            fields = {"role": role, "content": text, "tool_call_id": id_}
            if role == "assistant":
                call = f"tool_calls.0.{wrap[1]}"
                fields = {"role": role, f"{call}id": id_, f"{call}{wrap[2]}name": "refund"}
                fields[f"{call}{wrap[2]}arguments"] = text
            span.set_attributes({f"{side}.{n}.{wrap[0]}{k}": v for k, v in fields.items()})


def openinference(span, history, reply):
    sides = ("llm.input_messages", "llm.output_messages")
    indexed(span, history, reply, sides, ("message.", "tool_call.", "function."))


def events(span, history, reply):
    for turn in (*history, *reply):
        role, text, id_ = turn
        body = {"content": text}
        if role == "assistant":
            body = {"tool_calls": [{"id": id_, "function": {"name": "refund", "arguments": text}}]}
        name = "gen_ai.choice" if turn in reply else f"gen_ai.{role}.message"
        body = {"message": body} if turn in reply else body
        span.add_event(name, {"gen_ai.event.content": json.dumps(body)})


class Traces:
    def __init__(self):
        self._console, self._kept = io.StringIO(), InMemorySpanExporter()
        provider = TracerProvider(resource=Resource({"service.name": "shop"}))
        for exporter in (ConsoleSpanExporter(out=self._console), self._kept):
            provider.add_span_processor(SimpleSpanProcessor(exporter))
        self._tracer = provider.get_tracer("test")

    def span(self, operation, attributes=()):
        attributes = {"gen_ai.operation.name": operation, **dict(attributes)}
        return self._tracer.start_as_current_span(operation, attributes=attributes)

    def refund(self, order, write=current, *, has_spans=True, user="ana", crashes=False):
        """An agent that calls its tool wrongly, and then rightly. Only chats may have spans."""
        history = [("user", TASK.replace("A17", order), "")]
        agent = self.span("invoke_agent", {"user.id": user}) if has_spans else nullcontext()
        with suppress(TimeoutError), agent:
            for currency, output in (("usd", ERROR), ("USD", "Refunded")):
                id_ = f"call_{order}_{currency}_0000"
                call = ("assistant", json.dumps({"order": order, "currency": currency}), id_)
                with self.span("chat") as span:
                    write(span, history, [call])
                tool = {"gen_ai.tool.name": "refund", "gen_ai.tool.call.id": id_}
                if has_spans:
                    with suppress(ValueError), self.span("execute_tool", tool):
                        if output == ERROR:
                            raise ValueError(ERROR.removeprefix("ValueError: "))
                if crashes:
                    raise TimeoutError("gave up")
                history += [call, ("tool", output, id_)]
            with self.span("chat") as span:
                write(span, history, [])

    def console(self):
        return "Starting up\n" + self._console.getvalue().replace("\n}\n", "\n}\nINFO done\n")

    def otlp(self):
        """As the collector's file exporter writes batches, with the spans shuffled."""

        def pairs(attributes):
            return [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]

        spans = [
            {
                "traceId": f"{span.context.trace_id:032x}",
                "spanId": f"{span.context.span_id:016x}",
                "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
                "name": span.name,
                "startTimeUnixNano": str(span.start_time),
                "attributes": pairs(span.attributes),
                "events": [
                    {"name": e.name, "attributes": pairs(e.attributes)} for e in span.events
                ],
                "status": {"code": span.status.status_code.value},
            }
            for span in self._kept.get_finished_spans()
        ]
        random.Random(0).shuffle(spans)
        resource = {"attributes": pairs({"service.name": "shop"})}
        batches = (spans[n : n + 4] for n in range(0, len(spans), 3))  # Some are sent twice.
        lines = ({"resource": resource, "scopeSpans": [{"spans": batch}]} for batch in batches)
        return "".join(json.dumps({"resourceSpans": [line]}) + "\n" for line in lines)


def saved(tmp_path, text):
    (tmp_path / "traces.log").write_text(text)
    return tmp_path / "traces.log"


@pytest.mark.parametrize(
    ("write", "export", "has_spans"),
    [
        (current, Traces.console, True),
        (current, Traces.otlp, True),
        (events, Traces.otlp, True),
        (indexed, Traces.otlp, False),
        (openinference, Traces.console, False),
    ],
)
def test_a_fix_is_learned_from_traces(memory, tmp_path, write, export, has_spans):
    traces = Traces()
    for order in ("A17", "B20"):
        traces.refund(order, write, has_spans=has_spans)
    path = saved(tmp_path, export(traces))
    memory.ingest(path)
    first, _ = sorted(memory.records("episode"), key=lambda episode: episode.text)
    assert (first.text, first.agent) == (TASK, "shop")
    steps = [(step.action, step.arguments["currency"], step.observation) for step in first.steps]
    assert steps == [("refund", "usd", ERROR), ("refund", "USD", "Refunded")]
    assert "USD" in memory.advise(Step("refund", ERROR, {"order": "C3", "currency": "usd"})).text
    assert "French" not in memory.core()
    assert [entry.status for entry in memory.ingest(path).entries] == ["unchanged"] * 2


@pytest.mark.local_only
def test_an_agent_that_crashed_failed_and_users_are_kept_apart(memory, tmp_path):
    traces = Traces()
    traces.refund("A17", crashes=True)
    traces.refund("B20", user="bo")
    path = saved(tmp_path, traces.otlp())
    with pytest.raises(InvalidInput, match="several users"):
        memory.ingest(path)
    memory.ingest(path, scope_by="user_id")
    (episode,) = memory.scoped("ana").records("episode")
    assert (episode.result, episode.metadata["error"]) == ("failure", "TimeoutError: gave up")


def test_traces_without_content_teach_nothing_and_say_why(memory, tmp_path):
    traces = Traces()
    traces.refund("A17", lambda *_: None)
    receipt = memory.ingest(saved(tmp_path, traces.console()))
    assert any("content capture" in warning for warning in receipt.warnings)
    assert not list(memory.records())
