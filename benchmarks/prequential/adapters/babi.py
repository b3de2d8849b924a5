"""bAbI (Weston et al. 2015), with each story's statements scattered through other text."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_text
from benchmarks.prequential.events import Event, Evidence, Task
from benchmarks.prequential.questions import Question
from wellworn import Message

_START = datetime(2024, 1, 1, tzinfo=UTC)


def load(
    path: Path, actor: Actor, distractors: Path | None = None, per_statement: int = 10
) -> list[Event]:
    """`distractors` is any plain text, such as a novel; a run of it precedes each statement."""
    filler = _sentences(read_text(distractors)) if distractors else []
    events: list[Event] = []
    for number, story in enumerate(_stories(read_text(path))):
        # A domain for each story, since they all tell different things of the same few people.
        domain = f"babi/{path.name.partition('_')[0]}/{number}"
        events += _events(_padded(story, filler, per_statement, seed=number), domain, actor)
    return events


def _stories(text: str) -> list[list[str | Question]]:
    stories: list[list[str | Question]] = []
    for line in filter(str.strip, text.splitlines()):
        number, _, content = line.partition(" ")
        if number == "1":
            stories.append([])
        said, *gold = re.split(r"[\t|]", content)
        stories[-1].append(Question(said.strip(), gold[:1], "exact") if gold else said.strip())
    return stories


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) ", " ".join(text.split())) if text.strip() else []


def _padded(
    story: Sequence[str | Question], filler: Sequence[str], count: int, seed: int
) -> Iterator[str | Question]:
    rng = random.Random(seed)
    for line in story:
        if filler and isinstance(line, str):
            start = rng.randrange(max(1, len(filler) - count))
            yield from filler[start : start + count]
        yield line


def _events(story: Iterator[str | Question], domain: str, actor: Actor) -> Iterator[Event]:
    told: list[Message] = []
    for number, line in enumerate(story):
        if isinstance(line, str):
            # Answers turn on what happened last, so each line has a later time.
            told.append(Message(line, at=_START + timedelta(hours=number)))
            continue
        if told:
            yield Evidence(f"{domain}/before-{number}", told, domain)
        yield Task(f"{domain}/{number}", partial(line.play, actor), domain)
        told = []
