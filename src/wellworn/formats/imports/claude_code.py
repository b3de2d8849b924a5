"""Claude Code's transcripts. Tool results and the harness's own notices come in user rows."""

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

AGENT = "claude-code"

_NOTICE = re.compile(
    r"\s*(?:<(?:local-command|command|bash|ide)[-_]|<(?:system-reminder|task-notification)>"
    r"|\[Request interrupted|Caveat: The messages below)"
)
_COMMAND_PART = re.compile(r"<command-(name|args)>([^<]*)")
_REMINDER = re.compile(r"<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>", re.S)
_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")


def recognises(fields: Mapping[str, Any]) -> bool:
    if "type" not in fields:
        return False
    is_turn = "role" in mapping(fields.get("message"))
    return is_turn or "sessionId" in fields or keyword(fields["type"]) in _BOOKKEEPING


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    reader = Reader(times)
    yield from each_row(rows, reader.read)
    yield from reader.transcript.finish()


class Reader:
    def __init__(self, times: Timestamps) -> None:
        self.transcript = Transcript(AGENT)
        self._times = times
        self._session: str | None = None
        self._is_subagent: bool | None = None

    def read(self, row: Row) -> Iterator[Item]:
        if reason := self._reason_to_skip(row.fields):
            yield Skipped(row.origin, reason)
            return
        message, place = row.fields["message"], self._place(row)
        content = message.get("content")
        blocks = content if isinstance(content, list) else [content]
        is_work = any(mapping(b).get("type") in ("tool_use", "tool_result") for b in blocks)
        is_user = keyword(row.fields["type"]) == "user"
        text = _typed_text(blocks) if is_user else text_of(blocks)
        if is_work:
            yield from self.transcript.work(message, place)
        if not text.strip():
            if not is_work:
                yield Skipped(row.origin, "it holds only thinking, media or a harness notice")
        elif is_user:
            yield from self._prompt(text, place)
        else:
            yield self.transcript.answer(text, place)

    def _prompt(self, text: str, place: Place) -> Iterator[Item]:
        uuid = label(place.row.fields.get("uuid")) or f"{place.at}:{fingerprint(text)}"
        # A resumed session repeats earlier rows under a new session id, with the same UUIDs.
        prompt_id = uuid if re.fullmatch(r"[\da-f-]{36}", uuid) else f"{place.session}:{uuid}"
        # A subagent's prompt was written by the main agent, and is no statement of the user's.
        role = "assistant" if self._is_subagent else "user"
        return self.transcript.prompt(text, place, prompt_id, role)

    def _reason_to_skip(self, fields: Mapping[str, Any]) -> str | None:
        is_turn = keyword(fields.get("type")) in ("user", "assistant")
        if not is_turn or not isinstance(fields.get("message"), Mapping):
            return "it is the harness's own bookkeeping"
        if any(map(fields.get, ("isMeta", "isCompactSummary", "isApiErrorMessage"))):
            return "it is a notice from the harness"
        is_sidechain = bool(fields.get("isSidechain"))
        if self._is_subagent is None:
            self._is_subagent = is_sidechain
        return "it belongs to a subagent" if is_sidechain and not self._is_subagent else None

    def _place(self, row: Row) -> Place:
        at = self._times.read(row.fields.get("timestamp"), row.origin)
        self._session = (
            label(row.fields.get("sessionId"))
            or self._session
            or f"{AGENT}-{fingerprint(text_of(row.fields['message'].get('content')))}"
        )
        return Place(row, self._session, at, row.fields)


def _typed_text(blocks: list[Any]) -> str:
    """What the user typed. A slash command counts only if it was given something to do."""
    typed = []
    for block in blocks:
        text = _REMINDER.sub("", text_of(block))
        if not _NOTICE.match(text):
            typed.append(text)
        elif (command := dict(_COMMAND_PART.findall(text))).get("args", "").strip():
            typed.append(f"{command.get('name', '')} {command['args']}")
    return text_of(typed)
