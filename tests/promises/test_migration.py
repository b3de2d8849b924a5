import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.stores import FORMAT_1, assert_whole, connect, install
from tests.support.embedders import Hashing
from wellworn import StoreError, backup
from wellworn.store import schema


@pytest.fixture
def open_old(db, open_memory):
    install(FORMAT_1, db)
    return lambda **more: open_memory(embedder=Hashing(), settings={"background": False}, **more)


def upgrader(db, fatal=0):
    command = [sys.executable, "-m", "tests.promises.upgrader", db, str(fatal)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, text=True, cwd=Path(__file__).parents[2], **pipes)


def format_of(db):
    with connect(db) as connection:
        return schema.format_version(connection)


def test_a_killed_migration_leaves_the_old_store_which_then_opens_whole(db, open_old):
    # Between dropping an index and making it again, and on either side of the new tables.
    for statement in (1, 4, 7):
        process = upgrader(db, statement)
        process.communicate("\n")
        assert process.returncode == -signal.SIGKILL
        assert format_of(db) == 1
    assert_whole(open_old(), FORMAT_1)
    assert format_of(db) == schema.FORMAT_VERSION


def test_processes_that_open_an_old_store_at_once_all_succeed(db, open_old):
    processes = [upgrader(db) for _ in range(4)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4
    assert len(list(open_old(scope="newcomers").records("message"))) == 4
    assert_whole(open_old(), FORMAT_1)


def test_a_migrated_fact_goes_on_from_its_old_timeline(open_old, clock):
    memory = open_old()
    cities = ["Rome", "Lima", "Quito", "Bern", "Riga", "Accra", "Hanoi", "Paris"]
    for city in cities:
        clock.advance(days=1)
        memory.remember(f"I moved to {city}", speaker="Ana")
    (fact,) = (fact for fact in memory.records("fact") if fact.entity == "Ana")
    assert [version.value for version in memory.history(fact.id)] == ["Paris", "Oslo", *cities]
    said = [m for m in memory.records("message") if m.speaker == "Ana" and m.status == "active"]
    assert [message.text for message in said] == ["I live in Paris", "I moved to Paris"]


@pytest.mark.sqlite_only
def test_an_old_store_that_is_read_only_is_read_as_it_is(db, open_old, monkeypatch, tmp_path):
    monkeypatch.setattr("os.access", lambda *_, **__: False)  # A file's mode does not stop root.
    memory = open_old()
    assert_whole(memory, FORMAT_1)
    assert "Oslo" in memory.core()
    assert backup(tmp_path / "backup", db=db).records == len(list(memory.records()))
    with pytest.raises(StoreError, match="read-only"):
        memory.remember("one more")
    assert format_of(db) == 1
