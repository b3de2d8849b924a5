from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.command import run, run_json
from tests.support.embedders import Blind
from tests.support.reading import recalled, texts
from wellworn import Memory


def on_call(memory, name, month):
    text, at = f"{name} is on call", date(2026, month, 1)
    return memory.add_fact(text, entity="Rota", attribute="on call", value=name, at=at).ids[0]


def intervals(memory):
    (fact,) = memory.records("fact")
    return [
        (v.value, v.at.month, v.valid_until and v.valid_until.month)
        for v in memory.history(fact.id)
    ]


def test_a_value_that_returns_makes_three_intervals(memory):
    for month, name in enumerate(["Ana", "Bo", "Ana"], 1):
        on_call(memory, name, month)
    assert intervals(memory) == [("Ana", 1, 2), ("Bo", 2, 3), ("Ana", 3, None)]
    assert recalled(memory, "who is on call", as_of="2026-02-15") == ["Bo is on call"]
    assert recalled(memory, "who is on call") == ["Ana is on call"]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations([("Ana", 1), ("Bo", 2), ("Bo", 3), ("Ana", 4), ("Cy", 5)]))
def test_every_write_order_gives_the_same_state(writes):
    with Memory(":memory:", embedder=None) as memory:
        for name, month in writes:
            on_call(memory, name, month)
        assert intervals(memory) == [("Ana", 1, 2), ("Bo", 2, 4), ("Ana", 4, 5), ("Cy", 5, None)]


def test_a_dislike_supersedes_a_liking(memory):
    memory.remember("I like olives", at="2026-01-01")
    memory.remember("I can't stand olives", at="2026-03-01")
    (fact,) = (fact for fact in memory.records("fact") if fact.type != "rule")
    assert [version.negated for version in memory.history(fact.id)] == [False, True]


@pytest.mark.parametrize("order", [1, -1])
def test_the_current_home_comes_first_and_the_old_one_is_marked(memory, order):
    for text, at in [("I live in Paris", "2026-01-01"), ("I moved to Berlin", "2026-05-01")][
        ::order
    ]:
        memory.remember(text, at=at)
    context = memory.recall("Where do I live?")
    assert "Berlin" in context.items[0].text
    said = [item for item in context.items if item.kind == "message"]
    assert [(item.text[-5:], item.status) for item in said] == [
        ("erlin", "active"),
        ("Paris", "outdated"),
    ]
    assert "outdated" in context.text
    then = memory.recall("Where do I live?", as_of="2026-02-01").text
    assert ("Paris" in then, "Berlin" in then, "outdated" in then) == (True, False, False)


def test_claims_that_can_hold_together_all_stay_current(memory):
    for text in ("Bo works at Acme", "Bo runs Acme's wiki", "Bo speaks Thai", "Bo speaks Greek"):
        memory.add_fact(text, entity="Bo")
    assert [fact.valid_until for fact in memory.records("fact")] == [None] * 4


@pytest.mark.parametrize(
    "pair",
    [
        ("The dose is 5 mg", "The dose is 50 mg"),
        ("Interns can merge", "Interns cannot merge"),
        ("The review is on Monday", "The review is on Friday"),
        ("The owner is Priya", "The owner is Marek"),
    ],
)
def test_facts_that_differ_in_a_detail_never_merge(open_memory, pair):
    memory = open_memory(embedder=Blind())
    for text in pair:
        memory.add_fact(text, entity="Team")
    memory.sleep()
    assert {v.text for f in memory.records("fact") for v in memory.history(f.id)} == set(pair)


def test_support_counts_sources_and_can_be_required(memory):
    memory.configure(min_fact_support=2)
    memory.remember("I'm allergic to sesame", session="a")
    assert recalled(memory, "allergies", kinds=["fact"]) == []
    memory.remember("I am allergic to sesame", session="b")
    (fact,) = memory.recall("allergies", kinds=["fact"]).items
    assert fact.support == 2


def test_erasing_a_source_restores_what_it_superseded(memory):
    memory.remember("I live in Paris", at="2026-01-01")
    memory.erase(id=memory.remember("I moved to Berlin", at="2026-05-01").ids[0])
    (fact,) = memory.records("fact")
    assert (fact.value, fact.valid_until) == ("Paris", None)
    assert "Berlin" not in str(texts(memory.history(fact.id)))


def test_show_prints_a_facts_timeline():
    for city, at in (("Paris", "2026-01-01"), ("Oslo", "2026-05-01")):
        added = run_json(
            "add-fact",
            f"Ana lives in {city}",
            "--entity",
            "Ana",
            "--attribute",
            "home",
            "--value",
            city,
            "--at",
            at,
        )
    shown = run("show", added["ids"][0]).stdout
    assert all(part in shown for part in ("Paris", "Oslo", "2026-05-01"))


def test_the_rest_of_a_partly_outdated_message_still_holds(memory):
    said = "I live in Paris. I'm allergic to nuts. The spare key is under the mat."
    memory.remember(said, at="2026-01-01")
    memory.remember("I moved to Berlin", at="2026-05-01")
    assert "nuts" in recalled(memory, "What am I allergic to?")[0]
    context = memory.recall("What is under the mat?")
    assert "spare key" in context.text and "partly outdated" in context.text
    assert "Berlin" in recalled(memory, "Where do I live?")[0]


def test_a_retired_message_asserts_nothing_until_it_is_restored(memory):
    (id_,) = memory.remember("I live in Paris").ids
    memory.update(id_, status="retired")
    assert recalled(memory, "Where do I live?") == []
    memory.update(id_, status="active")
    assert [fact.value for fact in memory.records("fact")] == ["Paris"]


def test_a_medicine_that_was_stopped_is_history(memory):
    memory.remember("Maria takes warfarin", at="2026-01-01")
    memory.remember("Maria stopped taking warfarin after the operation", at="2026-05-01")
    assert [fact.negated for fact in memory.records("fact")] == [True]


def test_a_value_that_its_attribute_calls_secret_is_masked(memory):
    memory.add_fact("The db uses Zx81kkq9zz", entity="db", attribute="password", value="Zx81kkq9zz")
    assert "Zx81" not in next(memory.records()).to_json()
