"""The time of each verb in a store, and in one with ten times the messages."""

import argparse
import itertools
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.speed.corpus import Corpus, filled_store
from benchmarks.speed.measures import median_ms, seconds
from benchmarks.support.tables import print_table
from wellworn import Memory, backup

RUNS = 7
AGENTS = ["billing", "support"]


def reads(memory, corpus):
    """Each verb as a function of the run's number."""
    ids = [record.id for record in memory.records("message", limit=RUNS)]
    return {
        "recall": lambda n: memory.recall(corpus.queries[n]),
        "recall, as_of": lambda n: memory.recall(corpus.queries[n], as_of="2020-01-15"),
        "recall, a rare where": lambda n: memory.recall(corpus.queries[n], where={"run": n}),
        "route": lambda n: memory.route(corpus.queries[n], candidates=AGENTS),
        "agent summary": lambda n: memory.agent(AGENTS[0]).summary(),
        "core": lambda n: memory.core(),
        "get": lambda n: memory.get(ids[n]),
        "history": lambda n: memory.history(ids[n]),
        "records, 20": lambda n: list(memory.records(limit=20)),
        "records of a session": lambda n: list(memory.records(session=f"s{n}")),
        "stats": lambda n: memory.stats(),
    }


def writes(memory, corpus, folder):
    ids = [record.id for record in memory.records("message", session="s20")]
    contexts = [memory.recall(query) for query in corpus.queries[:RUNS]]

    def chat(n):
        turns = [{"role": "user", "content": f"Part {part} of chat {n}"} for part in range(10)]
        (path := folder / f"chat-{n}.json").write_text(json.dumps(turns))
        return path

    def after_a_write(verb):
        return lambda n: (memory.remember(f"Call {next(calls)} is booked"), verb())

    calls = itertools.count()
    return {
        "remember": lambda n: memory.remember(f"Visit {n} went well", metadata={"run": n}),
        "ingest, 10 messages": lambda n: memory.ingest(chat(n)),
        "add_fact": lambda n: memory.add_fact(
            f"Bo is in room {n}", entity="Bo", attribute="room", value=str(n)
        ),
        "record": lambda n: memory.record(f"pack box {n}", outcome=True, agent=AGENTS[n % 2]),
        "feedback": lambda n: memory.feedback(contexts[n], True),
        "update": lambda n: memory.update(ids[n], text=f"Correction {n}"),
        "remember, then sleep": after_a_write(memory.sleep),
        "remember, then sync": after_a_write(lambda: memory.sync(folder / "directory")),
    }


def removals(memory, db, folder):
    ids = [record.id for record in memory.records("message", session="s30")]
    return {
        "erase by id": lambda n: memory.erase(id=ids[n]),
        "erase a session": lambda n: memory.erase(session=f"s{40 + n}"),
        "erase by where": lambda n: memory.erase(where={"run": n}),
        "erase an entity": lambda n: memory.erase(entity=f"Nobody{n}"),
        "backup": lambda n: backup(folder / "backup", db=db),
    }


def measure(corpus, size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        db = shutil.copy(filled_store(corpus, size), folder)
        with Memory(db, settings={"background": False}) as memory:
            memory.sync(folder / "directory")
            verbs = writes(memory, corpus, folder) | reads(memory, corpus)
            verbs["open and close"] = lambda n: Memory(db).close()
            return {
                verb: median_ms([seconds(call, n) for n in range(1 if verb == "backup" else RUNS)])
                for verb, call in (verbs | removals(memory, db, folder)).items()
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--size", type=int, default=10_000)
    options = parser.parse_args()
    corpus, sizes = Corpus(options.locomo), (options.size, 10 * options.size)
    small, large = (measure(corpus, size) for size in sizes)
    rows = [[verb, small[verb], large[verb], large[verb] / small[verb]] for verb in small]
    print_table("Medians, ms", ["Verb", *(f"{size:,}" for size in sizes), "Ratio"], rows)


if __name__ == "__main__":
    main()
