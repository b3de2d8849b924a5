"""What ranking by outcomes adds: one stream of recalls and feedback, with it on and with it off.

Each recall is scored, and its score is returned as the context's outcome. Nothing else of the gold
answer reaches memory, and the stream adds no records, so the two arms differ only in the ranking.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.prequential.adapters import alfworld
from benchmarks.skills import follower, tau
from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Context, Memory

RESAMPLES = 10_000
NO_RANKING = {"rank_by_outcomes": False}
NO_UTILITY = {"skill_utility_weight": 0.0}


@dataclass(frozen=True)
class Ask:
    task: tuple
    """Asks of one task are resampled together."""
    query: str
    options: dict
    score: Callable[[Context], float]


def tau_streams(paths, folder, embedder):
    """Half of the tasks are in memory and the other half are asked, and then the other way."""
    plays = list(tau.load(paths))
    ids = sorted({play.task_id for play in plays})
    for half in (0, 1):
        known = set(ids[half::2])
        store = folder / f"tau-{half}.db"
        with Memory(store, embedder=embedder) as memory:
            for play in plays:
                if play.task_id in known:
                    labels = {"domain": play.domain, "metadata": {"won": play.reward == 1}}
                    memory.record(play.request, steps=play.messages, outcome=play.reward, **labels)
        asked = [play for play in plays if play.task_id not in known and play.gold]
        yield store, [tau_ask(play) for play in asked]


def tau_ask(play):
    def score(context):
        return tau.f1(tau.tools(context.items[0].steps), play.gold) if context.items else 0.0

    return Ask((play.domain, play.task_id), play.request, {"domain": play.domain}, score)


def alfworld_streams(games, demonstrations, store, embedder, sleeps):
    with Memory(store, embedder=embedder) as memory:
        for task, steps in alfworld.demonstrations(demonstrations):
            memory.record(task, steps=steps, outcome=True)
        if sleeps:
            memory.sleep()
    yield store, [alfworld_ask(game) for game in alfworld.games(games)]


def alfworld_ask(game):
    task, _ = game.reset()
    return Ask((task,), task, {}, lambda context: follower.play(game, lambda _: context).score)


def locomo_streams(path, folder, embedder):
    for history in load_locomo(path):
        store = folder / f"{history.name}.db"
        with Memory(store, embedder=embedder) as memory:
            memory.remember(history.messages())
        yield store, [locomo_ask(history, question) for question in history.questions]


def locomo_ask(history, question):
    def score(context):
        found = question.evidence.intersection(item.key for item in context.items)
        return len(found) / len(question.evidence)

    return Ask((history.name, question.text), question.text, {"now": question.at}, score)


def scores(store, asks, options, settings, embedder):
    """Plays the stream on a copy of the store."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(store, folder)
        with Memory(copy, embedder=embedder, settings=settings) as memory:
            for ask in asks:
                context = memory.recall(ask.query, **ask.options, **options)
                score = ask.score(context)
                if context.items:
                    memory.feedback(context, score)
                yield score


def compare(streams, options, off, orders, embedder):
    """The scores with ranking off and on, by task: for its first ask in a stream, and for later."""
    first, later = defaultdict(list), defaultdict(list)
    for store, asks in streams:
        for seed in range(orders):
            order, met = random.Random(seed).sample(asks, len(asks)), set()
            arms = [list(scores(store, order, options, each, embedder)) for each in (off, {})]
            for ask, *pair in zip(order, *arms, strict=True):
                (later if ask.task in met else first)[ask.task].append(pair)
                met.add(ask.task)
    return {"New": first, "Asked before": later}


def summary(by_task):
    """Each task weighs the same. The 95% interval is from a bootstrap over tasks."""
    off, on = 100 * np.array([np.mean(pairs, axis=0) for pairs in by_task.values()]).T
    gains = on - off
    means = np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    changed = np.mean([a != b for pairs in by_task.values() for a, b in pairs])
    gain = f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})"
    return [len(gains), off.mean(), on.mean(), gain, 100 * changed]


def trials(given, folder, embedder):
    """Each one's name, streams, options of recall, and the settings that switch the ranking off."""
    episodes = {"kinds": ["episode"]}
    if given.tau:
        streams = list(tau_streams(given.tau, folder, embedder))
        won = episodes | {"where": {"won": True}}
        yield "tau, one episode", streams, won | {"limit": 1}, NO_RANKING
        yield "tau, a full context", streams, won, NO_RANKING
    if given.locomo:
        streams = locomo_streams(given.locomo, folder, embedder)
        yield "LoCoMo, ten items", streams, {"limit": 10}, NO_RANKING
    if given.alfworld:
        streams = alfworld_streams(*given.alfworld, folder / "skills.db", embedder, sleeps=True)
        yield "ALFWorld, one skill", streams, {"kinds": ["skill"], "limit": 1}, NO_UTILITY
        streams = alfworld_streams(*given.alfworld, folder / "shown.db", embedder, sleeps=False)
        yield "ALFWorld, one episode", streams, episodes | {"limit": 1}, NO_RANKING


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tau", nargs="+", type=Path, help="results of tau-bench and tau2-bench")
    parser.add_argument("--locomo", help="LoCoMo's JSON file, or its folder")
    parser.add_argument("--alfworld", nargs=2, metavar=("GAMES", "DEMONSTRATIONS"))
    parser.add_argument("--orders", type=int, default=2, help="shuffles of each stream")
    given, embedder = parser.parse_args(), CachedEmbedder()
    if not (given.tau or given.locomo or given.alfworld):
        parser.error("give at least one of --tau, --locomo and --alfworld")
    with tempfile.TemporaryDirectory() as folder:
        for name, *trial in trials(given, Path(folder), embedder):
            results = compare(*trial, given.orders, embedder)
            rows = [[which, *summary(by_task)] for which, by_task in results.items() if by_task]
            print_table(name, ["Task", "Tasks", "Off", "On", "Gain", "% of scores changed"], rows)


if __name__ == "__main__":
    main()
