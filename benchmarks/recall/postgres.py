"""LoCoMo recall on SQLite, on PostgreSQL, and with candidates from pgvector.

All five conversations share one scope, so that it has far more passages than the candidates that
are taken. The database also holds 2,000 other scopes with the same kind of text. Give an empty one,
in which `CREATE EXTENSION vector` has been run.
"""

import argparse
import time
from dataclasses import replace
from statistics import fmean

import psycopg

from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory

OTHER_SCOPES = 2_000


def fill(memory, histories):
    for history in histories:
        own = f"{history.name}/{{}}".format
        memory.remember(
            replace(m, key=own(m.key), session=own(m.session)) for m in history.messages()
        )
    memory.sleep()


def score(memory, histories):
    shares, started = [], time.perf_counter()
    for history in histories:
        for question in history.questions:
            options = {"limit": 10, "budget": None, "kinds": ["message"], "now": question.at}
            found = {
                item.key for item in memory.recall(question.text, track=False, **options).items
            }
            shares.append(fmean(f"{history.name}/{key}" in found for key in question.evidence))
    return [100 * fmean(shares), 1000 * (time.perf_counter() - started) / len(shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("url")
    options = parser.parse_args()
    with psycopg.connect(options.url) as connection:  # Or the last row would measure the cache.
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    histories, embedder, rows = load_locomo(options.locomo), CachedEmbedder(), []
    for name, db in (("SQLite", ":memory:"), ("PostgreSQL", options.url)):
        with Memory(db, embedder=embedder) as memory:
            fill(memory, histories)
            rows.append([name, *score(memory, histories)])
    with Memory(options.url, embedder=embedder) as memory:
        turns = [message for history in histories for message in history.messages()]
        for number in range(OTHER_SCOPES):
            memory.scoped(f"other-{number}").remember(turns[number : number + 3])
        memory.configure(cached_passages=1)
        memory.sleep()
    with Memory(options.url, embedder=embedder) as memory:
        rows.append(["pgvector", *score(memory, histories)])
    print_table("One scope of five conversations", ["", "Recall@10, %", "Mean ms"], rows)


if __name__ == "__main__":
    main()
