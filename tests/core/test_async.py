import asyncio
import inspect

import pytest

from wellworn import AsyncMemory, Memory, NotFound


def public(cls):
    return {name for name in vars(cls) if not name.startswith("_")}


def test_it_has_every_call_of_memory_with_the_same_arguments():
    assert public(AsyncMemory) == public(Memory)
    for name in public(Memory) - {"scope", "shared"} | {"__init__"}:
        own, theirs = (inspect.signature(getattr(cls, name)) for cls in (AsyncMemory, Memory))
        assert list(own.parameters) == list(theirs.parameters), name


def test_calls_run_side_by_side_and_raise_the_same_errors(db):
    async def work():
        async with AsyncMemory(db, embedder=None) as store:
            memory = store.scoped("ana")
            await asyncio.gather(*(memory.remember(f"crate {n}") for n in range(10)))
            context = await memory.recall("crate 3", limit=1)
            assert (await memory.feedback(context, True)).credited == (context.items[0].id,)
            async with memory.attempt("stack crate 3", agent="bot"):
                pass
            assert (await memory.agent("bot").experiences())[0].text == "stack crate 3"
            with pytest.raises(NotFound):
                await store.get(context.items[0].id)
            return [record.text async for record in memory.records("message")]

    assert sorted(asyncio.run(work())) == [f"crate {n}" for n in range(10)]


def test_the_calls_that_are_not_awaited_never_touch_the_store(db):
    store = AsyncMemory(db, embedder=None)
    asyncio.run(store.close())  # Any query would now raise.
    memory = store.scoped("ana", shared=["team"])
    assert (memory.scope, memory.shared, memory.agent("bot").name) == ("ana", ("team",), "bot")
    memory.attempt("stack a crate")
