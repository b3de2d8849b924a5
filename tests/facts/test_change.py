"""A later statement replaces an earlier one, in whatever order and by whatever way they arrive."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.promises.stores import FORMAT_1, connect, install
from tests.support.embedders import Hashing
from tests.support.reading import recalled
from wellworn import Message, backup, restore
from wellworn.facts.change.loose import loose_statement
from wellworn.facts.change.rivalry import corrects, judge, loose_signs
from wellworn.facts.change.statements import statements
from wellworn.store import replacements

START = datetime(2026, 1, 1, tzinfo=UTC)
OLD, NEW = "The cache TTL is 60 s", "Cache TTL raised to 5 minutes"
SIBLING, ASKED = "The token TTL is 15 minutes", "What is the cache TTL?"

REPLACED = [
    (OLD, NEW),
    (OLD, f"[Mon 12:34 EDT] {NEW}"),
    ("we'll use Redis", "scrap Redis"),
    ("Always use npm", "Always use pnpm"),
    ("We use Jest for unit tests", "We switched from Jest to Vitest"),
    ("Priya owns the billing service", "Marco owns the billing service now"),
    ("Alice is the tech lead", "The tech lead is Bob"),
    ("Launch date: 4 March", "The launch slipped to 18 April"),
    ("LOG_LEVEL=debug", "LOG_LEVEL=info"),
    ("The repo is private", "The repo is public"),
    ("The spare key is under the blue pot", "The spare key is in the garage"),
    ("Bo likes jazz", "Bo doesn't like jazz anymore"),
    ("My rent is 850", "My rent went up to 900"),
    ("The user lives in Pune", "The user moved to Berlin in March"),
    ("The office is in Leeds", "The office moved to York on 3 June"),
    ("In staging, the timeout is 30 s", "The staging timeout is 60 s"),
    ("We'll keep the carts in Redis", "Change of plan: we'll keep the carts in PostgreSQL"),
    ("We host the docs on Netlify", "On second thought, let's host the docs on Vercel"),
    ("Let's go with SQLite for the cache", "New plan: the cache goes in Redis, not SQLite"),
]
BOTH_HOLD = [
    ("We'll keep the carts in Redis", "Change of plan: we'll keep the invoices in PostgreSQL"),
    ("We run the tests on Linux", "We run the tests on Windows too"),
    (OLD, SIBLING),
    (OLD, "The cache size is 5 GB"),
    (OLD, "The cache TTL is one minute"),
    (OLD, "Is the cache TTL 5 minutes?"),
    (OLD, "If the cache TTL is 5 minutes, reads go stale"),
    (OLD, "We should raise the cache TTL to 5 minutes"),
    (OLD, "Don't raise the cache TTL to 5 minutes"),
    (OLD, "The cache TTL was 30 s"),
    ("The timeout is 30 s in staging", "The timeout is 60 s in production"),
    ("We use Redis", "We use Docker"),
    ("We use Redis for caching", "Scrap Redis for the job queue"),
    ("The demo is on Friday", "The demo is at 3pm"),
    ("The repo is private", "The repo is large"),
    ("The API supports JSON", "The API supports CSV"),
    ("Deployed build 411 to staging", "Deployed build 412 to staging"),
    ("The shop opens at 9am", "The shop closes at 5pm"),
    ("The answer is 4", "The answer is 7"),
    ("The shop opens at 9am", "The shop now closes at 5pm"),
    ("The build takes 12 minutes", "Build limit raised to 20 minutes"),
    ("The app is written in Go", "App now lives on Vercel"),
    ("Room 4 is free", "Room 5 is free now"),
    ("Opened the file", "Closed the file"),
    ("The read timeout is 5 s", "Bumped the write timeout to 20 s"),
]


def day(number):
    return START + timedelta(days=number)


def outdated(memory):
    return [record.text for record in memory.records() if record.status == "outdated"]


def dated(*texts):
    return [Message(text, at=day(number)) for number, text in enumerate(texts)]


@pytest.mark.sqlite_only
def test_only_the_same_subject_and_attribute_is_replaced(memory):
    for number, pair in enumerate(REPLACED + BOTH_HOLD):
        scope = memory.scoped(f"pair-{number}")
        scope.remember(dated(*pair))
        marked = [r.text for r in scope.records("message") if r.status == "outdated"]
        assert marked == ([pair[0]] if pair in REPLACED else []), pair


def test_the_current_one_leads_and_the_old_one_answers_for_the_past(memory):
    memory.remember(dated(OLD, NEW, SIBLING, "The cache TTL is 10 minutes"))
    assert recalled(memory, ASKED, limit=1) == ["The cache TTL is 10 minutes"]
    assert f"{OLD} [outdated]" in memory.recall(ASKED).text
    assert recalled(memory, "What was the cache TTL originally?")[0] == OLD
    assert recalled(memory, ASKED, as_of=day(0))[0] == OLD
    then = memory.recall(ASKED, as_of=day(1))
    assert then.items[0].text == NEW and f"{NEW} [outdated]" not in then.text


def test_the_order_of_writing_does_not_matter(memory):
    turns = dated(OLD, SIBLING, NEW, OLD, "We use Redis", "Scrap Redis", "We use Redis")
    memory.remember(turns)
    assert outdated(memory) == [OLD, NEW, "We use Redis", "Scrap Redis"]
    for seed in range(4):
        scope = memory.scoped(f"order-{seed}")
        for turn in random.Random(seed).sample(turns, len(turns)):
            scope.remember(turn)
        assert [r.status for r in scope.records("message")] == [
            r.status for r in memory.records("message")
        ]


@pytest.mark.sqlite_only
def test_a_long_run_of_repeats_is_replaced_whole(memory):
    turns = dated(*[OLD] * 40, NEW)
    for name, order in (("forward", turns), ("backward", turns[::-1])):
        scope = memory.scoped(name)
        for turn in order:
            scope.remember(turn)
        assert outdated(scope) == [OLD] * 40


def test_a_long_chain_is_not_read_whole_nor_shown_whole(open_memory, monkeypatch):
    memory, read = open_memory(embedder=None), []
    values = [f"The cache TTL is {100 + number} s" for number in range(200)]
    ids = memory.remember(dated(*values)).ids
    memory.update(ids[-1], status="retired")
    onward = replacements.onward
    monkeypatch.setattr(replacements, "onward", lambda *a: read.extend(k := onward(*a)) or k)
    assert recalled(memory, "Is it 103?") == [values[-2], values[3]]
    assert 0 < len(read) < 20
    assert recalled(memory, "Is it 103?", as_of=day(150))[0] == values[150]
    found = recalled(memory, ASKED)
    assert found[0] == values[-2] and len(found) == 4


@pytest.mark.sqlite_only
def test_a_long_chain_that_was_set_by_hand_is_followed_to_its_end(open_memory):
    memory, last = open_memory(embedder=None), None
    for text in "noodles pizza tacos curry sushi bagels soup salad".split():  # noqa: SIM905
        (last,) = memory.remember(text, replaces=last).ids
    assert recalled(memory, "noodles") == ["salad", "noodles"]


def test_facts_and_messages_replace_each_other(memory, clock):
    memory.add_fact(OLD, entity="Cache")
    memory.remember(NEW)
    assert outdated(memory) == [OLD] and OLD not in memory.core()
    clock.advance(minutes=1)
    memory.add_fact(OLD, entity="Cache")
    assert outdated(memory) == [NEW]
    memory.add_fact("The deadline is Friday", entity="Apollo")
    memory.add_fact("The deadline is Monday", entity="Gemini")
    assert outdated(memory) == [NEW]


@pytest.mark.sqlite_only
def test_other_people_domains_and_tools_replace_nothing(memory):
    memory.remember("My rent is 850", speaker="Ana")
    memory.remember("My rent is 900", speaker="Bo")
    memory.remember(OLD, speaker="Ana")
    memory.remember(NEW, domain="another project")
    memory.remember(NEW, role="tool")
    memory.remember(NEW, role="assistant")
    memory.scoped("other").remember(NEW)
    assert not outdated(memory)
    memory.remember(NEW, speaker="Bo")
    assert outdated(memory) == [OLD]


def test_the_old_one_is_freed_when_its_last_replacement_goes(memory):
    _, second, third = memory.remember(dated(OLD, NEW, "The cache TTL is 1 hour")).ids
    memory.erase(id=second)
    assert outdated(memory) == [OLD]
    memory.update(third, status="retired")
    assert not outdated(memory)
    memory.update(third, status="active")
    assert outdated(memory) == [OLD]
    memory.update(third, text=SIBLING)
    assert not outdated(memory)


def test_an_undone_mark_returns_only_for_a_new_change(memory):
    old, *_ = memory.remember(dated(OLD, NEW, "The cache TTL is 1 hour")).ids
    memory.update(old, status="active")
    memory.remember(NEW, at=day(5))
    memory.sleep()
    assert memory.get(old).status == "active"
    memory.remember("The cache TTL is 2 hours", at=day(6))
    assert memory.get(old).status == "outdated"


@pytest.mark.sqlite_only
def test_a_replacement_is_found_in_the_duplicate_that_stands_for_it(memory):
    memory.remember(dated("We use Jest for unit tests", *["Switched from Jest to Vitest"] * 2))
    memory.sleep()
    found = recalled(memory, "What runs the unit tests?", kinds=["message"])
    assert found[0] == "Switched from Jest to Vitest"


def test_marks_cross_a_folder_and_join_two_stores(memory, open_memory, tmp_path):
    other, folder = open_memory(str(tmp_path / "other.db")), tmp_path / "folder"
    kept, _ = memory.remember(dated("The repo is private", "The repo is public")).ids
    memory.update(kept, status="active")
    memory.remember("Canteen only", replaces=memory.remember("Lunch is noodles").ids[0])
    memory.remember(OLD, at=day(0))
    other.remember(NEW, at=day(1))
    for side in (memory, other, memory):
        side.sync(folder)
    assert outdated(memory) == outdated(other) == [OLD, "Lunch is noodles"]
    assert not other.sync(folder).imported and not memory.sync(folder).imported


def test_a_restored_store_keeps_its_marks_and_makes_more(memory, db, open_memory, tmp_path):
    source = open_memory(tmp_path / "source.db")
    source.remember(dated(OLD, NEW))
    backup(tmp_path / "all.backup", db=tmp_path / "source.db")
    restore(tmp_path / "all.backup", db=db)
    assert outdated(memory) == [OLD]
    memory.remember("The cache TTL is 1 hour")
    assert outdated(memory) == [OLD, NEW]


def test_a_store_of_format_1_gets_its_marks_in_sleep(db, open_memory):
    install(FORMAT_1, db)
    with connect(db) as connection:
        for old, new in (("I live in Paris", OLD), ("I moved to Oslo", NEW)):
            reword = "UPDATE records SET text = :new, status = 'active' WHERE text = :old"
            assert connection.run(reword, {"old": old, "new": new})
        connection.run("DELETE FROM outdated")
    memory = open_memory(embedder=Hashing(), settings={"background": False})
    assert OLD not in outdated(memory)
    memory.sleep()
    assert OLD in outdated(memory)


@pytest.mark.parametrize("session", ["chat", None])
def test_a_statement_never_appears_without_its_correction(memory, clock, session):
    for text, role in [
        ("I joined the gym, it's 40 a month", "user"),
        ("That is about average.", "assistant"),
        ("sorry, 45", "user"),
    ]:
        memory.remember(text, role=role, session=session)
        clock.advance(seconds=20)
    assert recalled(memory, "How much is the gym?")[0] == "sorry, 45"
    for budget in range(20, 90, 10):
        text = memory.recall("How much did the gym cost?", budget=budget).text
        assert "45" in text or "40" not in text


@pytest.mark.sqlite_only
def test_loose_talk_brings_the_later_turn_first_and_marks_nothing(memory):
    first, later = "I do everything on a battered ThinkPad", "ThinkPad died, I'm on a MacBook now"
    memory.remember(dated(first, "my brother is called Sam", later, "bought a new kettle"))
    assert recalled(memory, "What laptop do I use?", kinds=["message"])[0] == later
    assert "Sam" in recalled(memory, "What is my brother called?")[0]
    assert not outdated(memory)


@pytest.mark.sqlite_only
def test_a_later_statement_about_another_subject_does_not_come_first(memory):
    for first, later, question in [
        ("The plumber is Joe", "The electrician is Sam", "Who is the plumber?"),
        ("My sister is Bea, a nurse", "My brother is Tom, a teacher", "Who is my sister?"),
        ("Our landlord is Mr Patel", "Our neighbour is Mrs Reid", "Who is our landlord?"),
        ("Ana lives in Leeds", "Bo moved to York", "Where does Ana live?"),
        ("The rent is 950", "The deposit is 1,900", "How much is the rent?"),
    ]:
        scope = memory.scoped(question)
        scope.remember(dated(first, later))
        assert recalled(scope, question, kinds=["message"])[0] == first


TALK = [
    ("I use Chrome with about 200 tabs open", "What browser do I use?", "Firefox convert here"),
    ("my pension is 1,400 a month", "How much is my pension?", "it's gone up to 1,480 since April"),
    ("I have a whisky before bed", "What do I drink before bed?", "it's cocoa at bedtime, sadly"),
    ("our cat is called Biscuit", "What is our cat called?", None),
    ("my blood type is O negative", "What is my blood type?", None),
]


@pytest.mark.sqlite_only
def test_a_turn_that_is_nearer_to_a_hit_than_to_other_talk_leads_it(memory):
    idle = ["took the cat to the vet", "sold the old piano", "is it normal for a boiler to tick?"]
    updates = [later for *_, later in TALK if later]
    memory.remember(dated(*(first for first, *_ in TALK), *updates, *idle))
    for first, question, later in TALK:
        found = recalled(memory, question, kinds=["message"])
        assert found[0] == (later or first) and first in found and idle[1] not in found, question


@pytest.mark.sqlite_only
def test_a_loose_change_that_changed_again_is_followed(memory):
    last = "packed up again, Houston is home these days"
    memory.remember(dated("we moved to Austin", "we're in Dallas now, the move was hell", last))
    assert recalled(memory, "Where do we live?")[0] == last


@pytest.mark.sqlite_only
def test_a_life_event_comes_with_the_fact_that_it_may_end(memory):
    memory.remember(dated("I work at Corvid Insurance", "finally handed in my notice"))
    assert "handed in my notice" in memory.recall("Where do I work?").text


@pytest.mark.sqlite_only
def test_a_plain_answer_comes_before_a_rule_on_its_topic(memory):
    memory.remember(dated("Never log passwords", "The gate code is 4471", "New gate code is 9023"))
    assert recalled(memory, "What is the gate code?")[0] == "New gate code is 9023"


WORDS = """the we I my is was not now to from for on at with a TTL Redis use raised moved scrap
replaced up 5 5:30 $ % 9² May Friday : , = " ` ( owns has be it new instead of é 猫 - ."""


@settings(max_examples=300)
@given(*[st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join)] * 2)
def test_any_text_can_be_read_and_replaces_no_copy_of_itself(one, other):
    loose_signs(one, other), corrects(one, other)
    if (whole := loose_statement(one)) and loose_statement(other):
        assert not whole.is_replaced_by(whole, True)
    for old in statements(one):
        assert judge(old, old, True) is None
        assert all(judge(old, new, True) in (None, "read", "doubt") for new in statements(other))
