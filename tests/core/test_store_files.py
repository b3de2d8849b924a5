"""What is particular to a SQLite file."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.reading import recalled, texts
from wellworn import InvalidInput, Memory, StoreBusy, StoreError

WRITER = """
import sys
from wellworn import Memory
with Memory(sys.argv[1], embedder=None) as memory:
    for number in range(int(sys.argv[3])):
        print(memory.remember(f"writer {sys.argv[2]} line {number}").ids[0], flush=True)
"""


def execute(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def assert_refused_untouched(path, cause):
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        Memory(path, embedder=None)
    assert path.read_bytes() == before
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_a_newer_store_is_refused_untouched(sqlite_path):
    Memory(sqlite_path, embedder=None).close()
    execute(sqlite_path, "UPDATE meta SET value = '999' WHERE name = 'format'")
    assert_refused_untouched(sqlite_path, "format version 999")


def test_another_programs_database_is_refused_untouched(tmp_path):
    execute(tmp_path / "theirs.db", "CREATE TABLE records (x)")
    assert_refused_untouched(tmp_path / "theirs.db", "another program")


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (tmp_path / "diary.txt").write_text("Dear diary, " * 50)
    assert_refused_untouched(tmp_path / "diary.txt", "not a Wellworn store")


def test_a_path_is_only_a_path(tmp_path):
    path = tmp_path / "new folder" / "a?mode=memory#%41 ü.db"
    with Memory(path, embedder=None) as memory:
        memory.remember("kept")
    with Memory(path, embedder=None) as memory:
        assert texts(memory.records()) == ["kept"]
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InvalidInput, match="postgresql://"):
        Memory("mysql://somewhere/db")


def test_the_default_store_is_named_by_the_environment(isolated_user):
    with Memory(embedder=None) as memory:
        memory.remember("kept")
    assert (isolated_user / "memory.db").is_file()


def test_a_closed_store_says_so(memory):
    memory.close()
    with pytest.raises(StoreError, match="is closed"):
        memory.recall("anything")


def test_recall_answers_while_another_writes_and_writers_wait_a_bounded_time(sqlite_path):
    with Memory(sqlite_path, embedder=None, settings={"lock_timeout": "0.1s"}) as memory:
        memory.remember("the lighthouse keeper")
        with closing(sqlite3.connect(sqlite_path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert recalled(memory, "lighthouse") == ["the lighthouse keeper"]
            with pytest.raises(StoreBusy, match="Repeat the call"):
                memory.remember("has to wait")
        assert memory.remember("now it can").ids


def test_recall_and_writes_go_on_while_another_process_imports_and_sleeps(db):
    work = (
        "import sys, wellworn; memory = wellworn.Memory(sys.argv[1], embedder=None); "
        "memory.remember(f'Parcel {n} has left' for n in range(1500)); memory.sleep()"
    )
    with Memory(db, embedder=None) as memory:
        memory.remember("the lighthouse keeper")
        sizes = set()
        with subprocess.Popen([sys.executable, "-c", work, db]) as other:
            while other.poll() is None:
                assert recalled(memory, "lighthouse") == ["the lighthouse keeper"]
                assert memory.remember(f"Seen {len(sizes)} sizes", key="seen").ids
                sizes.add(memory.stats().records["message"])
        assert other.returncode == 0
        assert any(2 < size < 1502 for size in sizes), "nothing was answered during the import"


def test_eight_processes_create_one_store_and_one_is_killed(db):
    def start(name, count):
        command = [sys.executable, "-c", WRITER, db, str(name), str(count)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    victim, *others = start(0, 10**6), *(start(name, 15) for name in range(1, 8))
    acknowledged = [victim.stdout.readline().strip() for _ in range(10)]
    victim.kill()
    for process in [victim, *others]:
        acknowledged += process.communicate()[0].split()
    assert [process.returncode for process in others] == [0] * 7
    with Memory(db, embedder=None) as memory:
        assert len(acknowledged) >= 115
        assert {record.id for record in memory.records()} >= set(acknowledged)
    if "://" not in db:
        assert execute(db, "PRAGMA integrity_check") == [("ok",)]


def test_importing_has_no_side_effects_and_help_loads_no_numeric_library(tmp_path):
    script = """
import os, sys, threading
before = dict(os.environ)
from wellworn.cli.app import app
app(["--help"], standalone_mode=False)
assert not {"numpy", "onnxruntime", "tokenizers"} & sys.modules.keys()
from wellworn import Memory, AsyncMemory
assert os.environ == before and threading.active_count() == 1
assert not {"onnxruntime", "jinja2", "huggingface_hub"} & sys.modules.keys()
Memory(":memory:", embedder=None).recall("What is the gate code?")
assert not {"jinja2", "wellworn.sleep.cycle", "wellworn.facts.enrichment"} & sys.modules.keys()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert list(tmp_path.iterdir()) == []


def test_an_iterator_or_an_agent_outlives_the_handle_that_made_it(sqlite_path):
    Memory(sqlite_path, embedder=None).record("a task", agent="a", outcome=True)
    records, agent = (
        Memory(sqlite_path, embedder=None).records(),
        Memory(sqlite_path, embedder=None).agent("a"),
    )
    assert (len(list(records)), agent.track_record().overall.tasks) == (1, 1)
