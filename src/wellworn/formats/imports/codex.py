"""Codex's session files. Most write each message twice: as an event, and as a response item."""

import re
import shlex
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    Found,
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
)
from wellworn.records import Message

_ROW_TYPES = ("session_meta", "turn_context", "event_msg", "response_item")
_BOOKKEEPING = (*_ROW_TYPES, "compacted", "world_state", "reasoning", "additional_tools")
_EVENT_ROLES = {"user_message": "user", "agent_message": "assistant"}
# Prompts are keyed by their number, and the notices in this list have never been given one.
# Adding to it would renumber the prompts that stores already hold: add to `_NOTICE`.
_UNNUMBERED = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|permissions instructions|turn_context"
    r"|turn_aborted|user_shell_command|skill|/?image)\b|# AGENTS\.md instructions)"
)
_NOTICE = re.compile(
    r"\s*(?:<([a-z]+[_-][\w-]++)(?: [^>]*)?>.*</\1>\s*\Z|Another language model started to solve"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec))",
    re.DOTALL,
)
_INIT_OPENING = "Generate a file named AGENTS.md that serves as"
_EDITOR_CONTEXT = re.compile(r"\A\s*# \w.*?^## My request(?: for Codex)?:\s*", re.DOTALL | re.M)
_EXIT_STATUS = re.compile(r'(?:^Exit code:|^Process exited with code|"exit_code":) ?(-?\d+)', re.M)
_ANSWER_LABELS = re.compile(r"^(?:user_note: |(?:None of the above|Other)$)", re.M)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.M)
_SCRIPTED_COMMAND = re.compile(
    r'exec_command\(\s*\{[^{}]{0,300}?\bcmd"?\s*:\s*("(?>(?:[^"\\]++|\\.)*)")'
)


class Codex(Transcript):
    agent = "codex"

    def __init__(self, times: Timestamps, state: State | None = None) -> None:
        super().__init__(times, state)
        self._about: Mapping[str, Any] = {}
        self._last_said: tuple[str, str, str] | None = None
        self._last_prompt: str | None = None
        """The user's words, until the agent has acted on them."""
        self._doubted: tuple[str, Place] | None = None
        """The last message, if it looked like a notice. An event may yet show that it was typed."""
        self._early: str | None = None
        """The user's words, if their event has come before their response item."""
        self._scripts: dict[str, tuple[Mapping[str, Any], int]] = {}
        """Calls of the JavaScript `exec` tool, with the number of steps before each."""
        self._running: dict[str, str] = {}
        """The call that started each command that is still running, by its process."""
        self._ended: set[str] = set()

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        return "payload" in fields and keyword(fields.get("type")) in _ROW_TYPES

    @staticmethod
    def directory(fields: Mapping[str, Any]) -> object:
        return mapping(fields.get("payload")).get("cwd")

    def read_row(self, row: Row) -> Iterator[Item]:
        if self._is_inherited(row):
            deque(chain(self._row(row), self.end_turn()), maxlen=0)  # Its prompts have numbers.
            self.starts.clear()
            yield Skipped(row.origin, "it is a subagent's copy of its parent's conversation")
        else:
            yield from self._row(row)

    def _row(self, row: Row) -> Iterator[Item]:
        payload = mapping(row.fields.get("payload"))
        stream, kind = keyword(row.fields.get("type")), keyword(payload.get("type"))
        if stream == "session_meta":
            self._open(payload)
        if stream == "event_msg":
            yield from self._event(row, kind, payload)
        elif stream != "response_item":
            yield self.unknown(row, stream, _BOOKKEEPING)
        elif mapping(row.fields.get("metadata")).get("compaction_output"):
            yield Skipped(row.origin, NOTICE)
        elif kind == "message" and "content" in payload:
            yield from self._said(row, stream, keyword(payload.get("role")), payload)
        elif kind == "agent_message":
            yield from self._from_an_agent(row, payload)
        elif kind.endswith(("_call", "_output")):
            self._last_prompt = None
            yield from self._tool({**payload, "type": kind}, self._place(row))
        else:
            yield self.unknown(row, kind, _BOOKKEEPING)

    def _open(self, about: Mapping[str, Any]) -> None:
        """A fork may begin with a copy of its parent's file, which has its own opening row."""
        state, id_ = self.state, label(about.get("id"))
        if id_ and state.session not in (None, id_) and not state.prompts:
            state.parents += (id_,)
        elif id_ not in (state.session, *state.parents) or state.session is None:
            self._about, state.session, state.parents = about, id_, ()
            source = mapping(about.get("source"))
            state.is_subagent = "subagent" in source or "internal" in source

    def _is_inherited(self, row: Row) -> bool:
        number, first = row.fields.get("ordinal"), self._about.get("subagent_history_start_ordinal")
        return isinstance(number, int) and isinstance(first, int) and number < first

    def _event(self, row: Row, kind: str, payload: Mapping[str, Any]) -> Iterator[Item]:
        item = mapping(payload.get("item")) if kind == "item_completed" else {}
        if kind == "task_started":
            self._last_prompt = None
        if kind in _EVENT_ROLES and "message" in payload:
            said = {"content": payload["message"]}
            yield from self._said(row, "event_msg", _EVENT_ROLES[kind], said)
        elif kind in _EVENT_ROLES:
            yield self.not_understood(row, kind)
        elif item.get("type") == "UserMessage":
            yield from self._typed_item(row, item)
        elif item.get("type") == "AgentMessage" and (text := _item_text(item)):
            self._last_prompt = None
            yield from self.answer(text, self._place(row))
        elif item.get("type") == "CommandExecution":
            yield from self._command_ended(item.get("id"), item, self._place(row))
        elif kind == "exec_command_end":
            yield from self._command_ended(payload.get("call_id"), payload, self._place(row))
        elif item.get("type") in ("FileChange", "McpToolCall"):
            yield from self._scripted_call(item, self._place(row))
        else:
            yield Skipped(row.origin, BOOKKEEPING)

    # What was said

    def _said(self, row: Row, stream: str, role: str, said: Mapping[str, Any]) -> Iterator[Item]:
        parts = [text_of(block) for block in listed(said["content"])]
        text = text_of([part for part in parts if not _UNNUMBERED.match(part)]).strip()
        if role not in ("user", "assistant") or not text:
            yield self.wordless(row, listed(said["content"]))
        elif self._is_echo(stream, role, text):
            yield from self._after_all(text) if stream == "event_msg" else ()
            yield Skipped(row.origin, REPEAT)
        elif role == "assistant":
            self._last_prompt = None
            yield from self.answer(text, self._place(row))
        else:
            typed = text if stream == "event_msg" else _typed(parts, said)
            yield from self._numbered(row, text, typed)

    def _numbered(self, row: Row, text: str, typed: str) -> Iterator[Item]:
        state, place = self.state, self._place(row)
        state.session = state.session or f"codex-{fingerprint(text)}"
        state.prompts += 1
        early, self._early, self._doubted = self._early, None, None
        if text == early == self._last_prompt:
            yield Skipped(row.origin, REPEAT)
        elif typed:
            yield from self._prompt(typed, place)
        else:
            self._doubted = (text, place)
            state.turn = f"{self.agent}:{state.session}:{state.prompts}"
            yield Skipped(row.origin, NOTICE)

    def _prompt(self, text: str, place: Place, id_: object = None) -> Iterator[Item]:
        self._last_prompt = text
        text = _EDITOR_CONTEXT.sub("", text, count=1)
        text = "/init" if text.startswith(_INIT_OPENING) else text
        if text.strip():
            yield from self.prompt(text, place, f"{self.state.session}:{id_ or self.state.prompts}")

    def _after_all(self, typed: str) -> Iterator[Item]:
        doubted, self._doubted = self._doubted, None
        if doubted and doubted[0] == typed:
            yield from self._prompt(*doubted)

    def _typed_item(self, row: Row, item: Mapping[str, Any]) -> Iterator[Item]:
        """It usually follows the response item with the same words."""
        text = _item_text(item)
        yield from self._after_all(text)
        if self._last_prompt is None and text:
            self._early = text
            id_ = item.get("id") or f"{row.fields.get('timestamp')}:{fingerprint(text)}"
            yield from self._prompt(text, self._place(row), id_)
        else:
            yield Skipped(row.origin, REPEAT)

    def _from_an_agent(self, row: Row, message: Mapping[str, Any]) -> Iterator[Item]:
        """A subagent's task. Its words are usually encrypted, which leaves only its name."""
        heading, _, task = text_of(message.get("content")).partition("Payload:")
        if self.state.is_subagent and "NEW_TASK" in heading:
            task = task.strip() or f"Subagent task {message.get('recipient')}"
            id_ = f"{self.state.session}:{message.get('id') or fingerprint(task)}"
            yield from self.unworded_prompt(task, self._place(row), id_)
        else:
            yield Skipped(row.origin, "it is a message between agents")

    def _is_echo(self, stream: str, role: str, text: str) -> bool:
        last = self._last_said
        is_echo = last is not None and last[0] != stream and last[1:] == (role, text)
        self._last_said = None if is_echo else (stream, role, text)
        return is_echo

    # What was done

    def _tool(self, event: Mapping[str, Any], place: Place) -> Iterator[Item]:
        id_, output = str(event.get("call_id")), text_of(event.get("output"))
        if event["type"] == "custom_tool_call" and event.get("name") == "exec":
            self._scripts[id_] = (event, len(self.trace.steps))
        elif id_ in self._scripts:
            yield from self._script_ended(*self._scripts.pop(id_), event, place)
        elif id_ in self._ended:
            self._ended.remove(id_)
        else:
            status = _EXIT_STATUS.search(output)
            yield from self.work({**event, "is_error": status and status[1] != "0"}, place)
            if running := _STILL_RUNNING.search(output[:300]):
                self._running.setdefault(running[1], id_)
            elif status and (started := self._awaited_by(id_)):
                self.result(started, output, failed=status[1] != "0")
                self.result(id_, "")
            elif (step := self.trace.step_of(id_)) and step.action == "request_user_input":
                given = mapping(mapping(decoded(output)).get("answers")).values()
                answers = [a for each in given for a in listed(mapping(each).get("answers"))]
                words = typed_answers(mapping(step.arguments).get("questions"), answers)
                yield from self.words_about(id_, _ANSWER_LABELS.sub("", words), place)

    def _awaited_by(self, id_: str) -> str | None:
        """The slow command that this call waited for, and whose exit code it has."""
        arguments = mapping(step.arguments) if (step := self.trace.step_of(id_)) else {}
        return self._running.pop(str(arguments.get("session_id")), None)

    def _command_ended(self, id_: object, end: Mapping[str, Any], place: Place) -> Iterator[Item]:
        if self.trace.step_of(str(id_)) is None:
            yield from self.call(id_, "exec_command", {"cmd": _line(end.get("command"))}, place)
        self._ended.add(str(id_))
        self._running.pop(str(end.get("process_id")), None)
        if end.get("status") == "declined":
            yield from self.refusal(id_, "", place)
        else:
            output = end.get("aggregated_output") or text_of([end.get("stdout"), end.get("stderr")])
            failed = end.get("status") == "failed" or None
            self.result(id_, str(output), failed=failed, exit_code=end.get("exit_code"))

    def _scripted_call(self, item: Mapping[str, Any], place: Place) -> Iterator[Item]:
        """An edit or an MCP call. If a script made it, this event is all that tells of it."""
        id_, status = str(item.get("id")), item.get("status")
        if self.trace.step_of(id_):
            yield Skipped(place.origin, REPEAT)
            return
        calls: list[tuple[str, object]] = [
            ("apply_patch", {"file_path": path, **mapping(change)})
            for path, change in mapping(item.get("changes")).items()
        ]
        if "tool" in item:
            calls = [(f"mcp__{item.get('server')}__{item['tool']}", item.get("arguments"))]
        streams = [
            item.get("stdout"),
            item.get("stderr"),
            mapping(item.get("error")).get("message"),
        ]
        output = text_of([*streams, *listed(mapping(item.get("result")).get("content"))])
        for name, arguments in calls:
            yield from self.call(id_, name, arguments, place)
            if status == "declined":
                yield from self.refusal(id_, "", place)
            else:
                self.result(id_, output, failed=status == "failed")

    def _script_ended(
        self, call: Mapping[str, Any], before: int, end: Mapping[str, Any], place: Place
    ) -> Iterator[Item]:
        """Events have usually told what the script ran. If not, its text and output may."""
        if len(self.trace.steps) > before:
            return
        commands = _SCRIPTED_COMMAND.findall(str(call.get("input")))
        printed = (mapping(decoded(text_of(block))) for block in listed(end.get("output")))
        results = [result for result in printed if "exit_code" in result]
        if commands and len(commands) == len(results):
            for command, result in zip(commands, results, strict=True):
                line = decoded(command) or command[1:-1]
                yield from self.call(call.get("call_id"), "exec_command", {"cmd": line}, place)
                output = text_of(result.get("output"))
                self.result(call.get("call_id"), output, exit_code=result["exit_code"])
        else:
            failed = text_of(end.get("output")).startswith("Script failed") or None
            yield from self.work(call, place)
            yield from self.work({**end, "is_error": failed}, place)

    def _place(self, row: Row) -> Place:
        return self.place(row, row.fields.get("timestamp"), self._about)

    def with_twins(self, found: Found) -> Found:
        """Nothing marks where a fork's copy of its parent ends. The store shows what it has."""
        own, content = f"{self.agent}:{self.state.session}:", found.content
        place = (content.key or "").removeprefix(own)
        if isinstance(content, Message) and self.state.is_subagent and place.isdigit():
            content = replace(content, role="user")
        twins = (
            Found(found.origin, replace(content, session=parent, key=f"codex:{parent}:{place}"))
            for parent in self.state.parents
        )
        return replace(found, twins=tuple(twins))


def _typed(parts: list[str], message: Mapping[str, Any]) -> str:
    """Recent releases label each part. In older files, a notice is known by its look."""
    labels = mapping(message.get("internal_chat_message_metadata_passthrough"))
    kinds = listed(labels.get("content_item_kinds"))
    if len(kinds) != len(parts):
        kinds = ["unknown"] * len(parts)
    typed = [
        part
        for part, kind in zip(parts, kinds, strict=True)
        if kind == "user.text" or (kind == "unknown" and not _NOTICE.match(part))
        if not _UNNUMBERED.match(part)
    ]
    return text_of(typed).strip()


def _item_text(item: Mapping[str, Any]) -> str:
    return text_of([mapping(block).get("text") for block in listed(item.get("content"))]).strip()


def _line(command: object) -> str:
    """The line that the model wrote, without the shell that Codex put around it."""
    words = [str(word) for word in listed(command)]
    if len(words) == 1 or (len(words) > 2 and words[-2].lower() in ("-lc", "-c", "-command")):
        return words[-1]
    return shlex.join(words)
