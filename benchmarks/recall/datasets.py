"""The sets that recall is fitted and scored on, and the stores that hold them."""

import argparse
import random
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.change.sets import load_notes
from benchmarks.quiet.sets import PROMPTS
from benchmarks.support.conversations import (
    History,
    Question,
    Turn,
    load_beam,
    load_locomo,
    load_longmemeval,
)
from benchmarks.support.embeddings import CachedEmbedder
from wellworn import Memory

FOLDS = 5


@dataclass(frozen=True)
class Case:
    """A history, the memory that holds it, and the fold in which it is left out of the fit."""

    history: History
    memory: Memory
    fold: int


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("locomo", type=Path, help="LoCoMo's JSON file, or its folder")
    parser.add_argument("longmemeval", type=Path, help="LongMemEval's JSON file, or its folder")
    parser.add_argument("beam", type=Path, help="BEAM's 100K chats as one JSON file, or its folder")
    parser.add_argument("--stores", type=Path, help="a folder that keeps the stores between runs")
    return parser


@contextmanager
def open_sets(options):
    """Each set's cases, by the set's name."""
    locomo, longmemeval = load_locomo(options.locomo), load_longmemeval(options.longmemeval)
    longmemeval.sort(key=lambda history: history.questions[0].type)  # Spreads types over folds.
    shapes = {
        "LoCoMo": locomo,
        "LongMemEval": longmemeval,
        "BEAM": load_beam(options.beam),
        "LoCoMo as notes": [as_notes(history, share=1) for history in locomo],
        "LoCoMo, half as notes": [as_notes(history, share=0.5) for history in locomo],
        "LongMemEval as notes": [as_notes(users_side(history), share=1) for history in longmemeval],
        "Paraphrased notes": in_folds(paraphrased_notes()),
        "Changing notes": in_folds(load_notes("tuning")),
        "Changing notes in one session": in_folds(in_one_session(load_notes("tuning"))),
    }
    with ExitStack() as stack:
        folder = options.stores or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        embedder = CachedEmbedder()
        yield {
            name: filled(
                stack.enter_context(Memory(folder / f"{name}.db", embedder=embedder)), histories
            )
            for name, histories in shapes.items()
        }


def paraphrased_notes():
    """Model-written notes of one line, each with a question in other words."""
    pairs = [pair for store in PROMPTS["stores"].values() for pair in store]
    at = datetime(2025, 1, 1, tzinfo=UTC)
    turns = [Turn(str(number), note, None, at) for number, (note, _) in enumerate(pairs)]
    questions = [
        Question(text, "", "paraphrase", at, frozenset({str(number)}), frozenset())
        for number, (_, text) in enumerate(pairs)
    ]
    return History("paraphrased-notes", turns, questions)


def in_one_session(history):
    """Notes on one subject follow each other, as when someone files them in one sitting."""
    turns = sorted(history.turns, key=lambda turn: (turn.key.partition(".")[0], turn.at))
    start = history.turns[0].at
    timed = [
        replace(turn, session="notes", at=start + timedelta(minutes=place))
        for place, turn in enumerate(turns)
    ]
    return replace(history, name=f"{history.name}-in-one-session", turns=timed)


def in_folds(history):
    """One history as several, each with a fold's share of the questions."""
    return [replace(history, questions=history.questions[fold::FOLDS]) for fold in range(FOLDS)]


def as_notes(history, share):
    """Turns this share of the sessions into shuffled notes that have no session or speaker."""
    draw = random.Random(history.name)
    sessions = sorted({turn.session for turn in history.turns})
    loose = set(draw.sample(sessions, round(share * len(sessions))))
    notes = [_note(turn) for turn in history.turns if turn.session in loose]
    draw.shuffle(notes)
    return replace(history, turns=[t for t in history.turns if t.session not in loose] + notes)


def users_side(history):
    turns = [turn for turn in history.turns if turn.role == "user"]
    keys = {turn.key for turn in turns}
    return replace(
        history, turns=turns, questions=[q for q in history.questions if q.evidence <= keys]
    )


def _note(turn):
    text = f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text
    return replace(turn, text=text, speaker=None, session=None)


def filled(store, histories):
    cases = []
    for position, history in enumerate(histories):
        memory = store.scoped(history.name)
        if not any(memory.records(limit=1)):
            memory.remember(history.messages())
        cases.append(Case(history, memory, position % FOLDS))
    return cases
