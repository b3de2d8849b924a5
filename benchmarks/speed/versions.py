"""The CPU time of one update to a fact or a keyed record, early and late in its history."""

import argparse
import statistics
import time
import uuid

from benchmarks.support.tables import print_table
from wellworn import Memory

WINDOW = 50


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
    """For each size, the median update and the median recall of the unchanged scope."""
    scope = f"versions-{uuid.uuid4().hex}"
    with Memory(db, scope=scope, embedder=None, settings={"background": False}) as memory:
        updates, recalls, done = [], [], 0
        for size in sizes:
            for n in range(done, size - WINDOW):
                update(memory, n)
            window = range(size - WINDOW, size)
            updates.append(statistics.median(cpu_ms(update, memory, n) for n in window))
            recalls.append(statistics.median(cpu_ms(memory.recall, "queue depth") for _ in window))
            done = size
        return [*updates, updates[-1] / updates[0], *recalls]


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
