import pytest

from wellworn import Memory


def believed(memory):
    return [fact.text for fact in memory.records("fact") if not fact.negated]


def tell(memory, *turns):
    return [
        memory.remember(text, at=f"2026-{month:02}-01").ids[0]
        for month, text in enumerate(turns, 1)
    ]


@pytest.fixture
def quick():
    with Memory(":memory:", embedder=None) as memory:
        yield memory


ENDED = [
    ("My girlfriend is Kim", "Kim and I broke up"),
    ("My girlfriend is Kim", "So me and Kim split up last week."),
    ("My boyfriend is Jo", "My boyfriend dumped me"),
    ("I'm engaged to Kim", "We broke up."),
    ("My wife is Bea", "I got divorced"),
    ("I'm married", "My divorce is finally through"),
    ("I have a dog named Rex", "Rex died"),
    ("I have a dog named Rex", "My dog passed away on Sunday"),
    ("I have a cat called Miso", "We had to put Miso down yesterday"),
    ("My grandma lives in Cork", "My grandma died in her sleep"),
    ("Marek works at Initech", "Marek has passed away"),
    ("I drive a Civic", "Sold the car today"),
    ("I have a road bike", "I gave away my bike"),
    ("I play the cello", "I gave up the cello"),
    ("I go running every morning", "I don't run anymore"),
    ("I'm learning Spanish", "I've stopped learning Spanish"),
    ("I work at Acme", "I resigned yesterday"),
    ("I'm a nurse", "I'm no longer a nurse"),
    ("My flatmate is Priya", "Priya moved out"),
    ("I live in Leeds", "I moved out last week"),
]


@pytest.mark.parametrize(("held", "ending"), ENDED)
def test_an_ending_ends_the_fact_and_marks_its_message(quick, held, ending):
    old, _ = tell(quick, held, ending)
    assert not [text for text in believed(quick) if "divorced" not in text]
    assert quick.get(old).status == "outdated"


@pytest.mark.parametrize(
    ("held", "said"),
    [
        ("My girlfriend is Kim", "Tom and I split up"),
        ("My girlfriend is Kim", "Did Kim and I break up?"),
        ("My wife is Bea", "I got divorced in 2015"),
        ("My wife is Bea", "My sister got divorced"),
        ("I have a dog named Rex", "Rex died in the game"),
        ("I have a dog named Rex", "My phone died"),
        ("I have a dog named Rex and a cat called Miso. My dog Fido is shy", "My dog died"),
        ("I have a road bike. I have a mountain bike", "I sold my bike"),
        ("I go running every morning", "I stopped running to tie my shoe"),
        ("I play the cello", "My son gave up the cello"),
        ("I live in Leeds", "Priya moved out"),
    ],
)
def test_an_ending_of_something_else_ends_nothing(quick, held, said):
    old, _ = tell(quick, held, said)
    assert quick.get(old).status == "active"


def test_a_new_employer_leaves_no_role_at_the_old_one(memory):
    tell(memory, "I work at Initech as an analyst", "I work at Globex now")
    assert not any("Initech" in text for text in believed(memory))


def test_erasing_either_side_of_an_ending_leaves_no_trace_of_it(memory):
    _, ending = tell(memory, "I have a dog named Rex", "Rex died")
    memory.erase(id=ending)
    assert believed(memory).count("The user's dog is Rex") == 1
    memory.remember("Rex passed away", at="2026-03-01")
    memory.erase(id=next(iter(memory.records("message"))).id)
    assert list(memory.records("fact")) == []


@pytest.mark.parametrize("order", [1, -1])
def test_two_people_of_one_name_keep_their_own_facts(memory, order):
    introductions = ["My brother Sam lives in Perth", "My colleague Sam lives in Glasgow"]
    tell(memory, *introductions[::order], "My colleague Sam moved to Oban")
    homes = {fact.text for fact in memory.records("fact") if fact.attribute == "home"}
    assert homes == {
        "The user's brother Sam lives in Perth",
        "The user's colleague Sam lives in Oban",
    }
    memory.remember("My brother Sam died", at="2026-05-01")
    assert all("colleague" in text for text in believed(memory))
    assert len(believed(memory)) == 2


def test_one_person_under_two_descriptions_is_one(quick):
    tell(quick, "My girlfriend Kim lives in Perth", "My wife Kim lives in Oban", "Kim moved to Ayr")
    assert [fact.value for fact in quick.records("fact") if fact.attribute == "home"] == ["Ayr"]


def test_a_word_is_no_entity_for_opening_a_sentence(quick):
    quick.remember(
        "Need tips for Lisbon. Six weeks to go. Dinner was late. Trains are slow. Call Bea. "
        "Twenty-two people came. Marek called. New York is cold."
    )
    assert {entity.name for entity in quick.entities()} == {"Lisbon", "Bea", "Marek", "New York"}


@pytest.mark.sqlite_only
def test_labels_titles_and_shouting_name_no_entity(memory):
    memory.remember("Then in Step 2 I was DOING well, said the Dr on Fri at a gym in Oslo")
    assert {entity.name for entity in memory.entities()} == {"Oslo"}


@pytest.mark.sqlite_only
def test_setting_off_ends_nothing(memory):
    memory.remember("I go swimming every week", at="2026-01-01")
    memory.remember("I'm off to swim", at="2026-02-01")
    assert [fact.negated for fact in memory.records("fact")] == [False]
