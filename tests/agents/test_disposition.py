"""The signals that outcomes send to a disposition, and the one that it sends to routing."""

import pytest

from wellworn import Step

pytestmark = pytest.mark.sqlite_only

DEMANDS = {
    "prove": {"Ti": 0.6, "Ne": 0.1, "Si": 0.3},
    "invent": {"Ne": 0.6, "Ti": 0.1, "Se": 0.2, "Fi": 0.1},
    "soothe": {"Fe": 0.7, "Si": 0.3},
    "ponder": {"Ti": 0.5, "Ne": 0.5},
}


@pytest.fixture
def memory(open_memory):
    memory = open_memory(":memory:", embedder=None, settings={"background": False})
    memory.configure(capability_demands=DEMANDS, route_exploration=0)
    memory.agent("a").declare(disposition=("Ti", "Ne"))
    return memory


def work(memory, capability, outcomes):
    for outcome in outcomes:
        memory.record("a task", agent="a", capability=capability, outcome=outcome)
    return memory.agent("a").disposition()


@pytest.mark.parametrize(
    ("capability", "outcome", "activated"),
    [
        ("prove", True, {"Ti": 1}),
        ("invent", True, {"Ne": 1}),
        ("ponder", True, {"Ti": 1}),  # A tie goes to the dominant.
        ("prove", 0.8, {"Ti": 1}),
        ("prove", False, {"Si": 1}),
        ("invent", 0.2, {"Se": 1}),
        ("soothe", "declined", {"Fe": 1}),
        ("soothe", "expired", {"Fe": 1}),
        ("ponder", False, {}),  # It asks for nothing that is missing.
        ("prove", None, {}),
        ("undeclared", True, {}),
    ],
)
def test_an_outcome_activates_one_function(memory, capability, outcome, activated):
    disposition = work(memory, capability, [outcome])
    assert disposition.activations == activated
    assert disposition.status == ("drifted" if activated else "aligned")


def test_five_successes_over_reinforce_the_dominant(memory):
    assert work(memory, "prove", [True] * 4).status == "drifted"
    disposition = work(memory, "prove", [True])
    assert (disposition.status, disposition.transitions) == ("over-reinforced", ())
    assert disposition.effective["Ti"] == pytest.approx((0.35 + 5 * 0.06) / (1 + 5 * 0.06))
    assert disposition.drift == pytest.approx(0.1626, abs=1e-4)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(False, True, "improved"), (True, False, "degraded"), (True, True, "neutral")],
)
def test_a_transition_is_judged_by_the_ten_tasks_after_it(memory, before, after, verdict):
    work(memory, "undeclared", [before] * 6)
    (swap,) = work(memory, "invent", [True] * 4).transitions
    assert (swap.kind, swap.before, swap.after) == ("swap", ("Ti", "Ne"), ("Ne", "Ti"))
    assert work(memory, "undeclared", [after] * 9).transitions[0].outcome == "unknown"
    assert work(memory, "undeclared", [after]).transitions[0].outcome == verdict


def test_a_step_signals_to_its_own_agent(memory):
    memory.agent("b").declare(disposition=("Fe", "Ni"))
    steps = [Step("argue", agent="a", outcome=True), Step("check", agent="b", outcome=False)]
    memory.record("a task", capability="prove", steps=steps, outcome=False)
    assert [memory.agent(name).disposition().activations for name in "ab"] == [{"Ti": 1}] * 2


def test_a_disposition_that_is_declared_late_counts_earlier_tasks(memory):
    memory.record("a task", agent="b", capability="soothe", outcome=True)
    memory.agent("b").declare(disposition=("Si", "Fe"))
    assert memory.agent("b").disposition().activations == {"Fe": 1}


def test_new_demands_show_at_once(memory):
    assert work(memory, "invent", [True] * 4).dominant == "Ne"
    memory.configure(capability_demands={"invent": {"Ti": 1.0}})
    disposition = memory.agent("a").disposition()
    assert (disposition.dominant, disposition.activations) == ("Ti", {"Ti": 4})
    memory.configure(capability_demands=None)
    assert memory.agent("a").disposition().status == "aligned"


def ranking(memory, capability):
    return memory.route("a task", candidates=["a", "b"], capability=capability).ranking


def test_among_equals_a_task_goes_to_the_disposition_that_suits_it(memory):
    memory.agent("b").declare(disposition=("Fe", "Si"))
    assert ranking(memory, "prove")[0].agent == "a"
    best, other = ranking(memory, "soothe")
    assert (best.agent, best.why["disposition"] > 0 > other.why["disposition"]) == ("b", True)
    assert "its Fe-Si disposition suits soothe" in best.reasons
    assert "its Ti-Ne disposition does not suit soothe" in other.reasons
    assert best.estimate == other.estimate


@pytest.mark.parametrize("demands", [DEMANDS, {"other": {"Ti": 0.0}}])
def test_a_capability_that_demands_nothing_gives_no_signal(memory, demands):
    memory.configure(capability_demands=demands)
    assert not any("disposition" in str(candidate) for candidate in ranking(memory, "other"))


def test_routing_follows_a_disposition_as_it_shifts(memory):
    def signal():
        return next(c for c in ranking(memory, "soothe") if c.agent == "a").why["disposition"]

    assert signal() < 0
    assert work(memory, "soothe", [False] * 8).dominant == "Fe"
    assert signal() > 0


def test_results_outweigh_a_disposition(memory):
    memory.agent("b").declare(disposition=("Fe", "Si"))
    for number in range(20):
        for agent, outcome in (("a", number % 5 > 0), ("b", number % 5 > 2)):
            memory.record("a task", agent=agent, capability="soothe", outcome=outcome)
    best, other = ranking(memory, "soothe")
    assert (best.agent, best.why["disposition"] < other.why["disposition"]) == ("a", True)
