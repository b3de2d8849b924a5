"""The time of `sync` at 100,000 messages, and of `route` among 10 agents at 100,000 episodes."""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from benchmarks.speed.corpus import Corpus, WordMeans, filled_store
from benchmarks.speed.measures import median_ms, seconds
from benchmarks.support.embeddings import cache_folder
from wellworn import Memory, MemoryDirectory
from wellworn.text.terms import count_tokens

SIZE = 100_000
AGENTS = [f"agent-{number}" for number in range(10)]


def sync(corpus):
    source = filled_store(corpus, SIZE)
    with tempfile.TemporaryDirectory() as folder:
        directory = Path(folder) / "memory"
        with Memory(shutil.copy(source, folder)) as memory:
            print(f"First sync: {seconds(memory.sync, directory):.1f} s")
            print(f"Nothing changed: {seconds(memory.sync, directory):.2f} s")
            memory.remember("One more message")
            print(f"One new message: {seconds(memory.sync, directory):.2f} s")
        print(f"Root files: {count_tokens(MemoryDirectory(directory).core())} tokens")


def route(corpus):
    path, luck = cache_folder() / "speed-route" / "memory.db", random.Random(0)
    with Memory(path, embedder=WordMeans(), settings={"background": False}) as memory:
        for message in corpus.messages(memory.stats().records.get("episode", 0), SIZE):
            labels = {"agent": luck.choice(AGENTS), "capability": f"kind-{luck.randrange(8)}"}
            memory.record(message.text, outcome=luck.random() < 0.6, **labels)
    routes, recalls = [], []
    with Memory(path, settings={"background": False}) as memory:
        for number, task in enumerate(corpus.queries[:200]):
            kind = f"kind-{number % 8}"
            routes.append(seconds(memory.route, task, candidates=AGENTS, capability=kind))
            recalls.append(seconds(memory.recall, task, capability=kind))
            memory.record(task, agent=luck.choice(AGENTS), capability=kind, outcome=True)
    print(f"Route: {median_ms(routes):.1f} ms. Recall in that store: {median_ms(recalls):.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feature", choices=["sync", "route"])
    parser.add_argument("locomo")
    options = parser.parse_args()
    {"sync": sync, "route": route}[options.feature](Corpus(options.locomo))


if __name__ == "__main__":
    main()
