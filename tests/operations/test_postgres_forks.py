"""A forked child has its own connections to PostgreSQL, and leaves its parent's alone."""

import multiprocessing
import threading

import pytest

from tests.support.engine import scope_of
from wellworn import Memory

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def exit_codes(*calls):
    children = [multiprocessing.get_context("fork").Process(target=call) for call in calls]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
        child.kill()
    return [child.exitcode for child in children]


def session(memory):
    with scope_of(memory).read() as tx:
        return tx.value("SELECT pg_backend_pid()")


def test_children_use_and_close_only_their_own_connections(postgres_url):
    with Memory(postgres_url, embedder=None) as root:
        for name in "abc":
            root.scoped(name).remember(f"note of {name}", key="note")
        parents = session(root)

        def tenant(name):
            for _ in range(30):
                assert root.scoped(name).get(key="note").text == f"note of {name}"
            assert session(root) != parents
            root.close()

        assert exit_codes(*(lambda name=name: tenant(name) for name in "abc")) == [0, 0, 0]
        assert session(root) == parents


def test_a_fork_during_a_write_leaves_it_whole_and_the_child_able_to_write(postgres_url):
    with Memory(postgres_url, embedder=None) as memory:
        is_writing, has_forked = threading.Event(), multiprocessing.get_context("fork").Event()

        def slow_write():
            with scope_of(memory).write() as w:
                w.tx.run("INSERT INTO meta VALUES ('written', 'by the parent')")
                is_writing.set()
                has_forked.wait(60)

        def child():
            has_forked.set()
            memory.remember("from the child", key="child")

        writer = threading.Thread(target=slow_write)
        writer.start()
        is_writing.wait(60)
        with scope_of(memory).read():
            assert exit_codes(child) == [0]
        writer.join()
        assert memory.get(key="child").text == "from the child"
        with scope_of(memory).read() as tx:
            assert tx.value("SELECT value FROM meta WHERE name = 'written'") == "by the parent"
