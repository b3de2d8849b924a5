"""What coding agents' transcripts share: a prompt and the work that follows it is one run.

Each format's reader is a `Transcript` that says what its rows mean. Keys are made of a
transcript's own ids and words, so that reading it again adds nothing. They must never change:
stores hold records, and tombstones, under the keys that earlier releases made.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any, ClassVar

import msgspec

from wellworn.formats.chat import DENIED, StepCollector
from wellworn.formats.imports import messages
from wellworn.formats.imports.items import (
    Ending,
    Found,
    Item,
    NotUnderstood,
    Row,
    Run,
    Skipped,
    Timestamps,
    each_row,
    fingerprint,
    listed,
)
from wellworn.records import Message, Step
from wellworn.text.markers import strip_contexts
from wellworn.text.secrets import mask

BOOKKEEPING = "it is the harness's own bookkeeping"
NOTICE = "it holds only thinking, media or a harness notice"
REPEAT = "it repeats an earlier row"
_PAUSED = "capture was paused"

# A transcript holds whole files and build logs. Memory keeps how each began and ended.
_KEPT_CHARS = 2000
_KIND_OF_SPEECH = re.compile(r"(?i)(?<![a-z])(?:user|human|assistant|message|tool.?(?:call|res))")
# An editor that asks for permission supplies its own sentence when the user typed nothing.
_ABOUT_THE_USER = re.compile(
    r"(?i)(?:the )?user (?:has )?(?:refused|denied|rejected|declined|cancel|chose|did)"
    r"|(?:[\w']+ ){0,4}(?:denied|rejected|cancell?ed|aborted)(?: by (?:the )?user)?\.?\Z"
)
_WHOLE_NUMBER = re.compile(r"(-?\d{1,10})(?:\.0)?")
_NO_WORDS = re.compile(r"thinking|reasoning|image|audio|document|file|tool")
_PROSE = re.compile(r"\w+ \w+ \w")


class State(msgspec.Struct, omit_defaults=True):
    """What a reader needs to go on from the middle of a transcript. It holds no one's words."""

    format: str = ""
    session: str | None = None
    is_subagent: bool | None = None
    turn: str | None = None
    """The key that the keys of replies start with."""
    prompts: int = 0
    """How many there have been, in a format whose prompts have no ids."""
    parents: tuple[str, ...] = ()
    """The conversations that this one was forked from."""


@dataclass(frozen=True)
class Place:
    """Where and when a row was written."""

    origin: str
    at: str | None
    fields: Mapping[str, Any]
    """Where `scope_by` looks for its field."""
    before: State
    """The reader's state when it came to this row."""


@dataclass
class _Turn:
    prompt: str
    key: str
    place: Place
    session: str | None
    trace: StepCollector = field(default_factory=StepCollector)
    replies: set[str] = field(default_factory=set)
    asked: bool = False


class Transcript:
    """Builds messages and runs from the events that a subclass finds in each row."""

    agent: ClassVar[str]
    was_read_as_chat: ClassVar[bool] = False
    """Releases that did not know the format stored its rows as plain messages, without keys."""

    def __init__(self, times: Timestamps, state: State | None = None) -> None:
        self.state = state or State(self.agent)
        self.starts: list[tuple[Place, str]] = []
        """Each prompt so far. A later reading can start at any of them."""
        self.paused: Sequence[tuple[float, float]] = ()
        """Periods, in Unix time, of which nothing is kept."""
        self._times, self._before = times, self.state
        self._read_as_chat = messages.row_reader(times)
        self._as_chat: dict[str, Found] = {}
        self._turn: _Turn | None = None
        self._command: tuple[str, Place, str] | None = None
        self._unknown: Counter[str] = Counter()
        self._unknown_speech: Counter[str] = Counter()

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        raise NotImplementedError

    @staticmethod
    def directory(fields: Mapping[str, Any]) -> object:
        """The agent's working directory, if this row gives it."""
        return fields.get("cwd")

    def read_row(self, row: Row) -> Iterator[Item]:
        raise NotImplementedError

    def with_twins(self, found: Found) -> Found:
        """Adds the other forms in which a store may already hold it."""
        twin = self._as_chat.get(found.origin) if isinstance(found.content, Message) else None
        return replace(found, twins=(twin,)) if twin else found

    @classmethod
    def read(cls, rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
        return cls(times).items(rows)

    def items(self, rows: Iterable[Row | Skipped]) -> Iterator[Item]:
        last, has_found = None, False
        for last in chain(each_row(rows, self._read), self.end_turn()):
            has_found |= isinstance(last, Found)
            yield self.with_twins(last) if isinstance(last, Found) else last
        # Harnesses often add kinds of bookkeeping, which are no cause for alarm by themselves.
        if last and (lost := self._unknown_speech or (not has_found and self._unknown)):
            kinds = ", ".join(
                f"{count} of type {kind!r:.40}" for kind, count in lost.most_common(3)
            )
            yield NotUnderstood(
                last.origin.rpartition(":")[0] or "transcript",
                f"this {self.agent} transcript has rows that were not understood ({kinds}), so "
                "part of the conversation may be missing; a newer Wellworn may read it",
            )

    def _read(self, row: Row) -> Iterator[Item]:
        self._before = msgspec.structs.replace(self.state)
        if self.was_read_as_chat:
            plain = each_row([row], self._read_as_chat)
            self._as_chat = {item.origin: item for item in plain if isinstance(item, Found)}
        return self.read_row(row)

    def place(self, row: Row, time: object, about: Mapping[str, Any] | None = None) -> Place:
        at = self._times.read(time, row.origin)
        return Place(row.origin, at, row.fields if about is None else about, self._before)

    def unknown(self, row: Row, kind: object, known: Collection[str] = ()) -> Skipped:
        """Passes over a row that the reader has no use for, and notes it if its kind is new."""
        kind = str(kind)
        if kind not in known:
            if _KIND_OF_SPEECH.search(kind) or _has_speaker(row.fields):
                return self.not_understood(row, kind)
            if _has_prose(row.fields):
                self._unknown[kind] += 1
        return Skipped(row.origin, BOOKKEEPING)

    def wordless(self, row: Row, blocks: Iterable[object], known: Collection[str] = ()) -> Skipped:
        """Passes over a message that gave no words, and notes it if it should have."""
        for block in (each for each in blocks if isinstance(each, Mapping)):
            kind = str(block.get("type"))
            has_lost_text = kind.endswith("text") and "text" not in block
            is_new = kind not in known and not _NO_WORDS.search(kind) and "text" not in block
            if has_lost_text or is_new:
                return self.not_understood(row, kind)
        return Skipped(row.origin, NOTICE)

    def not_understood(self, row: Row, kind: object) -> Skipped:
        self._unknown_speech[str(kind)] += 1
        return Skipped(row.origin, "it is in a form that this release does not understand")

    # What was said

    def prompt(
        self, text: str, place: Place, id_: str, *, by_user: bool = True, speaker: str | None = None
    ) -> Iterator[Item]:
        """Starts a turn. A prompt that another agent wrote is stored as an assistant's."""
        by_user = by_user and not self.state.is_subagent
        self._command = None
        is_paused = self._is_paused(place)
        yield from self.end_turn(reply=text if by_user and not is_paused else "")
        self.state.turn = key = f"{self.agent}:{id_}"
        self._turn = None if is_paused else _Turn(text, key, place, self.state.session)
        self.starts.append((place, text if by_user else ""))
        yield self._message(text, "user" if by_user else "assistant", key, place, speaker)

    def unworded_prompt(self, name: str, place: Place, id_: str) -> Iterator[Item]:
        """Starts a turn that has only a name. Replies stay keyed by the last worded prompt."""
        turn = self.state.turn
        yield from self.prompt(name, place, id_)
        self.state.turn = turn

    def command(self, name: str, place: Place, id_: str) -> Skipped:
        """A bare slash command, which starts a turn only if the agent goes to work on it."""
        self._command = (name, place, id_)
        return Skipped(place.origin, NOTICE)

    def end_command(self) -> None:
        """The harness has dealt with the command by itself."""
        self._command = None

    def aside(self, text: str, place: Place, id_: str) -> Item:
        """What the user typed while the agent worked, or in refusing a call. The turn goes on."""
        return self._message(text, "user", f"{self.agent}:{id_}", place)

    def answer(self, text: str, place: Place) -> Iterator[Item]:
        yield from self._start_command()
        turn = self.state.turn or f"{self.agent}:{self.state.session}"
        key = f"{turn}:{fingerprint(text)}"
        if self._turn:
            self._turn.asked = "?" in text.strip().rpartition("\n")[2]
            if key in self._turn.replies:
                yield Skipped(place.origin, REPEAT)
                return
            self._turn.replies.add(key)
        yield self._message(text, "assistant", key, place)

    # What was done

    @property
    def trace(self) -> StepCollector:
        return self._turn.trace if self._turn else StepCollector()

    def work(self, event: Mapping[str, Any], place: Place) -> Iterator[Item]:
        """A tool call or its result, in any shape that `StepCollector` reads."""
        yield from self._start_command()
        if self._turn is None:
            yield Skipped(place.origin, "it is tool work that follows no prompt")
        elif self._is_paused(place):
            yield Skipped(place.origin, _PAUSED)
        else:
            self._turn.asked = False
            self._turn.trace.read(event)

    def call(self, id_: object, name: object, arguments: object, place: Place) -> Iterator[Item]:
        return self.work({"type": "tool_call", "id": id_, "name": name, "input": arguments}, place)

    def result(
        self, id_: object, output: str, *, failed: bool | None = None, exit_code: object = None
    ) -> None:
        """How a call ended. Every harness's exit code is written in one way, above the output."""
        output = strip_contexts(output)
        if code := _WHOLE_NUMBER.fullmatch(str(exit_code)):
            failed = int(code[1]) != 0
            output = f"Exit code {code[1]}\n{output}".rstrip() if failed else output
        self.trace.settle(str(id_ or ""), output, None if failed is None else not failed)

    def refusal(self, id_: object, words: str, place: Place) -> Iterator[Item]:
        """The user did not let a call run, and may have said why."""
        words = "" if _ABOUT_THE_USER.match(words) else words
        self.result(id_, f"{DENIED} {words}".strip(), failed=True)
        yield from self.words_about(id_, words, place)

    def words_about(self, call_id: object, words: str, place: Place) -> Iterator[Item]:
        if words.strip():
            turn = (self.state.turn or f"{self.state.session}").removeprefix(f"{self.agent}:")
            yield self.aside(words, place, f"{turn}:said:{fingerprint(f'{call_id} {words}')}")

    def _start_command(self) -> Iterator[Item]:
        if self._command:
            yield from self.unworded_prompt(*self._command)

    def end_turn(self, reply: str = "") -> Iterator[Item]:
        """Ends the turn under way. `reply` is what the user said next."""
        turn, self._turn = self._turn, None
        if turn is None:
            return
        run = Run(
            clipped(turn.prompt),
            steps=[shortened(step) for step in turn.trace.steps],
            agent=self.agent,
            at=turn.place.at,
            session=turn.session,
            key=f"{turn.key}:work",
            metadata={"source": self.agent},
        )
        yield Found(turn.place.origin, run, turn.place.fields, ending=Ending(reply, turn.asked))

    def _message(
        self, text: str, role: str, key: str, place: Place, speaker: str | None = None
    ) -> Item:
        if self._is_paused(place):
            return Skipped(place.origin, _PAUSED)
        message = Message(
            text.strip(),
            role=role,
            speaker=speaker,
            at=place.at,
            session=self.state.session,
            key=key,
            metadata={"source": self.agent},
        )
        return Found(place.origin, message, place.fields)

    def _is_paused(self, place: Place) -> bool:
        at = self.paused and place.at and datetime.fromisoformat(place.at).timestamp()
        return isinstance(at, float) and any(start <= at <= end for start, end in self.paused)


def without_tag(text: str, name: str) -> str:
    """Removes each `<name>…</name>`, in which a harness adds its own text to someone else's."""
    return re.sub(rf"<{name}>(?:(?!<{name}>).)*?</{name}>", "", text, flags=re.DOTALL)


def typed_answers(questions: object, answers: Iterable[object]) -> str:
    """The answers to an agent's questions that the user wrote, and did not just pick."""
    options = (
        o for q in listed(questions) if isinstance(q, dict) for o in listed(q.get("options"))
    )
    offered = {str(option.get("label")) for option in options if isinstance(option, dict)}
    given = (answer for answer in answers if isinstance(answer, str) and answer not in offered)
    return "\n".join(answer for answer in given if not offered.issuperset(answer.split(", ")))


def _has_speaker(value: object, depth: int = 2) -> bool:
    if not isinstance(value, Mapping):
        return False
    is_spoken = value.get("role") in ("user", "assistant", "model")
    return is_spoken or (depth > 0 and any(_has_speaker(v, depth - 1) for v in value.values()))


def _has_prose(value: object, depth: int = 5) -> bool:
    if isinstance(value, str):
        return bool(_PROSE.search(value[:200]))
    inner = list(value.values()) if isinstance(value, Mapping) else value
    return depth > 0 and isinstance(inner, list) and any(_has_prose(v, depth - 1) for v in inner)


def shortened(step: Step) -> Step:
    arguments = step.arguments and {
        name: clipped(str(value)) if len(str(value)) > _KEPT_CHARS else value
        for name, value in step.arguments.items()
    }
    observation = step.observation and clipped(step.observation)
    return replace(step, observation=observation, arguments=arguments)


def clipped(text: str) -> str:
    if len(text) <= _KEPT_CHARS:
        return text
    # Masked first, or a cut could leave half a credential that is no longer recognised.
    text = mask(strip_contexts(text))
    half = _KEPT_CHARS // 2
    return f"{text[:half]}\n[…]\n{text[-half:]}" if len(text) > _KEPT_CHARS else text
