"""What comes first: the day that is named, the latest statement, and each part of a long answer."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from wellworn import Memory, Message

START = datetime(2025, 3, 1, 12, tzinfo=UTC)
NOW = START + timedelta(days=300)
DIARY = [
    "Bought a second-hand canoe",
    "Baked rye bread with Ida",
    "Renewed my passport",
    "Planted garlic",
    "Painted the hallway",
    "Sold the old piano",
    "Took the cat to the vet",
]


@pytest.fixture(scope="module")
def store(embedder):
    with Memory(":memory:", embedder=embedder) as memory:
        yield memory


@pytest.fixture
def diary(store):
    memory = store.scoped(uuid4().hex)
    say(memory, DIARY, days=range(len(DIARY)))
    return memory


def say(memory, texts, days):
    """Each text in a session of its own."""
    memory.remember(
        [
            Message(text=text, at=START + timedelta(days=day), session=f"{day} {text}"[:60])
            for text, day in zip(texts, days, strict=False)
        ]
    )


def best(memory, query, count=1):
    items = memory.recall(query, kinds=["message"], limit=count, now=NOW, track=False).items
    return [item.text for item in items]


@pytest.mark.parametrize(
    "wording", ["What happened on {} March?", "what did I do on March {}", "2025-03-0{}"]
)
def test_a_query_that_names_only_a_day_gets_that_day_first(diary, wording):
    assert [best(diary, wording.format(day + 1))[0] for day in range(len(DIARY))] == DIARY


@pytest.mark.parametrize(
    "query", ["Which films did I watch?", "List the films I've seen", "How many films have I seen?"]
)
def test_a_list_is_not_crowded_out_by_variants_of_one_item(diary, query):
    films = ["Watched Alien with Jo", "Saw the film Amelie", "We watched Paddington at the cinema"]
    variants = [
        f"{opening} the film Casablanca, {remark}"
        for opening in ("I watched", "I watched more of", "Still watching", "Rewatched")
        for remark in ("Bogart is superb", "what a film", "that ending")
    ]
    say(diary, films, days=range(20, 300, 90))
    say(diary, variants, days=range(100, 200, 3))
    found = best(diary, query, count=8)
    assert set(films) <= set(found)
    assert set(variants) & set(found)


@pytest.mark.parametrize(
    "query", ["How has the kitchen renovation gone?", "Summarise the kitchen renovation"]
)
def test_a_history_reaches_from_its_start_to_its_end(diary, query):
    stages = [
        "Got three quotes for the kitchen",
        "The builders ripped out the old kitchen",
        "Kitchen worktops were fitted today",
        "Cooked our first meal in the finished kitchen",
    ]
    delays = [
        f"The kitchen renovation {trouble}, {cause}"
        for trouble in ("is delayed", "is delayed again", "has stalled", "is running late")
        for cause in ("no plumber", "the plumber is ill", "waiting for the plumber")
    ]
    say(diary, stages, days=range(20, 300, 70))
    say(diary, delays, days=range(120, 140))
    assert set(stages) <= set(best(diary, query, count=8))


def test_a_count_of_occasions_keeps_each_of_them(diary):
    swims = [f"Went swimming at the lido, {lengths} lengths" for lengths in range(20, 29)]
    say(diary, swims, days=range(10, 300, 20))
    items = diary.recall("How many times did I go swimming?", now=NOW).items
    assert set(swims) <= {item.text for item in items}


def test_an_update_in_passing_leads_unless_the_question_is_about_the_start(diary):
    original = (
        "I'm planning the spring fair and my catering budget is 800 pounds, so could you suggest "
        "a menu with a few vegetarian dishes that volunteers can serve outdoors?"
    )
    update = (
        "The committee met last night and increased the catering budget to 950 pounds, so which "
        "desserts would travel well and still leave something over for paper plates?"
    )
    for minute, text in enumerate([original, "Which marquee hire firms are reliable?", update]):
        diary.remember(text, session="fair", at=START + timedelta(days=30, minutes=minute))
    assert best(diary, "What is my catering budget for the spring fair?") == [update]
    assert best(diary, "What was my catering budget originally?") == [original]


def test_a_later_sibling_does_not_lead(diary):
    notes = ["The cache TTL is 60 seconds", "The token TTL is 15 minutes"]
    for minute, note in enumerate(notes):
        diary.remember(note, session="setup", at=START + timedelta(days=30, minutes=minute))
    assert best(diary, "What is the cache TTL?") == notes[:1]


def test_an_instruction_rises_only_for_its_own_subject(diary):
    say(diary, ["Always give oven temperatures in Celsius"], days=[40])
    assert "Celsius" in best(diary, "How should I roast a chicken?")[0]
    assert best(diary, "Can you suggest somewhere to go paddling?") == DIARY[:1]


def test_a_speaker_s_own_turn_beats_those_that_greet_her(store):
    memory = store.scoped("speakers")
    turns = [
        ("Ben", "Hey Marisol! Great to hear from you, Marisol, what is new?"),
        ("Marisol", "Not a lot. I took up judo and I train twice a week"),
        ("Ben", "Wow Marisol, good for you"),
        ("Marisol", "Anyway, I must run for my bus"),
    ]
    memory.remember([Message(text=t, speaker=who, at=START) for who, t in turns], session="call")
    assert "judo" in best(memory, "Which sport does Marisol do?")[0]


def test_rules_lead_a_task_but_not_a_question_about_the_past(diary):
    say(diary, ["I'm allergic to nuts"], days=[40])
    assert best(diary, "What did I bake with Ida?") == ["Baked rye bread with Ida"]
    assert "nuts" in best(diary, "What did I bake with Ida? Suggest a cake recipe for her.")[0]


def test_lines_of_a_transcript_do_not_replace_each_other(diary):
    lines = ["Jon: Thanks! I got the job in Paris.", "Jon: Wow, lovely.", "Jon: Sounds great!"]
    say(diary, [*lines, "User: Thanks!", "User: Sounds great."], days=range(30, 40))
    assert {record.status for record in diary.records("message")} == {"active"}
    assert best(diary, "Where is Jon's job?") == lines[:1]
