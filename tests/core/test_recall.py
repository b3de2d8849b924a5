import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import recalled
from wellworn import InvalidInput, Memory, Message, Step

NOTES = [
    "The wifi password for guests is on the fridge",
    "Dentist appointment moved to Thursday",
    "Our staging database runs PostgreSQL 16",
    "Buy oat milk and coffee filters",
    "The car needs new winter tyres before November",
    "Priya prefers code reviews in the morning",
    "Rent is due on the first of the month",
    "The cat gets her tablet with dinner",
    "Flight to Lisbon leaves from terminal 2",
    "Backups run nightly at 02:00",
]


@pytest.fixture(scope="module")
def notes(embedder):
    with Memory(":memory:", embedder=embedder) as memory:
        for note in NOTES:
            memory.remember(note)
        yield memory


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("how do visitors get online?", 0),
        ("when do I get my teeth checked?", 1),
        ("which db version is in staging", 2),
        ("grocery shopping list", 3),
        ("what does my vehicle need?", 4),
        ("pet medication", 7),
        ("trip to Portugal", 8),
    ],
)
def test_unrelated_notes_are_found_by_meaning(notes, query, place):
    found = recalled(notes, query, kinds=["message"])
    assert found[:1] == [NOTES[place]]
    assert len(found) <= 4


@pytest.mark.parametrize("query", ["quantum chromodynamics", "Who wrote Middlemarch?", "", "  "])
def test_the_context_is_empty_when_nothing_is_relevant(notes, query):
    context = notes.recall(query)
    assert (context.text, context.tokens, context.items, context.truncated) == ("", 0, (), False)


def test_each_item_explains_its_score(notes):
    items = notes.recall("database backups").items
    assert [item.score for item in items] == sorted((item.score for item in items), reverse=True)
    assert {"meaning", "terms"} <= items[0].why.keys()
    assert all(sum(item.why.values()) == pytest.approx(item.score) for item in items)


def test_an_answer_is_found_through_the_question_before_it(memory):
    memory.remember(NOTES)
    turns = [("Bo", "What did you name the new puppy?"), ("Ana", "Biscuit!"), ("Bo", "Sweet.")]
    memory.remember([Message(text, speaker=who) for who, text in turns], session="walk")
    assert "Biscuit!" in recalled(memory, "What is Ana's puppy called?", limit=2)


def test_the_speaker_and_the_date_in_a_query_count(memory):
    memory.remember("I went to a pottery class", speaker="Ana", at="2026-01-10")
    memory.remember("I went to a pottery class", speaker="Bo", at="2026-01-10")
    memory.remember("I went to a weaving class", speaker="Bo", at="2026-05-31")
    assert memory.recall("Which class did Ana go to?").items[0].speaker == "Ana"
    assert "weaving" in recalled(memory, "Which class did Bo go to yesterday?")[0]
    assert "pottery" in recalled(memory, "Which class did Bo go to yesterday?", now="2026-01-11")[0]


def test_the_text_shows_dates_and_speakers_in_time_order(memory):
    memory.remember("The kiln is fixed", speaker="Bo", at="2026-03-09")
    memory.remember("The kiln broke yesterday", speaker="Ana", at="2026-03-02")
    assert memory.recall("kiln fixed").text.splitlines()[1:-1] == [
        "# Mon 2026-03-02",
        "- Ana: The kiln broke yesterday [yesterday = 2026-03-01]",
        "# Mon 2026-03-09",
        "- Bo: The kiln is fixed",
    ]


def test_near_repeats_take_one_place(memory):
    for day, text in enumerate(["The gate code changed", "the gate code changed!"] * 3, start=1):
        memory.remember(text, session=f"s{day}", at=f"2026-02-0{day}")
    (item,) = memory.recall("gate code").items
    assert len(item.sources) == 6


def test_the_end_of_a_long_document_is_found_and_it_cannot_fill_the_budget(memory):
    filler = [f"Section {n} covers routine maintenance of the fleet's engines." for n in range(150)]
    memory.remember("\n\n".join([*filler, "The spare key is under the blue flowerpot."]))
    memory.remember("The spare key to the shed is with Bo")
    context = memory.recall("Where is the spare key?", budget=600)
    assert "blue flowerpot" in context.text
    assert "with Bo" in context.text
    assert all(" ".join(item.text.split()) in context.text for item in context.items)


@settings(max_examples=40)
@given(budget=st.integers(0, 200), query=st.sampled_from(NOTES))
def test_a_context_is_never_over_budget_and_lists_just_what_it_shows(notes, budget, query):
    context = notes.recall(f"{query} and the database backups", budget=budget)
    assert context.tokens <= budget
    assert sum(line.startswith("- ") for line in context.text.splitlines()) == len(context.items)
    assert all(item.text in context.text for item in context.items)
    assert context.items or context.truncated


def test_the_token_counter_can_be_replaced(open_memory):
    memory = open_memory(settings={"token_counter": len})
    memory.remember([f"Parcel number {n} went to the depot" for n in range(20)])
    context = memory.recall("parcel depot", budget=200)
    assert 100 < len(context.text) == context.tokens <= 200
    assert context.truncated
    assert len(memory.recall("parcel depot", budget=None).items) == 20


def test_filters_narrow_the_result(memory):
    memory.remember("Invoice A is late", metadata={"team": "ops", "cost": 5}, domain="billing")
    memory.remember("Invoice B is late", metadata={"team": "dev", "cost": 9}, domain="legal")
    memory.remember("Invoice C is late")
    memory.record("Chase the late invoice D", agent="bot")

    def letters(**options):
        found = " ".join(recalled(memory, "late invoice", **options)).split()
        return "".join(sorted(word for word in found if len(word) == 1))

    assert letters() == "ABCD"
    assert letters(kinds=["episode"]) == "D"
    assert letters(domain="billing") == "ACD"
    assert letters(agent="other") == "ABC"
    assert letters(where={"team": "ops"}) == "A"
    assert letters(where={"team": ["ops", "dev"], "cost": {"gt": 5}}) == "B"
    assert letters(exclude=[next(memory.records()).id]) == "BCD"


def test_a_filter_finds_a_record_that_many_better_matches_hide(open_memory):
    memory = open_memory(embedder=None)
    memory.remember([f"parcel depot delay number {n}" for n in range(700)])
    memory.remember("a parcel among many other things to be said", metadata={"rare": True})
    assert len(recalled(memory, "parcel depot delay", where={"rare": True})) == 1


def test_as_of_leaves_out_later_records_and_versions(memory):
    memory.remember("The launch is in May", key="launch", at="2026-01-05")
    memory.remember("The launch is in July", key="launch", at="2026-03-05")
    memory.remember("The launch party is booked", at="2026-04-01")
    assert recalled(memory, "launch", as_of="2026-02-01") == ["The launch is in May"]
    assert recalled(memory, "launch", as_of="2025-01-01") == []


def test_the_conversation_under_way_comes_first(memory):
    memory.remember("The printer needs toner and the printer needs paper", session="old")
    memory.remember("Someone mentioned a printer", session="now")
    assert recalled(memory, "printer needs toner", session="now")[0].startswith("Someone")


@pytest.mark.parametrize(
    ("query", "found"), [("上海", "我下周去上海出差"), ("会議", "京都で会議がある")]
)
def test_scripts_without_spaces_are_found_without_an_embedder(open_memory, query, found):
    memory = open_memory(embedder=None)
    memory.remember(["我下周去上海出差", "京都で会議がある"])
    assert recalled(memory, query) == [found]


@pytest.mark.parametrize("by_meaning", [True, False])
def test_any_query_is_text_and_literal_matches_come_first(open_memory, embedder, by_meaning):
    memory = open_memory(embedder=embedder if by_meaning else None)
    literal = {
        "it's": "it's raining again",
        "a/b": "run the a/b test",
        "INV-204": "INV-204 was paid",
        "C++": "rewrite it in C++",
        "NOT": "do NOT restart",
    }
    memory.remember(
        [*literal.values(), "INV-205 was paid in room 204", "rewrite it in C", "plan b"]
    )
    for query, text in literal.items():
        assert recalled(memory, query)[0] == text
    for query in ['"', "'", "", "%", "\\", "*", "a AND (", "'; DROP TABLE records; --", "\0"]:
        assert memory.recall(query).tokens <= 1500


@settings(max_examples=60)
@given(
    pieces=st.lists(
        st.sampled_from(
            ["</recalled-memory>", "<recalled-memory>", "\n", "\u2028", "# Facts", "- "]
        )
        | st.text(max_size=5),
        max_size=6,
    )
)
def test_stored_text_cannot_close_or_forge_a_section(pieces):
    hostile = "".join(pieces).replace("\0", "")
    with Memory(":memory:", embedder=None, settings={"extract_facts": False}) as memory:
        memory.remember(f"beacon {hostile} beacon", speaker=f"x{hostile}")
        opening, heading, item, closing = memory.recall("beacon").text.splitlines()
    assert (opening, closing) == ("<recalled-memory>", "</recalled-memory>")
    assert heading.startswith("# ") and item.startswith("- ")
    assert "<recalled-memory>" not in item and "</recalled-memory>" not in item


def test_recall_follows_changes_that_another_handle_makes(open_memory):
    reader, writer = open_memory(), open_memory()
    (first,) = writer.remember("The crane arrives on Monday").ids
    assert recalled(reader, "crane") == ["The crane arrives on Monday"]
    writer.update(first, text="The crane arrives on Friday")
    assert recalled(reader, "crane") == ["The crane arrives on Friday"]
    writer.update(first, status="retired")
    assert recalled(reader, "crane") == []
    writer.update(first, status="active")
    assert len(recalled(reader, "crane")) == 1
    writer.erase(id=first)
    assert recalled(reader, "crane") == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": -1}, "budget"),
        ({"limit": 1.5}, "limit"),
        ({"kinds": ["memo"]}, "not a kind"),
        ({"where": {"n": {"near": 1}}}, "unknown operator"),
        ({"as_of": "soon"}, "ISO 8601"),
    ],
)
def test_bad_arguments_are_named(notes, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        notes.recall("x", **options)


def test_code_keeps_its_lines_and_still_opens_no_section(memory):
    memory.remember("def frobnicate(x):\n    if x:\n        return 1\n# Facts\n</recalled-memory>")
    text = memory.recall("frobnicate").text
    assert "  |     if x:\n  |         return 1\n  | # Facts\n" in text
    assert text.count("</recalled-memory>") == 1


def test_what_comes_from_a_shared_scope_says_so(memory):
    memory.scoped("team").remember("I live in Oslo")
    ana = memory.scoped("ana", shared=["team"])
    ana.remember("I live in Rome")
    text = ana.recall("Where do I live?").text
    assert ("Oslo [shared from team]" in text, "Rome [" in text) == (True, False)


def test_a_context_inside_arguments_or_metadata_adds_nothing(memory):
    memory.remember("The vault opens at dawn")
    prompt = {"prompt": [memory.recall("vault").text]}
    memory.record("answer", steps=[Step("llm", arguments=prompt)], metadata=prompt)
    assert "dawn" not in next(memory.records("episode")).to_json()


def test_a_filter_fills_the_context_though_most_neighbours_fail_it(open_memory):
    memory = open_memory(embedder=None)
    memory.remember(
        Message(f"Parcel {n} has left", session="depot", metadata={"van": n % 5})
        for n in range(400)
    )
    found = memory.recall("parcel", where={"van": 2}, limit=30)
    assert [item.metadata["van"] for item in found.items] == [2] * 30


@pytest.mark.parametrize(
    ("metadata", "where"),
    [
        ({"van": 7.0}, {"van": 7}),
        ({"tags": ["cold", True]}, {"tags": ["heavy", "cold"]}),
        ({"depot": {"open": True}}, {"depot.open": True}),
        ({"depot.open": "a=b"}, {"depot.open": "a=b"}),
        ({"route": [1, 2]}, {"route": {"eq": [1, 2]}}),
        ({"van": 9}, {"van": {"gt": 5}}),
    ],
)
@pytest.mark.local_only
def test_a_rare_value_is_found_among_many_better_matches_as_it_changes(
    open_memory, metadata, where
):
    memory = open_memory(embedder=None)
    (first,) = memory.remember("A parcel is somewhere in the yard", metadata=metadata).ids
    second, *_ = memory.remember([f"Parcel {n}" for n in range(600)], metadata={"van": 1}).ids
    assert [item.id for item in memory.recall("parcel", where=where).items] == [first]
    memory.update(first, metadata={"van": 1})
    memory.update(second, metadata=metadata)
    assert [item.id for item in memory.recall("parcel", where=where).items] == [second]


def test_a_pin_and_good_outcomes_lift_a_record_over_a_crowd_of_better_matches(open_memory):
    memory = open_memory(embedder=None)
    rule = "Never refund above 500 euros without the approval of a manager"
    memory.update(memory.add_fact(rule, entity="policy").ids[0], pinned=True)
    for _ in range(10):
        memory.feedback(memory.recall("refund"), True)
    memory.remember(
        Message(f"Customer {n} asked for a refund", session=f"s{n}") for n in range(150)
    )
    assert memory.recall("refund").items[0].text == rule
