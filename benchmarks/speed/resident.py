"""Hooks and `wellworn recall` as whole processes, with the resident and without (on Linux).

Runs are interleaved with `python -c pass`, and no prompt is repeated. CPU time is the caller's and
the resident's together; on a busy machine it says more than the clock does.
"""

import argparse
import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.speed.corpus import Corpus, fill
from benchmarks.support.embeddings import cache_folder
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.index import cache
from wellworn.resident import status_of

WARM_RUNS, COLD_RUNS = 30, 3
LARGEST_FILLED = 100_000
COMMANDS = ("pytest tests/{}", "ls src/{}", "git push --force origin {}", "make {}", "cat {}.py")


def store_of(corpus, size, folder):
    db = folder / f"speed-{size}" / "memory.db"
    if size <= LARGEST_FILLED:
        fill(db, corpus, size)
    elif not (db := folder / f"repeated-{size}.db").exists():
        repeat(store_of(corpus, LARGEST_FILLED, folder), size // LARGEST_FILLED, db)
    return db


def repeat(source, times, db):
    """Copies a store's messages and passages under new ids: writing a million takes an hour."""
    draft = shutil.copy(source, db.with_suffix(".draft"))
    with closing(sqlite3.connect(draft)) as connection, connection:
        connection.execute("PRAGMA cache_size = -500000")
        (last,) = connection.execute("SELECT last_seq FROM scopes").fetchone()
        originals = f"seq IN (SELECT seq FROM records WHERE kind = 'message' AND seq <= {last})"
        for copy, table in itertools.product(range(1, times), ("records", "passages")):
            changed = {
                "seq": f"seq + {copy * last}",
                "id": f"id || '{copy}'",
                "session": f"session || '-{copy}'",
                "digest": "NULL",
            }
            names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(changed.get(name, name) for name in names)
            connection.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {originals}"
            )
        connection.execute(f"UPDATE scopes SET last_seq = {times * last}")
    with (
        Memory(draft, settings={"background": False}) as memory,
        memory._backend.scope.write() as w,
    ):
        cache.discard_all_blocks(w.tx)
        cache.pack_due_blocks(w.tx)
    draft.rename(db)


def teach(db):
    """Gives `advise` a rule and a lesson to find."""
    with Memory(db, settings={"background": False}) as memory:
        memory.remember("Never run `git push --force`.", role="user")
        for name in ("login", "cart", "search"):
            failed = {"observation": "bash: pytest: command not found", "outcome": False}
            steps = [
                {"action": f"pytest tests/{name}", **failed},
                {"action": f"uv run pytest tests/{name}", "outcome": True},
            ]
            memory.record(f"Fix the {name} test", steps=steps, outcome=True)


class Bench:
    def __init__(self, db, runtime):
        self.runtime, self.pid = Path(runtime), None
        self.variables = {
            **os.environ,
            "WELLWORN_DB": str(db),
            "WELLWORN_SESSIONS": f"{runtime}/sessions",
            "XDG_RUNTIME_DIR": runtime,
        }

    def time(self, arguments, event=None, resident="on"):
        """Milliseconds by the clock and of CPU, and whether it printed anything."""
        cpu, started = self._cpu(), time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments],
            input=json.dumps(event),
            env={**self.variables, "WELLWORN_RESIDENT": resident},
            capture_output=True,
            text=True,
            check=True,
        )
        elapsed = time.perf_counter() - started
        if "wellworn hook:" in done.stderr:
            print(done.stderr, file=sys.stderr)
        return 1000 * elapsed, 1000 * (self._cpu() - cpu), bool(done.stdout)

    def start(self):
        self.time(["-m", "wellworn", "recall", "start", "--db=:memory:", "--embedder=none"])
        for _ in range(600):
            time.sleep(0.1)
            with suppress(OSError, StopIteration):
                self.pid = status_of(str(next(self.runtime.glob("*/*.sock"))))[0]
                return
        raise SystemExit("The resident did not start.")

    def stop(self):
        os.kill(self.pid, signal.SIGKILL)

    def _cpu(self):
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        # The id of another process's CPU clock, as clock_getcpuclockid(3) makes it.
        resident = time.clock_gettime(~self.pid << 3 | 2) if self.pid else 0
        return children.ru_utime + children.ru_stime + resident


def calls(corpus):
    """For each kind of call, a function from a run's number to its arguments and input."""

    def hook(number, **fields):
        event = {"session_id": f"run-{number // 10}", **fields}
        return ["-m", "wellworn", "hook", "--scope=default"], event

    def tool(number):
        command = COMMANDS[number % len(COMMANDS)].format(f"part{number}")
        return {"tool_name": "Bash", "tool_input": {"command": command}}

    return {
        "Prompt hook": lambda n: hook(
            n, hook_event_name="UserPromptSubmit", prompt=corpus.queries[n]
        ),
        "`advise` hook": lambda n: hook(n, hook_event_name="PreToolUse", **tool(n)),
        "`recall`": lambda n: (["-m", "wellworn", "recall", corpus.queries[100 + n]], None),
    }


def measure(bench, call):
    for number in range(90, 93):  # Loads the store, and lets the first look for jobs pass.
        bench.time(*call(number))
        time.sleep(1)
    pairs = [(bench.time(["-c", "pass"]), bench.time(*call(n))) for n in range(WARM_RUNS)]
    colds = [bench.time(*call(50 + n), resident="off") for n in range(COLD_RUNS)]
    bare, warm, cold = (
        [statistics.median(column) for column in zip(*runs, strict=True)]
        for runs in (*zip(*pairs, strict=True), colds)
    )
    cells = [f"{sum(run[2] for _, run in pairs)} of {WARM_RUNS}"]
    for kind in (0, 1):
        cells += [f"{bare[kind]:.1f}", f"{warm[kind]:.1f}", f"{warm[kind] / bare[kind]:.1f}"]
        cells += [f"{cold[kind]:,.0f}", f"{warm[kind] / cold[kind]:.3f}"]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("sizes", type=int, nargs="*", default=[5_000, 100_000, 1_000_000])
    parser.add_argument("--stores", type=Path, help="where the stores are kept between runs")
    options = parser.parse_args()
    corpus, rows = Corpus(options.locomo), []
    for size in options.sizes:
        db = store_of(corpus, size, options.stores or cache_folder())
        with tempfile.TemporaryDirectory() as folder:
            teach(db := shutil.copy(db, folder))
            (bench := Bench(db, folder)).start()
            try:
                for name, call in calls(corpus).items():
                    if size <= LARGEST_FILLED or name == "`recall`":
                        rows.append([f"{size:,}", name, *measure(bench, call)])
            finally:
                bench.stop()
    times = ["`pass`, ms", "Warm, ms", "Times `pass`", "Cold, ms", "Warm to cold"]
    print_table(
        "Medians", ["Messages", "Call", "Spoke", *times, *(f"CPU: {t}" for t in times)], rows
    )


if __name__ == "__main__":
    main()
