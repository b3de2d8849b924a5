"""Whether reflection finds real conditions and no others, and routing follows what they show."""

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


def choices_by_features(seed, chances):
    """The share of 100 tasks, after 100 others, that go to the agent who is better at them.

    `chances` has each agent's chance of success without the planted feature, and with it.
    """
    luck, right = random.Random(seed), []
    with opened() as memory:
        for number in range(1, 201):
            planted = luck.random() < 0.5
            task = {"capability": "c", "features": {"planted": planted, **irrelevant(luck)}}
            agent = memory.route("task", candidates=chances, seed=number, **task).agent
            chance = chances[agent][planted]
            memory.record("task", agent=agent, outcome=luck.random() < chance, **task)
            right.append(chance == max(own[planted] for own in chances.values()))
            if number % 10 == 0:
                memory.sleep()
    return fmean(right[100:])


def main():
    found = ["planted" in conditions_reported(seed, 100, 0.85, 0.35) for seed in range(RUNS)]
    false = [bool(conditions_reported(seed, 200, 0.6, 0.6)) for seed in range(RUNS)]
    traffic = [traffic_after_a_fall(seed) for seed in range(20)]
    by_feature = {"a": (0.35, 0.85), "b": (0.85, 0.35)}
    regardless = {"a": (0.7, 0.7), "b": (0.5, 0.5)}
    rows = [
        [
            "Tasks that go to the better agent, when one feature of 21 decides which that is",
            [choices_by_features(seed, by_feature) for seed in range(20)],
        ],
        [
            "The same, when none does and the agents succeed at 70% and 50%",
            [choices_by_features(seed, regardless) for seed in range(20)],
        ],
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
