"""Two agents have the same record and the same wordings. Only a task's features tell them apart."""

import random

import pytest

from tests.support.embedders import Hashing

pytestmark = pytest.mark.sqlite_only

WORDINGS = ["review the pull request", "look over this change", "check the patch for bugs"]


@pytest.fixture
def memory(open_memory):
    return open_memory(":memory:", embedder=Hashing(), settings={"background": False})


def noise(luck):
    return {"id": f"T{luck.random()}", **{f"k{n}": luck.choice("xyz") for n in range(8)}}


def train(memory, draw, suits_a, tasks=40):
    """Each agent succeeds at nine in ten of the tasks that suit it, and one in five of the rest."""
    luck = random.Random(0)
    for _ in range(tasks):
        for agent in "ab":
            features = draw(luck)
            outcome = luck.random() < (0.9 if suits_a(features) == (agent == "a") else 0.2)
            labels = {"agent": agent, "capability": "review", "features": features}
            memory.record(luck.choice(WORDINGS), outcome=outcome, **labels)


def routes(memory, features):
    asked = {"candidates": ["a", "b"], "capability": "review", "features": features}
    return [memory.route(task, seed=seed, **asked) for seed, task in enumerate(WORDINGS)]


def chosen(memory, features):
    return {route.agent for route in routes(memory, features)}


def language(luck):
    return {"language": luck.choice(["go", "rust"])}


def is_go(features):
    return features["language"] == "go"


CASES = {
    "a category": (language, is_go, {"language": "go"}, {"language": "rust"}),
    "a flag": (
        lambda luck: {"urgent": luck.random() < 0.5},
        lambda features: features["urgent"],
        {"urgent": True},
        {"urgent": False},
    ),
    "a number with a long tail": (
        lambda luck: {"lines": int(10 ** luck.uniform(0, 6))},
        lambda features: features["lines"] < 1000,
        {"lines": 20},
        {"lines": 40_000},
    ),
    "a list": (
        lambda luck: {"areas": [luck.choice(["db", "ui"]), "ci"]},
        lambda features: "db" in features["areas"],
        {"areas": ("ci", "db")},
        {"areas": ["ui"]},
    ),
    "one that is often missing": (
        lambda luck: {"log": f"{luck.random()}.txt"} if luck.random() < 0.5 else {},
        lambda features: "log" in features,
        {"log": "new.txt"},
        {},
    ),
    "a nested one": (
        lambda luck: {"repo": {**language(luck), "stars": luck.randrange(900)}},
        lambda features: is_go(features["repo"]),
        {"repo": {"language": "go", "stars": 5}},
        {"repo": {"language": "rust", "stars": 5}},
    ),
    "one among irrelevant ones": (
        lambda luck: language(luck) | noise(luck),
        is_go,
        {"language": "go", **noise(random.Random(1))},
        {"language": "rust", **noise(random.Random(1))},
    ),
}


@pytest.mark.parametrize(("draw", "suits_a", "for_a", "for_b"), CASES.values(), ids=CASES)
def test_a_feature_decides_before_any_reflection(memory, draw, suits_a, for_a, for_b):
    train(memory, draw, suits_a)
    assert not memory.agent("a").reflections()
    assert (chosen(memory, for_a), chosen(memory, for_b)) == ({"a"}, {"b"})


def test_a_reflection_sharpens_the_estimate_and_is_not_counted_twice(memory):
    train(memory, language, is_go, tasks=60)
    memory.sleep()
    for route in routes(memory, {"language": "go"}):
        best, other = route.ranking
        assert (best.agent, best.estimate) == ("a", pytest.approx(0.9, abs=0.1))
        assert other.estimate == pytest.approx(0.2, abs=0.12)
        assert any("when language is" in reason for reason in best.reasons)
        assert best.score == pytest.approx(sum(best.why.values()), abs=1e-5)


def test_irrelevant_features_do_not_unseat_the_better_agent(memory):
    train(memory, noise, lambda _: True)
    for seed in range(5):
        assert chosen(memory, noise(random.Random(seed))) == {"a"}


def test_odd_and_unseen_features_are_routed(memory):
    train(memory, lambda luck: {"size": luck.choice([3, "big", [1], None, 1e308])}, bool, tasks=15)
    for size in (-1e308, 2**63 - 1, "huge", [[2]], None, {"a": {}}):
        assert chosen(memory, {"size": size, "never seen": 1}) == {"a"}
