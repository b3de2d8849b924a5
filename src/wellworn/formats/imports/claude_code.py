"""Claude Code's transcripts. Tool results and the harness's own notices come in user rows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    Item,
    Row,
    Skipped,
    fingerprint,
    keyword,
    label,
    listed,
    mapping,
)
from wellworn.formats.imports.transcript import (
    BOOKKEEPING,
    Place,
    Transcript,
    typed_answers,
    without_tag,
)

_NOTICE = re.compile(
    r"\s*(?:<(?:local-command|command|bash|ide)[-_]|<(?:system-reminder|task-notification)>"
    r"|<user-prompt-submit-hook>|\[Request interrupted|Caveat: The messages below"
    r"|This session is being continued from a previous conversation)"
)
_FROM_AN_AGENT = re.compile(
    r"\s*<(?:teammate-message|agent-message|cross-session-message|channel)\b"
)
_COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)(?:</command-\1>|\Z)", re.DOTALL)
_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied)"
    r"(?:.{0,400}?[Tt]he user said:\s*(?P<words>.*))?",
    re.DOTALL,
)
# After the user's words the harness may add a note of its own.
_NOTE = re.compile(r"\n\nNote: The user's next message may contain.*", re.DOTALL)
_OPENINGS = ("summary", "file-history-snapshot", "queue-operation")
_BOOKKEEPING = {
    *_OPENINGS,
    *("attachment", "system", "progress", "last-prompt", "custom-title", "ai-title"),
    *("api-request", "api-request-blob", "api-request-shape", "call-started"),
}


class ClaudeCode(Transcript):
    agent = "claude-code"

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        if "type" not in fields:
            return False
        is_turn = "role" in mapping(fields.get("message"))
        return is_turn or "sessionId" in fields or keyword(fields["type"]) in _OPENINGS

    def read_row(self, row: Row) -> Iterator[Item]:
        fields, kind = row.fields, keyword(row.fields.get("type"))
        attachment = mapping(fields.get("attachment"))
        if kind == "attachment" and attachment.get("type") == "queued_command":
            yield self._queued(row, attachment)
        elif kind not in ("user", "assistant"):
            yield self.unknown(row, kind, _BOOKKEEPING)
        elif "content" not in mapping(fields.get("message")):
            yield self.not_understood(row, kind)
        elif any(map(fields.get, ("isMeta", "isCompactSummary", "isApiErrorMessage"))):
            yield Skipped(row.origin, "it is a notice from the harness")
        else:
            yield from self._turn_row(row, fields["message"], is_user=kind == "user")

    def _turn_row(self, row: Row, message: Mapping[str, Any], is_user: bool) -> Iterator[Item]:
        blocks = listed(message["content"])
        place = self._place(row, text_of(blocks))
        is_sidechain = bool(row.fields.get("isSidechain"))
        if self.state.is_subagent is None:
            self.state.is_subagent = is_sidechain
        is_work = any(mapping(b).get("type") in ("tool_use", "tool_result") for b in blocks)
        if is_work:
            yield from self.work(message, place)
            yield from self._words_in_results(row.fields, blocks, place)
        text = _typed_text(blocks) if is_user else text_of(blocks)
        if is_sidechain and not self.state.is_subagent:
            # Early releases kept a subagent's rows among its parent's. Its steps join the task.
            if not is_work:
                yield Skipped(row.origin, "it belongs to a subagent")
        elif not text.strip():
            if not is_work:
                yield self._wordless(row, blocks, place, is_user)
        elif is_user:
            by_user = _is_from_a_person(row.fields) and not _FROM_AN_AGENT.match(text)
            yield from self.prompt(text, place, self._id(row, text, place), by_user=by_user)
        else:
            yield from self.answer(text, place)

    def _wordless(self, row: Row, blocks: list[Any], place: Place, is_user: bool) -> Skipped:
        text = text_of(blocks).lstrip() if is_user else ""
        if text.startswith("<command-") and (name := dict(_COMMAND_PART.findall(text)).get("name")):
            return self.command(name, place, self._id(row, name, place))
        if text.startswith("<local-command-"):
            self.end_command()
        return self.wordless(row, blocks)

    def _queued(self, row: Row, attachment: Mapping[str, Any]) -> Item:
        """The same queue delivers background tasks' results, and other agents' messages."""
        text = _typed_text(listed(attachment.get("prompt")))
        is_typed = attachment.get("commandMode", "prompt") == "prompt" and (
            _is_from_a_person(attachment) and _is_from_a_person(row.fields)
        )
        is_for_subagent = row.fields.get("isSidechain") and not attachment.get("origin")
        if not is_typed or is_for_subagent or not text.strip() or _FROM_AN_AGENT.match(text):
            return Skipped(row.origin, BOOKKEEPING)
        place = self._place(row, text)
        return self.aside(text, place, self._id(row, text, place))

    def _words_in_results(
        self, fields: Mapping[str, Any], blocks: list[Any], place: Place
    ) -> Iterator[Item]:
        """What the user typed in refusing a call, or in answer to the agent's questions."""
        details = mapping(fields.get("toolUseResult"))
        # A tool that ran could print anything, even the harness's sentence for a refusal.
        has_run = mapping(fields.get("permissionDecision")).get("decision") == "accept"
        for block in map(mapping, blocks):
            id_ = block.get("tool_use_id")
            if block.get("type") != "tool_result":
                continue
            step = self.trace.step_of(str(id_))
            if step and step.action == "AskUserQuestion" and "answers" in details:
                answers = mapping(details["answers"]).values()
                words = typed_answers(details.get("questions"), answers)
                yield from self.words_about(id_, words, place)
            elif block.get("is_error") and not has_run:
                text = without_tag(text_of(block.get("content")), "system-reminder").strip()
                text = _NOTE.sub("", text)
                if refusal := _REFUSAL.match(text):
                    yield from self.words_about(id_, refusal["words"] or "", place)
                elif fields.get("holdsPersonsWords"):
                    yield from self.refusal(id_, text, place)

    def _id(self, row: Row, text: str, place: Place) -> str:
        uuid = label(row.fields.get("uuid")) or f"{place.at}:{fingerprint(text)}"
        # A resumed session repeats earlier rows under a new session id, with the same UUIDs.
        return uuid if re.fullmatch(r"[\da-f-]{36}", uuid) else f"{self.state.session}:{uuid}"

    def _place(self, row: Row, text: str) -> Place:
        place = self.place(row, row.fields.get("timestamp"))
        named = label(row.fields.get("sessionId")) or self.state.session
        self.state.session = named or f"{self.agent}-{fingerprint(text)}"
        return place


def _is_from_a_person(fields: Mapping[str, Any]) -> bool:
    return mapping(fields.get("origin")).get("kind", "human") == "human" and not fields.get(
        "isMeta"
    )


def _typed_text(blocks: list[Any]) -> str:
    """What the user typed. A slash command counts only if it was given something to do."""
    typed = []
    for block in blocks:
        text = without_tag(text_of(block), "system-reminder")
        if not _NOTICE.match(text):
            typed.append(text)
        elif text.lstrip().startswith("<command-"):
            command = dict(_COMMAND_PART.findall(text))
            if command.get("args", "").strip():
                typed.append(f"{command.get('name', '')} {command['args']}")
    return text_of(typed)
