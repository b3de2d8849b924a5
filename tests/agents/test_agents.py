import asyncio
import random

import pytest

from tests.support.command import run, run_json
from tests.support.embedders import Hashing
from wellworn import AsyncMemory, Goal, Insight, InvalidInput, Step
from wellworn.records import Condition


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=Hashing(), settings={"background": False})


def work(memory, agent, outcomes, task="handle the ticket", **labels):
    return [memory.record(task, agent=agent, outcome=bool(o), **labels).ids[0] for o in outcomes]


def triage(memory, count, needs_labs=True, seed=0):
    draw = random.Random(seed)
    for _ in range(count):
        features = {"ward": draw.choice("abc"), **({"labs": "yes"} if draw.random() < 0.5 else {})}
        outcome = ("labs" in features) == needs_labs
        work(memory, "triage", [outcome], capability="assess", features=features)


def test_the_track_record_follows_late_outcomes_and_erasure(memory):
    agent = memory.agent("a")
    agent.observe("the queue is long")
    agent.act("paged the team")
    first, second, _ = work(memory, "a", [1, 0, 0], capability="triage")
    memory.feedback(second, True)
    memory.erase(id=first)
    record = agent.track_record()
    assert (record.overall.tasks, record.capabilities["triage"].rate) == (2, 0.5)
    assert (record.observations, record.actions) == (1, 1)


def test_erasing_an_agent_reaches_what_its_steps_taught(memory):
    def refund(scope, order, error=None, **options):
        arguments = {"order_id": order}
        steps = [
            Step("get_order", "delivered", arguments),
            *([Step("zebra_check", error, arguments, agent="bob")] if error else []),
            Step("zebra_check", "fine", {**arguments, "mode": "full"}, agent="bob"),
            Step("issue_refund", "done", arguments),
        ]
        options = {"outcome": True, "agent": "lead", "share": True, **options}
        steps = steps if options["outcome"] else steps[:2]
        return scope.record(f"refund order {order}", steps=steps, **options).ids[0]

    def everything(scope):
        return "".join(v.to_json() for r in scope.records() for v in scope.history(r.id))

    team, own = memory.scoped("team"), [memory.scoped(n, shared=["team"]) for n in "abc"]
    for scope in own:
        for order in range(1101, 1106):
            refund(scope, order)
    ana = own[0]
    refund(ana, 1200, "Error: zebra needs a mode")
    failed = refund(ana, 1201, "Error: zebra needs a mode", outcome=False, lesson="Ask first")
    for scope in (ana, team):
        scope.sleep()
        assert "zebra" in next(scope.records("skill")).text
    assert "zebra" in ana.get(failed).diagnosis
    assert any("zebra" in fact.text for fact in ana.records("fact"))
    for scope in own:
        scope.erase(agent="bob")
    for scope in (ana, team):
        assert "zebra" not in everything(scope)
        scope.sleep()
        assert "zebra" not in everything(scope)
    assert ana.get(failed).lesson == "Ask first"
    assert "issue_refund" in next(ana.records("skill")).text


def test_relationships_form_from_partners(memory):
    work(memory, "a", [1, 1, 1, 1], partners=["b"])
    work(memory, "a", [0, 0, 0, 1])
    (relationship,) = memory.agent("a").relationships()
    assert (relationship.partner, relationship.tasks, relationship.together.rate) == ("b", 4, 1)
    assert relationship.lift > 0
    memory.erase(agent="b")
    assert memory.agent("a").relationships() == []


def test_an_attempt_recalls_collects_steps_and_records_an_exception(memory):
    (hint,) = memory.remember("restart the worker gently").ids
    with pytest.raises(KeyError), memory.attempt("restart the worker", agent="a") as attempt:
        attempt.step("stop", "stopped")
        raise KeyError("pid")
    (episode,) = memory.records("episode")
    assert (episode.result, episode.steps[0].action) == ("failure", "stop")
    assert "KeyError" in episode.to_json()
    assert (memory.get(hint).used, memory.get(hint).helped) == (1, 0)


def test_an_attempt_works_asynchronously(db):
    async def main():
        async with AsyncMemory(db, embedder=None) as memory:
            async with memory.attempt("restart the worker", agent="a") as attempt:
                attempt.outcome = 0.5
            return await memory.agent("a").track_record()

    assert asyncio.run(main()).overall.rate == 0.5


@pytest.mark.local_only
def test_reflection_finds_a_condition_and_withdraws_it_when_the_evidence_turns(memory):
    heard = []
    memory.subscribe(heard.append)
    triage(memory, 50)
    memory.sleep()
    agent = memory.agent("triage")
    (reflection,) = agent.reflections()
    assert reflection.finding.condition.name == "labs"
    assert reflection.text in memory.recall("assess labs", agent="triage").text
    assert reflection.text not in memory.recall("assess labs", agent="other").text
    assert reflection.text in memory.recall("chest pain", agent="triage", capability="assess").text
    assert [goal.origin for goal in agent.goals()] == ["discovered"]
    assert {type(event).__name__ for event in heard} == {"Episode", "Reflection", "Goal"}
    triage(memory, 50, needs_labs=False)
    memory.sleep()
    assert reflection.text not in [held.text for held in agent.reflections()]


def test_a_replaced_reflector_keeps_its_counters_through_a_failure(open_memory):
    calls = []

    def reflector(agent, episodes):
        calls.append(len(episodes))
        if len(calls) == 1:
            raise RuntimeError("not now")
        return [Insight("Tickets go well", tuple(episode.id for episode in episodes))]

    rule = {"chat": {"enabled": False}, "ops": {"count": 3}}
    settings = {"background": False, "reflector": reflector, "reflection_by_domain": rule}
    memory = open_memory(embedder=None, settings=settings)
    work(memory, "a", [1] * 12, domain="chat")
    work(memory, "a", [1] * 3, domain="ops")
    assert calls == []
    for _ in range(3):
        memory.retry_jobs()
        memory.sleep()
    assert calls == [3, 3]
    assert [r.text for r in memory.agent("a").reflections()] == ["Tickets go well"]


@pytest.mark.parametrize(
    ("hooks", "reason", "learned"),
    [
        ({"reflector": lambda *_: ["Be careful"]}, "must give Insight", []),
        ({"goal_extractor": lambda _: {}["aim"]}, "raised KeyError", ["Be careful"]),
        ({"goal_extractor": lambda _: [7]}, "must be a Goal", ["Be careful"]),
    ],
)
def test_a_faulty_hook_is_reported_and_the_sleep_goes_on(open_memory, hooks, reason, learned):
    def reflector(agent, episodes):
        return [Insight("Be careful", (episodes[0].id,))]

    settings = {"background": False, "reflector": reflector, **hooks}
    memory = open_memory(embedder=None, settings=settings)
    work(memory, "a", [1, 0])
    report = memory.sleep()
    assert reason in report.of("failed")[0].reason
    assert report.consolidated == 2
    assert [reflection.text for reflection in memory.agent("a").reflections()] == learned


def test_a_declared_goal_cannot_change(memory):
    agent = memory.agent("a")
    for _ in range(2):
        agent.declare(goals=[Goal("speed", "Answer within a minute")])
    with pytest.raises(InvalidInput, match="speed"):
        agent.declare(goals=[Goal("speed", "Answer within a week")])
    assert [goal.description for goal in agent.goals()] == ["Answer within a minute"]


@pytest.mark.parametrize(
    "fields",
    [
        {"condition": "tier is gold"},
        {"condition": Condition("tier", "resembles", "gold")},
        {"condition": Condition("tier", "equals", {"level": 1})},
        {"condition": Condition("tier", "present"), "holds": "yes"},
    ],
)
def test_a_malformed_goal_is_refused_and_breaks_nothing(memory, fields):
    with pytest.raises(InvalidInput):
        memory.agent("a").declare(goals=[Goal("please", **fields)])
    assert not memory.agent("a").goals()
    assert memory.route("a ticket", candidates=["a"]).agent == "a"


def test_a_goals_condition_is_masked(memory):
    token = "ghp_" + "a1B2c3" * 6
    for _ in range(2):
        goal = Goal("rotate", condition=Condition("caller", "among", (token, "cron")))
        memory.agent("a").declare(goals=[goal])
    (stored,) = memory.agent("a").goals()
    assert token not in stored.to_json()
    assert stored.condition.value[1] == "cron"


@pytest.mark.parametrize(
    ("function", "signals", "after"),
    [
        ("Ne", 4, ("Ne", "Ti")),
        ("Ni", 3, ("Ti", "Ni")),
        ("Te", 8, ("Te", None)),
        ("Fi", 8, ("Fi", None)),
    ],
)
def test_a_disposition_shifts_after_enough_signals(memory, function, signals, after):
    memory.configure(capability_demands={"work": {function: 1.0}})
    agent = memory.agent("a")
    agent.declare(disposition=("Ti", "Ne"))
    outcome = function == "Ne"  # Success reinforces a leading function; failure calls on another.
    work(memory, "a", [outcome] * (signals - 1), capability="work")
    assert agent.disposition().transitions == ()
    (last,) = work(memory, "a", [outcome], capability="work")
    (transition,) = agent.disposition().transitions
    assert transition.after[0] == after[0]
    assert after[1] in (None, transition.after[1])
    memory.erase(id=last)
    assert agent.disposition().dominant == "Ti"


@pytest.mark.local_only
def test_late_outcomes_give_the_disposition_that_timely_ones_would(memory):
    memory.configure(capability_demands={"work": {"Ti": 0.5, "Ne": 0.3, "Fi": 0.2}})
    outcomes = [0] * 9 + [1] * 60
    for name in ("timely", "late"):
        memory.agent(name).declare(disposition=("Ti", "Ne"))
    ids = work(memory, "late", outcomes, capability="work")
    for place in (66, 40, 3, 67):
        outcomes[place] = not outcomes[place]
        memory.feedback(ids[place], outcomes[place])
    work(memory, "timely", outcomes, capability="work")
    timely, late = (memory.agent(name).disposition() for name in ("timely", "late"))
    assert late.activations == timely.activations
    assert [t.after for t in late.transitions] == [t.after for t in timely.transitions] != []


def choices(memory, task="handle the ticket", candidates=("a", "b"), **options):
    return [
        memory.route(task, candidates=candidates, seed=seed, **options).agent for seed in range(20)
    ]


def test_routing_follows_the_record_on_the_capability_and_explains_itself(memory):
    for agent, good, bad in (("a", "billing", "outage"), ("b", "outage", "billing")):
        work(memory, agent, [1] * 12, capability=good)
        work(memory, agent, [0] * 12, capability=bad)
    assert set(choices(memory, capability="outage")) == {"b"}
    route = memory.route("handle it", candidates=["a", "b"], capability="billing", seed=3)
    assert route == memory.route("handle it", candidates=["a", "b"], capability="billing", seed=3)
    best = route.ranking[0]
    assert (best.agent, best.interval[0] < best.estimate < best.interval[1]) == ("a", True)
    assert any("12 of 12" in reason for reason in best.reasons)


@pytest.mark.local_only
def test_routing_learns_from_the_text_alone(memory):
    for agent, good, bad in (
        ("a", "translate the poem", "patch the kernel"),
        ("b", "patch the kernel", "translate the poem"),
    ):
        work(memory, agent, [1] * 10, task=good)
        work(memory, agent, [0] * 10, task=bad)
    assert choices(memory, "patch the kernel today").count("b") >= 18


@pytest.mark.local_only
def test_a_newcomer_gets_a_chance(memory):
    work(memory, "a", [1, 0] * 20)
    assert "b" in choices(memory)


@pytest.mark.local_only
def test_old_results_count_for_less(memory, clock):
    work(memory, "a", [1] * 20)
    work(memory, "b", [0] * 20)
    clock.advance(days=365)
    work(memory, "a", [0] * 8)
    work(memory, "b", [1] * 8)
    assert set(choices(memory)) == {"b"}


def test_each_agent_is_credited_for_its_own_steps(memory):
    steps = [Step("draft", agent="a", outcome=True), Step("publish", agent="b", outcome=False)]
    memory.record("write the post", steps=steps, outcome=False)
    assert [memory.agent(name).track_record().overall.rate for name in "ab"] == [1, 0]


@pytest.mark.local_only
def test_the_callers_signals_count(memory):
    for agent in "ab":
        work(memory, agent, [1, 0] * 15)
    assert set(choices(memory, signals={"cost": {"a": -0.5, "b": 0}})) == {"b"}


def test_routing_needs_candidates(memory):
    with pytest.raises(InvalidInput, match="candidates"):
        memory.route("anything", candidates=[])


def test_the_command_reads_a_run_log_and_routes(tmp_path):
    rows = [
        f"task {n},{agent},{int(agent == 'ace')}" for n in range(12) for agent in ("ace", "dud")
    ]
    (log := tmp_path / "runs.csv").write_text("\n".join(["task,agent,outcome", *rows]))
    run_json("ingest", log)
    assert "12 of 12" in run("agent", "ace").stdout
    assert (
        run_json("route", "task 99", "--candidate", "ace", "--candidate", "dud")["agent"] == "ace"
    )
