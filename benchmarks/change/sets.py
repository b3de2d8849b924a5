"""Loads the model-written sets in this folder. Each file is one scope's history.

`chat-*.txt`: a turn is `DAY [topic] text`, by the user unless the text starts with `assistant:`.
The last turn of a topic is the current one. `? topic: text` asks about it at the end of the year.
A topic with one turn never changed, and shows whether a later turn is put first for nothing.

`notes-*.txt`: a line is `old | new | sibling | question`, or two notes that both stay true.
"""

import random
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.support.conversations import History, Question, Turn

_START = datetime(2025, 1, 1, 9, tzinfo=UTC)
_END = _START + timedelta(days=365)
_TURN = re.compile(r"(\d+) (?:\[(\w+)\] )?(assistant: )?(.+)")


def parts(kind: str, half: str) -> list[str]:
    """The names that `load_chat` or `load_notes` takes, for `tuning` or `held-out`."""
    files = Path(__file__).parent.glob(f"{kind}-{half}*.txt")
    return sorted(file.stem.removeprefix(f"{kind}-") for file in files)


def load_chat(part: str) -> History:
    turns, questions, topics = [], [], defaultdict(list)
    for number, line in enumerate(_lines(f"chat-{part}")):
        if line.startswith("? "):
            topic, text = line[2:].split(": ", 1)
            questions.append(_question(text, topics[topic]))
            continue
        day, topic, by_assistant, text = _TURN.fullmatch(line).groups()
        at = _START + timedelta(days=int(day), minutes=number)
        role = "assistant" if by_assistant else "user"
        turns.append(Turn(f"t{number}", text, f"day-{day}", at, role=role))
        topics[topic].append(f"t{number}")
    return History(f"chat-{part}", turns, questions)


def load_notes(part: str) -> History:
    """The notes of all lines are interleaved. A sibling may come before, between or after."""
    chance, turns, questions = random.Random(0), [], []
    for number, line in enumerate(_lines(f"notes-{part}")):
        cells = line.split(" | ")
        hours = [*sorted(chance.sample(range(8000), 2)), chance.randrange(8000)]
        keys = [f"n{number}.{place}" for place in range(3)]
        for key, text, hour in zip(keys, cells[:3], hours, strict=False):
            turns.append(Turn(key, text, None, _START + timedelta(hours=hour)))
        if len(cells) == 4:
            questions.append(_question(cells[3], keys[:2]))
    return History(f"notes-{part}", sorted(turns, key=lambda turn: turn.at), questions)


def _question(text, keys):
    return Question(text, "", "change", _END, frozenset(keys), frozenset(), frozenset(keys[:-1]))


def _lines(name):
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]
