"""What each selector of `erase` reaches, and what it spares."""

import pytest

from tests.support.reading import texts
from wellworn import Step


def home(memory, place, **labels):
    text = f"Ana lives in {place}"
    return memory.add_fact(text, entity="Ana", attribute="home", value=place, **labels).ids[0]


@pytest.mark.parametrize(("source", "left"), [("crm", "Rome"), ("chat", "Oslo")])
def test_metadata_selects_a_statement_in_any_version_of_a_fact(memory, source, left):
    fact = home(memory, "Oslo", at="2026-01-01", metadata={"src": "crm"})
    home(memory, "Rome", at="2026-02-01", metadata={"src": "chat"})
    memory.erase(where={"src": source})
    assert [version.value for version in memory.history(fact)] == [left]


@pytest.mark.parametrize("selector", [{"session": "s1"}, {"agent": "a1"}])
def test_a_label_on_an_earlier_version_selects_the_record(memory, selector):
    for key, numbers in (("k", (1, 2)), ("other", (3, 2))):
        for n in numbers:
            memory.record(f"{key} {n}", key=key, session=f"s{n}", agent=f"a{n}", metadata={"n": n})
    assert memory.erase(**selector) == {"episode": 1}
    assert texts(memory.records()) == ["other 2"]


def test_where_spares_a_record_that_no_longer_matches(memory):
    kept, _ = memory.remember(["The plan", "A scrap"], metadata={"state": "draft"}).ids
    memory.update(kept, metadata={"state": "final"})
    assert memory.erase(where={"state": "draft"}) == {"message": 1}
    assert texts(memory.records()) == ["The plan"]


def test_a_field_that_was_added_later_protects_a_record(memory):
    for record in (memory.remember("a note").ids[0], home(memory, "Oslo")):
        memory.update(record, metadata={"keep": True})
    memory.remember("scrap")
    assert memory.erase(where={"keep": {"ne": True}}) == {"message": 1}
    assert texts(memory.records()) == ["a note", "Ana lives in Oslo"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("field", ["id", "kind", "role", "status", "sources"])
def test_an_entity_is_found_in_a_field_of_any_name(memory, field):
    data = {field: "Zelda"}
    memory.remember("ticket opened", metadata=data)
    memory.record("look it up", steps=[Step("find", arguments=data)])
    memory.add_fact("The ticket is open", entity="Ticket", metadata=data)
    memory.update(memory.remember("edited").ids[0], text="unrelated")
    assert memory.erase(entity="Zelda") == {"message": 1, "episode": 1, "fact": 1}
    assert memory.erase(entity="Active") == {}


@pytest.mark.parametrize("name", ["session_id", "sessionID", "sid", "tenant_key", "auth_user"])
@pytest.mark.sqlite_only
def test_an_id_in_metadata_is_not_taken_for_a_credential(memory, name):
    labels = {name: "ses_7fK2mQx91LpZt4Wv8RbN"}
    secrets = {"password": "hunter2-Xq91", "cookie": "ses_7fK2mQx91LpZt4Wv8RbN"}
    (id_,) = memory.remember("The parcel has left", metadata=labels | secrets).ids
    assert memory.get(id_).metadata == labels | dict.fromkeys(secrets, "[redacted]")
    assert memory.erase(where=labels)["message"] == 1
