import gc
import os
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import run, run_json
from tests.support.embedders import Hashing
from tests.support.reading import recalled
from wellworn import Memory

KEYWORDS = ("--embedder", "none")

FILL_THE_DISK = """
import resource, signal, sys, wellworn
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
with wellworn.Memory(sys.argv[1], embedder=None) as memory:
    for number in range(10_000):
        try:
            memory.remember(f"Entry {number} " + "filler " * 300)
        except wellworn.StoreError as error:
            sys.exit(f"{number} {error}")
"""

WITHOUT_WRITE_ACCESS = """
import os, sys, wellworn
with wellworn.Memory(":memory:", embedder=None) as loading:
    loading.remember("I live in Oslo"), loading.recall("Oslo")
if os.getuid() == 0:
    os.seteuid(65534)
with wellworn.Memory(sys.argv[1], embedder=None) as memory:
    print(memory.recall("parcel 7").text)
    try:
        memory.remember("more")
    except wellworn.StoreError as error:
        print(error)
"""


def python(script, *arguments, **env):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})


def filled(path, count=5000):
    with Memory(path, embedder=None) as memory:
        memory.remember(f"Parcel {number} has left" for number in range(count))
    return path


def test_a_full_disk_is_named_and_every_acknowledged_write_stays(sqlite_path):
    acknowledged, _, message = python(FILL_THE_DISK, sqlite_path).stderr.partition(" ")
    assert "disk" in message
    with Memory(sqlite_path, embedder=None) as memory:
        assert memory.stats().records == {"message": int(acknowledged)}
        memory.remember("there is room again")


def test_a_read_only_store_is_recalled_from_and_refuses_writes(tmp_path, monkeypatch):
    filled(tmp_path / "memory.db", 10).chmod(0o444)
    (tmp_path / "settings.toml").touch()
    tmp_path.chmod(0o555)
    monkeypatch.chdir(tmp_path)
    for parent in tmp_path.parents[:3]:  # So that an unprivileged user can reach it.
        if parent.owner() == tmp_path.owner() and parent.name.startswith(("pytest", "popen")):
            parent.chmod(0o755)
    done = python(WITHOUT_WRITE_ACCESS, "memory.db", WELLWORN_CONFIG="settings.toml")
    tmp_path.chmod(0o755)
    assert "Parcel 7 has left" in done.stdout, done.stderr
    assert "read-only" in done.stdout


def test_a_truncated_store_says_what_to_do(sqlite_path):
    os.truncate(filled(sqlite_path), sqlite_path.stat().st_size // 2)
    for verb in (["recall", "parcel"], ["doctor"]):
        done = run(*verb, "--db", sqlite_path, *KEYWORDS)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        assert "backup" in done.stdout + done.stderr


def test_a_damaged_index_is_rebuilt_from_the_records(sqlite_path):
    with closing(sqlite3.connect(filled(sqlite_path))) as raw, raw:
        assert raw.execute("UPDATE blocks SET body = x'00'").rowcount
        raw.execute("DELETE FROM passages WHERE seq < 100")
    assert run("doctor", "--db", sqlite_path, *KEYWORDS).returncode == 1
    run_json("doctor", "--rebuild", "--db", sqlite_path, *KEYWORDS)
    with Memory(sqlite_path, embedder=None) as memory:
        assert recalled(memory, "parcel 42")[0] == "Parcel 42 has left"


def test_size_grows_linearly_with_single_writes(sqlite_path):
    sizes = []
    for start in (0, 500, 1000):
        with Memory(sqlite_path, embedder=Hashing()) as memory:
            for number in range(start, start + 500):
                memory.remember(f"Parcel {number} has left")
        sizes.append(sqlite_path.stat().st_size)
    assert sizes[2] - sizes[1] == pytest.approx(sizes[1] - sizes[0], rel=0.25)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts handles through /proc")
def test_memory_and_handles_level_off_over_many_openings(db):
    def cycles(count):
        for number in range(count):
            with Memory(db, embedder=Hashing()) as memory:
                memory.remember(f"Parcel {number}", key="k")
                memory.feedback(memory.recall("parcel", budget=100), True)
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir())), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (handles, size), (later_handles, later_size) = cycles(10), cycles(40)
    finally:
        tracemalloc.stop()
    assert later_handles <= handles
    assert later_size - size < 500_000
