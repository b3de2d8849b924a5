"""Reads from a step's output whether it failed, for when no outcome was given with it."""

import json
import re
from http import HTTPStatus
from typing import Any, NamedTuple

_STATUS_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_TEXT_FIELDS = ("output", "stdout", "stderr")
_HEADER_LINES, _FOOTER_LINES = 4, 4
_STATUS_LINE = re.compile(
    r"\[?(?:(?:the )?(?:command|process) (?:\w+ ){1,2})?(?:exit|exited with|return) ?(?:code|status)"
    r":? (-?\d{1,3})\.?\]?|<returncode>(-?\d{1,3})</returncode>",
    re.IGNORECASE,
)
# What a harness prints around a command's own output.
_FRAME = re.compile(
    r"^(?:(?:Command|Directory|Wall time|Chunk ID|Original token count): .*|[\w ]+: \(none\)$"
    r"|(?:Output|Stdout|Stderr): ?|</?output>)",
    re.MULTILINE,
)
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
    if body.get("ok") is False or body.get("success") is False:
        return True
    codes = (body.get(name) for name in ("status", "statusCode", "status_code", "code"))
    has_error_code = any(isinstance(code, int) and 400 <= code < 600 for code in codes)
    errors = (body.get("error"), body.get("errors"))
    return has_error_code or any(isinstance(each, str | list | dict) and each for each in errors)


def json_object(text: str) -> dict[str, Any]:
    """The object that the text opens with, or an empty one."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        return dict(json.JSONDecoder().raw_decode(text.lstrip())[0])
    except (ValueError, RecursionError):
        return {}
