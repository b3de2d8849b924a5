"""A fact that is updated from its checkpoint is the fact that all its assertions would give."""

import itertools
import math
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import stored_bytes
from wellworn.facts import projection
from wellworn.facts.claim import filing_keys, keys_covering, narrows, value_key
from wellworn.local import open_store
from wellworn.store.transaction import Transaction

START = datetime(2026, 6, 1, tzinfo=UTC)
PLACES = st.sampled_from(["Oslo", "Oslo, Norway", "Paris", "Lima"])
SAYINGS = st.sampled_from(
    ["I live in {}", "I moved to {}", "I don't live in {}", "I live in Bern. I moved to {}"]
)
LABELS = st.fixed_dictionaries(
    {
        "at": st.sampled_from([None] * 9 + [START + timedelta(days=d) for d in (-9, 1, 2, 3, 40)]),
        "session": st.sampled_from(["a", "a", "a", "b", None]),
        "metadata": st.sampled_from([{"app": 1}, {"app": 1, "run": 2}, {"app": 2}, None]),
        "key": st.sampled_from([None, None, None, "k"]),
    }
)
SAY = st.tuples(st.just("say"), SAYINGS, PLACES, LABELS)
STEPS = st.tuples(
    st.sampled_from([0, 1, 1, 20, 20, 5_000, -30]),  # Hours that the clock moves first.
    st.one_of(
        SAY,
        SAY.map(tuple),
        SAY.map(list),
        st.tuples(st.just("state"), PLACES, LABELS),
        st.tuples(st.just("state"), PLACES, LABELS).map(list),
        st.tuples(st.sampled_from(["correct", "erase", "doubt", "pin"]), st.integers(0, 9)),
    ),
)


def play(memory, step):
    facts, messages = list(memory.records("fact")), list(memory.records("message"))
    match step:
        case "say", saying, place, labels:
            return memory.remember(saying.format(place), speaker="Ana", **labels)
        case "state", place, labels:
            labels = labels | {"key": labels["key"] and "stated"}
            home = {"entity": "Ana", "attribute": "home", "value": place}
            return memory.add_fact(f"Ana lives in {place}", **home, **labels)
        case "correct", _ if facts:
            memory.update(facts[0].id, text="Ana lives in Paris")
        case "pin", _ if facts:
            memory.update(facts[0].id, pinned=True, metadata={"checked": True})
        case "erase", n if messages:
            memory.erase(id=messages[n % len(messages)].id)
        case "doubt", n:
            memory.configure(clear_confidence=1.0 if n % 3 else 0.5)
    return None


def trace(open_memory, db, clock, steps, min_assertions):
    """What each step answered, and all that the scope held after it."""
    numbers, name, seen = itertools.count(), uuid.uuid4().hex, []
    clock.now = START

    def new_id(prefix):
        return f"{prefix}_{next(numbers):04}"

    with (
        patch.object(projection, "MIN_ASSERTIONS", min_assertions),
        patch("wellworn.write.remember.new_id", new_id),
        patch("wellworn.facts.ledger.new_id", new_id),
        open_memory(scope=name, embedder=None, settings={"background": False}) as memory,
    ):
        for hours, step in steps:
            clock.advance(hours=hours)
            receipt = play(memory, step)
            held = [replace(v, scope="") for r in memory.records() for v in memory.history(r.id)]
            with db.read(name) as tx:
                rows = [
                    sorted(tx.rows(f"SELECT {columns} WHERE scope = :scope"), key=repr)
                    for columns in (
                        "record, fact, since FROM outdated",
                        "record, source FROM derivations",
                        "seq, version, since, until FROM passages",
                    )
                ]
            seen.append((receipt, held, rows))
    return seen


@pytest.fixture
def store(db):
    yield (opened := open_store(db, create=True))
    opened.close()


def test_a_checkpoint_changes_no_result(open_memory, db, store, clock):
    @settings(max_examples=4 if db.startswith("postgresql") else 20)
    @given(st.lists(STEPS, min_size=8, max_size=16))
    def check(steps):
        quick, full = (trace(open_memory, store, clock, steps, n) for n in (1, math.inf))
        assert quick == full

    check()


VALUES = st.lists(
    st.sampled_from(["chef", "chefs", "head", "the", "Oslo", "Oslo,", "a,", "ex", "5", "-", ""]),
    max_size=4,
).map(" ".join)


@settings(max_examples=500)
@given(VALUES, VALUES, VALUES, st.sampled_from([" ", ", "]))
def test_every_value_that_may_still_hold_is_found(before, old, after, joint):
    for current in (old.upper(), before + joint + old, old + joint + after):
        if value_key(old) == value_key(current) or narrows(current, old):
            assert filing_keys(old) & keys_covering(current)


def town(n):
    return "Port " + "".join("bcdfghklmn"[int(digit)] + "a" for digit in str(n)).title()


def depth(memory, n, **labels):
    text = f"Queue depth is {n}"
    return memory.add_fact(text, entity="Queue", attribute="depth", value=n, **labels).ids[0]


@pytest.mark.parametrize(
    "update",
    [
        depth,
        lambda memory, n: depth(memory, n, key="depth"),
        lambda memory, n: memory.add_fact(f"Depth is {n}", entity="Queue", key="depth"),
        lambda memory, n: memory.remember(f"I moved to {town(n)}"),
        lambda memory, n: memory.remember(f"Depth is {n}", key="depth"),
        lambda memory, n: memory.record(f"drain queue {n}", outcome=True, key="drain"),
    ],
    ids=["attribute", "key", "key alone", "remember", "message", "episode"],
)
def test_an_update_touches_no_more_rows_for_a_longer_history(open_memory, monkeypatch, update):
    memory = open_memory(embedder=None, settings={"background": False})
    touched, rows, run = [], Transaction.rows, Transaction.run

    def counted(method, size):
        def call(*arguments, **parameters):
            touched[-1] += size(result := method(*arguments, **parameters))
            return result

        return call

    monkeypatch.setattr(Transaction, "rows", counted(rows, len))
    monkeypatch.setattr(Transaction, "run", counted(run, int))
    for n in range(30):
        touched.append(0)
        update(memory, n)
    assert touched[29] == touched[12]
    assert max(record.version for record in memory.records()) == 30


def test_what_a_sync_brings_counts_in_the_next_update(open_memory, tmp_path):
    here, there = open_memory(embedder=None), open_memory(tmp_path / "there.db", embedder=None)
    for n in range(1, 9):
        fact = depth(here, n, at=f"2026-01-0{n}")
    here.sync(tmp_path / "folder")
    there.sync(tmp_path / "folder")
    depth(there, 8, at="2026-01-09")
    there.sync(tmp_path / "folder")
    depth(here, 8, at="2026-01-10")
    depth(here, 8, at="2026-01-11")
    here.sync(tmp_path / "folder")
    depth(here, 8, at="2026-01-12")
    assert here.get(fact).support == 5


@pytest.mark.sqlite_only
def test_erasure_reaches_a_long_history(memory, sqlite_path):
    for n in range(9):
        memory.remember(f"I moved to {'Quixotlan' if n == 7 else town(n)}", session=f"s{n}")
    memory.erase(session="s7")
    memory.remember("I moved to Oslo")
    (fact,) = memory.records("fact")
    assert [v.value for v in memory.history(fact.id)] == [*map(town, [*range(7), 8]), "Oslo"]
    memory.close()
    assert b"Quixotlan" not in stored_bytes(sqlite_path)
