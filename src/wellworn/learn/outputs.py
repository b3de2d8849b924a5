"""Reads from a step's output whether it failed, for when no outcome was given with it."""

import json
import re
from http import HTTPStatus
from typing import Any, NamedTuple

_STATUS_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_TEXT_FIELDS = ("output", "stdout", "stderr")
_HEADER_LINES, _FOOTER_LINES = 4, 4
_STATUS_LINE = re.compile(
    r"\[?(?:(?:the )?(?:command|process) (?:\w+ ){1,2})?(?:exit|exited with|return)"
    r" ?(?:code|status):? (-?\d{1,3})\.?\]?|<returncode>(-?\d{1,3})</returncode>",
    re.IGNORECASE,
)
# What a harness prints around a command's own output.
_FRAME = re.compile(
    r"^(?:(?:Command|Directory|Wall time|Chunk ID|Original token count): .*|[\w ]+: \(none\)$"
    r"|(?:Output|Stdout|Stderr): ?|</?output>)",
    re.MULTILINE,
)
_MESSAGE_FIELDS = (
    *("message", "msg", "detail", "error_description", "errorMessages", "errors", "error"),
    *("content", "text", "code"),
)
_FAILED_STATUS = re.compile(r"[45]\d\d|error|fail(?:ed|ure)?", re.IGNORECASE)
_HTTP_FAILURES = tuple(f"{code.value} {code.phrase}".lower() for code in HTTPStatus if code >= 400)


class Output(NamedTuple):
    text: str
    """What the program itself printed."""
    exit_status: int | None = None


def unwrap(observation: str) -> Output:
    """Harnesses give the exit status in a JSON object, or on a line above or below the output."""
    body = json_object(observation)
    fields = {**body["metadata"], **body} if isinstance(body.get("metadata"), dict) else body
    for name in _STATUS_FIELDS:
        if isinstance(fields.get(name), int):
            streams = (fields.get(stream) for stream in _TEXT_FIELDS)
            return Output("\n".join(s for s in streams if s and isinstance(s, str)), fields[name])
    header = observation.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    footer = observation.rstrip().rsplit("\n", _FOOTER_LINES)[-_FOOTER_LINES:]
    for line in (*header, *reversed(footer)):
        if stated := _STATUS_LINE.fullmatch(line.strip()):
            text = _FRAME.sub("", observation.replace(line, "", 1))
            return Output(text.strip("\n"), int(stated[1] or stated[2]))
    return Output(observation)


def is_error_response(output: str) -> bool:
    """Whether an API answered with an HTTP error, or with a JSON object that reports one."""
    if output[:60].lower().startswith(_HTTP_FAILURES):
        return True
    body = json_object(output)
    if body.get("ok") is False or body.get("success") is False or body.keys() == {"detail"}:
        return True
    if body.get("isError") is True or body.get("is_error") is True:
        return True
    errors = (body.get(name) for name in ("error", "errors", "errorMessages"))
    if any(isinstance(each, str | list | dict) and each for each in errors):
        return True
    # A job or a payment that was looked up may have the status "failed", but has an id too.
    codes = (body.get(name) for name in ("status", "statusCode", "status_code", "code"))
    is_reported = "id" not in body and stated_error(body) is not None
    failures = (code for code in codes if _FAILED_STATUS.fullmatch(str(code)))
    return any(is_reported or isinstance(code, int) for code in failures)


def stated_error(value: Any, depth: int = 4) -> str | None:
    """The message in an API's error body, after the name of the field that it is about."""
    if isinstance(value, str):
        return " ".join(value.split()) or None
    if isinstance(value, list) and value and depth:
        return stated_error(value[0], depth - 1)
    if not isinstance(value, dict) or not depth:
        return None
    errors = value.get("errors")
    if isinstance(errors, dict) and errors and not stated_error(errors, depth - 1):
        name, problem = next(iter(errors.items()))  # Each field has its own complaint.
        return stated_error({"field": name, "message": problem}, depth - 1)
    first = errors[0] if isinstance(errors, list) and errors else None
    if isinstance(first, dict) and "field" in first:  # Says more than "Validation failed".
        return stated_error(first, depth - 1)
    messages = (stated_error(value.get(name), depth - 1) for name in _MESSAGE_FIELDS)
    message = next(filter(None, messages), None)
    place = value.get("field") or value.get("param") or value.get("loc")
    field = place[-1] if isinstance(place, list) else place
    is_unnamed = message and isinstance(field, str) and field not in message
    return f"{field}: {message}" if is_unnamed else message


def json_object(text: str) -> dict[str, Any]:
    """The object that the text opens with, or an empty one."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        return dict(json.JSONDecoder().raw_decode(text.lstrip())[0])
    except (ValueError, RecursionError):
        return {}
