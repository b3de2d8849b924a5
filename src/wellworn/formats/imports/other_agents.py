"""The transcripts of Copilot CLI, Cursor and OpenClaw."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    Item,
    Row,
    Skipped,
    decoded,
    fingerprint,
    keyword,
    label,
    listed,
    mapping,
)
from wellworn.formats.imports.transcript import BOOKKEEPING, NOTICE, Place, Transcript, without_tag

_COPILOT_EVENT = re.compile(r"(?:session|user|assistant|tool|system|hook|subagent)\.\w+")
_COPILOT_SPEECH = ("user.message", "assistant.message")
_COPILOT_EXIT = re.compile(r"\n?<[\w: ]{0,60}with exit code (-?\d{1,10})>\s*\Z")
_COPILOT_REFUSAL = re.compile(r"The user rejected this tool call(?:.*? feedback: (.*))?", re.DOTALL)


class Copilot(Transcript):
    """A log of events. A subagent's are among them, and its steps join its parent's task."""

    agent = "copilot"

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        is_event = _COPILOT_EVENT.fullmatch(keyword(fields.get("type"))) is not None
        return is_event and isinstance(fields.get("data"), Mapping)

    @staticmethod
    def directory(fields: Mapping[str, Any]) -> object:
        return mapping(mapping(fields.get("data")).get("context")).get("cwd")

    def read_row(self, row: Row) -> Iterator[Item]:
        kind, data = keyword(row.fields.get("type")), mapping(row.fields.get("data"))
        if kind == "session.start":
            self.state.session = label(data.get("sessionId"))
        if kind in _COPILOT_SPEECH:
            yield from self._said(row, kind, data)
        elif kind == "tool.execution_start":
            id_ = data.get("toolCallId")
            yield from self.call(id_, data.get("toolName"), data.get("arguments"), self._place(row))
        elif kind == "tool.execution_complete":
            yield from self._ended(data, self._place(row))
        elif _COPILOT_EVENT.fullmatch(kind) and not kind.startswith("user."):
            yield Skipped(row.origin, BOOKKEEPING)
        else:
            yield self.unknown(row, kind)

    def _said(self, row: Row, kind: str, data: Mapping[str, Any]) -> Iterator[Item]:
        text = without_tag(text_of(data.get("content")), "system_notification").strip()
        is_added = data.get("source") not in (None, "", "user") or data.get(
            "isAutopilotContinuation"
        )
        if "content" not in data:
            yield self.not_understood(row, kind)
        elif row.fields.get("agentId") or data.get("parentToolCallId"):
            yield Skipped(row.origin, "it belongs to a subagent")
        elif not text or (kind == "user.message" and is_added):
            yield Skipped(row.origin, NOTICE)
        elif kind == "user.message":
            self.state.session = self.state.session or f"copilot-{fingerprint(text)}"
            id_ = f"{self.state.session}:{label(row.fields.get('id')) or fingerprint(text)}"
            yield from self.prompt(text, self._place(row), id_)
        else:
            yield from self.answer(text, self._place(row))

    def _ended(self, data: Mapping[str, Any], place: Place) -> Iterator[Item]:
        id_, error = data.get("toolCallId"), mapping(data.get("error"))
        output = text_of(error.get("message") or mapping(data.get("result")).get("content"))
        if error and (refusal := _COPILOT_REFUSAL.match(output)):
            yield from self.refusal(id_, refusal[1] or "", place)
        elif status := _COPILOT_EXIT.search(output):
            self.result(id_, output[: status.start()], exit_code=int(status[1]))
        else:
            self.result(id_, output, failed=data.get("success") is False)

    def _place(self, row: Row) -> Place:
        return self.place(row, row.fields.get("timestamp"))


_CURSOR_QUERY = re.compile(r"<user_query>((?:(?!<user_query>).)*?)</user_query>", re.DOTALL)
_CURSOR_CONTEXT = re.compile(r"\s*<(\w+_\w+)[ >].*</\w+_\w+>\s*\Z", re.DOTALL)


class Cursor(Transcript):
    """Its rows have no ids or times, and often no tool results."""

    agent = "cursor"
    was_read_as_chat = True

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        is_turn = fields.keys() == {"role", "message"}
        return is_turn and isinstance(mapping(fields["message"]).get("content"), list)

    def read_row(self, row: Row) -> Iterator[Item]:
        role = keyword(row.fields.get("role"))
        blocks = listed(mapping(row.fields.get("message")).get("content"))
        if role not in ("user", "assistant") or not blocks:
            yield self.unknown(row, row.fields.get("type") or role)
            return
        place, text = self.place(row, None), text_of(blocks).strip()
        work = [b for b in map(mapping, blocks) if b.get("type") in ("tool_use", "tool_result")]
        if role == "user":
            # An attached file comes before the query, and may itself have such tags in it.
            queries = _CURSOR_QUERY.findall(text)
            text = queries[-1].strip() if queries else "" if _CURSOR_CONTEXT.match(text) else text
        if text and role == "user":
            self.state.session = self.state.session or _cursor_session(row, text)
            self.state.prompts += 1
            id_ = f"{self.state.session}:{self.state.prompts}:{fingerprint(text)}"
            yield from self.prompt(text, place, id_, by_user="subagents/" not in row.origin)
        elif text:
            yield from self.answer(text, place)
        elif not work:
            yield self.wordless(row, blocks)
        if work:  # Calls have no ids, so each result answers the oldest.
            blocks = [{**block, "id": None, "tool_use_id": None} for block in work]
            yield from self.work({"role": role, "content": blocks}, place)


def _cursor_session(row: Row, opening: str) -> str:
    """Cursor names the file after the conversation."""
    named = re.search(r"([\da-f]{8}-[\da-f-]{27})\.jsonl", row.origin)
    return named[1] if named else f"cursor-{fingerprint(opening)}"


_OPENCLAW_HEADING = re.compile(r"^[\w ]+ \(untrusted[\w, ]*\):\n```json\n(.*?)\n```", re.S | re.M)
_OPENCLAW_EVENTS = re.compile(r"\A(?:System(?: \(untrusted\))?: .*\n*)+")
_OPENCLAW_NOTICE = re.compile(
    r"\[cron:|Read HEARTBEAT\.md|A new session was started via|Pre-compaction memory flush"
    r"|\[Queued (?:announce )?messages while agent was busy\]\s*\Z|<<<BEGIN_OPENCLAW_INTERNAL"
)
_OPENCLAW_DELEGATED = re.compile(r"(?:\[[^\]\n]*\] )?\[(?:Subagent Context|Inter-session message)")
_OPENCLAW_BOOKKEEPING = ("session", "custom", "custom_message", "compaction", "branch_summary")


class OpenClaw(Transcript):
    """Its gateway puts headings about the channel and the sender before what was typed."""

    agent = "openclaw"

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        kind = keyword(fields.get("type"))
        is_opening = kind == "session" and "id" in fields and "cwd" in fields
        return is_opening or (kind == "message" and "role" in mapping(fields.get("message")))

    def read_row(self, row: Row) -> Iterator[Item]:
        kind, message = keyword(row.fields.get("type")), mapping(row.fields.get("message"))
        if kind == "session":
            self.state.session = label(row.fields.get("id"))
        if kind != "message":
            yield self.unknown(row, kind, _OPENCLAW_BOOKKEEPING)
            return
        role, blocks = keyword(message.get("role")), listed(message.get("content"))
        place, text = self.place(row, row.fields.get("timestamp")), text_of(blocks).strip()
        if role == "toolresult":
            exit_code = mapping(message.get("details")).get("exitCode")
            failed = bool(message.get("isError"))
            self.result(message.get("toolCallId"), text, failed=failed, exit_code=exit_code or None)
        elif role not in ("user", "assistant") or "content" not in message:
            yield self.unknown(row, role, ("system", "custom", "bashexecution"))
        elif role == "user":
            yield from self._typed(row, message, text, place)
        else:
            calls = [block for block in map(mapping, blocks) if block.get("type") == "toolCall"]
            if text and text not in ("NO_REPLY", "HEARTBEAT_OK"):
                yield from self.answer(text, place)
            elif not calls:
                yield self.wordless(row, blocks)
            for call in calls:
                yield from self.call(call.get("id"), call.get("name"), call.get("arguments"), place)

    def _typed(
        self, row: Row, message: Mapping[str, Any], text: str, place: Place
    ) -> Iterator[Item]:
        about: dict[str, Any] = {}
        headings = list(_OPENCLAW_HEADING.finditer(text))
        for heading in headings:
            about = {**mapping(decoded(heading[1])), **about}
        if headings and not text.startswith("[Queued"):
            text = text[headings[0].start() :]
        text = _OPENCLAW_EVENTS.sub("", _OPENCLAW_HEADING.sub("", text).strip()).strip()
        if not text:
            yield self.wordless(row, listed(message["content"]))
            return
        source = mapping(message.get("provenance")).get("kind", "external_user")
        speaker = label(about.get("sender")) if about.get("is_group_chat") else None
        self.state.session = self.state.session or f"openclaw-{fingerprint(text)}"
        id_ = f"{self.state.session}:{label(row.fields.get('id')) or fingerprint(text)}"
        if _OPENCLAW_NOTICE.match(text):
            yield Skipped(row.origin, NOTICE)
            yield from self.end_turn()
        else:
            by_user = source == "external_user" and not _OPENCLAW_DELEGATED.match(text)
            yield from self.prompt(text, place, id_, by_user=by_user, speaker=speaker)
