"""Recall, silence and change in German, Spanish and Chinese, within a language and across two.

In each `.toml` file, `notes` has pairs of lines: a note, then a question that it answers in other
words, each in English, German, Spanish and Chinese. A line of `changes` is
`old | new | sibling | question | the question in English`. The sibling looks alike and stays true.

Each language has one store, which holds its notes and its changes. English has only notes.
"""

import argparse
import random
import re
import tomllib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.recall.baselines import Bm25, Cosine
from benchmarks.support.conversations import Turn
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.intervals import show_share
from benchmarks.support.tables import print_table
from wellworn import Memory

LANGUAGES = ("en", "de", "es", "zh")
MULTILINGUAL = "sentence-transformers:paraphrase-multilingual-MiniLM-L12-v2"
_START = datetime(2025, 1, 1, 9, tzinfo=UTC)
_END = _START + timedelta(days=365)
_TOP = 3


def load(part):
    data = tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text(encoding="utf-8"))
    pairs = [_rows(pair) for pair in data["notes"].split("\n\n")]
    data["notes"] = [[dict(zip(LANGUAGES, row, strict=True)) for row in pair] for pair in pairs]
    return data


def _rows(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


def history(data, language):
    """A sibling may come before, between or after the two statements."""
    chance = random.Random(0)
    dated = [(chance.randrange(8000), note[language]) for note, _ in data["notes"]]
    for row in _rows(data[language]["changes"]) if language in data else ():
        hours = [*sorted(chance.sample(range(8000), 2)), chance.randrange(8000)]
        dated += zip(hours, row[:3], strict=True)
    return [Turn(text, text, None, _START + timedelta(hours=hour)) for hour, text in sorted(dated)]


def wellworn(turns, embedder):
    """A function from a prompt to the texts of its default context, and the marked texts."""
    memory = Memory(":memory:", embedder=embedder)
    memory.remember([turn.message() for turn in turns])
    stored = {record.id: record for record in memory.records("message")}

    def search(prompt):
        items = memory.recall(prompt, now=_END, track=False).items
        # A fact stands for the turn that last stated it.
        return [(stored.get(item.id) or stored[item.sources[-1]]).text for item in items]

    return search, {record.text for record in stored.values() if record.status == "outdated"}


def top(turns, scores, least):
    def search(prompt):
        own = scores(prompt)
        return [turns[n].text for n in np.argsort(-own, kind="stable")[:_TOP] if own[n] > least]

    return search, set()


def bm25(turns):
    """Chinese has no spaces, so it is searched by pairs of characters."""

    def spaced(text):
        def pairs(run):
            return " ".join(["", *(run[0][n : n + 2] for n in range(max(len(run[0]) - 1, 1))), ""])

        return re.sub("[\u4e00-\u9fff]+", pairs, text)

    index = Bm25([Turn(turn.key, spaced(turn.text), None, turn.at) for turn in turns])
    return top(turns, lambda prompt: index.scores(spaced(prompt)), 0)


def outcomes(data, language, search, marked):
    """For each prompt or statement: a row of the table, whether all went well, and what it saw."""
    for note, question in data["notes"]:
        for asked in LANGUAGES:
            if (asked, language) != ("en", "en"):
                found = search(question[asked])
                way = "same language" if asked == language else "across languages"
                seen = question[asked], found[:2]
                yield f"Note first, {way}", found[:1] == [note[language]], seen
                yield f"Note shown, {way}", note[language] in found, seen
    if language not in data:
        return
    for kind, row in ("filler", "Filler gets nothing"), ("off_topic", "Off-topic gets nothing"):
        for prompt in data[language][kind].split(" | "):
            found = search(prompt)
            yield row, not found, (prompt, found[:1])
    for old, new, sibling, *questions in _rows(data[language]["changes"]):
        yield "Replaced is marked", old in marked, old
        yield "True is not marked", marked.isdisjoint([new, sibling]), (new, sibling)
        for way, question in zip(("same language", "asked in English"), questions, strict=True):
            found = search(question)
            yield f"Current first, {way}", found[:1] == [new], (question, found[:3])
            is_alone = old in found and old not in marked and new not in found
            yield "Old never alone and unmarked", not is_alone, (question, found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tuning", "tuning-2", "held-out"])
    parser.add_argument("--embedder", default=MULTILINGUAL)
    parser.add_argument("--floor", type=float, default=0.3, help="for the plain cosine")
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    options = parser.parse_args()
    data, named = load(options.part), CachedEmbedder(options.embedder)
    methods = {
        "BM25": bm25,
        "Its cosine alone": lambda turns: top(turns, Cosine(turns, named).scores, options.floor),
        "Wellworn, default embedder": lambda turns: wellworn(turns, CachedEmbedder()),
        "Wellworn with it": lambda turns: wellworn(turns, named),
    }
    pooled, by_language = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for name, method in methods.items():
        for language in LANGUAGES:
            for row, is_right, seen in outcomes(data, language, *method(history(data, language))):
                pooled[row][name].append(is_right)
                if name == "Wellworn with it":
                    by_language[row][language].append(is_right)
                    if options.misses and not is_right:
                        print(f"{row} ({language}):", seen)
    for title, table, columns in (
        (options.embedder, pooled, list(methods)),
        ("Wellworn with it, by the store's language", by_language, LANGUAGES),
    ):
        rows = [
            [row, *(show_share(sum(own[c]), len(own[c])) for c in columns)]
            for row, own in sorted(table.items())
        ]
        print_table(title, ["", *columns], rows)


if __name__ == "__main__":
    main()
