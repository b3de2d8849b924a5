import dataclasses

import pytest

from tests.support.reading import recalled, stored_bytes, texts
from wellworn import InvalidInput, Message, NotFound, Step


def test_records_are_listed_oldest_first_and_filtered(memory):
    memory.remember("third", at="2026-03-03", session="s", metadata={"n": 3})
    (first,) = memory.remember("first", at="2026-03-01", metadata={"n": 1}).ids
    memory.record("second", at="2026-03-02", session="s")
    assert texts(memory.records()) == ["first", "second", "third"]
    assert texts(memory.records("episode")) == ["second"]
    assert texts(memory.records(session="s", limit=1)) == ["second"]
    assert texts(memory.records(where={"n": {"gte": 2}})) == ["third"]
    assert texts(memory.records(after=first)) == ["second", "third"]
    assert texts(memory.records(after="2026-03-02")) == ["third"]
    assert memory.stats().records == {"message": 2, "episode": 1}


def test_a_listing_holds_no_cursor_open(open_memory):
    memory = open_memory(embedder=None)
    memory.remember([f"note {n}" for n in range(1100)])
    listing = memory.records()
    assert memory.erase(id=next(listing).id).scrubbed
    assert texts(listing) == [f"note {n}" for n in range(1, 1100)]


def test_a_missing_record_is_not_found(memory):
    for call in (lambda: memory.get("msg_1"), lambda: memory.get(key="k")):
        with pytest.raises(NotFound):
            call()
    with pytest.raises(InvalidInput, match="an id or a key"):
        memory.get()


def test_a_correction_is_a_new_version_and_can_be_rolled_back(memory):
    (note,) = memory.remember("The meeting is in room 4").ids
    memory.update(note, text="The meeting is in room 9", pinned=True)
    assert recalled(memory, "meeting room") == ["The meeting is in room 9"]
    restored = memory.update(note, version=1)
    assert (restored.version, restored.pinned) == (3, True)
    assert [text[-1] for text in texts(memory.history(note))] == ["4", "9", "4"]
    with pytest.raises(NotFound, match="no version 7"):
        memory.update(note, version=7)
    with pytest.raises(InvalidInput, match="Nothing to update"):
        memory.update(note)


@pytest.mark.parametrize(
    "selector", [{"key": "k"}, {"session": "s"}, {"where": {"tag": "x"}}, {"entity": "Ana"}]
)
def test_erasure_takes_the_record_and_its_facts_and_leaves_its_neighbours(memory, selector):
    labels = {"key": "k", "session": "s", "metadata": {"tag": "x"}}
    memory.remember("I live in Tromsø", speaker="Ana", **labels)
    memory.remember("I live in Bergen", speaker="Bo")
    assert "Tromsø" in memory.recall("Who lives where?").text
    assert memory.erase(**selector) == {"message": 1, "fact": 1}
    assert "Tromsø" not in memory.recall("Who lives in Tromsø?").text
    assert texts(memory.records()) == ["I live in Bergen", "Bo lives in Bergen"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("selector", [{}, {"id": "a", "key": "b"}, {"where": {}}, {"session": ""}])
def test_erase_needs_exactly_one_real_selector(memory, selector):
    memory.remember("keep me")
    with pytest.raises(InvalidInput):
        memory.erase(**selector)
    assert memory.stats().records == {"message": 1}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("whole_scope", [False, True])
def test_erased_text_is_in_no_byte_of_the_files(memory, sqlite_path, clock, whole_scope):
    word = b"quokkaberry"
    (note,) = memory.remember("I love quokkaberry jam", speaker="Ana", session="s").ids
    memory.update(note, text="I love quokkaberry tart " + "and more " * 2000)
    context = memory.recall("quokkaberry")
    step = Step("bake", "quokkaberry burnt", {"with": "quokkaberry"})
    memory.record("bake", steps=[step], outcome=False, context=context, session="s", agent="cook")
    memory.scoped("other").remember("an unrelated gooseberry")
    clock.advance(hours=1)
    memory.sleep()
    assert word in stored_bytes(sqlite_path)
    assert (memory.erase_scope() if whole_scope else memory.erase(session="s")).scrubbed
    left = stored_bytes(sqlite_path).lower()
    assert word not in left and b"gooseberry" in left


def test_a_rerun_does_not_bring_back_what_was_erased(memory):
    dated = [Message("secret plan", at="2026-01-01"), Message("keyed plan", key="k")]
    turns = [{"role": "user", "content": "whispered plan"}, {"role": "user", "content": "hello"}]
    erased = [*memory.remember(dated).ids, memory.remember(turns, session="s").ids[0]]
    for record_id in erased:
        memory.erase(id=record_id)
    memory.remember(dated)
    memory.remember(turns, session="s")
    assert texts(memory.records()) == ["hello"]
    assert memory.remember("secret plan").entries[0].status == "stored"  # Said anew.


def test_erasing_a_scope_counts_truly_and_spares_the_others(open_memory):
    memory = open_memory(embedder=None)
    memory.remember([f"ledger line {n}" for n in range(2500)])
    memory.scoped("other").remember("ledger line of another")
    assert recalled(memory, "ledger")
    assert memory.erase_scope() == {"message": 2500}
    assert (list(memory.records()), recalled(memory, "ledger")) == ([], [])
    assert memory.scopes() == ["other"]
    assert recalled(memory.scoped("other"), "ledger") == ["ledger line of another"]
    memory.remember("a fresh ledger")
    assert recalled(memory, "ledger") == ["a fresh ledger"]


def test_an_erasure_holds_only_the_kinds_that_it_erased(memory):
    erased = memory.erase(id=memory.remember("crate 4").ids[0])
    assert "message" in erased and "skill" not in erased
    assert (erased["skill"], erased.get("skill", "none")) == (0, "none")


def test_entities_can_be_listed_and_looked_up(memory):
    memory.add_fact("Bea is allergic to sesame", entity="Bea")
    assert [entity.name for entity in memory.entities()] == ["Bea"]
    assert [fact.text for fact in memory.entity("bea").facts] == ["Bea is allergic to sesame"]
    with pytest.raises(NotFound):
        memory.scoped("other").entity("Bea")


def test_a_record_s_json_has_every_field_even_those_left_unset(memory):
    memory.remember("I live in Oslo")
    memory.record("pack a box", steps=["fold it"], outcome=True)
    memory.add_skill("packing", description="Pack a box", procedure=["fold it", "tape it"])
    stored = list(memory.records())
    assert {record.kind for record in stored} == {"message", "fact", "episode", "skill"}
    for record in stored:
        assert record.to_dict().keys() == {field.name for field in dataclasses.fields(record)}


def test_an_age_that_was_meant_in_days_is_refused(memory):
    with pytest.raises(InvalidInput, match="max_age"):
        memory.configure(max_age=90)
