"""What the store and a directory were like when they last agreed."""

import os
import time
from collections.abc import Collection, Mapping

import msgspec

from wellworn.directory import stamps
from wellworn.records import Kind
from wellworn.store import directory as stored
from wellworn.store.transaction import Transaction

# A file can change again within one tick of the disk's clock and look the same, so one that was
# this fresh is read again next time.
_TICK_NANOSECONDS = 20_000_000


class Cursor(msgspec.Struct, frozen=True):
    revision: int = 0
    files: frozenset[str] = frozenset()
    """A digest of each file's path, size and times."""
    count: int = -1
    kinds: tuple[Kind, ...] | None = None
    profiles: str = ""
    shards: int = -1
    """How many of the files hold records."""
    last_seq: int = 0
    """No later record is in them."""

    @classmethod
    def load(cls, tx: Transaction, folder: bytes) -> "Cursor":
        return msgspec.json.decode(stored.cursor(tx, folder) or "{}", type=cls)

    def save(self, tx: Transaction, folder: bytes) -> None:
        stored.put_cursor(tx, folder, msgspec.json.encode(self).decode())

    def touched(self, files: Mapping[str, os.stat_result]) -> set[str]:
        return {path for path, stat in files.items() if _signature(path, stat) not in self.files}


def settled(
    files: Mapping[str, os.stat_result], written: Collection[str], seen: int
) -> frozenset[str]:
    """The signatures of the files that we wrote, or that were at rest by the time `seen`."""
    ours = set(written)
    if ours:  # Lets the tick pass, so that an edit made once `sync` returns has a later time.
        time.sleep(_TICK_NANOSECONDS / 1e9)
    return frozenset(
        _signature(path, stat)
        for path, stat in files.items()
        if path in ours or abs(seen - stat.st_ctime_ns) > _TICK_NANOSECONDS
    )


def now() -> int:
    return time.time_ns()


def _signature(path: str, stat: os.stat_result) -> str:
    return stamps.digest(f"{path}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}", 8)
