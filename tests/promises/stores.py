"""A sample's store on either database, still in the sample's own format."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from wellworn import Record
from wellworn.store import outcomes, schema
from wellworn.store.sqlite_connection import SqliteConnection

FORMAT_1 = Path(__file__).with_name("format-1")


@contextmanager
def connect(db):
    """A plain connection, which migrates nothing."""
    if "://" not in str(db):
        with closing(SqliteConnection(Path(db), 5)) as connection:
            yield connection
        return
    import psycopg

    from wellworn.store.postgres import PostgresConnection

    with psycopg.connect(db) as raw:
        yield PostgresConnection(raw)


def install(sample, db):
    """On PostgreSQL, applies the migrations up to the sample's and copies its rows as they are."""
    if "://" not in str(db):
        Path(db).parent.mkdir(parents=True, exist_ok=True)
        Path(db).write_bytes(gzip.decompress((sample / "store.gz").read_bytes()))
        return
    with tempfile.TemporaryDirectory() as folder, connect(db) as target:
        install(sample, path := Path(folder, "sample.db"))
        schema.migrate(target, 0, int(sample.name.removeprefix("format-")))
        for statement in outcomes.SERVED_SCHEMA:
            target.run(statement)
        target.run("DELETE FROM meta")
        with closing(sqlite3.connect(path)) as source:
            source.row_factory = sqlite3.Row
            listed = (
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            )
            for (table,) in source.execute(listed).fetchall():
                for row in map(dict, source.execute(f"SELECT * FROM {table}")):
                    values = ", ".join(f":{name}" for name in row)
                    target.run(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values})", row)


def assert_whole(memory, sample):
    expected = json.loads((sample / "records.json").read_text())
    found = [version for record in memory.records() for version in memory.history(record.id)]
    assert found == [Record.from_dict(version) for version in expected]
    assert "Oslo" in memory.recall("Where does Ana live?").items[0].text
    assert memory.recall("refund order 9").items[0].kind == "skill"
    assert memory.agent("billing").track_record().overall.tasks == 5
    assert memory.remember("an erased remark", key="gone").entries[0].status == "skipped"
