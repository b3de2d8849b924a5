"""Whether reflection finds real conditions and no others, and routing leaves a failing agent."""

import random
from statistics import fmean

from benchmarks.support.tables import print_table
from wellworn import Memory, Reflection

RUNS = 100


def opened():
    return Memory(":memory:", embedder=None, settings={"background": False})


def irrelevant(luck):
    """Twenty features: flags, categories, numbers, and ones that are often missing."""
    features = {f"flag{n}": luck.random() < 0.5 for n in range(5)}
    features |= {f"kind{n}": luck.choice("abcd") for n in range(5)}
    features |= {f"size{n}": luck.gauss(50, 15) for n in range(5)}
    return features | {f"extra{n}": "given" for n in range(5) if luck.random() < 0.5}


def conditions_reported(seed, episodes, with_it, without_it):
    """The features that any reflection ever named, looking after every ten episodes."""
    luck, heard = random.Random(seed), []
    with opened() as memory:
        memory.subscribe(heard.append)
        for number in range(1, episodes + 1):
            planted = luck.random() < 0.5
            outcome = luck.random() < (with_it if planted else without_it)
            features = {"planted": planted, **irrelevant(luck)}
            memory.record("task", agent="a", capability="c", features=features, outcome=outcome)
            if number % 10 == 0:
                memory.sleep()
    return {r.finding.condition.name for r in heard if isinstance(r, Reflection) and r.finding}


def traffic_after_a_fall(seed):
    """For each task after the best agent turns bad, whether it went to that agent."""
    luck, chances, chosen = random.Random(seed), {"a": 0.85, "b": 0.7, "c": 0.55, "d": 0.4}, []
    with opened() as memory:
        for number in range(350):
            if number == 300:
                chances["a"] = 0.2
            agent = memory.route("task", candidates=chances, seed=luck.randrange(10**9)).agent
            memory.record("task", agent=agent, outcome=luck.random() < chances[agent])
            chosen.append(agent == "a")
    return chosen


def main():
    found = ["planted" in conditions_reported(seed, 100, 0.85, 0.35) for seed in range(RUNS)]
    false = [bool(conditions_reported(seed, 200, 0.6, 0.6)) for seed in range(RUNS)]
    traffic = [traffic_after_a_fall(seed) for seed in range(20)]
    rows = [
        ["Runs that find 85% against 35% within 100 episodes", found],
        ["Runs of 200 episodes that ever report a condition when there is none", false],
        [
            "Traffic to the best agent in the 50 tasks before it turns bad",
            [fmean(t[250:300]) for t in traffic],
        ],
        ["Its traffic in tasks 21 to 30 afterwards", [fmean(t[320:330]) for t in traffic]],
        ["Its traffic in tasks 41 to 50 afterwards", [fmean(t[340:]) for t in traffic]],
    ]
    print_table("Simulations", ["", "%"], [[name, 100 * fmean(values)] for name, values in rows])


if __name__ == "__main__":
    main()
