"""Messages and tool calls in the shapes that chat APIs use.

OpenAI's Chat Completions and Responses, Anthropic's Messages, Gemini's contents and LangChain's
message dictionaries are read, as are the JSON forms of our own `Message` and `Step`.
"""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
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


def to_steps(messages: Iterable[Fields]) -> list[Step]:
    """The tool calls in `messages`, each with its result as the observation."""
    trace = Trace()
    for fields in messages:
        trace.read(fields)
    return trace.steps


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


class Trace:
    """Pairs tool calls with their results, as a conversation is read message by message."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        # Some providers reuse ids or give none, so results answer the oldest call first.
        self._unanswered: defaultdict[str, deque[int]] = defaultdict(deque)

    def read(self, fields: Fields) -> None:
        if isinstance(fields.get("action"), str):
            self.steps.append(Step.from_dict(fields))
        elif role_of(fields) == "tool":
            self._answer(fields)
        else:
            for part in _parts(fields):
                self._read_part(part)

    def _read_part(self, part: Fields) -> None:
        kind = str(part.get("type"))
        if kind.endswith(("tool_result", "_output")):
            self._answer(part)
        elif kind.endswith(("tool_use", "_call")):
            self._call(part, default_name=kind.removesuffix("_call"))

    def _call(self, call: Fields, default_name: str) -> None:
        given = _first(call, "arguments", "input", "args", "action")
        self._unanswered[_call_id(call)].append(len(self.steps))
        self.steps.append(Step(str(call.get("name") or default_name), arguments=_arguments(given)))
        if call.get("output") is not None:  # a hosted tool carries its own result
            self._answer(call)

    def _answer(self, result: Fields) -> None:
        waiting = self._unanswered[_call_id(result)]
        if not waiting:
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


def _parts(fields: Fields) -> Iterator[Fields]:
    """The message itself and everything in it that may be a tool call or a result."""
    yield fields
    for block in _mappings(_content(fields)):
        yield block
        for name in ("functionCall", "function_call"):
            yield from ({**call, "type": "tool_call"} for call in _mappings(block.get(name)))
        for name in ("functionResponse", "function_response"):
            yield from ({**result, "type": "tool_result"} for result in _mappings(block.get(name)))
    for call in _mappings(fields.get("tool_calls") or fields.get("function_call")):
        details = next(_mappings(_first(call, "function", "custom")), {})
        yield {**call, **details, "type": "tool_call"}


def _mappings(value: object) -> Iterator[Fields]:
    items = value if isinstance(value, list | tuple) else [value]
    return (item for item in items if isinstance(item, Mapping))


def _call_id(part: Fields) -> str:
    return str(_first(part, "call_id", "tool_call_id", "tool_use_id", "id") or "")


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
    if any(block.get("type") in ("image", "input_image") for block in _mappings(output)):
        return "[image]"
    return json.dumps(output, ensure_ascii=False, default=str)


def _outcome(result: Fields) -> bool | None:
    if result.get("status") in ("error", "failed"):
        return False
    is_error = result.get("is_error")
    return not is_error if isinstance(is_error, bool) else None
