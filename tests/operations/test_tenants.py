"""Writes to different scopes neither hold each other up nor deadlock."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.embedders import Hashing
from tests.support.postgres import query
from tests.support.reading import recalled
from wellworn import Memory, StoreBusy, backup, restore
from wellworn.engine.writer import Commit, Writer

STEPS = ["open the order", "refund the order"]


@pytest.fixture
def root(postgres_url):
    with Memory(postgres_url, embedder=None) as memory:
        yield memory


@contextmanager
def unfinished(monkeypatch, call):
    """Runs a write up to its commit, and holds it there for as long as the block lasts."""
    is_waiting, may_finish, finish = threading.Event(), threading.Event(), Commit.finish

    def held_finish(commit):
        if not is_waiting.is_set():
            is_waiting.set()
            assert may_finish.wait(120)
        finish(commit)

    monkeypatch.setattr(Commit, "finish", held_finish)
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(call)
        try:
            assert is_waiting.wait(60)
            yield
        finally:
            may_finish.set()
        write.result()


def test_a_tenants_queued_writes_leave_the_connections_to_others(root, monkeypatch):
    busy, quiet = root.scoped("busy"), root.scoped("quiet")
    quiet.remember("the gate code")
    with ThreadPoolExecutor(16) as pool:
        with unfinished(monkeypatch, lambda: busy.remember("a slow write")):
            queued = [pool.submit(busy.remember, f"note {number}") for number in range(16)]
            for number in range(10):
                assert recalled(quiet, "gate") == ["the gate code"]
                quiet.remember(f"parcel {number}", session=str(number))
            assert not any(write.done() for write in queued)
        assert all(write.result() for write in queued)
    assert busy.stats().records == {"message": 17}


def test_a_tenant_embeds_one_large_batch_at_a_time(postgres_url):
    running, most = [], []

    class Watched(Hashing):
        def embed(self, texts):
            running.append(texts)
            most.append(sum(len(batch) == 20 for batch in list(running)))
            time.sleep(0.02)
            running.remove(texts)
            return super().embed(texts)

    batches = [[f"parcel {batch} {number}" for number in range(20)] for batch in range(8)]
    with Memory(postgres_url, embedder=Watched()) as memory, ThreadPoolExecutor(8) as pool:
        list(pool.map(memory.remember, batches))
        assert memory.stats().records == {"message": 160}
    assert max(most) == 1


def test_reads_go_on_while_every_connection_for_writes_waits(root, postgres_url, monkeypatch):
    root.scoped("team").remember("the gate code")
    tenants = [root.scoped(f"tenant{number}", shared=["team"]) for number in range(16)]
    contexts = [tenant.recall("gate") for tenant in tenants]
    waiting = """
        SELECT COUNT(DISTINCT pid) FROM pg_locks
        WHERE relation = 'scopes'::regclass AND cardinality(pg_blocking_pids(pid)) > 0
    """
    with ThreadPoolExecutor(16) as pool:
        with unfinished(monkeypatch, lambda: root.scoped("team").remember("a slow write")):
            queued = [
                pool.submit(tenant.feedback, context, True)
                for tenant, context in zip(tenants, contexts, strict=True)
            ]
            while query(postgres_url, waiting)[0][0] < 7 and not queued[0].done():
                time.sleep(0.02)
            assert recalled(tenants[0], "gate") == ["the gate code"]
            assert not any(write.done() for write in queued)
        assert all(write.result().credited for write in queued)


@pytest.mark.parametrize("shared", [[], ["team"]])
def test_a_first_write_does_not_wait_for_another_scopes(root, monkeypatch, shared):
    first, second = (root.scoped(name, shared=shared) for name in ("first", "second"))
    with unfinished(monkeypatch, lambda: first.remember("the store's very first")):
        second.remember("a parcel")
        root.scoped("team").remember("welcome")
        assert recalled(second, "parcel") == ["a parcel"]


def test_a_write_that_cannot_get_its_turn_says_so(postgres_url, monkeypatch):
    with (
        Memory(postgres_url, embedder=None, settings={"lock_timeout": "1s"}) as memory,
        unfinished(monkeypatch, lambda: memory.remember("a slow write")),
        pytest.raises(StoreBusy, match="another write to this scope"),
    ):
        memory.remember("too late")


@pytest.fixture
def together(monkeypatch):
    """Runs calls at once. Each gives the others time to lock what they can before it crosses."""
    into = Writer.into

    def slow_into(writer, scope):
        time.sleep(0.03)
        return into(writer, scope)

    monkeypatch.setattr(Writer, "into", slow_into)

    def together(call, cases):
        with ThreadPoolExecutor(len(cases)) as pool:
            return list(pool.map(call, cases))

    return together


def record_shared(memory):
    context = memory.recall("refund policy")
    receipt = memory.record(
        "refund an order", outcome=True, steps=STEPS, context=context, share=True
    )
    return receipt.entries[0].id


def uses(memory, name):
    return memory.scoped(name).get(key="policy").used


@pytest.mark.parametrize(
    "sharing",
    [
        {"a": "b", "b": "a"},
        {"a": "b", "b": "c", "c": "a"},
        {"a": "xy", "b": "yx"},
    ],
    ids=["each other", "a ring", "two teams in opposite order"],
)
def test_outcomes_sharing_and_erasure_across_scopes_do_not_deadlock(open_memory, together, sharing):
    root = open_memory(embedder=None)
    read = set("".join(sharing.values()))
    for name in read:
        root.scoped(name).remember(f"refund policy of {name}", key="policy")
    handles = [root.scoped(name, shared=list(others)) for name, others in sharing.items()]
    ids = dict(zip(sharing, together(record_shared, handles), strict=True))
    assert all(uses(root, name) == 2 for name in read)
    # Handles that share nothing still reach what the scope once credited or taught.
    together(lambda name: root.scoped(name).feedback(ids[name], False), sharing)
    together(lambda name: root.scoped(name).erase(id=ids[name]), sharing)
    assert all(uses(root, name) == 0 for name in read)
    together(record_shared, handles)
    together(lambda name: root.scoped(name).erase_scope(), sharing)
    for name in {*sharing, *read}:
        assert root.scoped(name).stats().records == ({} if name in sharing else {"message": 1})


@pytest.mark.parametrize("verb", ["feedback", "record"])
def test_a_context_that_another_handle_served_does_not_deadlock(open_memory, together, verb):
    root = open_memory(embedder=None)
    for name in "ab":
        root.scoped(name).remember(f"refund policy of {name}", key="policy")
    served = {a: root.scoped(a, shared=[b]).recall("refund policy").id for a, b in ("ab", "ba")}
    calls = {
        "feedback": lambda name: root.scoped(name).feedback(served[name], True),
        "record": lambda name: root.scoped(name).record("pay", outcome=True, context=served[name]),
    }
    together(calls[verb], "ab")
    assert [uses(root, name) for name in "ab"] == [2, 2]


def test_restored_scopes_that_shared_each_other_do_not_deadlock(
    postgres_url, sqlite_path, tmp_path, together
):
    with Memory(sqlite_path, embedder=None) as old:
        for name in "ab":
            old.scoped(name).remember(f"refund policy of {name}", key="policy")
        ids = {a: record_shared(old.scoped(a, shared=[b])) for a, b in ("ab", "ba")}
    backup(tmp_path / "backup", db=sqlite_path)
    restore(tmp_path / "backup", db=postgres_url)
    with Memory(postgres_url, embedder=None) as root:
        together(lambda name: root.scoped(name).erase(id=ids[name]), "ab")
        assert [uses(root, name) for name in "ab"] == [0, 0]


def test_imports_into_the_same_scopes_in_opposite_order_do_not_deadlock(
    open_memory, together, tmp_path
):
    root, orders = open_memory(embedder=None), ["abcd", "dcba"]
    for order in orders:
        rows = [f"{name},note {n} in {order}" for name in order for n in range(5)]
        (tmp_path / f"{order}.csv").write_text("\n".join(["user,text", *rows]))
    together(lambda order: root.ingest(tmp_path / f"{order}.csv", scope_by="user"), orders)
    assert [root.scoped(name).stats().records for name in "abcd"] == [{"message": 10}] * 4
