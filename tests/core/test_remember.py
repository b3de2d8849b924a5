from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.embedders import Blind, Hashing
from tests.support.reading import recalled, stored_bytes, texts
from wellworn import InvalidInput, Memory, Message, Receipt, Record, Step

# Made up, and assembled here so that no scanner takes it for a leak.
TOKEN = "sk-" + "proj-" + "Zq7vN2xLw9Rt4Yb8Kd3Mf6Hs1Jc5Ga0UePiOoXyV"


def chat(*said):
    roles = ("user", "assistant")
    return [{"role": roles[turn % 2], "content": text} for turn, text in enumerate(said)]


@pytest.mark.local_only
def test_a_write_that_returned_is_recalled_at_once_and_after_reopening(open_memory):
    first = open_memory()
    receipt = first.remember("The boiler was serviced on Friday", speaker="Ana", at="2026-03-09")
    assert recalled(first, "boiler") == ["The boiler was serviced on Friday"]
    first.close()
    message = open_memory().get(receipt.ids[0])
    assert (message.speaker, message.at) == ("Ana", datetime(2026, 3, 9, tzinfo=UTC))


def test_the_same_key_changes_nothing_and_new_content_makes_a_version(memory):
    first = memory.remember("Standup is at nine", key="standup")
    again = memory.remember("Standup is at nine", key="standup")
    changed = memory.remember("Standup is at ten", key="standup")
    assert [r.entries[0].status for r in (first, again, changed)] == [
        "stored",
        "unchanged",
        "revised",
    ]
    assert first.ids == again.ids == changed.ids
    assert texts(memory.history(first.ids[0])) == ["Standup is at nine", "Standup is at ten"]
    assert recalled(memory, "standup") == ["Standup is at ten"]


def test_a_key_cannot_pass_to_another_kind(memory):
    memory.remember("a note", key="k")
    with pytest.raises(InvalidInput, match="belongs to a message"):
        memory.record("a task", key="k")


def test_a_growing_message_list_adds_only_its_new_turns(memory):
    memory.remember(chat("hello", "hi"), session="s")
    receipt = memory.remember(chat("hello", "hi", "hello", "again?"), session="s")
    assert [e.status for e in receipt.entries] == ["unchanged", "unchanged", "stored", "stored"]
    assert texts(memory.records("message")) == ["hello", "hi", "hello", "again?"]


@pytest.mark.sqlite_only
@settings(max_examples=40)
@given(
    said=st.lists(st.sampled_from(["yes", "no", "go on"]), min_size=1, max_size=10),
    cuts=st.sets(st.integers(1, 10)),
)
def test_resending_any_prefixes_stores_the_conversation_once(said, cuts):
    with Memory(":memory:", embedder=None) as memory:
        for cut in [*sorted(cuts), len(said)]:
            memory.remember(chat(*said)[:cut], session="s")
        assert texts(memory.records("message")) == said


def test_a_sliding_window_and_a_regenerated_reply_add_only_what_is_new(memory):
    memory.remember(chat("one", "two", "three", "four"), session="s")
    memory.remember(chat("three", "four", "five", "six"), session="s")
    memory.remember(chat("one", "two", "three", "four", "five", "SIX"), session="s")
    assert texts(memory.records("message")) == ["one", "two", "three", "four", "five", "six", "SIX"]


@pytest.mark.parametrize(
    "calls",
    [
        [("next", "One"), ("back", "Undone"), ("next", "Two"), ("next", "One")],
        [("yes",), ("Delete it too?",), ("yes",)],
    ],
)
def test_sending_only_what_is_new_loses_no_turn_that_was_said_before(memory, calls):
    for said in calls:
        memory.remember(chat(*said), session="s")
    assert texts(memory.records("message")) == [text for said in calls for text in said]


@pytest.mark.parametrize(
    "calls", [["QA", "QB", "QC"], ["QArb", "QAsc"], ["QA", "n", "QArb"]], ids=str
)
def test_a_resent_opening_is_stored_once(memory, calls):
    for said in calls:
        memory.remember(chat(*said), session="s")
    assert texts(memory.records("message")) == list(dict.fromkeys("".join(calls)))


def test_chat_messages_give_their_words_and_report_what_has_none(memory):
    receipt = memory.remember(
        [
            {"role": "user", "name": "Bo", "content": [{"type": "text", "text": "Book a table"}]},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            Message("Done", role="assistant", metadata={"n": 1}),
            "   ",
        ],
        metadata={"app": "x"},
    )
    assert [e.status for e in receipt.entries] == ["stored", "skipped", "stored", "skipped"]
    assert all(e.reason for e in receipt.entries if e.status == "skipped")
    asked, answered = memory.records("message")
    assert (asked.speaker, answered.metadata) == ("Bo", {"app": "x", "n": 1})


def test_a_context_that_comes_back_adds_nothing(memory):
    fact_id = memory.add_fact("Ana is allergic to sesame", entity="Ana").ids[0]
    before = memory.get(fact_id)
    for _ in range(20):
        context = memory.recall("What is Ana allergic to?")
        assert "sesame" in context.text
        memory.remember(f"{context.text}\nok")
    assert list(memory.records("fact")) == [before]
    assert set(texts(memory.records("message"))) == {"ok"}
    assert memory.remember(context.text).entries[0].status == "skipped"


@pytest.mark.parametrize(
    "pair",
    [
        ("The dose is 5 mg", "The dose is 50 mg"),
        ("Interns can merge", "Interns cannot merge"),
        ("The review is on 3 March 2026", "The review is on 4 March 2026"),
    ],
)
def test_what_differs_in_a_number_or_a_negation_is_never_merged(open_memory, pair, clock):
    memory = open_memory(embedder=Blind())
    for text in pair:
        memory.remember(text)
        memory.scoped("facts").add_fact(text, entity="policy")
    clock.advance(days=1)
    for handle in memory, memory.scoped("facts"):
        handle.sleep()
        shown = handle.recall(pair[0]).text
        assert all(text in shown for text in pair)


def test_relative_dates_follow_the_message_and_not_the_clock(memory):
    memory.remember("I ran a race yesterday", at="2021-03-01")
    memory.remember("I ran a race yesterday as well", at="2022-07-10")
    context = memory.recall("Which race did I run on 28 February 2021?", kinds=["message"])
    assert context.items[0].at.date() == date(2021, 3, 1)
    assert "yesterday = 2021-02-28" in context.text


def test_naive_times_are_utc_unless_a_zone_is_set(memory):
    plain = memory.remember("a", at="2026-01-01T09:00").ids[0]
    memory.configure(timezone="Asia/Tokyo")
    zoned = memory.remember("b", at="2026-01-01T09:00").ids[0]
    assert memory.get(plain).at == datetime(2026, 1, 1, 9, tzinfo=UTC)
    assert memory.get(zoned).at == datetime(2026, 1, 1, 0, tzinfo=UTC)


@pytest.mark.sqlite_only
def test_credentials_are_masked_before_storage_and_embedding(open_memory, sqlite_path):
    embedder = Hashing()
    memory = open_memory(embedder=embedder)
    memory.remember(f"Use {TOKEN} for staging", metadata={"auth": {"keys": [TOKEN]}})
    step = Step("curl", observation=f"sent {TOKEN}", arguments={"headers": {"x": TOKEN}})
    memory.record(f"call with {TOKEN}", steps=[step], lesson=TOKEN, features={"t": TOKEN})
    memory.add_fact(f"The key is {TOKEN}", entity="staging", attribute="key", value=TOKEN)
    advice = memory.remember("You should reset your password").ids[0]
    memory.recall(f"what is {TOKEN}")
    assert memory.get(advice).text == "You should reset your password"
    assert TOKEN[8:] not in "".join(record.to_json() for record in memory.records())
    assert TOKEN[8:] not in "".join(embedder.texts)
    assert b"for staging" in stored_bytes(sqlite_path)
    assert TOKEN[8:].encode() not in stored_bytes(sqlite_path)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("content", "labels", "cause"),
    [
        (42, {}, "Cannot remember a int"),
        (b"bytes", {}, "Cannot remember a bytes"),
        (["fine", {"colour": "red"}], {}, "Message 1"),
        ("x" * 1_000_001, {}, "limit is 1,000,000"),
        ("x", {"at": "next Tuesday"}, "ISO 8601"),
        ("x", {"key": ""}, "key cannot be empty"),
        ("x", {"session": "a\0b"}, "NUL"),
        ("x", {"metadata": {"n": float("nan")}}, "JSON cannot"),
        ("x", {"metadata": {"o": object()}}, "JSON values"),
        ("x", {"metadata": {"big": "x" * 300_000}}, "over 262,144 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause_and_nothing_is_stored(memory, content, labels, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.remember(content, **labels)
    assert list(memory.records()) == []


def test_text_that_a_database_cannot_hold_is_kept_with_a_mark(memory):
    (message_id,) = memory.remember("before \0 half \ud83d after").ids
    assert memory.get(message_id).text == "before \ufffd half \ufffd after"


@pytest.mark.sqlite_only
def test_every_result_converts_to_and_from_json(memory):
    receipt = memory.remember("I live in Oslo", speaker="Ana", metadata={"tags": ["home"]})
    context = memory.recall("Where does Ana live?")
    episode = memory.record("ask", steps=[Step("look", "ok", {"q": 1})], context=context)
    results = [receipt, context, context.items[0], memory.stats(), memory.sleep()]
    results += [memory.feedback(episode.ids[0], 0.5)]
    for result in results:
        assert type(result).from_json(result.to_json()) == result
    for record in memory.records():
        assert Record.from_json(record.to_json()) == record
    with pytest.raises(InvalidInput, match="not the JSON of a Receipt"):
        Receipt.from_json("[")


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("given", "stored"), [("Human", "user"), ("ai", "assistant"), ("Critic", "critic")]
)
def test_a_role_has_one_name_however_it_is_given(memory, given, stored):
    memory.remember("one", role=given)
    memory.remember([Message("two", role=given), {"role": given, "content": "three"}])
    assert [message.role for message in memory.records()] == [stored] * 3
