"""How often the current statement comes first, and how many true ones are marked outdated."""

import argparse
from collections import defaultdict

import numpy as np

from benchmarks.change.sets import load_chat, load_notes, parts
from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory

NEIGHBOUR_COSINE = 0.5
TOP = 3


def current(question):
    return question.evidence - question.outdated


def wellworn(history, embedder):
    """Each question's keys, best first, in a default context; and the keys that are marked."""
    with Memory(":memory:", embedder=embedder) as memory:
        memory.remember(history.messages())
        stored = list(memory.records("message"))
        keys = {record.id: record.key for record in stored}
        rankings = []
        for question in history.questions:
            items = memory.recall(question.text, now=question.at, track=False).items
            # A fact stands for the turn that last stated it.
            rankings.append([keys.get(item.id) or keys[item.sources[-1]] for item in items])
        return rankings, {record.key for record in stored if record.status == "outdated"}


def baselines(history, embedder):
    keys = [turn.key for turn in history.turns]
    vectors = embedder.embed([turn.text for turn in history.turns])
    asked = embedder.embed([question.text for question in history.questions])
    orders = np.argsort(-asked @ vectors.T)[:, :TOP].tolist()
    yield "Cosine", [[keys[n] for n in order] for order in orders], set()
    yield f"Latest of the top {TOP}", [[keys[max(order[:TOP])]] for order in orders], set()
    earlier = np.tril(vectors @ vectors.T, -1)
    successors = {row.argmax(): n for n, row in enumerate(earlier) if row.max() > NEIGHBOUR_COSINE}

    def latest(place):
        return latest(successors[place]) if place in successors else place

    rankings = [[keys[latest(order[0])]] for order in orders]
    yield "Nearest earlier neighbour", rankings, {keys[n] for n in successors}


def outcomes(history, rankings, marked):
    """For each column of the table, a yes or no for each question or text that it counts."""
    replaced = {key for question in history.questions for key in question.outdated}
    asked = list(zip(history.questions, rankings, strict=True))
    changed = [(question, keys) for question, keys in asked if question.outdated]
    return {
        "Current first": [set(keys[:1]) == current(q) for q, keys in changed],
        "Unchanged first": [set(keys[:1]) == current(q) for q, keys in asked if not q.outdated],
        "Replaced, marked": [key in marked for key in replaced],
        "True, marked": [turn.key in marked for turn in history.turns if turn.key not in replaced],
        "Old alone, unmarked": [
            bool(q.outdated & set(keys) - marked) and not current(q) & set(keys)
            for q, keys in changed
        ],
    }


def report(histories, embedder, show_misses):
    pooled = defaultdict(lambda: defaultdict(list))
    for history in histories:
        own = wellworn(history, embedder)
        for name, *result in (*baselines(history, embedder), ("Wellworn", *own)):
            for column, values in outcomes(history, *result).items():
                pooled[name][column] += values
        if show_misses:
            list_misses(history, *own)
    counts = {column: len(values) for column, values in pooled["Wellworn"].items() if values}
    rows = [[name, *(100 * np.mean(own[c]) for c in counts)] for name, own in pooled.items()]
    title = ", ".join(history.name for history in histories)
    print_table(f"{title}, %", ["", *(f"{c} ({count})" for c, count in counts.items())], rows)


def list_misses(history, rankings, marked):
    texts = {turn.key: turn.text for turn in history.turns}
    for question, keys in zip(history.questions, rankings, strict=True):
        if set(keys[:1]) != current(question):
            print(question.text, [texts[key] for key in (*current(question), *keys[:2])])
    for key in marked.difference(*(question.outdated for question in history.questions)):
        print("Wrongly marked:", texts[key])


def list_marked(path, embedder):
    """Real talk, in which little is replaced: every marked turn is printed, to be read."""
    total = marked = 0
    for history in load_locomo(path):
        with Memory(":memory:", embedder=embedder) as memory:
            memory.remember(history.messages())
            for record in memory.records("message"):
                total += 1
                if record.status == "outdated":
                    marked += 1
                    print(f"{record.speaker}: {record.text}")
    print(f"{marked} of {total} LoCoMo turns are marked.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tuning", "held-out"])
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    parser.add_argument("--locomo", help="LoCoMo's JSON file, to list the turns that get marked")
    parser.add_argument("--embedder", help="another than the default")
    options = parser.parse_args()
    embedder = CachedEmbedder(options.embedder)
    for part in parts("notes", options.part):  # Each is in a style of its own.
        report([load_notes(part)], embedder, options.misses)
    report([load_chat(part) for part in parts("chat", options.part)], embedder, options.misses)
    if options.locomo:
        list_marked(options.locomo, embedder)


if __name__ == "__main__":
    main()
