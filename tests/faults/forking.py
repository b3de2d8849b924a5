"""Programs that fork with a store open. Run as `python forking.py NAME DB [ARGUMENT]`."""

import asyncio
import gc
import itertools
import multiprocessing
import os
import sys
import threading
from datetime import UTC, datetime

import pytest

from wellworn import AsyncMemory, Memory, StoreError

FORK = multiprocessing.get_context("fork")


def started(target, *arguments):
    child = FORK.Process(target=target, args=arguments, daemon=True)
    child.start()
    return child


def finish(*children):
    for child in children:
        child.join(90)
    assert [child.exitcode for child in children] == [0] * len(children)


def texts(memory):
    return [record.text for record in memory.records("message")]


def every_handle_works(db):
    memory, waiting = Memory(db), AsyncMemory(db, scope="async")
    tenants = [memory.scoped(f"tenant{n}") for n in range(2)]
    agent, heard = memory.agent("cook"), []
    memory.subscribe(heard.append)
    for tenant in tenants:
        tenant.remember(f"The dog of {tenant.scope} barks")
        tenant.recall("dog")

    def child(tenant):
        for n in range(10):
            tenant.remember(f"Parcel {n} has left")
            assert texts(tenant)[0] == f"The dog of {tenant.scope} barks"
        context = tenant.recall("noisy puppy")
        assert f"dog of {tenant.scope}" in context.text
        tenant.feedback(context.id, True)
        agent.act(f"Cooked for {tenant.scope}")
        assert heard[0].text == f"Cooked for {tenant.scope}"
        asyncio.run(waiting.remember(f"Awaited by {tenant.scope}"))

    finish(*[started(child, tenant) for tenant in tenants])
    assert [len(texts(tenant)) for tenant in tenants] == [11, 11]
    assert (len(agent.experiences()), len(texts(memory.scoped("async")))) == (2, 2)


def the_parent_closes(db):
    parent, opened, closed = Memory(db, embedder=None), FORK.Barrier(3), FORK.Event()
    parent.remember("parent")

    def child(name):
        memory = Memory(db, embedder=None) if name == "own" else parent
        memory.remember(f"{name} before")
        opened.wait(), closed.wait()
        for n in range(10):
            memory.remember(f"{name} {n}")

    children = [started(child, name) for name in ("own", "inherited")]
    opened.wait(60), parent.close(), closed.set()
    finish(*children)
    assert len(texts(Memory(db, embedder=None))) == 23


def children_leave(db):
    memory = Memory(db, embedder=None)
    for way in ("exit", "close", "collect"):
        memory.remember(f"before {way}")
        if not (pid := os.fork()):
            if way == "close":
                memory.close()
            if way == "collect":
                del memory
                gc.collect()
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
    memory.remember("after")
    finish(started(lambda: sys.exit(len(texts(Memory(db, embedder=None))) != 4)))


def threads_are_busy(db):
    memory, stop, acknowledged, faults = Memory(db), threading.Event(), [], []
    threading.excepthook = faults.append

    def repeat(call):
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            call(n)

    def child(n):
        memory.remember(f"Zebra {n} grazes")
        assert f"Zebra {n} grazes" in memory.recall(f"Zebra {n} grazes").text
        memory.route("parcel", candidates=["a", "b"])

    calls = [
        lambda n: acknowledged.extend(memory.remember([f"Parcel {n}", f"Crate {n}"]).ids),
        lambda n: memory.recall(f"parcel word{n}"),
        lambda n: memory.route("parcel", candidates=["a", "b"]),
    ]
    threads = [threading.Thread(target=repeat, args=(call,), daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    children = [started(child, n) for n in range(6)]
    stop.set()
    finish(*children)
    for thread in threads:
        thread.join()
    assert not faults
    assert {record.id for record in memory.records()} >= set(acknowledged)
    assert sum("Zebra" in text for text in texts(memory)) == (0 if db == ":memory:" else 6)


def a_write_is_stalled(db):
    """The clock is read inside each write, so a thread can be held there while we fork."""
    stalled, resume = threading.Semaphore(0), threading.Semaphore(0)

    def clock():
        if threading.current_thread().name == "writer":
            stalled.release(), resume.acquire()
        return datetime.now(UTC)

    memory = Memory(db, embedder=None, clock=clock)
    memory.remember("before")
    writer = threading.Thread(target=memory.remember, args=("parent",), name="writer", daemon=True)
    writer.start()
    children = []
    while writer.is_alive():
        if stalled.acquire(timeout=0.05):
            children.append(started(memory.remember, f"child {len(children)}"))
            resume.release()
    finish(*children)
    assert len(texts(memory)) == 2 + len(children) > 2


def a_write_forks(db):
    memory = Memory(db, embedder=None)

    def child():
        with pytest.raises(StoreError, match="forked in the middle of a write"):
            memory.remember("could be lost")

    with memory._backend.scope.engine.store.database.write() as connection:
        connection.run("CREATE TABLE spilled AS SELECT randomblob(12000000) AS bytes")
        finish(started(child))
    assert memory._backend.scope.engine.store.database.check() == []


def a_copy_in_memory(db):
    memory = Memory(db, embedder=None)
    memory.remember("before")

    def child():
        memory.remember("child")
        assert texts(memory) == ["before", "child"]

    finish(started(child))
    assert texts(memory) == ["before"]


def models_are_remote(db, spec):
    memory = Memory(db, embedder=spec, llm=spec)
    memory.remember("The parent has a parcel")

    def child():
        tenant = memory.scoped("child")
        tenant.remember("The child has a crate")
        while tenant.stats().jobs.pending:  # Only a thread of its own can run them.
            threading.Event().wait(0.05)

    finish(started(child))
    assert "parcel" in memory.recall("parent parcel").text


def web_app(db):
    """For gunicorn: each request stores a note in the scope that its path names."""
    memory = Memory(db)
    memory.remember("Loaded before the fork"), memory.recall("fork")

    def app(request, respond):
        _, scope, note = request["PATH_INFO"].split("/")
        tenant = memory.scoped(scope)
        tenant.remember(f"{scope} parcel {note}")
        respond("200 OK", [("X-Process", str(os.getpid()))])
        return [tenant.recall(f"{scope} parcel {note}").text.encode()]

    return app


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
