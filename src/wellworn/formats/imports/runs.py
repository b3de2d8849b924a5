"""Run logs: one task to a row, with who did it, how, and how it ended."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.chat import role_of, text_of
from wellworn.formats.imports.amounts import AmountColumns, UnclearAmount, is_amount
from wellworn.formats.imports.items import (
    Caution,
    Fields,
    Found,
    Item,
    Row,
    Run,
    Skipped,
    Timestamps,
    cell_value,
    each_row,
    field_name,
    keyword,
    label,
    mapping,
)
from wellworn.formats.imports.messages import SESSION, time_of
from wellworn.records import Outcome

_TASK = ("task", "goal", "instruction", "input", "prompt", "query", "question", "description")
_OUTCOME = ("outcome", "success", "succeeded", "passed", "correct", "ok", "reward", "status")
_WEAK_OUTCOME = ("result", "score")  # As often an answer or a rating as an outcome.
_STEPS = ("steps", "actions", "trajectory", "traj", "tool_calls", "messages")
_AGENT = ("agent", "agent_id", "agent_name", "model")
_CAPABILITY = ("capability", "task_type", "category", "kind")
COLUMNS = {*_TASK, *_OUTCOME, *_WEAK_OUTCOME, *_STEPS, *_AGENT, *_CAPABILITY, "features"}

_OUTCOME_WORDS: dict[str, Outcome] = {
    word: outcome
    for outcome, words in {
        "success": "success succeeded successful ok pass passed done completed resolved true yes y",
        "failure": "failure failed fail error errored crashed false no n",
        "declined": "declined refused rejected cancelled canceled",
        "expired": "expired timeout timed_out",
        None: "pending running in_progress unknown none",
    }.items()
    for word in words.split()
}
_FEATURE_COLUMN = re.compile(r"features?[._:]\s*(.+)", re.IGNORECASE)
# Ids tell nothing, and what is known only after a run would seem to explain its outcome.
_NOT_A_FEATURE = re.compile(
    r"(?:^|_)(?:id|uuid|output|response|answer|error|exception|reason|duration|latency|elapsed"
    r"|cost|tokens|at|time|exit|" + "|".join((*_OUTCOME, *_WEAK_OUTCOME)) + r")(?:_|$)"
)
_LONGEST_FEATURE = 80
_SUMMARY = re.compile(
    r"(?:(?:grand |sub-? ?)?totals?|sum|average|avg|mean|median|overall|count"
    r"|summe|gesamt(?:summe|ergebnis)?|total général|totale|totaal|итого|合计|总计|合計|합계)"
    r"(?: (?:runs|rows|tasks))?:?(?: ?\([^()]*\)| \d+(?: \w+)?)?"
)
_NAMED_TOTAL = re.compile(r"(?:total|average|avg) \w+")  # "Total refunds"
_TALLY = re.compile(r"\d+ ?(?:/|of) ?\d+|\d+ [a-z]+|=[A-Z]+\(.*\)|[-–—]+")


def recognises(fields: Mapping[str, Any]) -> bool:
    names = set(map(field_name, fields))
    if "task" in names:
        return True
    if not names.isdisjoint(_AGENT) and names.isdisjoint(("role", "speaker")):
        return bool(names & {*_TASK, "text"} and names & {*_OUTCOME, *_WEAK_OUTCOME})
    return bool(names & {*_TASK, *_STEPS} and names & {*_OUTCOME} - {"status"})


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    columns = AmountColumns()
    return each_row(rows, lambda row: _read_row(row, times, columns))


def _read_row(row: Row, times: Timestamps, columns: AmountColumns) -> Iterator[Item]:
    if _is_summary(row):
        yield Skipped(row.origin, "it is a total or an average of other rows")
        return
    plain = Found(row.origin, run := _run(row, times), row.fields)
    features = dict(run.features or {})
    units: dict[str, str] = {}
    for name, cell in _as_written(row, features):
        try:
            if name in features and (amount := columns.read(name, cell)):
                features[name] = amount.number
                units |= {name: amount.unit} if amount.unit else {}
        except UnclearAmount as doubt:
            if columns.is_first_doubt(name):
                yield Caution(row.origin, f"{doubt}. Such cells were kept as text")
    if features == run.features:
        yield plain
        return
    metadata = {"units": units, **(run.metadata or {})} if units else run.metadata
    # Earlier releases stored the amounts as text. A key finds that episode, or else its twin does.
    content = replace(run, features=features, metadata=metadata)
    yield replace(plain, content=content, twins=() if run.key else (plain,))


def _as_written(row: Row, features: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each cell that may be an amount, by its feature's name. In JSON, "123" is text on purpose."""
    if not row.from_table:
        texts = ((name, value) for name, value in features.items() if isinstance(value, str))
        return [(name, text) for name, text in texts if re.search(r"[^\d\s.,+-]", text)]
    cells = []
    for column, cell in row.fields.items():
        marked = _FEATURE_COLUMN.fullmatch(column)
        cells.append((marked[1] if marked else field_name(column), cell))
    return cells


def _is_summary(row: Row) -> bool:
    """One cell says little more than "Total", and the others are numbers."""
    cells = (value for value in row.fields.values() if isinstance(value, str | list | Mapping))
    words = [cell for cell in cells if not (isinstance(cell, str) and _is_figure(cell))]
    if len(words) != 1:
        return False
    said = keyword(words[0]).strip("*_: ")
    has_outcome = Fields(row).take(*_OUTCOME, *_WEAK_OUTCOME) is not None
    is_beside_a_number = any(is_amount(str(value)) for value in row.fields.values())
    is_named_total = _NAMED_TOTAL.fullmatch(said) and is_beside_a_number and not has_outcome
    return bool(_SUMMARY.fullmatch(said) or is_named_total)


def _is_figure(cell: str) -> bool:
    return not isinstance(cell_value(cell), str) or is_amount(cell) or bool(_TALLY.fullmatch(cell))


def _run(row: Row, times: Timestamps) -> Run:
    fields = Fields(row)
    steps = _steps(fields.structure(*_STEPS))
    task = text_of(fields.take(*_TASK, "text")) or _first_request(steps)
    if not task.strip():
        raise InvalidInput("it names no task")
    outcome = fields.take(*_OUTCOME)
    details: dict[str, Any] = {
        "outcome": _weak_outcome(fields) if outcome is None else _outcome(outcome),
        "agent": fields.label(*_AGENT),
        "capability": fields.label(*_CAPABILITY),
        "partners": _names(fields.structure("partners", "partner")),
        "lesson": fields.label("lesson"),
        "importance": _importance(fields.take("importance")),
        "at": times.read(time_of(fields, "started_at", "start_time"), row.origin),
        "session": fields.label(*SESSION),
        "key": fields.label("key"),
        "domain": fields.label("domain"),
    }
    features, metadata = _features_and_metadata(fields)
    return Run(task, steps=steps, features=features, metadata=metadata, **details)


def _outcome(written: object) -> Outcome:
    value = written
    if isinstance(written, str):
        word = keyword(written).replace(" ", "_")
        if word in _OUTCOME_WORDS:
            return _OUTCOME_WORDS[word]
        value = cell_value(written.removesuffix("%"))
        if written.endswith("%") and isinstance(value, int | float):
            value /= 100
    if value is None or (isinstance(value, int | float) and 0 <= value <= 1):
        return value
    raise InvalidInput(
        f"its outcome, {written!r:.40}, is not success, failure, declined, expired "
        "or a number from 0 to 1"
    )


def _weak_outcome(fields: Fields) -> Outcome:
    return _outcome(fields.take(*_WEAK_OUTCOME))


def _importance(written: object) -> Any:
    return cell_value(written) if isinstance(written, str) else written


def _steps(written: object) -> list[Any]:
    if isinstance(written, str):
        # A pipe or a semicolon may be part of a command, so only lines and arrows divide steps.
        return [step.strip() for step in re.split(r"\n| -> | → ", written) if step.strip()]
    if not isinstance(written, list | None):
        raise InvalidInput("its steps are not a list")
    return [_step(step) if isinstance(step, Mapping) else step for step in written or ()]


def _step(step: Mapping[str, Any]) -> Mapping[str, Any]:
    """Chat messages are left as they are. Other logs have their own names for a step's parts."""
    fields = Fields(Row("", {**step, **mapping(step.get("function"))}))
    if "role" in step or "call_id" in step or "toolCallId" in step:
        return step
    action = fields.label("action", "tool", "tool_name", "name", "command")
    if action is None:
        raise InvalidInput("one of its steps names no action")
    arguments = fields.structure("arguments", "args", "input", "tool_input", "parameters")
    observation = fields.take("observation", "output", "result")
    return {
        "action": action,
        "arguments": arguments if isinstance(arguments, Mapping | None) else {"input": arguments},
        "observation": None if observation is None else str(observation),
        "agent": fields.label("agent"),
        "outcome": _outcome(fields.take(*_OUTCOME)),
    }


def _first_request(steps: list[Any]) -> str:
    requests = (step for step in map(mapping, steps) if role_of(step) == "user")
    first = next(requests, {})
    return text_of(first.get("content") or first.get("parts"))


def _names(written: object) -> list[str]:
    parts = written if isinstance(written, list) else re.split(r"[,;|]", label(written) or "")
    return [name for name in map(label, parts) if name]


def _features_and_metadata(fields: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """A log that marks no features has them among its other columns."""
    marked = fields.structure("features")
    if not isinstance(marked, Mapping | None):
        raise InvalidInput("its features are not a JSON object")
    features, metadata = dict(marked or {}), dict(mapping(fields.structure("metadata")))
    for name, value in fields.extras().items():
        if column := _FEATURE_COLUMN.fullmatch(name):
            features[column[1]] = value
        elif marked is None and _could_be_feature(name, value):
            features[field_name(name)] = value
        else:
            metadata[name] = value
    return features, metadata


def _could_be_feature(name: str, value: object) -> bool:
    is_short = isinstance(value, int | float | str) and len(str(value)) <= _LONGEST_FEATURE
    return is_short and not _NOT_A_FEATURE.search(field_name(name))
