"""The memory of one process as it writes to, recalls from and routes in 10,000 scopes."""

import argparse
import tempfile

from benchmarks.speed.corpus import Corpus, WordMeans
from benchmarks.speed.measures import resident_megabytes
from benchmarks.support.tables import print_table
from wellworn import Memory

MESSAGES = 10
STEPS = 5


def visit(memory, corpus, number):
    start, query = number * MESSAGES, corpus.queries[number % len(corpus.queries)]
    memory.remember(corpus.messages(start, start + MESSAGES))
    agent = memory.route(query, candidates=["billing", "support"]).agent
    memory.record(query, context=memory.recall(query), agent=agent, outcome=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--scopes", type=int, default=10_000)
    options = parser.parse_args()
    corpus, rows = Corpus(options.locomo), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(f"{folder}/db", embedder=WordMeans()) as root,
    ):
        for number in range(1, options.scopes + 1):
            visit(root.scoped(f"user-{number}"), corpus, number)
            if number == 1 or number % (options.scopes // STEPS) == 0:
                rows.append([f"{number:,}", round(resident_megabytes())])
    print_table(f"{MESSAGES} messages and a task in each", ["Scopes", "Resident, MB"], rows)


if __name__ == "__main__":
    main()
