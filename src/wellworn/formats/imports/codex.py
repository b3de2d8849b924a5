"""Codex's session files. Most write each message twice: as an event, and as a response item."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    Item,
    Row,
    Skipped,
    Timestamps,
    each_row,
    keyword,
    label,
    mapping,
)
from wellworn.formats.imports.transcript import Place, Transcript, fingerprint

_ROW_TYPES = ("session_meta", "turn_context", "event_msg", "response_item")
_EVENT_ROLES = {"user_message": "user", "agent_message": "assistant"}
_INJECTED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|permissions instructions|turn_context"
    r"|turn_aborted|user_shell_command|skill|/?image)\b|# AGENTS\.md instructions)"
)
_EXIT_STATUS = re.compile(r'(?:^Exit code:|^Process exited with code|"exit_code":) ?(-?\d+)', re.M)


def recognises(fields: Mapping[str, Any]) -> bool:
    return "payload" in fields and keyword(fields.get("type")) in _ROW_TYPES


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    reader = _Reader(times)
    yield from each_row(rows, reader.read)
    yield from reader.transcript.finish()


class _Reader:
    def __init__(self, times: Timestamps) -> None:
        self.transcript = Transcript("codex")
        self._times = times
        self._about: Mapping[str, Any] = {}
        self._session: str | None = None
        self._prompts = 0
        self._last_said: tuple[str, str, str] | None = None

    def read(self, row: Row) -> Iterator[Item]:
        payload = mapping(row.fields.get("payload"))
        stream, kind = keyword(row.fields.get("type")), keyword(payload.get("type"))
        if stream == "session_meta":
            self._about, self._session = payload, label(payload.get("id"))
        if stream == "event_msg" and kind in _EVENT_ROLES:
            yield from self._said(row, stream, _EVENT_ROLES[kind], [payload.get("message")])
        elif stream == "response_item" and kind == "message":
            content = payload.get("content")
            blocks = content if isinstance(content, list) else [content]
            yield from self._said(row, stream, keyword(payload.get("role")), blocks)
        elif stream == "response_item" and kind.endswith(("_call", "_output")):
            event = {**payload, "type": kind, "is_error": _has_failed(payload.get("output"))}
            yield from self.transcript.work(event, self._place(row))
        else:
            yield Skipped(row.origin, "it is the harness's own bookkeeping")

    def _said(self, row: Row, stream: str, role: str, blocks: list[Any]) -> Iterator[Item]:
        text = text_of([part for part in map(text_of, blocks) if not _INJECTED.match(part)]).strip()
        if role not in ("user", "assistant") or not text:
            yield Skipped(row.origin, "it is a notice from the harness")
        elif self._is_echo(stream, role, text):
            yield Skipped(row.origin, "it repeats the row before it")
        elif role == "assistant":
            yield self.transcript.answer(text, self._place(row))
        else:
            self._session = self._session or f"codex-{fingerprint(text)}"
            self._prompts += 1
            prompt_id = f"{self._session}:{self._prompts}"
            yield from self.transcript.prompt(text, self._place(row), prompt_id)

    def _is_echo(self, stream: str, role: str, text: str) -> bool:
        last = self._last_said
        is_echo = last is not None and last[0] != stream and last[1:] == (role, text)
        self._last_said = None if is_echo else (stream, role, text)
        return is_echo

    def _place(self, row: Row) -> Place:
        at = self._times.read(row.fields.get("timestamp"), row.origin)
        return Place(row, self._session, at, self._about)


def _has_failed(output: object) -> bool | None:
    status = _EXIT_STATUS.search(text_of(output))
    return status[1] != "0" if status else None
