"""Arguments that do not survive plain JSON. Every backend must treat them alike."""

import asyncio
import itertools
import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from openai.types.chat import ChatCompletionMessage

from tests.support.reading import texts
from wellworn import AsyncMemory, Goal, InvalidInput, Memory, Message, NotFound, Step, StoreError
from wellworn.integrations.langgraph import WellwornStore


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def stored(memory, receipt):
    (record_id,) = receipt.ids
    return memory.get(record_id)


def test_times_keep_their_moment(memory):
    memory.configure(timezone="Asia/Tokyo", context_ttl=timedelta(hours=2))
    moments = {
        datetime(2026, 3, 1, 9, 0, 0, 7, ZoneInfo("Europe/Oslo")): "2026-03-01T08:00:00.000007",
        datetime(2026, 3, 2, 9): "2026-03-02T00:00",  # noqa: DTZ001
        date(2026, 3, 4): "2026-03-03T15:00",
    }
    for given, expected in moments.items():
        record = stored(memory, memory.remember(f"crate {given}", at=given, metadata={"d": given}))
        assert record.at == datetime.fromisoformat(expected).replace(tzinfo=UTC)
        assert texts(memory.records(where={"d": given})) == [record.text]
    assert len(list(memory.records(after=datetime(2026, 3, 1, 12, tzinfo=UTC)))) == 2
    assert len(memory.recall("crate", as_of=date(2026, 3, 3), limit=9).items) == 2


def test_any_iterable_or_mapping_will_do(memory):
    ids = memory.remember(f"crate {n}" for n in range(3)).ids
    found = memory.recall("crate", kinds={"message"}, exclude=iter(ids[:2]), limit=9)
    assert texts(found.items) == ["crate 2"]
    labels = MappingProxyType({"tags": ("a", "b"), "n": 1})
    episode = stored(memory, memory.record("t", steps=map(str, "ab"), metadata=labels))
    assert ([s.action for s in episode.steps], episode.metadata["tags"]) == (["a", "b"], ["a", "b"])
    assert texts(memory.records(where={"n": {"in": (1, 2)}})) == ["t"]
    assert memory.route("t", candidates={"a": 1}.keys()).agent == "a"
    with pytest.raises(InvalidInput, match="steps"):
        memory.record("t", steps=itertools.repeat("x" * 100_000))


def test_numpy_scalars_are_numbers(memory):
    data = {"n": np.int64(3), "x": np.float32(0.5), "ok": np.True_}
    receipt = memory.record("t", outcome=np.float64(0.25), features=data, metadata=data)
    episode = stored(memory, receipt)
    assert (episode.outcome, episode.metadata) == (0.25, {"n": 3, "x": 0.5, "ok": True})


def test_text_that_cannot_be_stored_is_mended_and_other_text_is_kept(memory):
    assert stored(memory, memory.remember("a\ud83d\ude00b\x00")).text == "a\ufffd\ufffdb\ufffd"
    name = "é /?&#%2F+=\n😀"
    other = memory.scoped(name, shared=[f"{name}!"])
    assert stored(other, other.remember("😀 日本語\u2028")).scope == name
    assert memory.scopes() == ["default", name]


def test_a_models_reply_object_is_a_message_or_a_step(memory):
    reply = ChatCompletionMessage(role="assistant", content="The crate is blue")
    assert stored(memory, memory.remember(reply)).role == "assistant"
    call = {"id": "1", "type": "function", "function": {"name": "weigh", "arguments": '{"n": 4}'}}
    calling = ChatCompletionMessage(role="assistant", tool_calls=[call])
    result = {"role": "tool", "tool_call_id": "1", "content": "9 kg"}
    (step,) = stored(memory, memory.record("weigh it", steps=[calling, result])).steps
    assert (step.action, step.arguments, step.observation) == ("weigh", {"n": 4}, "9 kg")


def test_an_observation_may_be_any_object(memory):
    seen = [KeyError("x"), {"rows": Decimal(2)}, Path("a")]
    steps = [Step("look", each) for each in seen]
    episode = stored(memory, memory.record("t", steps=steps))
    assert [step.observation for step in episode.steps] == list(map(str, seen))


def test_results_can_be_handed_back(memory):
    (note,) = memory.remember(Message("crate 4 is blue", speaker="Ana", metadata={"a": 1})).ids
    untracked = memory.recall("crate 4", track=False)
    episode = stored(memory, memory.record("paint it", context=[untracked], outcome=True))
    assert memory.get(note).helped == 1
    (item,) = memory.recall("paint", kinds=["episode"]).items
    for target in (episode, item, untracked):
        assert memory.feedback(target, False).episode == episode.id
    agent = memory.agent("bot")
    profile = agent.declare(
        goals=[Goal("speed", capabilities=("paint",))], disposition=("Ti", "Ne")
    )
    assert agent.declare(goals=profile.goals) == profile


def test_a_langgraph_value_comes_back_as_json_reads_it(memory):
    store, value = WellwornStore(memory), {"big": 2**70, "far": math.inf, "\0": "\ud800", 1: (2,)}
    store.put(("a",), "k", value)
    assert store.get(("a",), "k").value == json.loads(json.dumps(value))
    with pytest.raises(InvalidInput, match="must be JSON"):
        store.put(("a",), "k", {"on": date(2026, 1, 1)})


def test_a_large_batch_is_stored_whole_and_can_be_erased_while_it_is_listed(memory):
    ids = memory.remember([Message(f"n{n}", session=f"s{n // 400}") for n in range(1100)]).ids
    seen = []
    for record in memory.records("message"):
        seen.append(record.id)
        if len(seen) == 500:  # The last of a page.
            assert memory.erase(session="s1") == {"message": 400}
    assert seen == [*ids[:500], *ids[800:]]
    assert len(list(memory.records(limit=501))) == 501


REFUSED = [
    (lambda m: m.remember("x", metadata={"n": math.nan}), "nan"),
    (lambda m: m.remember("x", metadata={"n": 2**70}), "64 bits"),
    (lambda m: m.remember("x", metadata={1: 2}), "key of metadata"),
    (lambda m: m.remember("x", metadata={"n": Decimal(1)}), "Decimal"),
    (lambda m: m.remember("x", metadata={"n": {1}}), "set"),
    (lambda m: m.remember("x", metadata={"n": np.ones(2)}), "ndarray"),
    (lambda m: m.remember("x", key="\ud800"), "surrogate"),
    (lambda m: m.remember(["x", 7]), "int"),
    (lambda m: m.add_fact(date(2026, 1, 1), entity="Ana"), "not date"),
    (lambda m: m.record("t", steps=[{"action": "a", "observation": KeyError()}]), "KeyError"),
    (lambda m: m.remember(b"x"), "bytes"),
    (lambda m: m.remember("😀" * 1_000_001), "1,000,000"),
    (lambda m: m.record("t", outcome=math.inf), "outcome"),
    (lambda m: m.recall("x", budget=1.5), "budget"),
    (lambda m: m.records(limit=-1), "limit"),
    (lambda m: m.configure(tempo=1), "tempo"),
]


def test_bad_arguments_are_refused_alike_and_store_nothing(memory):
    for call, cause in REFUSED:
        with pytest.raises(InvalidInput, match=cause):
            call(memory)
    assert memory.scopes() == []
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        memory.stats()


@pytest.mark.sqlite_only
@pytest.mark.local_only
def test_async_calls_go_through_a_server(memory, shared_server):
    async def work(url):
        async with AsyncMemory(url, scope="ana") as remote:
            await asyncio.gather(*(remote.remember(f"crate {n}") for n in range(10)))
            async with remote.attempt("stack crate 3", agent="bot") as attempt:
                attempt.step("lift", "ok")
                assert not (await attempt.advise_async()).items
            assert (await remote.agent("bot").experiences())[0].id == attempt.receipt.ids[0]
            with pytest.raises(NotFound):
                await remote.scoped("bo").get(attempt.receipt.ids[0])
            return [record async for record in remote.records()]

    with shared_server.serve(memory) as url:
        assert asyncio.run(work(url)) == list(memory.scoped("ana").records())
        with Memory(url, scope="ana") as remote:
            near, far = (m.recall("crate 3", limit=5) for m in (memory.scoped("ana"), remote))
    assert (far.text, far.items) == (near.text, near.items)
