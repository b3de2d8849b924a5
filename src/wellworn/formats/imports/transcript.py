"""What coding agents' transcripts share: a prompt and the work that follows it is one run."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from wellworn.formats.chat import Trace
from wellworn.formats.imports.items import Ending, Found, Item, Row, Run, Skipped
from wellworn.records import Message, Step
from wellworn.text.markers import strip_contexts
from wellworn.text.secrets import mask

# A transcript holds whole files and build logs. Memory keeps how each began and ended.
_KEPT_CHARS = 2000


@dataclass(frozen=True)
class Place:
    """Where and when a row was written."""

    row: Row
    session: str | None
    at: str | None
    fields: Mapping[str, Any]


@dataclass
class _Turn:
    prompt: str
    key: str
    place: Place
    trace: Trace = field(default_factory=Trace)
    asked: bool = False


class Transcript:
    """Takes a transcript's events in order. Keys come from content, so rereading is harmless."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._turn: _Turn | None = None

    def prompt(self, text: str, place: Place, prompt_id: str, role: str = "user") -> Iterator[Item]:
        yield from self.finish(reply=text)
        self._turn = _Turn(text, f"{self._agent}:{prompt_id}", place)
        yield self._message(text, role, self._turn.key, place)

    def answer(self, text: str, place: Place) -> Item:
        if self._turn:
            self._turn.asked = "?" in text.strip().rpartition("\n")[2]
        turn = self._turn.key if self._turn else f"{self._agent}:{place.session}"
        return self._message(text, "assistant", f"{turn}:{fingerprint(text)}", place)

    def work(self, event: Mapping[str, Any], place: Place) -> Iterator[Item]:
        """A tool call or its result, in any shape that `Trace` reads."""
        if self._turn is None:
            yield Skipped(place.row.origin, "it is tool work that follows no prompt")
        else:
            self._turn.asked = False
            self._turn.trace.read(event)

    def finish(self, reply: str = "") -> Iterator[Item]:
        """Ends the turn under way. `reply` is what the user said next."""
        turn, self._turn = self._turn, None
        if turn is None:
            return
        run = Run(
            _clipped(turn.prompt),
            steps=[_shortened(step) for step in turn.trace.steps],
            agent=self._agent,
            at=turn.place.at,
            session=turn.place.session,
            key=f"{turn.key}:work",
            metadata={"source": self._agent},
        )
        yield Found(turn.place.row.origin, run, turn.place.fields, ending=Ending(reply, turn.asked))

    def _message(self, text: str, role: str, key: str, place: Place) -> Found:
        metadata = {"source": self._agent}
        message = Message(
            text.strip(), role=role, at=place.at, session=place.session, key=key, metadata=metadata
        )
        return Found(place.row.origin, message, place.fields)


def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.strip().encode(errors="replace"), digest_size=6).hexdigest()


def _shortened(step: Step) -> Step:
    arguments = step.arguments and {
        name: _clipped(str(value)) if len(str(value)) > _KEPT_CHARS else value
        for name, value in step.arguments.items()
    }
    observation = step.observation and _clipped(step.observation)
    return replace(step, observation=observation, arguments=arguments)


def _clipped(text: str) -> str:
    if len(text) <= _KEPT_CHARS:
        return text
    # Masked first, or a cut could leave half a credential that is no longer recognised.
    text = mask(strip_contexts(text))
    half = _KEPT_CHARS // 2
    return f"{text[:half]}\n[…]\n{text[-half:]}" if len(text) > _KEPT_CHARS else text
