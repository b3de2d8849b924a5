"""The time of a model-free sleep over 10,000 episodes, and of one with nothing new."""

import argparse
import itertools
import tempfile
from pathlib import Path

from benchmarks.prequential.adapters.alfworld import demonstrations
from benchmarks.support.embeddings import CachedEmbedder
from wellworn import Memory

EPISODES = 10_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demonstrations", help="the AgentInstruct episodes, which are repeated")
    episodes = itertools.cycle(demonstrations(parser.parse_args().demonstrations))
    with tempfile.TemporaryDirectory() as folder:
        with Memory(Path(folder) / "store.db", embedder=CachedEmbedder()) as memory:
            for number, (task, steps) in enumerate(itertools.islice(episodes, EPISODES)):
                failed = number % 5 == 0
                memory.record(task, steps=steps[:-2] if failed else steps, outcome=not failed)
        with Memory(Path(folder) / "store.db") as memory:
            for name in ("First sleep", "Nothing new"):
                report = memory.sleep()
                print(f"{name}: {report.seconds:.2f} s, {report.counts}")


if __name__ == "__main__":
    main()
