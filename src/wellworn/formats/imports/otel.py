"""OpenTelemetry GenAI traces: an episode for each task, with its tool calls and their errors.

Spans are written as they end, children first and in batches, so a file is read whole first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.imports import otel_spans
from wellworn.formats.imports.items import (
    Caution,
    Ending,
    Found,
    Item,
    Row,
    Run,
    Skipped,
    Timestamps,
    decoded,
    fingerprint,
    mapping,
)
from wellworn.formats.imports.otel_spans import Call, Span
from wellworn.formats.imports.transcript import shortened
from wellworn.records import Step

recognises = otel_spans.recognises

_NO_CONTENT = "its spans record neither prompts nor tools' arguments"
_SHORTEST_UNIQUE_ID = 12  # Longer than "call_0", which some models start from every time.
_DEEPEST = 200


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    spans: dict[tuple[str, str], Span] = {}
    for row in rows:
        if isinstance(row, Skipped):
            yield row
            continue
        try:
            otel_spans.read_into(spans, row)
        except InvalidInput as error:
            yield Skipped(row.origin, str(error))
    tree = _Tree(spans)
    seen: Counter[str] = Counter()
    if spans and not any(span.kind for span in spans.values()):
        origin = next(iter(spans.values())).origin
        yield Skipped(origin, "none of its spans is a model's, a tool's or an agent's (gen_ai.*)")
    for group in tree.groups():
        for task in _tasks(group):
            item = _episode(task, tree, seen, is_last=task[-1] is group[-1])
            yield item
            if isinstance(item, Skipped) and item.reason == _NO_CONTENT:
                yield Caution(
                    item.origin.rpartition(":")[0],
                    "some of its traces have no content to learn from. Turn on content capture "
                    "in the instrumentation (OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT); "
                    "if it goes to a file of logs, join the two files into one",
                )


class _Tree:
    def __init__(self, spans: dict[tuple[str, str], Span]) -> None:
        self._spans = spans

    def above(self, span: Span) -> list[Span]:
        """Its ancestors, nearest first."""
        found: list[Span] = []
        while (parent := self._spans.get((span.trace, span.parent))) and len(found) < _DEEPEST:
            found.append(span := parent)
        return found

    def groups(self) -> Iterable[list[Span]]:
        """The spans of each outermost agent, or else of each trace, in the order they began.

        Without a span around its loop, a program makes a trace of each call to the model. Those
        that share a tool call are one piece of work.
        """
        groups: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        group_of_call: dict[str, tuple[str, str]] = {}
        joined: dict[str, tuple[str, str]] = {}
        for span in sorted(self._spans.values(), key=lambda s: (s.start, len(self.above(s)), s.id)):
            if agents := [each for each in (span, *self.above(span)) if each.kind == "agent"]:
                groups[span.trace, agents[-1].id].append(span)
            elif span.kind:
                ids = [call.id[0] for call in span.calls if len(call.id[0]) >= _SHORTEST_UNIQUE_ID]
                earlier = next(filter(None, map(group_of_call.get, ids)), (span.trace, ""))
                group = joined.setdefault(span.trace, earlier)
                group_of_call |= dict.fromkeys(ids, group)
                groups[group].append(span)
        return groups.values()


def _tasks(group: list[Span]) -> Iterator[list[Span]]:
    """Without an agent's span, a task begins when the model has answered and gets a new prompt."""
    task: list[Span] = []
    for span in group:
        has_answered = bool(task) and task[-1].kind == "model" and not task[-1].asks_for_tool
        is_new = span.prompt and span.prompt != _prompt(task) and not span.results
        if group[0].kind != "agent" and has_answered and is_new:
            yield task
            task = []
        task.append(span)
    yield task


def _prompt(task: list[Span]) -> str:
    return next((span.prompt for span in task if span.prompt), "")


def _episode(task: list[Span], tree: _Tree, seen: Counter[str], is_last: bool) -> Item:
    first, prompt, steps = task[0], _prompt(task), _steps(task, tree)
    # Without arguments, a call that was corrected would look like one that was only retried.
    if not prompt and not any(step.arguments for step in steps):
        return Skipped(first.origin, _NO_CONTENT)
    outermost = first if first.kind == "agent" else next(iter(tree.above(first)), task[-1])
    error = outermost.error if is_last and outermost.kind != "tool" else None
    if not steps:
        return Skipped(first.origin, "it is a trace in which no tool was called")
    labels: dict[str, str] = {}
    for span in reversed([first, *tree.above(first), *task]):
        labels |= span.labels
    if labels.get("service", "").startswith("unknown_service"):
        del labels["service"]
    key = f"otel:{first.trace}:{fingerprint(prompt)}"
    seen[key] += 1
    run = Run(
        prompt or outermost.name,
        outcome=None if error is None else False,
        steps=steps,
        agent=labels.get("agent") or labels.get("service"),
        at=datetime.fromtimestamp(first.start, UTC).isoformat() if first.start else None,
        session=labels.get("session"),
        key=f"{key}:{seen[key]}",
        metadata={"source": "otel", "trace_id": first.trace} | ({"error": error} if error else {}),
    )
    # A span that ends without an error says nothing of whether the task was done. Its steps may.
    return Found(first.origin, run, labels, ending=Ending("", False) if error is None else None)


@dataclass
class _Work:
    """A tool call, as the model asked for it and as its own span reports it."""

    call: Call
    output: str | None = None
    span: Span | None = None


def _steps(task: list[Span], tree: _Tree) -> list[Step]:
    work: dict[object, _Work] = {}
    # An agent's span may sum up the conversation that the spans below it give in order.
    for span in [span for span in task if span.kind in ("model", "tool")] or task:
        if span.kind == "tool":
            _add_execution(work, span, tree)
            continue
        caller = next((each.id for each in tree.above(span) if each.kind == "agent"), None)
        for call in span.calls:
            work.setdefault((caller, call.id), _Work(call))
        for id_, output in span.results.items():
            if (known := work.get((caller, id_))) and known.output is None:
                known.output = output
    return [_step(each) for each in work.values() if each.span or each.output is not None]


def _add_execution(work: dict[object, _Work], span: Span, tree: _Tree) -> None:
    (call,) = span.calls
    if any(each.kind == "tool" and each.calls[0].name == call.name for each in tree.above(span)):
        return  # Two instrumentations report one call.
    waiting = [w for w in work.values() if w.span is None and w.call.name == call.name]
    waiting.sort(
        key=lambda w: (
            w.call.id[0] != call.id[0],
            _arguments(w.call.arguments) != _arguments(call.arguments),
            w.output is not None,
        )
    )
    known = waiting[0] if waiting else work.setdefault(span.id, _Work(call))
    known.span, known.output = span, span.results.get(call.id, known.output)
    if not known.call.arguments:
        known.call = call


def _step(work: _Work) -> Step:
    error = work.span.error if work.span else None
    said = [text for text in (error, work.output) if text]
    if error and work.output and (error in work.output or work.output in error):
        said = [max(said, key=len)]
    # A tool may return an error without raising it, so only its output can show that it worked.
    outcome = None if error is None else False
    arguments = _arguments(work.call.arguments)
    return shortened(Step(work.call.name, "\n".join(said), arguments, outcome=outcome))


def _arguments(written: str) -> dict[str, Any] | None:
    given = decoded(written)
    if not isinstance(given, Mapping):
        return {"input": written} if written else None
    if given.keys() == {"args", "kwargs"}:  # As a decorator sees a function's.
        given = ({"args": given["args"]} if given["args"] else {}) | {**mapping(given["kwargs"])}
    return dict(given) or None
