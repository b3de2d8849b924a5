"""`scrubbed=True` means that erased text is in no byte of a SQLite store, and in no table."""

import random
import re
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.reading import stored_bytes
from wellworn import Insight, Step

SELECTORS = ["scope", "id", "key", "session", "where", "agent", "entity"]
OWNERS = ["Zyxanna", "Zyxbruno", "Zyxcarla"]


def contents(db, sqlite_path):
    if "://" not in db:
        return stored_bytes(sqlite_path).lower()
    import psycopg

    with psycopg.connect(db) as connection:
        names = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        tables = [name for (name,) in connection.execute(names)]
        rows = [connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables]
    return repr(rows).lower().encode()


def reflector(agent, episodes):
    return [Insight(f"Take care to {episodes[0].text}", (episodes[0].id,))]


def fill(memory, owner, draw, turn):
    """One of each kind, all holding the owner's secret word. Returns their ids and keys."""
    word, padding = f"{owner.lower()}secret", "and so on " * draw.choice([0, 3, 30, 500])
    keys = [f"{OWNERS.index(owner)}-{turn}-{kind}" for kind in range(3)]
    number = OWNERS.index(owner)
    labels = {"session": f"s{number}", "metadata": {"owner": number}}
    steps = [f"lookup order {draw.randrange(999)}", Step(f"phone {word}", f"{word} {padding}")]
    receipts = [
        memory.record(
            f"refund {word} for {owner} {turn}",
            steps=[*steps, "refund order", "notify"],
            outcome=True,
            capability="refund",
            agent=f"a{number}",
            share=True,
            context=memory.recall("refund"),
            key=keys[0],
            **labels,
        ),
        memory.remember(f"{owner} saw {word} {turn} {padding}", key=keys[1], **labels),
        memory.add_fact(f"{owner} keeps {word} {turn}", entity=owner, key=keys[2], **labels),
    ]
    memory.update(receipts[1].ids[0], text=f"{owner} lost {word} {turn}")
    return [receipt.ids[0] for receipt in receipts], keys


@pytest.mark.parametrize(("seed", "selector"), list(enumerate(SELECTORS)))
def test_no_copy_of_erased_text_is_left(open_memory, db, sqlite_path, tmp_path, seed, selector):
    draw = random.Random(seed)
    root = open_memory(embedder=None, settings={"background": False, "reflector": reflector})
    scopes = {owner: root.scoped(f"u{n}", shared=["team"]) for n, owner in enumerate(OWNERS)}
    ids, keys = ({owner: [] for owner in OWNERS} for _ in range(2))
    for turn, owner in enumerate(draw.sample(OWNERS * 4, 12)):
        new_ids, new_keys = fill(scopes[owner], owner, draw, turn)
        ids[owner] += new_ids
        keys[owner] += new_keys
    for number, (owner, memory) in enumerate(scopes.items()):
        word = f"{owner.lower()}secret"
        memory.add_skill("call", description=f"Call {owner}", procedure=[f"dial {word}"])
        (folder := tmp_path / f"folder{number}").mkdir()
        (folder / "diary.md").write_text(f"# Diary\n\n{owner} wrote {word}.\n")
        memory.sync(folder), memory.sleep()
        kinds = {record.kind for record in memory.records()}
        assert kinds == {"message", "fact", "episode", "skill", "note", "reflection"}
    root.scoped("team").sleep()

    *erased, spared = draw.sample(OWNERS, 3)
    for owner in erased:
        memory, number, word = scopes[owner], OWNERS.index(owner), f"{owner.lower()}secret"
        assert word.encode() in contents(db, sqlite_path)
        values = {"id": ids[owner], "key": keys[owner], "session": [f"s{number}"]}
        values |= {"where": [{"owner": number}], "agent": [f"a{number}"], "entity": [owner]}
        if selector == "scope":
            results = [memory.erase_scope()]
        else:
            results = [memory.erase(**{selector: value}) for value in values[selector]]
            # What it does not select: these have no such label, and were derived from nothing.
            kinds = ["message", "fact"] if selector == "agent" else []
            rest = [r for kind in [*kinds, "note"] for r in memory.records(kind)]
            rest += [skill for skill in memory.records("skill") if skill.name == "call"]
            results += [memory.erase(id=record.id) for record in rest]
        assert all(result.scrubbed for result in results)
        assert not re.findall(f".{{,60}}{word}".encode(), contents(db, sqlite_path))
    assert f"{spared.lower()}secret".encode() in contents(db, sqlite_path)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(8))
def test_no_copy_is_left_where_sqlite_moved_a_row_from(open_memory, sqlite_path, seed):
    """Each scope's rows go into the middle of full pages, which SQLite then rearranges."""
    draw, root = random.Random(seed), open_memory(embedder=None)
    users = [root.scoped(f"u{n}", shared=["team"]) for n in range(8)]
    for number, memory in enumerate(users):
        labels = {"session": "s", "capability": "c", "share": seed % 4 > 1}
        for _ in range(draw.randint(4, 10)):
            order = f"order {draw.randrange(9999)}"
            steps = [f"find {order}", f"dial Hidden{number}x", f"cancel {order}", "reply"]
            context = memory.recall("cancel order")
            memory.record(f"cancel {order}", steps=steps, outcome=True, context=context, **labels)
        memory.sleep()
    root.scoped("team").sleep()
    for number in draw.sample(range(8), 7):
        memory = users[number]
        assert (memory.erase(session="s") if seed % 2 else memory.erase_scope()).scrubbed
        assert f"hidden{number}x".encode() not in stored_bytes(sqlite_path).lower()


@pytest.mark.sqlite_only
def test_a_copy_in_the_unused_part_of_any_page_is_removed(open_memory, sqlite_path):
    """SQLite leaves one only now and then, so this puts one in every page that has room."""
    with open_memory(embedder=None) as memory:
        note, *_ = memory.remember(["quokka", *(f"Parcel {n} " * 9 for n in range(300))]).ids
    data = bytearray(sqlite_path.read_bytes())
    for page in range(4096, len(data), 4096):
        cells, content = struct.unpack_from(">HH", data, page + 3)
        if data[page] in (2, 5, 10, 13) and content - 6 >= 12 + 2 * cells:
            data[page + content - 6 : page + content] = b"quokka"
    assert data.count(b"quokka") > 50
    sqlite_path.write_bytes(data)
    memory, other = open_memory(embedder=None), open_memory(embedder=None)
    assert len(list(other.records())) == 301  # It has the pages in its cache.
    assert memory.erase(id=note).scrubbed
    other.remember([f"Crate {n}" for n in range(20)])
    assert b"quokka" not in stored_bytes(sqlite_path)
    assert len(list(memory.records())) == 320


WRITER = """
import itertools, sys, wellworn
memory = wellworn.Memory(sys.argv[1], embedder=None)
for n in itertools.count():
    memory.record(f"pack {n}", steps=[f"lift crate {n}"], outcome=True), memory.recall("pack")
    print(n, flush=True)
"""


@pytest.mark.sqlite_only
@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
def test_moved_rows_are_scrubbed_beside_another_process(open_memory, sqlite_path, auto_vacuum):
    """Rows of mixed sizes that grow are moved between pages, which leaves copies behind."""
    open_memory(embedder=None).close()
    with closing(sqlite3.connect(sqlite_path, isolation_level=None)) as connection:
        connection.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    draw, root = random.Random(0), open_memory(embedder=None)
    for _ in range(4):
        for user in range(4):
            texts = [f"private{user}x {draw.random()} " * draw.randint(1, 9) for _ in range(25)]
            memory = root.scoped(f"u{user}")
            for record in draw.sample(memory.remember(texts).ids, 3):
                memory.update(record, text=f"private{user}x " * draw.randint(20, 60))
    command = [sys.executable, "-c", WRITER, sqlite_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        try:
            for user in range(3):
                other.stdout.readline()
                assert root.scoped(f"u{user}").erase_scope().scrubbed
                assert f"private{user}x".encode() not in stored_bytes(sqlite_path)
            assert other.poll() is None
        finally:
            other.kill()
    assert not re.search(rb"private[012]x", stored_bytes(sqlite_path))
    assert root.scoped("u3").stats().records["message"] == 100
    with closing(sqlite3.connect(sqlite_path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.sqlite_only
def test_a_reader_puts_a_scrub_off_and_a_later_write_completes_it(open_memory, sqlite_path):
    memory = open_memory(embedder=None, settings={"lock_timeout": "0.2s"})
    (note,) = memory.remember("quokkaberry jam").ids
    with closing(sqlite3.connect(sqlite_path, isolation_level=None)) as reader:
        reader.execute("BEGIN"), reader.execute("SELECT * FROM records").fetchall()
        assert not memory.erase(id=note).scrubbed
    memory.remember("something else")
    assert b"quokkaberry" not in stored_bytes(sqlite_path)
