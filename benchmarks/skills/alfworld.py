"""What skills and facts are worth in ALFWorld, to an actor that has no language model.

`unseen` learns from demonstrations and plays with memory frozen. `self` starts from nothing and
learns from its own play.
"""

import argparse
import random
from pathlib import Path
from statistics import fmean

from benchmarks.prequential import report
from benchmarks.prequential.adapters import alfworld
from benchmarks.prequential.runner import Arm, run
from benchmarks.skills.follower import play
from wellworn import Context, Item, Memory
from wellworn.text.tokens import count_tokens

KINDS = {"both": ["skill", "fact"], "skills": ["skill"], "facts": ["fact"]}
ARMS = [*KINDS, "none", "random"]


class Shuffled:
    """Stands in for a memory, serving random records of the length that it would have served."""

    def __init__(self, memory):
        self._memory = memory
        self._records = [record for kind in KINDS["both"] for record in memory.records(kind)]

    def recall(self, query, **options):
        real, items = self._memory.recall(query, **options), []
        room = sum(count_tokens(item.text) for item in real.items)
        for record in random.Random(query).sample(self._records, len(self._records)):
            if count_tokens(record.text) <= room:
                room -= count_tokens(record.text)
                items.append(Item(record, 0.0))
        return Context(id=real.id, scope=real.scope, tokens=real.tokens, items=tuple(items))


def arm(name, memory, frozen):
    served = {"none": None, "random": Shuffled(memory)}.get(name, memory)
    return Arm(served, {"kinds": KINDS.get(name, KINDS["both"])}, frozen=frozen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["unseen", "self"])
    parser.add_argument("games", help="the folder of valid_unseen, or of train")
    parser.add_argument("results", type=Path, help="a folder; a run that was stopped resumes")
    parser.add_argument("--demonstrations", help="the AgentInstruct episodes")
    parser.add_argument("--arms", nargs="+", choices=ARMS)
    parser.add_argument("--limit", type=int, default=300)
    options = parser.parse_args()
    frozen = options.experiment == "unseen"
    tasks, runs = alfworld.load(options.games, play)[: options.limit], {}
    for name in options.arms or (ARMS if frozen else ["both", "none"]):
        with Memory(options.results / "store.db", scope="taught" if frozen else name) as memory:
            if frozen:
                for number, (task, steps) in enumerate(
                    alfworld.demonstrations(options.demonstrations)
                ):
                    memory.record(task, steps=steps, outcome=True, key=f"shown-{number}")
                memory.sleep()
            runs[name] = list(
                run(tasks, arm(name, memory, frozen), options.results / f"{name}.jsonl")
            )
        print(f"{name}: {fmean(row.success for row in runs[name]):.1%}", flush=True)
    print(report.table(runs))
    report.plot(runs, options.results / "curve.png")


if __name__ == "__main__":
    main()
