"""What `core()` says of the user is true now."""

from datetime import UTC, datetime

import pytest

from wellworn import Memory

NOW = datetime(2025, 7, 1, tzinfo=UTC)

OVERTAKEN = [
    ("I work at Vantage", "handed in my notice!!", "Vantage"),
    ("I'm an analyst", "I got promoted", "analyst"),
    ("I live in Leeds", "got the keys to the new place, boxes everywhere", "Leeds"),
    ("My boyfriend Daan likes skiing", "rough week. things ended with Daan", "Daan"),
    ("I have a cat called Biscuit", "we said goodbye to Biscuit at the vet", "Biscuit"),
    ("I'm learning Spanish", "haven't opened the Spanish app since March", "Spanish"),
    ("My laptop is a Thinkpad", "spilled tea on the Thinkpad. It's dead", "Thinkpad"),
    ("My phone is a Pixel 6", "caved and got an iPhone", "Pixel"),
    ("I play golf", "Hung up the golf clubs for good", "golf"),
    ("I live on a boat in Atlantis", "kidding, obviously", "Atlantis"),
]
UNSHAKEN = [
    ("I work at Vantage", "might look for a new job at some point", "Vantage"),
    ("I work at Vantage", "My brother quit his job", "Vantage"),
    ("I live in Leeds", "Is moving house stressful?", "Leeds"),
    ("I play the violin", "thinking about quitting the violin", "violin"),
    ("I play the violin", "no violin this week", "violin"),
    ("My wife Renee says hello", "Renee's phone died", "Renee"),
    (
        "I have asthma, is cold air a problem?",
        'She wrote "my asthma is cured, I am off it"',
        "asthma",
    ),
]
NOT_MEANT = [
    "ugh. I just love Mondays.",
    "Oh brilliant, I love being woken at five",
    "I love printers 🙄",
    "I love paperwork so much",
    "I hate spreadsheets today",
    "If I lived in Rome I'd be happy",
    'My character says "I am a pilot"',
]


@pytest.fixture(scope="module")
def store():
    with Memory(":memory:", embedder=None, clock=lambda: NOW) as memory:
        yield memory


def after(store, name, *turns):
    memory = store.scoped(name)
    for minute, turn in enumerate(turns):
        memory.remember(turn, at=f"2025-06-01T10:{minute:02}", session="chat")
    return memory.core()


@pytest.mark.parametrize(("said", "later", "word"), OVERTAKEN)
def test_a_fact_in_doubt_stays_out(store, said, later, word):
    assert word in after(store, f"before-{word}", said)
    assert word not in after(store, f"after-{word}", said, later)


@pytest.mark.parametrize("case", range(len(UNSHAKEN)))
def test_musings_and_other_peoples_news_cast_no_doubt(store, case):
    said, later, word = UNSHAKEN[case]
    assert word in after(store, f"unshaken-{case}", said, later)


def test_what_is_not_meant_is_no_fact(store):
    assert "The user" not in after(store, "wry", *NOT_MEANT)
    assert "loves jazz" in after(store, "sincere", "Great, thanks. I love jazz")


def test_a_line_has_the_day_it_was_last_said_and_saying_it_again_ends_the_doubt(memory):
    memory.remember("got the keys to the new place", at="2025-03-01")
    memory.remember("I live in Leeds", at="2025-01-01")
    assert "Leeds" not in memory.core()
    memory.remember("I live in Leeds", at="2025-04-02")
    assert "- The user lives in Leeds (as of 2025-04-02)" in memory.core()


@pytest.mark.parametrize("how", ["erase", "update"])
def test_a_doubt_goes_with_its_message(memory, how):
    memory.remember("I work at Vantage", at="2025-01-01")
    doubt = memory.remember("handed in my notice", at="2025-03-01").ids[0]
    assert "Vantage" not in memory.core()
    memory.erase(id=doubt) if how == "erase" else memory.update(doubt, text="handed in my report")
    assert "Vantage" in memory.core()


def test_what_passes_by_itself_lapses(store):
    memory = store.scoped("lapsing")
    memory.remember("I have a broken ankle. I have asthma", at="2025-01-01")
    assert "asthma" in memory.core()
    assert "ankle" not in memory.core()


def test_another_speakers_facts_are_not_the_users(store):
    memory = store.scoped("ana")
    memory.remember("I live in Oslo", speaker="Ana", session="group")
    memory.remember("I live in Perth. My sister is Kim", speaker="Bo", session="group")
    assert "Ana lives in Oslo" in memory.core()
    assert "Perth" not in memory.core()
    assert "Kim" not in memory.core()


def test_a_small_budget_keeps_what_matters_most(store):
    memory = store.scoped("tight")
    memory.remember("I have diabetes. I live in Oslo", at="2025-01-01")
    memory.remember("I love jazz. I love figs. I love rowing. I drive a Volvo", at="2025-02-01")
    core = memory.core(budget=70)
    assert "diabetes" in core
    assert "jazz" not in core


def test_a_synced_root_has_the_same_profile_and_an_edit_leaves_the_date_out(memory, tmp_path):
    memory.remember("I live in Leeds. I work at Vantage", at="2025-01-01")
    memory.remember("handed in my notice", at="2025-03-01")
    root = tmp_path / "folder" / "MEMORY.md"
    memory.sync(root.parent)
    assert "Vantage" not in root.read_text()
    with Memory(":memory:", embedder=None) as other:
        other.sync(root.parent)
        assert "Leeds" in other.core()
        assert "Vantage" not in other.core()
    root.write_text(root.read_text().replace("Leeds (as of 2025-01-01)", "York (as of 2025-01-01)"))
    memory.sync(root.parent)
    assert "The user lives in York" in [fact.text for fact in memory.records("fact")]


def test_rules_come_first_and_once(store):
    core = after(store, "ruled", "I live in Oslo", "I'm allergic to nuts", "Always use uv, not pip")
    assert core.count("nuts") == 1
    assert max(core.index("nuts"), core.index("uv")) < core.index("Oslo")


def test_a_diet_can_be_put_in_doubt_but_an_allergy_only_by_a_cure(store):
    said = ("I'm vegetarian", "I'm allergic to nuts", "been eating chicken again", "gave up nuts")
    core = after(store, "diet", *said)
    assert "vegetarian" not in core
    assert "allergic to nuts" in core
    assert "nuts" not in after(store, "cured", said[1], "turns out I outgrew the nut thing")


def test_a_fact_goes_with_a_replaced_message_but_not_with_its_neighbour(memory):
    memory.remember("I live in Leeds and I play chess", at="2025-01-01")
    old = memory.remember("I drive a Volvo", at="2025-01-02").ids[0]
    memory.remember("I live in York", at="2025-02-01")
    memory.remember("Two wheels only", at="2025-02-02", replaces=old)
    assert "chess" in memory.core()
    assert "Volvo" not in memory.core()


def test_a_last_word_in_the_past_and_then_silence_is_a_doubt(memory):
    memory.remember("I drive a Buick. I play the cello", at="2025-01-01")
    memory.remember("Our grandson took the Buick. How do I tune the cello?", at="2025-02-01")
    assert "Buick" in memory.core()
    memory.remember("What a grey week", at="2025-03-01")
    assert "Buick" not in memory.core()
    assert "cello" in memory.core()
    memory.remember("The Buick needs new tyres", at="2025-03-02")
    assert "Buick" in memory.core()


def test_a_death_hides_no_namesake(store):
    core = after(store, "namesakes", "My brother Sam lives in Perth", "My colleague Sam died")
    assert "brother Sam lives in Perth" in core
