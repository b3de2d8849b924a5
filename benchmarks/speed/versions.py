"""The CPU time of one update to a fact or a keyed record, early and late in its history."""

import argparse
import statistics
import time
from contextlib import ExitStack
from uuid import uuid4

from benchmarks.support.tables import print_table
from wellworn import Memory

WINDOW = 50
LAST = range(WINDOW, 0, -1)


def _town(number):
    return "Port " + "".join("bcdfghklmn"[int(digit)] + "a" for digit in str(number)).title()


def _depth(memory, n, **labels):
    memory.add_fact(f"Queue depth is {n}", entity="Queue", attribute="depth", value=n, **labels)


UPDATES = {
    "add_fact, by entity and attribute": _depth,
    "add_fact, by key": lambda memory, n: _depth(memory, n, key="depth"),
    "add_fact, by key alone": lambda memory, n: memory.add_fact(f"Depth {n}", entity="Q", key="k"),
    "a fact from remember": lambda memory, n: memory.remember(f"I moved to {_town(n)}"),
    "a keyed message": lambda memory, n: memory.remember(f"Queue depth is {n}", key="depth"),
    "a keyed episode": lambda memory, n: memory.record(f"drain queue {n}", outcome=True, key="k"),
}


def cpu_ms(call, *arguments):
    started = time.process_time()
    call(*arguments)
    return 1000 * (time.process_time() - started)


def measure(db, update, sizes):
    """The two histories take turns, so that a busy machine slows both alike."""
    with ExitStack() as stack:
        options = {"embedder": None, "settings": {"background": False}}
        memories = [stack.enter_context(Memory(db, scope=uuid4().hex, **options)) for _ in sizes]
        pairs = list(zip(memories, sizes, strict=True))
        for memory, size in pairs:
            for n in range(size - WINDOW):
                update(memory, n)
        early, late = medians([cpu_ms(update, m, size - n) for m, size in pairs] for n in LAST)
        recalls = medians([cpu_ms(m.recall, "queue depth") for m in memories] for _ in LAST)
        return [early, late, late / early, *recalls]


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", default=":memory:", help="a throwaway store")
    parser.add_argument("--versions", type=int, default=1_000)
    options = parser.parse_args()
    sizes = (100, options.versions)
    rows = [[name, *measure(options.db, update, sizes)] for name, update in UPDATES.items()]
    heads = [*(f"At {size:,}" for size in sizes), "Ratio", *(f"Recall at {n:,}" for n in sizes)]
    print_table("Medians, ms of this process's CPU", ["Update", *heads], rows)


if __name__ == "__main__":
    main()
