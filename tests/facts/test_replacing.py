"""`replaces=`, and undoing a mark."""

import asyncio

import pytest

from tests.support.command import run_json
from tests.support.reading import recalled
from tests.support.service import serving
from wellworn import AsyncMemory, InvalidInput, NotFound
from wellworn.integrations.tools import function_tools

OLD, NEW = "Lunch comes from the noodle bar", "Canteen only, says finance"


def outdated(memory):
    return {record.text for record in memory.records() if record.status == "outdated"}


def test_what_a_caller_replaces_is_marked_and_comes_second(memory):
    old = memory.remember(OLD, at="2026-01-01").ids[0]
    memory.remember(NEW, at="2026-02-01", replaces=old)
    assert recalled(memory, "Where does lunch come from?") == [NEW, OLD]
    assert f"{OLD} [outdated]" in memory.recall("lunch").text
    then = memory.recall("lunch", as_of="2026-01-15")
    assert OLD in then.text and "outdated" not in then.text


def test_a_replaced_fact_is_marked_until_it_is_stated_again(memory):
    old = memory.add_fact(OLD, entity="Lunch").ids[0]
    new = memory.add_fact(NEW, entity="Finance", replaces=old).ids[0]
    assert outdated(memory) == {OLD}
    assert "outdated" in memory.recall("lunch").text and OLD not in memory.core()
    memory.add_fact(OLD, entity="Lunch", replaces=new)
    assert outdated(memory) == {NEW}


def test_a_message_and_the_fact_in_it_are_replaced_together(memory):
    old = memory.remember("I live in Leeds").ids[0]
    memory.remember("Van life, as of today", replaces=old)
    assert outdated(memory) == {"I live in Leeds", "The user lives in Leeds"}
    memory.remember("I live in York")
    assert outdated(memory) == {"I live in Leeds"}


def test_retiring_or_erasing_the_replacement_frees_the_old_one(memory):
    new = memory.remember(NEW, replaces=memory.remember(OLD).ids[0]).ids[0]
    memory.update(new, status="retired")
    assert not outdated(memory)
    memory.update(new, status="active")
    assert outdated(memory) == {OLD}
    memory.erase(id=new)
    assert not outdated(memory)


def test_an_undone_mark_stays_undone(memory):
    old = memory.remember(OLD).ids[0]
    new = memory.remember(NEW, replaces=old).ids[0]
    assert memory.update(old, status="active").status == "active"
    memory.update(new, status="retired")
    memory.update(new, status="active")
    memory.sleep()
    assert not outdated(memory)


def test_an_id_that_cannot_be_replaced_stores_nothing(memory):
    foreign = memory.scoped("other").remember(OLD).ids[0]
    episode = memory.record("order lunch").ids[0]
    for id_ in ("msg_unknown", foreign):
        with pytest.raises(NotFound, match="no record"):
            memory.remember(NEW, replaces=id_)
        with pytest.raises(NotFound, match="no record"):
            memory.add_fact(NEW, entity="Lunch", replaces=id_)
    with pytest.raises(InvalidInput, match="message or a fact"):
        memory.remember(NEW, replaces=episode)
    with pytest.raises(InvalidInput, match="replaces"):
        memory.remember(NEW, replaces=7)
    with pytest.raises(InvalidInput, match="one message"):
        memory.remember([NEW, OLD], replaces=episode)
    assert [record.id for record in memory.records()] == [episode]


@pytest.mark.sqlite_only
@pytest.mark.local_only
def test_every_surface_takes_replaces(memory, db, embedder):
    async def through_async(id_):
        async with AsyncMemory(db, scope=memory.scope, embedder=embedder) as twin:
            return (await twin.remember("by async", replaces=id_)).ids[0]

    last = asyncio.run(through_async(memory.remember(OLD).ids[0]))
    with serving(memory) as client:
        body = {"text": "by HTTP", "entity": "Lunch", "replaces": last}
        last = client.post("/v1/add-fact", json=body).json()["ids"][0]
    store = ("--db", db, "--scope", memory.scope)
    last = run_json("remember", "by the command", "--replaces", last, *store)["ids"][0]
    recall, _, remember = function_tools(memory, remember=True)
    assert last in recall("by the command")
    assert remember("by a tool", replaces="msg_unknown").startswith("Nothing was remembered")
    remember("by a tool", replaces=last)
    assert outdated(memory) == {OLD, "by async", "by HTTP", "by the command"}
