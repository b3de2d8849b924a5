"""Recall's time and memory at one size, beside the time to embed the query alone.

No query is repeated, and a message is written before every fifth one. On a busy machine,
pass --cpu.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.speed.corpus import Corpus, fill, filled_store
from benchmarks.speed.measures import (
    bytes_under,
    cold_seconds,
    cpu_seconds,
    median_ms,
    peak_megabytes,
    seconds,
)
from benchmarks.support.tables import print_table
from wellworn import Memory, MiniLM

QUERIES = 300


def timed(db, scope, queries, timer):
    embedder, alone, recalls, writes = MiniLM(), [], [], []
    with Memory(db, scope=scope, embedder=embedder) as memory:
        memory.recall("warm up")
        for number, query in enumerate(queries):
            if number % 5 == 0:
                writes.append(timer(memory.remember, f"Visit {number} went well", session="new"))
            recalls.append(timer(memory.recall, query))
            alone.append(timer(embedder.embed, [query]))
        embedding, recall, peak = median_ms(alone), median_ms(recalls), peak_megabytes()
        passages = memory.stats().passages
    return [
        embedding,
        recall,
        f"{recall / embedding:.2f}",
        median_ms(writes),
        round(peak),
    ], passages


def measure(corpus, size, url, folder, timer):
    if url:
        fill(db := url, corpus, size, scope := f"speed-{size}")
    else:
        db, scope = shutil.copy(filled_store(corpus, size), folder), "default"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        row, passages = fresh.submit(timed, db, scope, corpus.queries[:QUERIES], timer).result()
    command, options = [sys.executable, "-m", "wellworn"], ["--db", db, "--scope", scope]
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": corpus.queries[1]})
    cold = cold_seconds([*command, "recall", corpus.queries[0], *options], timer=timer)
    hook = cold_seconds([*command, "hook", *options], timer=timer, input=event)
    text = sum(len(message.text.encode()) for message in corpus.messages(0, size))
    disk = "" if url else round((bytes_under(folder) - text) / passages)
    return [f"{size:,}", *row, f"{cold:.2f}", f"{hook:.2f}", disk]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("sizes", type=int, nargs="*", default=[5_000, 100_000])
    parser.add_argument("--postgres", help="the URL of a database to use in place of SQLite")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of the clock's")
    options = parser.parse_args()
    timer = cpu_seconds if options.cpu else seconds
    os.environ["WELLWORN_RESIDENT"] = "off"  # For the cold times.
    corpus = Corpus(options.locomo)
    header = ["Messages", "Embed, ms", "Recall, ms", "Ratio", "Write, ms", "Peak, MB"]
    header += ["Cold recall, s", "Cold hook, s", "Bytes a passage, less text"]
    rows = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(corpus, size, options.postgres, folder, timer))
    print_table("Medians", header, rows)


if __name__ == "__main__":
    main()
