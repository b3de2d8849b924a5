"""Messages and tool calls in the shapes that chat APIs use.

OpenAI's Chat Completions and Responses, Anthropic's Messages, Gemini's contents, Bedrock's
Converse, LangChain's message dictionaries and the Vercel AI SDK's UI and model messages are read,
as are the JSON forms of our own `Message` and `Step`.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import msgspec

from wellworn.errors import InvalidInput
from wellworn.records import Message, Step

Fields: TypeAlias = Mapping[str, Any]

ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "gpt", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "audio_transcription", "refusal")
_MESSAGE_FIELDS = ("content", "text", "parts", "tool_calls", "function_call", "type")
_CALL_KEYS = ("functionCall", "function_call", "toolUse")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_TOOL_WORD = re.compile(r"tool|function|invocation|(?<![a-z])call", re.IGNORECASE)
_NOT_A_CALL = re.compile(r"^data-|approval|list_tools|reference")
DENIED = "Denied by the user."


def as_message(turn: object) -> Message | None:
    """A string, a `Message` or a chat message as a `Message`, if it says anything."""
    if hasattr(turn, "model_dump"):  # A reply object from a model's SDK.
        turn = turn.model_dump()
    if isinstance(turn, Message):
        return turn
    if isinstance(turn, str):
        return Message(turn)
    if isinstance(turn, Mapping):
        return to_message(turn)
    raise InvalidInput(f"A {type(turn).__name__} is not a string, a Message or a chat message.")


def to_message(fields: Fields) -> Message | None:
    """What was said in a chat message, or None if it is only tool traffic, thinking or media."""
    if not any(name in fields for name in _MESSAGE_FIELDS):
        raise InvalidInput(
            f"A message needs 'content' or 'text', and this one has only {list(fields)!r:.80}."
        )
    role = role_of(fields)
    text = text_of(_content(fields))
    if role == "tool" or fields.get("type") == "reasoning" or not text.strip():
        return None
    return Message(
        text,
        role=role,
        speaker=fields.get("speaker") or fields.get("name"),
        at=fields.get("at"),
        session=fields.get("session"),
        key=fields.get("key"),
        domain=fields.get("domain"),
        metadata=fields.get("metadata"),
    )


def role_of(fields: Fields) -> str | None:
    """The message's role under its usual name. An unfamiliar role is kept as it is."""
    role = fields.get("role")
    if role is None:
        return ROLES.get(str(fields.get("type")))
    return usual_role(str(role))


def usual_role(role: str) -> str:
    return ROLES.get(role.strip().lower(), role)


def text_of(content: object) -> str:
    """The words in a message's content: a string, a block, or a list of either."""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(_block_text, content)))
    return _block_text(content)


class StepCollector:
    """Pairs tool calls with their results, as a conversation is read message by message."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.unread: list[str] = []
        """What seemed to be tool work, and gave no step."""
        # Some providers reuse ids or give none, so results answer the oldest call first.
        self._unanswered: defaultdict[str, deque[int]] = defaultdict(deque)
        self._latest: dict[str, int] = {}

    def step_of(self, call_id: str) -> Step | None:
        return self.steps[self._latest[call_id]] if call_id in self._latest else None

    def settle(self, call_id: str, observation: str, outcome: bool | None) -> None:
        """Gives a call its result, in place of any earlier one."""
        waiting = self._unanswered[call_id]
        position = waiting.popleft() if waiting else self._latest.get(call_id)
        if position is not None:
            step = self.steps[position]
            self.steps[position] = replace(step, observation=observation, outcome=outcome)

    def read(self, fields: Fields) -> None:
        if isinstance(fields.get("action"), str):
            self.steps.append(Step.from_dict(fields))
            return
        fields = _unwrapped(fields)
        if role_of(fields) == "tool" and not any(map(_is_result, _blocks(fields))):
            self._answer(fields)
            return
        before = len(self.steps)
        for part in _parts(fields):
            self._read_part(part)
        if len(self.steps) == before:
            self.unread += map(repr, _unread_keys(fields))

    def _read_part(self, part: Fields) -> None:
        kind = str(part.get("type"))
        if kind.endswith(("tool_result", "_output")):
            self._answer(part)
        elif kind.endswith(("tool_use", "_call")):
            self._call(part, default_name=kind.removesuffix("_call"))
        elif _TOOL_WORD.search(kind) and not _NOT_A_CALL.search(kind):
            self.unread.append(repr(kind))

    def _call(self, call: Fields, default_name: str) -> None:
        given = _first(call, "arguments", "input", "args", "action", "parameters")
        self._unanswered[_call_id(call)].append(len(self.steps))
        self._latest[_call_id(call)] = len(self.steps)
        self.steps.append(Step(str(call.get("name") or default_name), arguments=_arguments(given)))
        if call.get("output") is not None:  # a hosted tool carries its own result
            self._answer(call)

    def _answer(self, result: Fields) -> None:
        waiting = self._unanswered[_call_id(result)]
        if not waiting:
            self.unread.append("a tool result without its call")
            return
        position = waiting.popleft()
        output = _first(result, "content", "output", "response", "tools")
        self.steps[position] = replace(
            self.steps[position], observation=_observation(output), outcome=_outcome(result)
        )


def _content(fields: Fields) -> object:
    return _first(fields, "content", "text", "parts")


def _first(fields: Fields, *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _block_text(block: object) -> str:
    if isinstance(block, Mapping):
        is_said = block.get("type") in _TEXT_BLOCKS and not block.get("thought")
        block = _first(block, "text", "refusal") if is_said else None
    return str(block) if isinstance(block, str | int | float) else ""


def _unwrapped(fields: Fields) -> Fields:
    """LangChain saves a message's fields under `data`, or under `kwargs` beside its class."""
    if isinstance(fields.get("data"), Mapping) and fields.get("type") in tuple(ROLES):
        return {**fields["data"], "type": fields["type"]}
    if fields.get("type") == "constructor" and isinstance(fields.get("kwargs"), Mapping):
        kind = "tool" if "tool_call_id" in fields["kwargs"] else "ai"
        return {**fields["kwargs"], "type": kind}
    return fields


def _parts(fields: Fields) -> Iterator[Fields]:
    """The message itself and everything in it that may be a tool call or a result."""
    yield from _plain_parts(fields) if "toolCallId" in fields and "role" not in fields else [fields]
    blocks = list(_blocks(fields))
    calls = list(
        _mappings(_first(fields, "tool_calls", "toolCalls") or fields.get("function_call"))
    )
    # LangChain repeats a provider's blocks in `tool_calls`, and the AI SDK in `toolInvocations`.
    repeated = {_call_id(call) for call in calls} - {""}
    yield from (block for block in blocks if _is_result(block) or _call_id(block) not in repeated)
    for call in calls:
        details = next(_mappings(_first(call, "function", "custom")), {})
        yield {"name": call.get("toolName"), **call, **details, "type": "tool_call"}
    seen = {_call_id(block) for block in blocks}
    for call in _mappings(fields.get("toolInvocations")):
        if _call_id(call) not in seen:
            yield from _sdk_parts({**call, "type": "dynamic-tool"})


def _blocks(fields: Fields) -> Iterator[Fields]:
    for name in ("content", "parts"):
        for block in _mappings(fields.get(name)):
            yield from _plain_parts(block)


def _plain_parts(block: Fields) -> Iterator[Fields]:
    """A block, with its calls and results in the one form that `StepCollector` reads."""
    if isinstance(block.get("toolInvocation"), Mapping):
        block = {**block["toolInvocation"], "type": "dynamic-tool"}
    if "toolCallId" in block and re.match(
        r"tool-(?!approval-)|dynamic-tool", str(block.get("type"))
    ):
        yield from _sdk_parts(block)
        return
    yield block
    for name in _CALL_KEYS:
        yield from ({**call, "type": "tool_call"} for call in _mappings(block.get(name)))
    for name in _RESULT_KEYS:
        yield from ({**result, "type": "tool_result"} for result in _mappings(block.get(name)))


def _sdk_parts(part: Fields) -> Iterator[Fields]:
    """The Vercel AI SDK's. A UI part has a state, and holds both the call and its result."""
    kind, state, id_ = str(part["type"]), part.get("state"), part.get("toolCallId")
    output, failed = _first(part, "output", "result"), part.get("isError")
    is_result = state is None and kind in ("tool-result", "tool-error")
    if not is_result:
        name = part.get("toolName") or kind.removeprefix("tool-")
        given = _first(part, "input", "args", "rawInput")
        yield {"type": "tool_call", "id": id_, "name": name, "input": given}
    wrapper = str(output.get("type")) if is_result and isinstance(output, Mapping) else ""
    approval = next(_mappings(part.get("approval")), {})
    if (
        state == "output-denied"
        or approval.get("approved") is False
        or wrapper == "execution-denied"
    ):
        reason = (output if wrapper else approval).get("reason") or ""
        output, failed = f"{DENIED} {reason}".strip(), True
    elif state == "output-error" or (kind == "tool-error" and is_result):
        output, failed = _first(part, "errorText", "error"), True
    elif wrapper in ("text", "json", "content", "error-text", "error-json") and "value" in output:
        output, failed = output["value"], wrapper.startswith("error") or None
    elif not is_result and state not in ("output-available", "result"):
        return
    output = "" if output is None else output
    yield {"type": "tool_result", "id": id_, "output": output, "is_error": failed}


def _is_result(part: Fields) -> bool:
    return str(part.get("type")).endswith("tool_result")


def _unread_keys(fields: Fields) -> list[str]:
    """Keys such as `tool_requests` that hold data, in a message from which no call was read."""
    if role_of(fields) in ("user", "system", "tool"):
        return []
    holders = [fields, *_mappings(fields.get("additional_kwargs"))]
    holders += [block for block in _blocks(fields) if "type" not in block]
    return [
        name
        for holder in holders
        for name, value in holder.items()
        if isinstance(name, str)
        and _TOOL_WORD.search(name)
        and name not in (*_RESULT_KEYS, "tools")
        if value and isinstance(value, Mapping | list | tuple)
    ]


def _mappings(value: object) -> Iterator[Fields]:
    items = value if isinstance(value, list | tuple) else [value]
    return (item for item in items if isinstance(item, Mapping))


def _call_id(part: Fields) -> str:
    return str(
        _first(part, "call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
        or ""
    )


def _arguments(given: object) -> dict[str, Any] | None:
    """Arguments come as an object or as its JSON. Anything else is the tool's one input."""
    parsed = given
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            parsed = msgspec.json.decode(given)
        except (ValueError, RecursionError):
            parsed = given
    if isinstance(parsed, Mapping):
        return dict(parsed) or None
    return {"input": parsed} if parsed else None


def _observation(output: object) -> str | None:
    if output is None or isinstance(output, str):
        return output
    if isinstance(output, list | tuple) and (text := text_of(output)):
        return text
    if (
        isinstance(output, list | tuple)
        and len(output) == 1
        and [*map(list, _mappings(output))] == [["json"]]
    ):
        output = output[0]["json"]  # Bedrock's wrapper.
    if any(block.get("type") in ("image", "input_image") for block in _mappings(output)):
        return "[image]"
    return json.dumps(output, ensure_ascii=False, default=str)


def _outcome(result: Fields) -> bool | None:
    if result.get("status") in ("error", "failed"):
        return False
    is_error = result.get("is_error")
    return not is_error if isinstance(is_error, bool) else None
