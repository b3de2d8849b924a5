"""Stores of any size, made from LoCoMo's turns, with facts, skills and outcomes in them."""

import functools
import itertools
import random
import re
from datetime import UTC, datetime, timedelta

import numpy as np

from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder, cache_folder
from wellworn import Memory, Message

START = datetime(2020, 1, 1, tzinfo=UTC)
_BATCH = 5_000
_PLAIN = ("thing", "time", "good", "go", "make")


class Corpus:
    def __init__(self, path):
        histories = load_locomo(path)
        self.turns = [turn for history in histories for turn in history.turns]
        self.queries = list(dict.fromkeys(q.text for h in histories for q in h.questions))

    def messages(self, start, stop):
        """Past the real turns, each is the first half of one and the second half of another."""
        for number in range(start, stop):
            turn = self.turns[number % len(self.turns)]
            text = turn.text
            if number >= len(self.turns):
                own, other = text.split(), random.Random(number).choice(self.turns).text.split()
                text = " ".join(own[: len(own) // 2 + 1] + other[len(other) // 2 :])
            at = START + timedelta(hours=number // 20)
            yield Message(text, speaker=turn.speaker, session=f"s{number // 20}", at=at)


class WordMeans:
    """Fills a large store quickly: the mean of MiniLM's vectors for a text's words."""

    def __init__(self):
        real = CachedEmbedder()
        self.name = real.name
        self._word = functools.cache(lambda word: real.embed([word])[0])
        self._common = np.mean([*map(self._word, _PLAIN)], 0)

    def embed(self, texts):
        words = (re.findall(r"[a-z]{4,}", text.lower()) or ["thing"] for text in texts)
        return np.array([np.mean([*map(self._word, own)], 0) - 0.7 * self._common for own in words])


def fill(db, corpus, size, scope="default"):
    """Resumes a store that is already partly filled."""
    embedder = CachedEmbedder() if size <= 5_000 else WordMeans()
    with Memory(db, scope=scope, embedder=embedder, settings={"background": False}) as memory:
        stored = memory.stats().records.get("message", 0)
        for start in range(stored, size, _BATCH):
            memory.remember(corpus.messages(start, min(start + _BATCH, size)))
        if stored < size:
            _add_work(memory, corpus)


def filled_store(corpus, size):
    """The path of an SQLite store that is kept between runs."""
    fill(path := cache_folder() / f"speed-{size}" / "memory.db", corpus, size)
    return path


def _add_work(memory, corpus):
    for verb, order in itertools.product(("refund", "ship", "cancel"), range(1001, 1007)):
        steps = [f"find order {order}", f"{verb} order {order}"]
        context = memory.recall(corpus.queries[order % len(corpus.queries)])
        memory.record(f"{verb} order {order}", steps=steps, outcome=True, context=context)
    if memory.stats().passages < 200_000:
        memory.sleep()
