import json
import threading
from datetime import timedelta

import pytest

from tests.support.command import run_json
from tests.support.model_server import Reply
from tests.support.reading import recalled, texts
from wellworn import InvalidInput, ModelError

SAID = "Been restoring an old Vespa in the garage since spring"
CLAIM = "Ana has been restoring an old Vespa"


def claims(*texts, entity="Ana"):
    quoted = ((text, text.removeprefix(entity)) for text in texts)
    return {"facts": [{"quote": quote, "entity": entity, "text": text} for text, quote in quoted]}


@pytest.fixture
def with_model(open_memory, model_server):
    def with_model(spec=model_server.spec, **settings):
        quiet = {"background": False, "job_retry_delay": timedelta(hours=1), **settings}
        return open_memory(llm=spec, settings=quiet)

    return with_model


@pytest.mark.parametrize("api", ["spec", "anthropic_spec"])
def test_a_model_writes_facts_and_its_use_is_counted(with_model, model_server, api):
    model_server.script("facts", claims(CLAIM))
    memory = with_model(getattr(model_server, api))
    receipt = memory.remember(SAID, speaker="Ana")
    assert (receipt.pending, model_server.calls) == (1, [])
    memory.sleep()
    (fact,) = memory.records("fact")
    assert (fact.text, fact.sources) == (CLAIM, receipt.ids)
    assert memory.stats().llm.input_tokens == 100 * len(model_server.calls)


@pytest.mark.sqlite_only
def test_a_claim_in_the_models_own_words_is_put_to_it_again(with_model, model_server):
    true, invented = "Ana is a dentist", "Ana is a lawyer"
    facts = [{"quote": "fix teeth", "entity": "Ana", "text": text} for text in (true, invented)]
    model_server.script("facts", {"facts": facts})
    model_server.script("fact_check", {"shown": "yes"}, {"shown": "no"})
    memory = with_model()
    memory.remember("fix teeth for a living, me", speaker="Ana")
    memory.sleep()
    assert texts(memory.records("fact")) == [true]
    assert memory.stats().llm.dropped_claims == 1
    assert model_server.calls_to("fact_check")[1].user.splitlines() == [
        "Ana: fix teeth for a living, me",
        f"The claim: {invented}",
    ]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "shape",
    ["<think>maybe {a: 1}</think>\n```json\nJSON\n```", "Here you are:\nJSON", "JSON\nDone {ok}"],
)
def test_json_is_found_in_an_untidy_reply(with_model, model_server, shape):
    body = json.dumps({**claims(CLAIM), "note": "```json\n{}\n```"})
    model_server.script("facts", shape.replace("JSON", body))
    memory = with_model()
    memory.remember(SAID, speaker="Ana")
    memory.sleep()
    assert texts(memory.records("fact")) == [CLAIM]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply("no such model", status=404), (True, False, 1)),
        ("lorem ipsum", (False, True, 1)),
        (Reply(json.dumps(claims(CLAIM))[:-9], truncated=True), (False, True, 1)),
        ({"facts": []}, (False, False, 0)),
    ],
    ids=["raises", "rubbish", "cut off", "no facts"],
)
def test_failures_are_told_apart_reported_and_retried(with_model, model_server, reply, expected):
    model_server.script("facts", reply)
    memory = with_model()
    memory.remember(SAID, speaker="Ana")
    memory.sleep()
    stats = memory.stats()
    assert (
        stats.llm.failed_calls > 0,
        stats.llm.unusable_replies > 0,
        len(stats.jobs.failures),
    ) == expected
    assert recalled(memory, "Vespa") == [SAID]
    model_server.script("facts", claims(CLAIM))
    assert memory.retry_jobs() == expected[2]
    memory.sleep()
    assert len(list(memory.records("fact"))) == expected[2]


def test_a_claim_that_its_source_does_not_support_is_dropped(with_model, model_server):
    model_server.script(
        "facts", claims(CLAIM, "Ana owns 3 Vespas", "Ana lives in Rome", f"Ana: {SAID}")
    )
    memory = with_model()
    memory.remember(SAID, speaker="Ana")
    memory.sleep()
    assert texts(memory.records("fact")) == [CLAIM]
    assert memory.stats().llm.dropped_claims == 3


@pytest.mark.parametrize(
    ("speaker", "said", "claim"),
    [("李明", "我住在上海", "李明住在上海"), ("Jörg", "Ich wohne in Köln", "Jörg wohnt in Köln")],
)
def test_language_and_names_are_kept(with_model, model_server, clock, speaker, said, claim):
    model_server.script("facts", {"facts": [{"quote": said, "entity": speaker, "text": claim}]})
    memory = with_model()
    for session in "ab":
        memory.remember(said, speaker=speaker, session=session)
        clock.advance(days=1)
        memory.sleep()
    assert [(f.entity, f.text, f.support) for f in memory.records("fact")] == [(speaker, claim, 2)]


def test_a_slow_model_holds_up_no_write_and_restores_nothing_erased(with_model, model_server):
    answer = threading.Event()
    model_server.script("facts", Reply(json.dumps(claims(CLAIM)), wait=answer))
    memory = with_model(background=True)
    (id_,) = memory.remember(SAID, speaker="Ana").ids
    model_server.wait_for("facts")
    memory.remember("The kettle is broken")
    memory.erase(id=id_)
    answer.set()
    model_server.wait_for("facts", 2)
    assert texts(memory.records()) == ["The kettle is broken"]


def test_a_rerun_import_resumes_without_duplicates(with_model, model_server, tmp_path):
    def echo(call):
        return claims("Ana " + call.user.strip().partition("NEW Ana: ")[2].partition("\n")[0])

    rows = [{"speaker": "Ana", "text": f"painted canvas {number}"} for number in range(101, 105)]
    (path := tmp_path / "chat.json").write_text(json.dumps(rows))
    model_server.script("facts", echo, echo, Reply("overloaded", status=400), echo)
    for _ in range(2):
        memory = with_model(enrich_batch=1)
        memory.ingest(path)
        memory.retry_jobs()
        memory.sleep()
    assert memory.stats().records == {"message": 4, "fact": 4}


def test_messages_share_a_call_and_no_credential_is_sent(with_model, model_server):
    memory = with_model()
    memory.remember([f"Item {number} uses ghp_{'a1B2' * 9}" for number in range(8)])
    memory.sleep()
    (call,) = model_server.calls_to("facts")
    assert "Item 7" in call.user
    assert "a1B2" not in call.user


def test_ask_answers_from_the_context_and_cites_it(with_model, model_server, db):
    memory = with_model(enrich=False)
    (id_,) = memory.remember(SAID, speaker="Ana").ids
    model_server.script("answer", {"answer": "A Vespa", "records": [1, 99]})
    answer = run_json("ask", "What is Ana restoring?", "--db", db, "--llm", model_server.spec)
    assert (answer["text"], answer["citations"]) == ("A Vespa", [id_])
    assert SAID in model_server.calls_to("answer")[0].user


def test_ask_without_a_model_says_how_to_get_one(memory):
    with pytest.raises((InvalidInput, ModelError), match="llm"):
        memory.ask("anything")


def test_an_endpoint_can_embed(open_memory, model_server):
    memory = open_memory(embedder=model_server.spec)
    memory.remember(SAID)
    assert recalled(memory, "old Vespa") == [SAID]
    assert "scripted" in memory.stats().embedder


def test_a_model_adds_an_insight_that_cites_its_episodes(with_model, model_server):
    insight = {"text": "Restarts succeed after draining the queue", "episodes": [1, 2]}
    model_server.script("reflect", {"insights": [insight], "contradicted": []})
    memory = with_model(enrich=False, learn_skills=False, reflection_count=3)
    for number in range(3):
        memory.record(f"restart {number} after draining the queue", agent="a", outcome=True)
    memory.sleep()
    (reflection,) = memory.agent("a").reflections()
    assert (reflection.text, len(reflection.sources)) == (insight["text"], 2)


def test_a_model_writes_the_gist_of_a_promoted_record(with_model, model_server, clock):
    model_server.script("gist", {"gists": [{"number": 1, "gist": "Vespa restored in the garage"}]})
    memory = with_model(enrich=False)
    story = f"{SAID}. I restored the engine in March with Marek for 400 euros. " * 3
    (id_,) = memory.remember([story, *(f"ok {number}" for number in range(9))]).ids[:1]
    clock.advance(days=1)
    memory.sleep()
    assert memory.get(id_).gist == "Vespa restored in the garage"


@pytest.mark.sqlite_only
@pytest.mark.parametrize("denial", ["havent", "hardly"])
def test_a_claim_that_drops_a_negation_is_dropped(with_model, model_server, denial):
    model_server.script("facts", claims("Ana restored the old Vespa"))
    memory = with_model()
    memory.remember(f"I {denial} restored the old Vespa", speaker="Ana")
    memory.sleep()
    assert (texts(memory.records("fact")), memory.stats().llm.dropped_claims) == ([], 1)
