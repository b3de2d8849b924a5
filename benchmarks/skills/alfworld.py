"""What memory is worth in ALFWorld to an actor that has no language model, and what the actor is.

`unseen` learns from demonstrations and plays with memory frozen. `self` starts from nothing and
learns from its own play. Each arm is played with the actor's search rule, or with a random search.
"""

import argparse
import functools
import itertools
import re
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from benchmarks.prequential import report
from benchmarks.prequential.adapters import alfworld
from benchmarks.prequential.runner import Arm, run
from benchmarks.skills.follower import nouns, play
from benchmarks.support.embeddings import CachedEmbedder
from wellworn import Context, Episode, Item, Memory

ARMS = ["wellworn", "nearest", "same-wording", "none"]
SEARCHES = ["rule", "random"]


class Nearest:
    """Stands in for a memory, serving the demonstration whose task has the highest cosine."""

    def __init__(self, demonstrations, embedder, hides_nouns):
        now = datetime.now(UTC)
        shown = functools.partial(Episode, scope="nearest", at=now, recorded=now, outcome=1.0)
        self._episodes = [
            shown(id=str(number), text=task, steps=tuple(steps))
            for number, (task, steps) in enumerate(demonstrations)
        ]
        self._embedder, self._hides_nouns = embedder, hides_nouns
        self._vectors = self._embed([episode.text for episode in self._episodes])

    def recall(self, query, **_):
        cosines = self._vectors @ self._embed([query])[0]
        item = Item(self._episodes[cosines.argmax()], float(cosines.max()))
        return Context(id="nearest", scope="nearest", items=(item,))

    def _embed(self, tasks):
        if self._hides_nouns:
            tasks = [re.sub(rf"\b({'|'.join(nouns(task))})\b", "thing", task) for task in tasks]
        return self._embedder.embed(tasks)


def play_arm(name, search, options, embedder):
    frozen = options.experiment == "unseen"
    actor = functools.partial(play, searches_at_random=search == "random")
    tasks = alfworld.load(options.games, actor)[: options.limit]
    log = options.results / f"{name}-{search}.jsonl"
    shown = alfworld.demonstrations(options.demonstrations) if frozen else ()
    if name != "wellworn":
        memory = None if name == "none" else Nearest(shown, embedder, name == "same-wording")
        return list(run(tasks, Arm(memory, frozen=True), log))
    scope = "taught" if frozen else search
    with Memory(options.results / "store.db", scope=scope, embedder=embedder) as memory:
        if frozen:
            for number, (task, steps) in enumerate(shown):
                memory.record(task, steps=steps, outcome=True, key=f"shown-{number}")
            memory.sleep()
        return list(run(tasks, Arm(memory, frozen=frozen), log))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["unseen", "self"])
    parser.add_argument("games", help="the folder of valid_unseen, or of train")
    parser.add_argument("results", type=Path, help="a folder; a run that was stopped resumes")
    parser.add_argument("--demonstrations", help="the AgentInstruct episodes")
    parser.add_argument("--arms", nargs="+", choices=ARMS)
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=SEARCHES)
    parser.add_argument("--limit", type=int, default=300)
    options = parser.parse_args()
    arms = options.arms or (ARMS if options.experiment == "unseen" else ["wellworn", "none"])
    if options.experiment == "unseen" and not options.demonstrations:
        parser.error("unseen needs --demonstrations")
    if options.experiment == "self" and {"nearest", "same-wording"}.intersection(arms):
        parser.error("self has no demonstrations, so it has no nearest one")
    embedder, runs = CachedEmbedder(), {}
    for name, search in itertools.product(arms, options.searches):
        label = f"{name}, {search} search"
        runs[label] = play_arm(name, search, options, embedder)
        print(f"{label}: {fmean(row.success for row in runs[label]):.1%}", flush=True)
    print(report.table(runs))
    if options.experiment == "self":
        report.plot(runs, options.results / "curve.png")


if __name__ == "__main__":
    main()
