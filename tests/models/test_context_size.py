"""Every prompt fits the stated context with its reply, and claims no more than it showed."""

import random
import re
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from tests.support.model_server import Reply
from tests.support.work import refund_steps
from wellworn import ModelError, Step
from wellworn.models.prompting import parse_reply
from wellworn.text.terms import count_tokens

pytestmark = pytest.mark.sqlite_only

WORDS = [
    "harbour",
    "lantern",
    "orchard",
    "gravel",
    "ferry",
    "meadow",
    "copper",
    "thistle",
    "barn",
    "quay",
    "kiln",
    "heron",
]


def prose(seed, sentences):
    draw = random.Random(seed)
    return " ".join(f"The {' '.join(draw.sample(WORDS, 8))} {seed}." for _ in range(sentences))


@pytest.fixture(params=[None, 2048])
def memory(request, open_memory, model_server):
    """Afterwards, checks the size of every prompt that the test caused."""
    settings = {"llm_context": request.param, "enrich": False, "background": False}
    yield open_memory(llm=model_server.spec, embedder=None, settings=settings)
    assert model_server.calls
    for call in model_server.calls:
        total = count_tokens(call.system) + count_tokens(call.user) + call.body["max_tokens"]
        assert total <= (request.param or 4096)
        assert call.body["max_tokens"] >= (request.param or 4096) / 4
        assert "data" in call.system


def test_a_gist_is_written_only_of_a_text_that_was_shown_whole(memory, model_server, clock):
    def gists(call):
        seeds = re.findall(r"^Text \d+: .* (\d+)\.$", call.user, re.MULTILINE)
        return {"gists": [{"number": n, "gist": f"Ferry {s}"} for n, s in enumerate(seeds, 1)]}

    model_server.script("gist", gists)
    memory.remember([f"ok {n}?" for n in range(40)])
    texts = [prose(seed, 40) for seed in range(100, 106)] + [prose(999, 400)]
    ids = memory.remember(texts).ids
    clock.advance(days=1)
    assert not [change for change in memory.sleep().changes if change.action == "failed"]
    shown = "\n".join(call.user for call in model_server.calls_to("gist"))
    assert all(text in shown for text in texts[:-1])
    assert [memory.get(id_).gist for id_ in ids[:-1]] == [f"Ferry {s}" for s in range(100, 106)]
    assert "999" not in shown
    assert memory.get(ids[-1]).gist.startswith("The ")


def test_reflection_reads_the_newest_episodes_and_cites_only_those(memory, model_server):
    memory.configure(learn_skills=False, reflection_episodes=45)
    ids = [
        memory.record(
            f"Task {n}: {prose(n, 9)}",
            steps=[Step("look", prose(n, 3))] * 6,
            lesson=prose(n, 9),
            outcome=True,
            agent="ada",
        ).ids[0]
        for n in range(45)
    ]
    insight = {"text": "Ada does well at the harbour.", "episodes": [1, 2, 45]}
    model_server.script("reflect", {"insights": [insight], "contradicted": []})
    memory.sleep()
    (call,) = model_server.calls_to("reflect")
    shown = [int(n) for n in re.findall(r"Task (\d+):", call.user)]
    assert 3 <= len(shown) < 45
    assert shown[-1] == 44
    (reflection,) = [r for r in memory.records("reflection") if r.text == insight["text"]]
    assert set(reflection.sources) == {ids[n] for n in shown[:2]}


def test_a_skill_is_drafted_and_audited_from_long_episodes(memory, model_server):
    for order in range(1101, 1107):
        checked = order < 1105
        waits = [Step("get_order", prose(order, 9), {"order_id": str(order)})] * 9
        memory.record(
            f"refund order {order}",
            steps=[*waits, *refund_steps(str(order), checked=checked)],
            lesson=None if checked else prose(order, 9),
            outcome=checked,
        )
    steps = [f"{tool}(order_id=<order>)" for tool in ("get_order", "check_policy", "issue_refund")]
    draft = {"name": "refund", "when": "Refund order <order>", "steps": steps}
    model_server.script("skill", {**draft, "preconditions": [], "pitfalls": []})
    model_server.script("skill_audit", {"verdicts": []})
    model_server.script("episode_review", "no review")
    memory.sleep()
    for template in "skill", "skill_audit":
        prompt = model_server.calls_to(template)[0].user
        assert "(success)" in prompt
        assert "(failure)" in prompt
        assert "issue_refund" in prompt


def test_facts_are_read_from_long_texts_in_a_dense_script(memory, model_server):
    memory.configure(enrich=True, learn_skills=False)
    memory.remember("王小明在三月搬到了上海，并且开始在图书馆工作。" * 150)
    memory.record("整理", steps=[Step("查看", f"{n}号" + "找不到文件" * 200) for n in range(20)])
    assert not [change for change in memory.sleep().changes if change.action == "failed"]
    assert "19号" in model_server.calls_to("episode_facts")[0].user


def test_an_answers_context_holds_only_what_the_model_saw(memory, model_server):
    memory.configure(relevance_floor=0)
    memory.remember([f"Boiler note {n}: {prose(n, 25)}" for n in range(20)])
    model_server.script("answer", {"answer": "March", "records": [1]})
    answer = memory.ask("What are all the boiler notes?", budget=None)
    (call,) = model_server.calls
    assert answer.context.truncated
    assert len(answer.context.items) == len(re.findall(r"^\d+\. ", call.user, re.MULTILINE)) > 1
    with pytest.raises(ModelError, match="llm_context"):
        memory.ask(f"Boiler note: {prose(0, 400)}")


@pytest.mark.parametrize("stated", [None, 4096])
def test_a_cut_off_reply_gets_more_room_only_if_the_size_was_a_guess(
    open_memory, model_server, stated
):
    settings = {"llm_context": stated, "enrich": False}
    memory = open_memory(llm=model_server.spec, embedder=None, settings=settings)
    memory.remember("The boiler is serviced in March.")
    model_server.script("answer", Reply(truncated=True), {"answer": "March", "records": [1]})
    if stated:
        with pytest.raises(ModelError, match="Raise the llm_context"):
            memory.ask("When is the boiler serviced?")
    else:
        assert memory.ask("When is the boiler serviced?").text == "March"
        assert model_server.calls[1].body["max_tokens"] == 4096


@dataclass
class Fact:
    text: str
    kind: Literal["home", "other"] = "other"


@dataclass
class Facts:
    facts: Annotated[list[Fact], Meta(max_length=2)]


def test_a_reply_is_unusable_only_if_none_of_its_items_is_sound():
    items = '{"text": 1}, {"text": "a", "kind": "Home"}, {"text": "x", "kind": "pet"}, 7'
    reply = f'{{"facts": [{items}, {{"text": "b", "kind": null}}, {{"text": "c"}}]}}'
    assert parse_reply(reply, Facts).facts == [Fact("a", "home"), Fact("b")]
    assert parse_reply('{"facts": null}', Facts).facts == []
    with pytest.raises(ModelError, match="does not fit"):
        parse_reply('{"facts": [{"text": 1}]}', Facts)
