"""How often the current statement comes first, and how many true ones are marked outdated."""

import argparse

import numpy as np

from benchmarks.change.sets import load_chat, load_notes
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
    orders = np.argsort(-asked @ vectors.T)[:, :10].tolist()
    yield "Cosine", [[keys[n] for n in order] for order in orders], set()
    yield f"Latest of the top {TOP}", [[keys[max(order[:TOP])]] for order in orders], set()
    earlier = np.tril(vectors @ vectors.T, -1)
    successors = {row.argmax(): n for n, row in enumerate(earlier) if row.max() > NEIGHBOUR_COSINE}

    def latest(place):
        return latest(successors[place]) if place in successors else place

    rankings = [[keys[latest(order[0])]] for order in orders]
    yield "Nearest earlier neighbour", rankings, {keys[n] for n in successors}


def report(history, embedder, show_misses):
    questions, texts = history.questions, {turn.key: turn.text for turn in history.turns}
    replaced = {key for question in questions for key in question.outdated}
    own = wellworn(history, embedder)
    changed = np.array([bool(question.outdated) for question in questions])
    groups = {"Current first": changed} | ({} if changed.all() else {"Unchanged first": ~changed})
    rows = []
    for name, rankings, marked in (*baselines(history, embedder), ("Wellworn", *own)):
        first = [set(keys[:1]) == current(q) for q, keys in zip(questions, rankings, strict=True)]
        wrong = len(marked - replaced) / (len(texts) - len(replaced))
        shares = [np.mean(first, where=group) for group in groups.values()]
        shares += [len(marked & replaced) / len(replaced), wrong]
        rows.append([name, *(100 * share for share in shares)])
    columns = [f"{name} ({group.sum()})" for name, group in groups.items()]
    title = f"{history.name}: {len(texts)} texts, %"
    print_table(title, ["", *columns, "Replaced, marked", "True, marked"], rows)
    rankings, marked = own
    pairs = list(zip(questions, rankings, strict=True))
    bare = sum(bool(q.outdated & set(k) - marked) and not current(q) & set(k) for q, k in pairs)
    print(f"Contexts with the old statement unmarked, and without the current one: {bare}")
    for question, keys in pairs if show_misses else ():
        if set(keys[:1]) != current(question):
            print(question.text, [texts[key] for key in (*current(question), *keys[:2])])
    for key in marked - replaced if show_misses else ():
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
    options, embedder = parser.parse_args(), CachedEmbedder()
    histories = [load_notes(options.part), load_chat(options.part)]
    for history in histories + [load_chat("tuning-2")] * (options.part == "tuning"):
        report(history, embedder, options.misses)
    if options.locomo:
        list_marked(options.locomo, embedder)


if __name__ == "__main__":
    main()
