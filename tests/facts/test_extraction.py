import pytest

from tests.support.reading import recalled, texts
from wellworn import Memory, Message


def facts_from(text, settings=None, **labels):
    with Memory(":memory:", embedder=None, settings=settings) as memory:
        memory.remember(text, **labels)
        return list(memory.records("fact"))


@pytest.mark.parametrize(
    ("text", "entity", "word"),
    [
        ("I live in Lisbon.", "Ana", "Lisbon"),
        ("I work at Acme now", "Ana", "Acme"),
        ("My sister is Bea", "Ana", "Bea"),
        ("Honestly, I love jazz!", "Ana", "jazz"),
        ("I'm allergic to sesame", "Ana", "sesame"),
        ("I have a dog named Pixel", "Ana", "Pixel"),
        ("Marek lives in Gdańsk", "Marek", "Gdańsk"),
    ],
)
def test_a_plain_statement_gives_a_fact(text, entity, word):
    assert any(f.entity == entity and word in f.text for f in facts_from(text, speaker="Ana"))


@pytest.mark.parametrize(
    "text",
    [
        "Do I live in Lisbon?",
        "I wish I lived in Lisbon",
        "If I work at Acme, I will be happy",
        'She said "I live in Lisbon"',
        "Pretend I am allergic to sesame",
        "Maybe I like jazz",
        "I love it",
        "My name is spelled wrong",
    ],
)
def test_what_is_not_asserted_gives_none(text):
    assert facts_from(text) == []


@pytest.mark.parametrize("role", ["assistant", "system", "tool"])
def test_only_the_user_states_facts(role):
    assert facts_from("I live in Lisbon", role=role) == []


def test_a_user_can_add_a_pattern():
    settings = {"fact_patterns": [{"match": ["is rehearsing {thing}"], "attribute": "rehearses"}]}
    assert facts_from("I am rehearsing Hamlet") == []
    assert [fact.value for fact in facts_from("I am rehearsing Hamlet", settings)] == ["Hamlet"]


def test_boilerplate_gives_no_fact_and_crowds_nothing_out(memory):
    prompt = Message("You are a food assistant. I live in the cloud.", role="system")
    for chat in range(50):
        own = ["I'm allergic to sesame"] if chat == 17 else []
        memory.remember(
            [prompt, *map(Message, ["heartbeat: food service ok", *own])], session=f"c{chat}"
        )
    (fact,) = (fact for fact in memory.records("fact") if fact.type != "rule")
    assert (fact.entity, fact.value) == ("user", "sesame")
    found = recalled(memory, "which food am I allergic to?")
    assert "sesame" in found[0]
    assert len(found) <= 4


def test_a_statement_in_ten_chats_has_one_place_and_ten_sources(memory):
    for chat in range(10):
        memory.remember("We deploy on Tuesdays", session=f"c{chat}")
    context = memory.recall("when do we deploy?")
    assert context.text.count("Tuesdays") == 1
    assert len(context.items[0].sources) == 10


def test_recall_follows_the_graph_and_erasure_does_too(memory):
    memory.remember("My sister is Bea", at="2026-01-01", session="a")
    memory.remember("Bea is allergic to sesame", at="2026-02-01", session="b")
    memory.remember("Tom plays the drums", at="2026-03-01", session="c")
    assert "sesame" in memory.recall("What can't my sister eat?").text
    memory.configure(follow_graph=False)
    assert "sesame" not in memory.recall("Tell me about my sister").text
    memory.erase(entity="Bea")
    assert not any("Bea" in text for text in texts(memory.records()))
    assert "Tom plays the drums" in texts(memory.records())


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("held", "said", "ends"),
    [
        ("I drive a Civic", "I sold my Civic last week", True),
        ("I drive a Tesla", "I sold my Tesla shares", False),
        ("I have a dog", "my dog died", True),
        ("I have a dog", "My dog died in the game", False),
        ("I have a dog", "My sister's dog died", False),
    ],
)
def test_a_plain_ending_ends_its_own_fact_only(memory, held, said, ends):
    (fact,) = memory.remember(held, at="2026-01-01").derived
    memory.remember(said, at="2026-03-01")
    assert memory.get(fact.id).negated == ends
