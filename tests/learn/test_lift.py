import pytest


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("effect", "verdict"), [(True, "helps"), (False, "harms")])
def test_withholding_shows_a_skills_effect_and_retires_a_harmful_one(open_memory, effect, verdict):
    memory = open_memory(":memory:", embedder=None, settings={"holdout_rate": 0.5})
    (id_,) = memory.add_skill(
        "release", description="Cut a release", procedure=["Bump it", "Tag it"]
    ).ids
    for _ in range(200):
        context = memory.recall("cut a release")
        memory.feedback(context, bool(context.items) == effect)
    lift = memory.lift(id_)
    assert lift.verdict == verdict
    assert lift.low <= lift.estimate <= lift.high
    memory.sleep()
    assert memory.get(id_).status == ("active" if effect else "retired")


def test_nothing_is_withheld_unless_asked_for(memory):
    memory.add_skill("release", description="Cut a release", procedure=["Bump it", "Tag it"])
    assert all(memory.recall("cut a release").items for _ in range(20))
