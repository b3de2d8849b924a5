"""Long runs. `WELLWORN_TEST_ADDS=50000` makes them ten times as long."""

import gc
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import run, run_json
from tests.support.embedders import Blind
from tests.support.reading import recalled
from wellworn import Memory

ADDS = int(os.environ.get("WELLWORN_TEST_ADDS", "5000"))
KEYWORDS = ("--embedder", "none")

counts_handles = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it needs /proc")


def held():
    """The open handles and the live allocations of this process."""
    gc.collect()
    return len(list(Path("/proc/self/fd").iterdir())), sys.getallocatedblocks()


def packed_bytes(path):
    """The index is packed a few thousand records at a time, so this part grows in steps."""
    with closing(sqlite3.connect(path)) as raw:
        return raw.execute("SELECT TOTAL(LENGTH(body)) FROM blocks").fetchone()[0]


def five_operations(memory, number):
    """They leave the store as large as it was."""
    (added,) = memory.remember(f"Parcel {number % 50} has left", session=f"day-{number}").ids
    context = memory.recall(f"parcel {number % 50}", budget=100)
    memory.feedback(context, number % 3 > 0)
    memory.route("deliver a parcel", candidates=["van", f"courier-{number % 50}"])
    memory.erase(id=added)


@pytest.mark.timeout(ADDS // 20)
def test_single_writes_grow_the_store_linearly_and_a_damaged_index_is_rebuilt(sqlite_path):
    sizes, part = [], ADDS // 5
    for start in range(0, ADDS, part):
        with Memory(sqlite_path, embedder=None) as memory:
            for number in range(start, start + part):
                memory.remember(f"Parcel {number} has left")
        sizes.append(sqlite_path.stat().st_size - packed_bytes(sqlite_path))
    assert sizes[4] - sizes[2] == pytest.approx(sizes[2] - sizes[0], rel=0.1)
    assert packed_bytes(sqlite_path) < 150 * ADDS

    with closing(sqlite3.connect(sqlite_path)) as raw, raw:
        assert raw.execute("UPDATE blocks SET body = x'00'").rowcount
        raw.execute("DELETE FROM passages WHERE seq < 100")
    assert run("doctor", "--db", sqlite_path, *KEYWORDS).returncode == 1
    run_json("doctor", "--rebuild", "--db", sqlite_path, *KEYWORDS)
    with Memory(sqlite_path, embedder=None) as memory:
        assert recalled(memory, "parcel 42")[0] == "Parcel 42 has left"
        assert memory.stats().passages == ADDS


@counts_handles
@pytest.mark.timeout(ADDS // 10)
def test_memory_and_handles_level_off_over_thousands_of_operations(sqlite_path):
    with Memory(sqlite_path, embedder=Blind()) as memory:
        memory.remember(f"Parcel {number} was ordered" for number in range(50))
        marks, rounds = [], ADDS // 25
        for number in range(1, 2 * rounds + 1):
            five_operations(memory, number)
            if number % rounds == 0:
                marks.append(held())
    (handles, blocks), (later_handles, later_blocks) = marks
    assert later_handles <= handles
    assert later_blocks - blocks < rounds  # Less than one for each round.


@counts_handles
def test_memory_and_handles_level_off_over_a_hundred_openings(db):
    def cycles(count):
        for _ in range(count):
            with Memory(db, embedder=Blind()) as memory:
                memory.remember("Parcel 7 was ordered", key="order")
                memory.feedback(memory.recall("parcel", budget=100), True)
        return held()

    (handles, blocks), (later_handles, later_blocks) = cycles(30), cycles(70)
    assert later_handles <= handles
    assert later_blocks - blocks < 1000
