"""What each selector of `erase` reaches, and what it spares."""

import pytest

from tests.support.reading import texts
from tests.support.work import learned_skill, stumble
from wellworn import Conflict, Step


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


def contents(memory):
    return [version for record in memory.records() for version in memory.history(record.id)]


@pytest.mark.parametrize("selector", ["id", "session", "entity", "agent", "where"])
def test_a_dry_run_changes_nothing_and_says_what_then_happens(open_memory, selector):
    memory = open_memory(embedder=None)
    memory.remember("I live in Paris", speaker="Ana", at="2026-01-01", session="s1")
    memory.remember("I moved to Oslo", speaker="Ana", at="2026-03-01", metadata={"n": 1})
    stumble(memory, "cart", session="s1", agent="bot")
    stumble(memory, "mail")
    values = {"session": "s1", "entity": "Oslo", "agent": "bot", "where": {"n": 1}}
    asked = {selector: values.get(selector) or learned_skill(memory).sources[0]}
    before, recalled = contents(memory), memory.recall("Where does Ana live?").text
    said = memory.erase(**asked, dry_run=True)
    assert (contents(memory), memory.recall("Where does Ana live?").text) == (before, recalled)
    done = memory.erase(**asked, plan=said.plan)
    assert said.to_dict() == done.to_dict() | {"dry_run": True}
    assert set(done.ids) == {r.id for r in before} - {r.id for r in memory.records()} != set()
    assert done.changed or selector == "entity"


def test_an_erasure_names_the_sources_that_stay_and_can_take_them(memory):
    said = memory.remember("I live in Paris. I work at Acme.", speaker="Ana").ids[0]
    fact = next(fact for fact in memory.records("fact") if "Paris" in fact.text)
    alone = memory.erase(id=fact.id, dry_run=True)
    assert (alone.ids, alone.sources) == ((fact.id,), (said,))
    whole = memory.erase(id=fact.id, sources=True)
    assert (whole, whole.sources) == ({"fact": 2, "message": 1}, ())
    assert list(memory.records()) == []


def test_a_plan_that_no_longer_holds_is_refused(memory):
    memory.remember("first", session="s1")
    said = memory.erase(session="s1", dry_run=True)
    memory.remember("second", session="s1")
    with pytest.raises(Conflict, match="Nothing was erased"):
        memory.erase(session="s1", plan=said.plan)
    assert texts(memory.records()) == ["first", "second"]


@pytest.mark.local_only
def test_an_erasure_names_a_persons_file_and_a_synced_folder(memory, tmp_path):
    (file := tmp_path / "folder/skills/release/SKILL.md").parent.mkdir(parents=True)
    file.write_text("---\nname: release\ndescription: Cut a release\n---\n1. Bump it\n2. Tag it\n")
    (skill,) = memory.sync(tmp_path / "folder").added
    assert not memory.erase(id=memory.remember("not synced yet").ids[0]).synced
    erased = memory.erase(id=skill)
    assert (erased.files, erased.synced) == (("skills/release/SKILL.md",), True)
