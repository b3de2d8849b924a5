"""A key names one statement, wherever that statement counts."""

import pytest

from tests.support.reading import texts
from wellworn import InvalidInput


def home(memory, name, place, month, **labels):
    text, at = f"{name} lives in {place}", f"2026-{month:02}-01"
    return memory.add_fact(text, entity=name, attribute="home", value=place, at=at, **labels).ids[0]


def current(memory):
    return sorted(texts(memory.records("fact")))


def test_a_superseded_statement_keeps_its_key(memory):
    home(memory, "Ana", "Oslo", 1, key="k")
    home(memory, "Ana", "Rome", 2, session="s")
    with pytest.raises(InvalidInput, match="belongs to a fact"):
        memory.remember("a note", key="k")
    memory.erase(session="s")
    assert memory.get(key="k").text == "Ana lives in Oslo"


def test_a_key_follows_its_statement_when_an_alias_joins_and_parts_two_facts(memory):
    home(memory, "Robert", "Oslo", 1)
    home(memory, "Bob", "Rome", 2, key="k")
    memory.add_fact("Robert is Bob", entity="Robert", attribute="alias", value="Bob", key="alias")
    assert current(memory) == ["Bob lives in Rome", "Robert is Bob"]
    memory.erase(key="alias")
    assert current(memory) == ["Bob lives in Rome", "Robert lives in Oslo"]
    assert memory.get(key="k").key == "k"


def test_a_key_that_passes_to_another_entity_takes_its_fact_along(memory):
    fact = home(memory, "Ana", "Oslo", 2, key="k")
    assert home(memory, "Bo", "Rome", 1, key="k") == fact
    home(memory, "Ana", "Lima", 3)
    assert current(memory) == ["Ana lives in Lima", "Bo lives in Rome"]
    assert texts(memory.history(fact)) == ["Ana lives in Oslo", "Bo lives in Rome"]
    memory.erase(entity="Ana")
    assert texts(memory.history(fact)) == current(memory) == ["Bo lives in Rome"]


@pytest.mark.parametrize(("other", "left"), [("Ana", ["Ana lives in Lima"]), ("Bo", [])])
def test_a_key_that_passes_to_another_entity_leaves_others_statements_in_place(memory, other, left):
    home(memory, other, "Lima", 1)
    home(memory, "Ana", "Oslo", 2, key="k")
    fact = home(memory, "Bo", "Rome", 3, key="k")
    assert home(memory, "Bo", "Rome", 3, key="k") == memory.get(key="k").id == fact
    assert current(memory) == [*left, "Bo lives in Rome"]


def test_a_fact_that_reverts_to_its_former_entity_is_that_entitys_again(memory):
    fact = home(memory, "Ana", "Oslo", 1, key="k")
    home(memory, "Bo", "Rome", 2, key="k", session="s")
    memory.erase(session="s")
    assert home(memory, "Bo", "Pisa", 3) != fact
    assert home(memory, "Ana", "Lima", 3) == fact
