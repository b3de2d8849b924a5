"""Writes a store, a backup and a directory in the current format, in place of any earlier ones.

Run `python -m tests.promises.sample` after each change to a format that is not yet released.
"""

import gzip
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tests.support.embedders import Hashing
from tests.support.work import record_refunds
from wellworn import Memory, backup
from wellworn.store.schema import FORMAT_VERSION

# The latest format that users have. Its sample, and every earlier one, is never written again.
RELEASED = 1


def fill(memory):
    memory.remember("I live in Paris", speaker="Ana", at="2026-01-01", metadata={"tags": ["home"]})
    memory.remember("I moved to Oslo", speaker="Ana", at="2026-03-01", session="chat")
    memory.erase(id=memory.remember("an erased remark", key="gone").ids[0])
    memory.agent("billing").declare(goals=["speed"], disposition=("Ti", "Ne"))
    record_refunds(memory, range(1101, 1105), agent="billing")
    memory.sleep()
    context = memory.recall("refund order 7")
    memory.record("refund order 7", outcome=False, context=context, agent="billing")


def main():
    if FORMAT_VERSION <= RELEASED:
        raise SystemExit(f"Format {FORMAT_VERSION} is released. Add a migration instead.")
    folder, now = (
        Path(__file__).with_name(f"format-{FORMAT_VERSION}"),
        datetime(2026, 6, 1, tzinfo=UTC),
    )
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "directory").mkdir(parents=True)
    (folder / "directory/house.md").write_text("The boiler is in the cellar.\n")
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch) / "memory.db"
        with Memory(
            db, embedder=Hashing(), clock=lambda: now, settings={"background": False}
        ) as memory:
            fill(memory)
            memory.sync(folder / "directory")
            versions = [
                v.to_json() for record in memory.records() for v in memory.history(record.id)
            ]
        backup(folder / "backup", db=db)
        (folder / "store.gz").write_bytes(gzip.compress(db.read_bytes()))
    (folder / "records.json").write_text("[\n" + ",\n".join(versions) + "\n]\n")


if __name__ == "__main__":
    main()
