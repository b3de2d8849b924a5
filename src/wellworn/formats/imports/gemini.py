"""Gemini CLI's chats: one JSON object, or a log that writes a message again whenever it grows."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    Item,
    Row,
    Skipped,
    Timestamps,
    decoded,
    fingerprint,
    keyword,
    label,
    listed,
    mapping,
)
from wellworn.formats.imports.transcript import (
    BOOKKEEPING,
    NOTICE,
    REPEAT,
    Place,
    State,
    Transcript,
    typed_answers,
    without_tag,
)

_NOTICE = re.compile(
    r"\s*(?:<(?:\w+_context|state_snapshot|scratchpad)>|This is the Gemini CLI\. We are setting"
    r"|System: |Please continue\.\Z|I ran the following shell command:|Here is (?:the user's editor"
    r" context|a summary of changes in the user's editor))"
)
_AFTER_COMPACTION = re.compile(r"Got it\. Thanks for the (?:additional )?context!")
_KINDS_OF_PART = {
    *("text", "thought", "thoughtSignature", "functionCall", "functionResponse"),
    *("inlineData", "fileData", "executableCode", "codeExecutionResult"),
}
_FILES = "--- Content from referenced files ---"
_STEERING = re.compile(r"\s*User (?:steering update|hints):\s*<user_input>(.*?)</user_input>", re.S)
_PLAN_REJECTED = re.compile(
    r"Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored|\Z)", re.S
)
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_SHELL_HEADER = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?Output: (?:\(empty\))?", re.S)
_SHELL_FOOTER = re.compile(
    r"(Exit Code|Signal|Background PIDs|Process Group PGID|Error(?=: \(none)): (.*)"
)


class Gemini(Transcript):
    agent = "gemini"
    was_read_as_chat = True

    def __init__(self, times: Timestamps, state: State | None = None) -> None:
        super().__init__(times, state)
        self._seen: set[str] = set()

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        is_opening = "projectHash" in fields and "sessionId" in fields
        return is_opening or "$set" in fields or keyword(fields.get("type")) == "gemini"

    @staticmethod
    def directory(fields: Mapping[str, Any]) -> object:
        return next(iter(listed(fields.get("directories"))), None)

    def read_row(self, row: Row) -> Iterator[Item]:
        if "type" in row.fields:
            yield from self._message_row(row)
        elif "sessionId" in row.fields:
            self.state.session = label(row.fields["sessionId"])
            self.state.is_subagent = row.fields.get("kind") == "subagent"
            if not (messages := listed(row.fields.get("messages"))):
                yield Skipped(row.origin, BOOKKEEPING)
            for number, message in enumerate(messages, start=1):
                yield from self._message_row(Row(f"{row.origin}#{number}", mapping(message)))
        else:
            # These change the model's view of the past, and not what was said or done.
            yield self.unknown(row, next(iter(row.fields), ""), ("$set", "$patch", "$rewindTo"))

    def _message_row(self, row: Row) -> Iterator[Item]:
        fields, kind = row.fields, keyword(row.fields.get("type"))
        if kind not in ("user", "gemini", "model"):
            yield self.unknown(row, kind, ("info", "warning", "error"))
            return
        if fields.keys().isdisjoint(("content", "parts", "toolCalls")):
            yield self.not_understood(row, kind)
            return
        parts = listed(fields.get("content") or fields.get("parts"))
        place = self.place(row, fields.get("timestamp"))
        self.state.session = self.state.session or f"gemini-{fingerprint(text_of(parts))}"
        if any(isinstance(part, dict) and _KINDS_OF_PART.isdisjoint(part) for part in parts):
            yield self.not_understood(row, kind)
        if kind == "user":
            yield from self._typed(fields, parts, place)
            return
        text, calls = text_of(parts).strip(), listed(fields.get("toolCalls"))
        if text and not _AFTER_COMPACTION.fullmatch(text):
            yield from self.answer(text, place)
        elif not calls:
            yield Skipped(row.origin, NOTICE)
        for number, call in enumerate(map(mapping, calls)):
            yield from self._call(
                str(call.get("id") or f"{fields.get('id')} {number}"), call, place
            )

    def _typed(self, fields: Mapping[str, Any], parts: list[Any], place: Place) -> Iterator[Item]:
        own_id = label(fields.get("id")) or f"{place.at}:{fingerprint(text_of(parts))}"
        id_ = f"{self.state.session}:{own_id}"
        if id_ in self._seen:
            yield Skipped(place.origin, REPEAT)
            return
        self._seen.add(id_)
        steering = [found[1] for part in parts if (found := _STEERING.match(text_of(part)))]
        # What the user was shown is what they typed, before a command or an @file was expanded.
        shown = listed(fields.get("displayContent")) or parts
        texts = (without_tag(text_of(part), "hook_context") for part in shown)
        text = text_of([each for each in texts if not _NOTICE.match(each)])
        text = text.partition(_FILES)[0].strip()
        if steering:
            yield self.aside("\n".join(steering).strip().removeprefix("- "), place, id_)
        elif not text or any("functionResponse" in mapping(part) for part in parts):
            yield Skipped(place.origin, NOTICE)
        elif _BARE_COMMAND.fullmatch(text):
            yield self.command(text, place, id_)
        else:
            yield from self.prompt(text, place, id_)

    def _call(self, id_: str, call: Mapping[str, Any], place: Place) -> Iterator[Item]:
        if self.trace.step_of(id_) is None:
            yield from self.call(id_, call.get("name"), call.get("args"), place)
        status, output = call.get("status"), _output(call)
        if status == "cancelled":
            yield from self.refusal(id_, "", place)
        elif status == "success" and call.get("name") == "run_shell_command":
            output, exit_code = _shell_output(output)
            self.result(id_, output, exit_code=exit_code)
        elif status in ("success", "error"):
            self.result(id_, output, failed=status == "error")
        if call.get("name") == "ask_user":
            answers = mapping(mapping(decoded(output)).get("answers")).values()
            words = typed_answers(mapping(call.get("args")).get("questions"), answers)
            yield from self.words_about(id_, words, place)
        elif call.get("name") == "exit_plan_mode" and (feedback := _PLAN_REJECTED.match(output)):
            yield from self.refusal(id_, feedback[1], place)


def _output(call: Mapping[str, Any]) -> str:
    replies = (mapping(part).get("functionResponse") for part in listed(call.get("result")))
    response = mapping(mapping(next(filter(None, replies), None)).get("response"))
    output = response.get("error") or response.get("output") or response
    output = output or text_of(call.get("result")) or text_of(call.get("resultDisplay"))
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    text = without_tag(text, "hook_context").strip()
    return text.removeprefix("<untrusted_context>").removesuffix("</untrusted_context>").strip()


def _shell_output(text: str) -> tuple[str, int | None]:
    """What a command printed, and its exit code. Below the output, no code means 0."""
    if "\n" not in text:  # Its line breaks have been escaped twice.
        text = text.replace("\\n", "\n")
    lines, footer = _SHELL_HEADER.sub("", text).split("\n"), {}
    while lines and (found := _SHELL_FOOTER.fullmatch(lines[-1])) and found[1] not in footer:
        footer[found[1]] = found[2].strip()
        lines.pop()
    has_ended = text.startswith("Output: ") and "Signal" not in footer
    code = footer.get("Exit Code", "0" if has_ended else "")
    return "\n".join(lines), int(code) if re.fullmatch(r"-?\d{1,10}", code) else None
