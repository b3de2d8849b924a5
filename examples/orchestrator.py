"""An orchestrator that learns whom to ask. The three agents are simulated; the memory is real."""

import random

from wellworn import Memory

# Each agent's true chance of success, which the orchestrator never sees.
TALENT = {
    "ledger": {"billing": 0.9, "outage": 0.2},
    "pager": {"billing": 0.3, "outage": 0.9},
    "intern": {"billing": 0.4, "outage": 0.4},
}
TASKS = {"billing": "explain invoice {}", "outage": "restore service on host {}"}


def perform(agent, capability, features, luck):
    is_blind = capability == "outage" and not features["has_logs"]
    return luck.random() < TALENT[agent][capability] * (0.35 if is_blind else 1)


def run_batch(memory, luck, choose):
    successes = 0
    for number in range(50):
        capability = luck.choice(list(TASKS))
        task = TASKS[capability].format(number)
        labels = {"capability": capability, "features": {"has_logs": luck.random() < 0.7}}
        agent = choose(task, labels)
        with memory.attempt(task, agent=agent, **labels) as attempt:
            attempt.outcome = perform(agent, luck=luck, **labels)
        successes += attempt.outcome
    return successes


def main():
    luck = random.Random(1)
    with Memory(":memory:") as memory:

        def by_chance(task, labels):
            return luck.choice(list(TALENT))

        def by_record(task, labels):
            return memory.route(task, candidates=TALENT, seed=luck.randrange(9999), **labels).agent

        print(
            f"50 tasks at random: {run_batch(memory.scoped('control'), luck, by_chance)} succeeded"
        )
        for batch in range(1, 5):
            print(f"50 routed tasks, round {batch}: {run_batch(memory, luck, by_record)} succeeded")

        memory.sleep()
        for reflection in memory.agent("pager").reflections():
            print("Reflection:", reflection.text)
        route = memory.route("explain invoice 900", candidates=TALENT, capability="billing", seed=1)
        print(f"The next invoice goes to {route.agent}:", *route.ranking[0].reasons, sep="\n  ")


if __name__ == "__main__":
    main()
