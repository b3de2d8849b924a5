"""Stores of many sizes, each with questions that it answers and prompts that it does not."""

import json
import lzma
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support.conversations import load_beam, load_locomo, load_longmemeval
from wellworn import Memory

PROMPTS = tomllib.loads(Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8"))
IDLE = {kind: PROMPTS[kind] for kind in ("filler", "small_talk", "nonsense", "off_topic")}
LOADERS = {"LoCoMo": load_locomo, "BEAM": load_beam, "LongMemEval": load_longmemeval}
_STORES_FOR_IDLE = 6  # Of each set: every idle prompt is put to each of these.


@dataclass(frozen=True)
class Probe:
    source: str
    kind: str
    """`answerable`, or the kind of idle prompt."""
    memory: Memory
    text: str
    held_out: bool
    now: object = None


def note_probes(embedder) -> Iterator[Probe]:
    """Stores of ten notes, one of all eighty, and four in other languages."""
    stores = PROMPTS["stores"]
    with Memory(":memory:", embedder=embedder) as store:
        for place, (name, pairs) in enumerate(stores.items()):
            memory = _with_notes(store.scoped(name), pairs)
            for _, question in pairs:
                yield Probe("10 notes", "answerable", memory, question, place % 2 == 1)
            yield from _idle("10 notes", memory)
        memory = _with_notes(store.scoped("all"), [p for pairs in stores.values() for p in pairs])
        for place, pairs in enumerate(stores.values()):
            for _, question in pairs:
                yield Probe("80 notes", "answerable", memory, question, place % 2 == 1)
        yield from _idle("80 notes", memory)
        for name, language in PROMPTS["languages"].items():
            memory = _with_notes(store.scoped(name), language["notes"])
            asked = {"answerable": [q for _, q in language["notes"]], "idle": language["idle"]}
            for kind, texts in asked.items():
                for place, text in enumerate(texts):
                    yield Probe("Other languages", kind, memory, text, place % 2 == 1)


def conversation_probes(name, path, folder, embedder) -> Iterator[Probe]:
    """A public set. Every second history is held out."""
    with Memory(folder / f"{name}.db", embedder=embedder) as store:
        for place, history in enumerate(LOADERS[name](path)):
            memory = filled(store, history)
            for question in history.questions:
                yield Probe(name, "answerable", memory, question.text, place % 2 == 1, question.at)
            if place < _STORES_FOR_IDLE:
                yield from _idle(name, memory, history.turns[-1].at)


def preference_probes(path, embedder) -> Iterator[Probe]:
    """PrefEval: a request that one stated preference, among unrelated chats, bears on."""
    data = json.loads(lzma.decompress(min(path.glob("*.json.xz")).read_bytes()))
    with Memory(":memory:", embedder=embedder) as memory:
        for place, chat in enumerate(data["filler"]):
            memory.remember(chat, session=f"chat-{place}")
        for place, rows in enumerate(zip(*data["explicit"].values(), strict=False)):
            for topic, row in enumerate(rows):
                memory.remember(row["preference"], session=f"topic-{topic}", key=f"topic-{topic}")
            for row in rows:
                yield Probe("PrefEval", "answerable", memory, row["question"], place % 2 == 1)


def filled(store, history):
    memory = store.scoped(history.name)
    if not any(memory.records(limit=1)):
        memory.remember(history.messages())
    return memory


def _with_notes(memory, pairs):
    for note, _ in pairs:
        memory.remember(note)
    return memory


def _idle(source, memory, now=None):
    for kind, texts in IDLE.items():
        for place, text in enumerate(texts):
            yield Probe(source, kind, memory, text, place % 2 == 1, now)
