"""Goals that come from a model's insights. The model is scripted, so this tests control flow."""

import pytest

INSIGHT = "pager fails when it restarts Borealis without draining the queue"
AIM = "Drain the queue before each restart of Borealis"


@pytest.fixture
def memory(open_memory, model_server):
    settings = {"background": False, "enrich": False, "learn_skills": False}
    return open_memory(embedder=None, llm=model_server.spec, settings=settings)


@pytest.fixture
def reflect(memory, model_server):
    """Records a success and two failures, has the model reply, and gives the agent's goals."""

    def reflect(text=INSIGHT, goal=AIM, episodes=(2, 3), contradicted=()):
        insight = {"text": text, "episodes": episodes, "goal": goal}
        model_server.script("reflect", {"insights": [insight], "contradicted": contradicted})
        for outcome in (True, False, False):
            memory.record("restart it", agent="pager", capability="outage", outcome=outcome)
        assert not memory.sleep().of("failed")
        return memory.agent("pager").goals()

    return reflect


def test_an_insight_gives_a_goal_that_later_tasks_count_towards(memory, reflect, clock):
    (goal,) = reflect()
    (reflection,) = memory.agent("pager").reflections()
    assert (goal.name, goal.origin, goal.capabilities) == (AIM, "discovered", ("outage",))
    assert (goal.reflection, goal.state, goal.recent.tasks) == (reflection.id, "active", 0)
    clock.advance(hours=1)
    memory.record("restart it", agent="pager", capability="outage", outcome=True)
    memory.record("refund it", agent="pager", capability="billing", outcome=False)
    assert memory.agent("pager").goals()[0].recent.rate == 1
    (candidate,) = memory.route("restart it", candidates=["pager"], capability="outage").ranking
    assert f"secondary goal: {AIM}" in candidate.reasons


@pytest.mark.sqlite_only
@pytest.mark.parametrize("goal", [None, "", "  "])
def test_an_insight_need_not_give_a_goal(memory, reflect, goal):
    assert reflect(goal=goal) == []
    assert len(memory.agent("pager").reflections()) == 1


@pytest.mark.sqlite_only
def test_an_insight_that_cites_no_failure_gives_no_goal(memory, reflect):
    memory.record("restart it", agent="pager", capability="outage", outcome=True)
    assert reflect(episodes=(1, 2)) == []
    assert len(memory.agent("pager").reflections()) == 1


@pytest.mark.sqlite_only
def test_a_long_goal_is_kept_whole_and_a_credential_is_not(memory, reflect):
    token, aim = "ghp_" + "a1B2c3" * 6, "Check the queue, " * 9 + "then restart"
    (goal,) = reflect(goal=f"{aim} with {token}")
    assert len(goal.name) <= 100
    assert goal.description.startswith(aim)
    assert token not in memory.agent("pager").summary().to_json()


@pytest.mark.sqlite_only
def test_two_insights_with_one_goal_give_it_once(reflect):
    reflect()
    assert len(reflect("pager loses jobs on a restart", AIM.upper())) == 1


def test_the_goal_of_a_refuted_insight_is_dormant_and_makes_room(memory, reflect):
    memory.configure(goal_limit=1)
    reflect()
    assert [goal.name for goal in reflect("pager skips the logs", "Read the logs")] == [AIM]
    assert [g.state for g in reflect("pager is slow", None, contradicted=[1])] == ["dormant"]
    assert [goal.name for goal in reflect("pager pages late", "Page at once")] == ["Page at once"]


@pytest.mark.parametrize("text", [INSIGHT, "pager fails when it does not drain the queue"])
def test_erasure_reaches_a_goal_by_its_own_words(memory, reflect, text):
    assert reflect(text)
    memory.erase(entity="Borealis")
    assert "Borealis" not in memory.agent("pager").summary().to_json()


def test_erasing_a_cited_episode_takes_the_goal(memory, reflect):
    assert reflect()
    memory.erase(id=memory.agent("pager").reflections()[0].sources[0])
    assert memory.agent("pager").goals() == []
