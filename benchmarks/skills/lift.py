"""Whether the hold-out tells a helpful, a useless and a harmful skill apart.

Difficulty is confounded: the helpful skill is for hard tasks and the harmful one for easy tasks,
so raw success rates rank them backwards. One outcome in ten is reported wrongly.
"""

import random
from collections import Counter
from statistics import fmean

from benchmarks.support.tables import print_table
from wellworn import Memory

RUNS, TASKS, HOLDOUT, WRONG = 20, 600, 0.3, 0.1
# The chance of success without the skill, and with it.
SKILLS = {"helpful": (0.2, 0.45), "useless": (0.55, 0.55), "harmful": (0.9, 0.65)}


def run(chances, luck):
    with Memory(":memory:", embedder=None, settings={"holdout_rate": HOLDOUT}) as memory:
        (id_,) = memory.add_skill(
            "job", description="Do the job", procedure=["Start", "Finish"]
        ).ids
        for _ in range(TASKS):
            context = memory.recall("do the job")
            succeeded = luck.random() < chances[bool(context.items)]
            memory.feedback(context, succeeded != (luck.random() < WRONG))
        skill = memory.get(id_)
        return memory.lift(id_), skill.helped / skill.used


def main():
    luck, rows = random.Random(0), []
    for name, chances in SKILLS.items():
        lifts, rates = zip(*(run(chances, luck) for _ in range(RUNS)), strict=True)
        verdicts = Counter(lift.verdict for lift in lifts)
        estimate = 100 * fmean(lift.estimate for lift in lifts)
        counts = (verdicts[verdict] for verdict in ("helps", "unknown", "harms"))
        rows.append([name, 100 * fmean(rates), estimate, *counts])
    header = ["Skill", "% success when served", "Lift, points", "helps", "unknown", "harms"]
    print_table(f"{RUNS} runs of {TASKS} tasks", header, rows)


if __name__ == "__main__":
    main()
