"""Any data set as JSON Lines of evidence and questions, in the order in which they happen.

    {"type": "evidence", "text": "The key is under the mat.", "speaker": "Ana", "at": "2026-03-09"}
    {"type": "question", "text": "Where is the key?", "answer": "under the mat", "metric": "f1"}

Either may have `at` and `domain`. `answer` may be a list, and `choices` lists options.
"""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_objects
from benchmarks.prequential.events import Event, Evidence, Task
from benchmarks.prequential.questions import Question
from wellworn import Message


class _Line(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    text: str
    at: str | None = None
    domain: str | None = None


class _EvidenceLine(_Line, tag="evidence"):
    speaker: str | None = None


class _QuestionLine(_Line, tag="question"):
    answer: str | int | float | Annotated[list[str], msgspec.Meta(min_length=1)]
    metric: Literal["f1", "exact", "contains", "contains_any", "boxed"] = "f1"
    choices: list[str] = msgspec.field(default_factory=list)


def load(path: Path, actor: Actor) -> list[Event]:
    name = path.name.partition(".")[0]
    events = []
    for number, row in enumerate(read_objects(path), start=1):
        try:
            line = msgspec.convert(row, _EvidenceLine | _QuestionLine)
            events.append(_event(line, f"{name}/{number}", line.domain or name, actor))
        except (msgspec.ValidationError, ValueError) as error:
            raise ValueError(f"event {number} of {path}: {error}") from error
    return events


def _event(line: _EvidenceLine | _QuestionLine, id: str, domain: str, actor: Actor) -> Event:
    at = datetime.fromisoformat(line.at) if line.at else None
    if isinstance(line, _EvidenceLine):
        return Evidence(id, [Message(line.text, speaker=line.speaker, at=at)], domain)
    answers = line.answer if isinstance(line.answer, list) else [str(line.answer)]
    question = Question(line.text, answers, line.metric, line.choices, at)
    return Task(id, partial(question.play, actor), domain)
