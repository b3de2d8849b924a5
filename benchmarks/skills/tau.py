"""How well a served skill names the tools that an unseen tau-bench task needs.

Tasks are split by id into five folds. Memory gets the customer's first message, the tool calls and
the reward, and nothing else. Each method is scored by the F1 of its tools against the gold ones.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.prequential.adapters.files import read_json
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory

FOLDS = 5


@dataclass(frozen=True)
class Play:
    domain: str
    task_id: int
    messages: list
    reward: float
    gold: frozenset

    @property
    def request(self):
        return next(message["content"] for message in self.messages if message["role"] == "user")


def load(folder):
    for path in sorted(Path(folder).glob("*.json*")):
        domain, data = "retail" if "retail" in path.name else "airline", read_json(path)
        if isinstance(data, list):
            for run in data:
                gold = _names(run["info"].get("task", {}).get("actions"))
                yield Play(domain, int(run["task_id"]), run["traj"], run["reward"], gold)
            continue
        golds = {t["id"]: _names(t["evaluation_criteria"]["actions"]) for t in data["tasks"]}
        for run in data["simulations"]:
            reward, gold = run["reward_info"]["reward"], golds[run["task_id"]]
            yield Play(domain, int(run["task_id"]), run["messages"], reward, gold)


def _names(actions):
    return frozenset(action["name"] for action in actions or ())


def tools(steps):
    return tuple(step.action for step in steps if step.arguments is not None)


def f1(found, gold):
    return 2 * len(gold.intersection(found)) / (len(set(found)) + len(gold))


def guesses(memory, plays):
    """For each play and method: the tools it names, and the tokens that cost."""
    sequences = defaultdict(Counter)
    for episode in memory.records("episode"):
        if episode.outcome == 1 and tools(episode.steps):
            sequences[episode.domain][tools(episode.steps)] += 1
    nearest = {}
    for place, play in enumerate(plays):  # Before sleep, which archives episodes behind skills.
        options = {"limit": 1, "domain": play.domain, "where": {"won": True}, "track": False}
        nearest[place] = memory.recall(play.request, kinds=["episode"], **options)
    memory.sleep()
    for place, play in enumerate(plays):
        yield play, "Commonest sequence", sequences[play.domain].most_common(1)[0][0], 0
        episode = nearest[place]
        yield (
            play,
            "Nearest episode",
            episode.items and tools(episode.items[0].steps),
            episode.tokens,
        )
        skill = memory.recall(
            play.request, kinds=["skill"], limit=1, domain=play.domain, track=False
        )
        yield play, "Skill", skill.items and tools(skill.items[0].procedure), skill.tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="result files of tau-bench and tau2-bench")
    plays, embedder = list(load(parser.parse_args().folder)), CachedEmbedder()
    results = defaultdict(list)
    for fold in range(FOLDS):
        with Memory(":memory:", embedder=embedder) as memory:
            for play in plays:
                if play.task_id % FOLDS != fold:
                    labels = {"domain": play.domain, "metadata": {"won": play.reward == 1}}
                    memory.record(play.request, steps=play.messages, outcome=play.reward, **labels)
            unseen = [play for play in plays if play.task_id % FOLDS == fold and play.gold]
            for play, method, found, tokens in guesses(memory, unseen):
                results[method].append((f1(found, play.gold), bool(found), tokens))
    served = [is_served for _, is_served, _ in results["Skill"]]
    rows = []
    for method, scores in results.items():
        where = [score for score, is_served in zip(scores, served, strict=True) if is_served]
        everywhere, answered, _ = (100 * fmean(column) for column in zip(*scores, strict=True))
        there, _, tokens = (fmean(column) for column in zip(*where, strict=True))
        rows.append([method, answered, everywhere, 100 * there, round(tokens)])
    header = ["Method", "% answered", "F1", "F1 where a skill is served", "Tokens there"]
    print_table(f"{len(served)} plays of unseen tasks", header, rows)


if __name__ == "__main__":
    main()
