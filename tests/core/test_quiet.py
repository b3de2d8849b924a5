"""A context holds what bears on the query, and stops."""

import asyncio

import numpy as np
import pytest

from tests.support.reading import recalled
from wellworn import AsyncMemory, InvalidInput, Memory, Message
from wellworn.integrations.tools import function_tools

NOTES = [
    "The staging database listens on port 5433",
    "I drive a 2014 Skoda Octavia",
    "Bins are collected on Tuesday mornings",
    "Dr Patel is my dentist",
    "Dr Patel can be reached on 555 0142",
    "Gus the plumber can be reached on 555 0177",
    "The gym membership expires in August",
    "The passport expires in March",
    "Ana lives in Oslo",
    "Bo lives in Lima",
]
CHAT = [
    ("user", "Add pagination to the orders endpoint"),
    ("assistant", "Added cursor pagination with a page size of 50."),
    ("user", "Thanks!"),
    ("assistant", "You're welcome! Let me know if you need anything else."),
    ("assistant", "Shall I deploy the pagination change to production?"),
    ("user", "yes"),
    ("assistant", "Which day suits you for the release review?"),
    ("user", "yes, Tuesday"),
    ("assistant", "Great."),
]
FILLER = ["thanks", "ok, go ahead", "👍", "...", "Good morning!", "muchas gracias"]
UNRELATED = [
    "QWV_NOTHING_MATCHES_THIS_88231",
    "sdlkfj wer",
    "well, that was easy",
    "what about that then",
    "Explain how photosynthesis works",
    "Who composed the Brandenburg Concertos?",
]


class Compressed:
    """Another scale: like many embedders, it gives even unrelated texts a cosine of 0.75."""

    name = "compressed"

    def __init__(self, embedder):
        self._embedder = embedder

    def embed(self, texts):
        return np.pad(self._embedder.embed(texts), [(0, 0), (0, 1)], constant_values=3**0.5)


def chat(*turns):
    return [{"role": role, "content": text} for role, text in turns]


def fill(memory):
    for note in NOTES:
        memory.remember(note)
    memory.remember(chat(*CHAT), session="orders")
    return memory


@pytest.fixture(scope="module")
def store(embedder):
    with Memory(":memory:", embedder=embedder) as memory:
        yield fill(memory)


@pytest.mark.parametrize("scale", ["default", "compressed", "keywords"])
def test_idle_prompts_get_nothing_and_questions_their_answer(embedder, scale):
    chosen = {"default": embedder, "compressed": Compressed(embedder), "keywords": None}[scale]
    with Memory(":memory:", embedder=chosen) as memory:
        fill(memory)
        answered = [prompt for prompt in FILLER + UNRELATED if memory.recall(prompt).text]
        assert answered == []
        assert recalled(memory, "Which port does staging use?") == [NOTES[0]]
        if chosen:
            assert "Skoda" in recalled(memory, "What car do I have?")[0]
            assert recalled(memory, "When does the rubbish go out?")[0] == NOTES[2]


def test_a_match_that_chance_explains_in_a_large_store_is_enough_in_a_small_one(open_memory):
    memory, note = open_memory(embedder=None), "The harbour tour starts at noon"
    query = "history of harbour cranes, winches and pulleys"
    memory.remember([note, "Buy milk", "Call the vet", "Pay the rent", "Water the ferns"])
    assert recalled(memory, query) == [note]
    memory.remember([f"Parcel {n} has left" for n in range(300)])
    assert recalled(memory, query) == []
    assert recalled(memory, "When is the harbour tour?") == [note]


def test_a_language_that_the_embedder_lumps_together_is_judged_by_its_words(embedder):
    notes = ["Запасной ключ лежит под горшком", "Нашу собаку зовут Вафля", "Отпуск в июле"]
    with Memory(":memory:", embedder=embedder) as memory:
        memory.remember([*notes, "Мусор вывозят по вторникам", "Я работаю учителем химии"])
        assert recalled(memory, "Как зовут собаку?") == [notes[1]]
        assert recalled(memory, "Почему небо голубое?") == []


def test_an_identifier_is_found_inside_a_passage_about_something_else(embedder):
    text = "We spent the afternoon repainting the kitchen and arguing about tiles, see KRX_99182"
    with Memory(":memory:", embedder=embedder) as memory:
        memory.remember([*NOTES, text])
        assert recalled(memory, "KRX_99182") == [text]


def test_relevance_compares_across_queries(open_memory):
    store = fill(open_memory())
    exact, loose = (
        store.recall(query).items[0].relevance
        for query in ("When are the bins collected?", "When does the rubbish go out?")
    )
    anything = open_memory(settings={"relevance_floor": 0})
    unrelated = anything.recall("Explain how photosynthesis works").items
    assert 1 >= exact > 0.9 > loose >= 0.2 > max(item.relevance for item in unrelated) > 0


def test_the_floor_is_a_threshold_on_relevance(memory):
    memory.remember(NOTES)
    query = "When does the rubbish go out?"
    best = max(item.relevance for item in memory.recall(query).items)
    memory.configure(relevance_floor=best - 0.01)
    assert memory.recall(query).items
    memory.configure(relevance_floor=best + 0.01)
    assert not memory.recall(query).items
    memory.configure(relevance_floor=0)
    assert memory.recall("thanks").items


def test_the_budget_is_a_ceiling_and_a_limit_is_a_search(store):
    query = "Which port does the staging database listen on for the orders endpoint?"
    context, searched = store.recall(query, budget=5000), store.recall(query, limit=8)
    assert context.items[0].text == NOTES[0]
    assert not context.truncated
    assert len(context.items) < len(searched.items) <= 8
    assert not store.recall("Explain how photosynthesis works", limit=8).items


def test_an_acknowledgement_is_no_item_but_a_short_answer_is(store):
    found = recalled(store, "Did we deploy pagination to production?", limit=20)
    assert {"yes", CHAT[4][1], CHAT[1][1]} <= set(found)
    assert {"Thanks!", CHAT[3][1], "Great."}.isdisjoint(found)
    assert "yes, Tuesday" in recalled(store, "Which day is the release review?")


def test_a_yes_never_stands_without_its_question(store):
    for budget in range(20, 120, 5):
        found = recalled(store, "Did I say yes to the production deploy?", budget=budget)
        assert "yes" not in found or CHAT[4][1] in found
    assert "yes" in found


def test_a_context_that_the_budget_emptied_says_so(store):
    assert store.recall("staging port", budget=5).truncated
    assert not store.recall("thanks", budget=5).truncated
    tool, _ = function_tools(store, budget=5)
    assert tool("staging port") == "Nothing fits the budget."
    assert tool("thanks") == "Nothing relevant is remembered."


@pytest.mark.parametrize(
    ("turns", "wanted"),
    [
        (["Who is my dentist?", "That is Dr Patel.", "what's his number?"], "555 0142"),
        (["I need to call the plumber", "Good idea.", "what's his number?"], "555 0177"),
        (["I found my passport", "Good!", "thanks", "Sure.", "When does it expire?"], "March"),
        (["Back from the gym", "Well done!", "When does it expire?"], "August"),
        (["I should ring the plumber", "Do.", "what's the number?"], "555 0177"),
        (["Where does Ana live?", "In Oslo.", "And what about Bo?"], "Lima"),
    ],
)
def test_a_follow_up_takes_its_subject_from_the_messages_before(store, turns, wanted):
    messages = chat(*((("user", "assistant")[n % 2], text) for n, text in enumerate(turns)))
    assert wanted in " ".join(recalled(store, messages, kinds=["message"])[:2])


@pytest.mark.parametrize(
    "last",
    [
        "What car do I have?",
        "Where is my passport, and when does it expire?",
        "Is there a staging database?",
        "thanks",
        "that's wild",
        "Explain how photosynthesis works",
    ],
)
def test_a_message_that_stands_by_itself_is_searched_by_itself(store, last):
    earlier = [("system", "You know about bins."), ("user", "Who is my dentist?")]
    messages = chat(*earlier, ("assistant", "That is Dr Patel."), ("user", last))
    assert store.recall(messages).text == store.recall(last).text


def test_stored_copies_of_the_recent_messages_do_not_hide_the_answer(memory):
    messages = chat(("user", "I need to call the plumber"), ("user", "what's his number?"))
    memory.remember(NOTES)
    memory.remember(messages, session="now")
    assert "555 0177" in memory.recall(messages).text


def test_a_question_about_the_user_at_large_is_answered(store):
    assert "Skoda" in store.recall("What do you know about me?").text


def test_a_query_takes_every_form_that_remember_takes(store, embedder):
    question = "Which port does staging use?"
    blocks = {"role": "user", "content": [{"type": "text", "text": question}]}
    tool = {"role": "tool", "tool_call_id": "1", "content": "Bins are collected"}
    for query in [question], Message(question), blocks, iter([blocks, tool]):
        assert recalled(store, query) == [NOTES[0]]
    assert recalled(store, []) == []
    assert "555 0177" in function_tools(store)[0](["Call the plumber", "what's his number?"])

    async def through_async():
        async with AsyncMemory(":memory:", embedder=embedder) as memory:
            await memory.remember(NOTES[0])
            return await memory.recall([blocks])

    assert "5433" in asyncio.run(through_async()).text


@pytest.mark.parametrize(
    ("query", "cause"),
    [(7, "string or a list"), (b"x", "not bytes"), ([3], "Message 0"), ([{"a": 1}], "'content'")],
)
def test_a_query_that_is_no_message_is_refused(store, query, cause):
    with pytest.raises(InvalidInput, match=cause):
        store.recall(query)


def test_a_question_about_the_talk_itself_gets_the_last_conversation(embedder):
    last = ["the boiler is leaking again", "the plumber comes on Friday"]
    with Memory(":memory:", embedder=embedder) as memory:
        memory.remember("planning a trip to Rome", at="2026-01-02", session="first")
        memory.remember(last, at="2026-03-02", session="second")
        memory.remember("I have ten minutes", at="2026-03-09", session="third")
        for query in ("What did we talk about?", "where did we leave off", "catch me up"):
            found = recalled(memory, query, session="third", now="2026-03-10")
            assert set(found) - {"I have ten minutes"} == set(last)
        assert recalled(memory, "What did I say about Rome?") == ["planning a trip to Rome"]


def test_a_plain_question_finds_a_faint_paraphrase_among_a_few_notes(embedder):
    note = "The card reader drops its connection"
    with Memory(":memory:", embedder=embedder) as memory:
        for text in (note, "Sourdough outsells everything else", "We close early on Wednesdays"):
            memory.remember(text)
        assert recalled(memory, "Any trouble with payments?") == [note]
        assert recalled(memory, "Who wrote Crime and Punishment?") == []
