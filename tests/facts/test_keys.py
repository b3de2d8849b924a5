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
