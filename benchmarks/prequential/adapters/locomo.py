"""LoCoMo (Maharana et al. 2024): short answers about long conversations, by token F1."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.events import Event, Evidence, Task
from benchmarks.prequential.questions import Question
from benchmarks.support.conversations import History, load_locomo


def load(path: Path, actor: Actor) -> list[Event]:
    return [event for history in load_locomo(path) for event in _events(history, actor)]


def _events(history: History, actor: Actor) -> Iterator[Event]:
    """Each session, then the questions whose last piece of evidence it holds."""
    domain = f"locomo/{history.name}"
    position = {turn.session: i for i, turn in enumerate(history.turns)}
    due = defaultdict(list)
    for number, asked in enumerate(history.questions):
        due[max(asked.evidence_sessions, key=position.get)].append((number, asked))
    for session, group in groupby(history.turns, key=lambda turn: turn.session):
        turns = list(group)
        # Turn keys repeat between conversations, which share one scope here.
        messages = [replace(t, key=None, session=None).message() for t in turns]
        yield Evidence(f"{domain}/{session}", messages, domain)
        for number, asked in due[session]:
            question = Question(asked.text, [asked.answer], at=turns[-1].at)
            yield Task(f"{domain}/q{number}", partial(question.play, actor), domain)
