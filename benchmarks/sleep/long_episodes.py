"""One sleep over long coding episodes: its memory, and how long another process's write waits.

The episodes are made up, or are recorded traces if you name a folder of them.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.support import coding
from wellworn import Memory, Step

SETTINGS = {"background": False}
AREAS = ["login", "invoice", "basket", "lookup", "profile", "export", "mailer", "audit"]
LAYERS = ["routes", "schema", "service", "helpers", "jobs", "client"]


def made_up(count, length):
    draw = random.Random(0)

    def name():
        return f"{draw.choice(AREAS)}_{draw.choice(LAYERS)}"

    def step():
        commands = [
            f"cd /app && rg -n 'class {name()}' lib/{name()} | head -{draw.randrange(5, 50)}",
            f"sed -n {draw.randrange(200)},{draw.randrange(200, 500)}p lib/{name()}.py",
            f"pytest tests/test_{name()}.py -q -k {name()} 2>&1 | tail -20",
            f"ruff format lib/{name()}.py && mypy lib",
            f"sed -i 's/{name()}/{name()}/' lib/{name()}.py",
            "git diff --stat",
        ]
        lines = (f"lib/{name()}.py:{draw.randrange(900)}: yield {name()}(row)" for _ in range(6))
        command = {"command": draw.choice(commands)}
        return Step("Bash", "\n".join(lines), command, outcome=draw.random() > 0.1)

    for _ in range(count):
        task = f"{draw.choice(['Repair', 'Document', 'Simplify', 'Profile'])} {name()}"
        yield task, [step() for _ in range(length)], draw.random() > 0.2


def recorded(folder):
    for _, episodes in coding.streams(folder):
        for episode in episodes:
            yield coding.task(episode), coding.steps(episode), episode["outcome"]


def fill(db, options):
    episodes = recorded(options.traces) if options.traces else made_up(options.episodes, 200)
    with Memory(db, embedder=options.embedder, settings=SETTINGS) as memory:
        for task, steps, outcome in episodes:
            memory.record(task, steps=steps, outcome=outcome)


def sleep(db, options):
    with Memory(db, embedder=options.embedder, settings=SETTINGS) as memory:
        report = memory.sleep()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"Sleep: {report.seconds:.0f} s, {peak} MB at its peak, {report.counts}")
        print(f"A recall afterwards: {len(memory.recall('fix the failing test').items)} items")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=2000)
    parser.add_argument("--traces", help="a folder of coding traces")
    parser.add_argument("--embedder", default="minilm")
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "store.db"
        (filler := spawn.Process(target=fill, args=(db, options))).start()
        filler.join()
        waits = []
        with Memory(db, scope="other", embedder=options.embedder, settings=SETTINGS) as other:
            other.remember("warm up")
            (sleeper := spawn.Process(target=sleep, args=(db, options))).start()
            while sleeper.is_alive():
                started = time.monotonic()
                other.remember(f"note {len(waits)}")
                waits.append(time.monotonic() - started)
                time.sleep(0.1)
        print(f"The slowest of {len(waits)} writes from another process: {max(waits):.2f} s")


if __name__ == "__main__":
    main()
