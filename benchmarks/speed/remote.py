"""A recall through a server on loopback, with a key, against the same recall in this process.

The two take turns on the same store and queries, so a busy machine slows both. CPU time counts
the client and the server together, and needs Linux.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.corpus import Corpus, filled_store
from benchmarks.speed.measures import median_ms, seconds
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.api.internal import CreateKey
from wellworn.memory import send

TURN = 20  # Queries, before the other side has its turn.


@contextmanager
def served(db):
    """Yields the server's URL and process id."""
    options = ["--db", db, "--port=0", "--no-worker", "--rate=100000"]
    with tempfile.NamedTemporaryFile("r") as log, Path(log.name).open("w") as stderr:
        command = [sys.executable, "-m", "wellworn", "serve", *options]
        with subprocess.Popen(command, stderr=stderr) as server:
            try:
                while not (found := re.search(r"(http://\S+)\n", Path(log.name).read_text())):
                    if server.poll() is not None:
                        sys.exit(log.read())
                    time.sleep(0.1)
                yield found[1], server.pid
            finally:
                server.terminate()


def cpu_seconds(server):
    threads = Path(f"/proc/{server}/task").glob("*/schedstat")
    return time.process_time() + sum(int(t.read_text().split()[0]) for t in threads) / 1e9


def compare(sides, queries, server):
    times, cpu = {name: [] for name in sides}, dict.fromkeys(sides, 0.0)
    for start in range(0, len(queries), TURN):
        for name, memory in sides.items():
            before = cpu_seconds(server)
            times[name] += [seconds(memory.recall, q) for q in queries[start : start + TURN]]
            cpu[name] += cpu_seconds(server) - before
    return {name: (median_ms(times[name]), 1000 * cpu[name] / len(queries)) for name in sides}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--size", type=int, default=5_000)
    parser.add_argument("--queries", type=int, default=400)
    options = parser.parse_args()
    corpus = Corpus(options.locomo)
    with tempfile.TemporaryDirectory() as folder:
        # A copy, since a store that has had a key asks for one ever after.
        shutil.copytree(filled_store(corpus, options.size).parent, folder, dirs_exist_ok=True)
        db = f"{folder}/memory.db"
        with Memory(db) as local, served(db) as (url, server):
            _, token = send(local, CreateKey("benchmark", "read", ["default"]))
            with Memory(url, api_key=token) as remote:
                sides = {"Local": local, "Remote": remote}
                compare(sides, corpus.queries[-TURN:], server)  # Loads the model and the index.
                found = compare(sides, corpus.queries[: options.queries], server)
    found["Ratio"] = [far / near for near, far in zip(*found.values(), strict=True)]
    rows = [[name, *(f"{figure:.2f}" for figure in figures)] for name, figures in found.items()]
    print_table(f"Recall at {options.size:,} records", ["", "Median, ms", "Mean CPU, ms"], rows)


if __name__ == "__main__":
    main()
