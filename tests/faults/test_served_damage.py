"""The `-served` file is never synced, so any part of it can be damaged."""

import random
from pathlib import Path

import pytest

from tests.support.command import run
from wellworn import Memory


@pytest.fixture
def log(sqlite_path):
    with Memory(sqlite_path, embedder=None) as memory:
        memory.remember("We release on Friday")
        memory.recall("release")
    return Path(f"{sqlite_path}-served")


def damage(log, start, length):
    data = bytearray(log.read_bytes())
    data[start : start + length] = random.Random(start).randbytes(length)
    log.write_bytes(data)


def takes_feedback(memory):
    return memory.feedback(memory.recall("release").id, True) is not None


def doctor(sqlite_path):
    done = run("doctor", "--db", sqlite_path, "--embedder", "none")
    return done.returncode, next(line for line in done.stdout.splitlines() if " served " in line)


@pytest.mark.parametrize(
    "span", [(0, 16), (18, 1), (44, 4), (100, 50), (3700, 396), (4096, 4096), (12288, 4096)]
)
def test_a_damaged_log_is_replaced_and_feedback_works_at_once(log, sqlite_path, span):
    damage(log, *span)
    with Memory(sqlite_path, embedder=None) as memory:
        assert takes_feedback(memory)


def test_every_open_store_moves_to_the_new_log(log, sqlite_path):
    with Memory(sqlite_path, embedder=None) as first, Memory(sqlite_path, embedder=None) as second:
        assert takes_feedback(first)
        for file in log.parent.glob("*-served*"):
            file.unlink()
        assert first.feedback(second.recall("release").id, True) is not None


def test_doctor_says_that_it_replaced_a_damaged_log(log, sqlite_path):
    damage(log, 4096, 4096)
    assert "was damaged and has been replaced" in doctor(sqlite_path)[1]
    assert "is sound" in doctor(sqlite_path)[1]


def test_doctor_fails_on_a_log_that_cannot_be_used(log, sqlite_path):
    log.unlink(), log.mkdir()
    status, line = doctor(sqlite_path)
    assert (status, line.startswith("ok")) == (1, False)
