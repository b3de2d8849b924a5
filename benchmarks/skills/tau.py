"""How well the first procedure served names the tools that an unseen tau-bench task needs.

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
DOMAINS = ("retail", "telecom", "airline")
READS = ("get_", "find_", "search_", "list_", "check_", "calculate", "think")
"""How the names of the tools start that neither write nor transfer."""


@dataclass(frozen=True)
class Play:
    domain: str
    task_id: str
    messages: list
    reward: float
    gold: frozenset

    @property
    def request(self):
        return next(message["content"] for message in self.messages if message["role"] == "user")

    @property
    def called(self):
        calls = (call for message in self.messages for call in message.get("tool_calls") or ())
        return {call.get("function", call)["name"] for call in calls}


def load(paths):
    for path in paths:
        domain, data = next(name for name in DOMAINS if name in path.name), read_json(path)
        if isinstance(data, list):
            for run in data:
                gold = _names(run["info"].get("task", {}).get("actions"))
                yield Play(domain, str(run["task_id"]), run["traj"], run["reward"], gold)
            continue
        golds = {t["id"]: _names(t["evaluation_criteria"]["actions"]) for t in data["tasks"]}
        for run in data["simulations"]:
            reward, gold = run["reward_info"]["reward"], golds[run["task_id"]]
            yield Play(domain, run["task_id"], run["messages"], reward, gold)


def _names(actions):
    return frozenset(action["name"] for action in actions or ())


def folds(plays):
    """The fold of each task id: by its number, or else by its place among the ids."""
    ids = sorted({play.task_id for play in plays})
    return {id_: (int(id_) if id_.isdigit() else place) % FOLDS for place, id_ in enumerate(ids)}


def tools(steps):
    return tuple(step.action for step in steps if step.arguments is not None)


def f1(found, gold):
    return 2 * len(gold.intersection(found)) / (len(set(found)) + len(gold))


def nearest_success(memory, play):
    """By likeness alone, without what recall adds for agreement."""
    options = {"limit": 8, "budget": None, "where": {"won": True}, "track": False}
    items = memory.recall(play.request, kinds=["episode"], domain=play.domain, **options).items
    best = max(items, key=lambda item: item.score - item.why.get("agreement", 0), default=None)
    return tools(best.steps) if best else ()


def guesses(memory, plays):
    """For each play: the tools that each method names, and the skill if one was served."""
    sequences = defaultdict(Counter)
    for episode in memory.records("episode"):
        if episode.outcome == 1 and tools(episode.steps):
            sequences[episode.domain][tools(episode.steps)] += 1
    nearest = [nearest_success(memory, play) for play in plays]  # Before sleep archives any.
    memory.sleep()
    for play, episode in zip(plays, nearest, strict=True):
        items = memory.recall(play.request, domain=play.domain, track=False).items
        first = next((item for item in items if item.kind in ("skill", "episode")), None)
        skill = first if first and first.kind == "skill" else None
        named = {
            "Commonest tools": next(iter(sequences[play.domain].most_common(1)), [()])[0],
            "Nearest successful episode": episode,
            "First procedure served": tools(skill.procedure if skill else first.steps)
            if first
            else (),
        }
        yield play, named, skill


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="results of tau-bench and tau2-bench")
    plays, embedder = list(load(parser.parse_args().files)), CachedEmbedder()
    fold_of, scores, unmade = folds(plays), defaultdict(list), []
    for fold in range(FOLDS):
        with Memory(":memory:", embedder=embedder) as memory:
            for play in plays:
                if fold_of[play.task_id] != fold:
                    labels = {"domain": play.domain, "metadata": {"won": play.reward == 1}}
                    memory.record(play.request, steps=play.messages, outcome=play.reward, **labels)
            unseen = [play for play in plays if fold_of[play.task_id] == fold]
            for play, named, skill in guesses(memory, unseen):
                for method, found in named.items() if play.gold else ():
                    scores[method].append((bool(found), f1(found, play.gold)))
                if skill and play.reward == 1:
                    writes = {tool for tool in tools(skill.procedure) if not tool.startswith(READS)}
                    unmade.append(bool(writes - play.called))
    rows = [
        [method, *(100 * fmean(column) for column in zip(*own, strict=True))]
        for method, own in scores.items()
    ]
    count = len(scores["Commonest tools"])
    print_table(f"{count} plays of unseen tasks", ["Method", "% answered", "F1"], rows)
    print(f"{len(unmade)} successful plays were served a skill; {sum(unmade)} had an unmade write.")


if __name__ == "__main__":
    main()
