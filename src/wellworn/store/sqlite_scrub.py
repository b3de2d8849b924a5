"""Removes deleted text from a SQLite store's files.

`secure_delete` zeroes a deleted row, but two kinds of copy outlive it. The write-ahead log keeps
old pages until it is truncated. And when SQLite moves rows between pages, it leaves their bytes in
the unused gap between a page's cell pointers and its cells, where no later DELETE reaches them.

VACUUM would clear the gaps, but it rewrites the whole store while every writer waits. So the file
is searched without a lock, and the gaps that hold anything are zeroed in short turns. SQLite never
reads a gap, so neither a reader nor a crash is affected. The layout is in sqlite.org/fileformat2.
"""

import os
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path

from wellworn.base import forks
from wellworn.base.containers import batches
from wellworn.errors import StoreBusy
from wellworn.store.sqlite_connection import (
    SqliteConnection,
    connecting,
    is_connected,
    translated_errors,
)

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By a b-tree page's first byte. Other pages start with a page number, or are all zeros."""
_MAX_PAGES = 2 << 24
"""From here on, the first byte of a page number can look like that of a b-tree page."""
_LOCK_BYTE = 2**30
"""The page at this offset is unused, and cannot be read on Windows."""
_COUNT_AND_START = struct.Struct(">HH")
_CHUNK_BYTES = 2**20
_PAGES_A_TURN = 4096
_TURN_PATIENCE = 2.0
_PAUSE_SECONDS = 0.02

Turn = Callable[[], AbstractContextManager[None]]


class Scrubber:
    """One scrub. Its connection must be new, or it could write a cached page's gap back."""

    def __init__(self, path: Path, connection: SqliteConnection, turn: Turn) -> None:
        self._path, self._connection, self._turn = path, connection, turn
        self._page_size: int = self._pragma("page_size")

    def run(self, patience: float) -> bool:
        """False if other connections kept the log in use for `patience` seconds."""
        if not self._attempt(self._empty_log, patience):
            return False
        patience = max(patience, _TURN_PATIENCE)
        if self._pragma("auto_vacuum") or self._pragma("page_count") >= _MAX_PAGES:
            with self._turn():  # In such a file, a page's first byte does not tell its kind.
                self._connection.run("PRAGMA temp_store = FILE")
                self._connection.run("VACUUM")
            return self._attempt(self._empty_log, patience)
        with _opened(self._path) as file:
            for offsets in batches(list(self._search(file)), _PAGES_A_TURN):
                if not self._attempt(partial(self._zero, file, offsets), patience):
                    return False
                os.fsync(file.fileno())
        return True

    def _attempt(self, step: Callable[[], bool], patience: float) -> bool:
        """Repeats a step until it succeeds. Writers get their turn in between."""
        deadline = time.monotonic() + patience
        self._connection.rows(f"PRAGMA busy_timeout = {int(min(patience, 0.25) * 1000)}")
        while True:
            with suppress(StoreBusy), translated_errors(str(self._path)), self._turn():
                if step():
                    return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(_PAUSE_SECONDS)

    def _empty_log(self) -> bool:
        return not self._pragma("wal_checkpoint(TRUNCATE)")

    def _search(self, file: FileIO) -> Iterator[int]:
        """The offset of each page whose gap is not blank. The first holds only the schema."""
        size, blank = self._page_size, memoryview(bytes(self._page_size))
        for base in range(0, os.fstat(file.fileno()).st_size, _CHUNK_BYTES):
            skip = size if base in (0, _LOCK_BYTE) else 0
            file.seek(base + skip)
            chunk = file.read(_CHUNK_BYTES - skip)
            for page in range(0, len(chunk) - size + 1, size):
                start, end = _gap(chunk, page, size)
                if not chunk.startswith(blank[: end - start], page + start):
                    yield base + skip + page

    def _zero(self, file: FileIO, offsets: Sequence[int]) -> bool:
        """Under the write lock, and with an empty log, the file holds each page's only version."""
        if not self._empty_log():
            return False
        with self._connection.transaction("BEGIN IMMEDIATE"):
            log = Path(f"{self._path}-wal")
            if log.exists() and log.stat().st_size:  # Another process wrote in between.
                return False
            # Any commit makes the other connections drop their cached pages, with the old gaps.
            self._connection.run(f"PRAGMA user_version = {self._pragma('user_version')}")
            for offset in offsets:
                file.seek(offset)
                if len(page := file.read(self._page_size)) == self._page_size:
                    start, end = _gap(page, 0, self._page_size)
                    file.seek(offset + start)
                    file.write(bytes(end - start))
        return True

    def _pragma(self, name: str) -> int:
        return int(self._connection.rows(f"PRAGMA {name}")[0][0])


def _gap(data: bytes, page: int, size: int) -> tuple[int, int]:
    """Where the gap starts and ends within the page at `data[page]`. Empty if it has none."""
    header = _HEADER_SIZES.get(data[page])
    if header is None:
        return 0, 0
    cells, content = _COUNT_AND_START.unpack_from(data, page + 3)
    start, end = header + 2 * cells, content or 65536
    return (start, end) if start <= end <= size else (0, 0)


_spare: dict[Path, list[FileIO]] = {}
"""Closing a file drops every lock that this process has on it, so these wait to be closed."""


@contextmanager
def _opened(path: Path) -> Iterator[FileIO]:
    with connecting:
        spare = _spare.setdefault(path, [])
        if spare and os.path.samestat(os.fstat(spare[-1].fileno()), path.stat()):
            file = spare.pop()
        else:
            descriptor = os.open(path, os.O_RDWR | getattr(os, "O_BINARY", 0))
            file = FileIO(descriptor, "r+", closefd=False)
    try:
        yield file
    finally:
        with connecting:
            _spare.setdefault(path, []).append(file)


def close_files(path: Path) -> None:
    """Closes what scrubs have opened, unless a connection of this process has locks to lose."""
    with connecting:
        if not is_connected(path):
            for file in _spare.pop(path, []):
                os.close(file.fileno())


def _disown(_: object) -> None:
    """A child shares each file's position with its parent. It has no locks to lose yet."""
    while _spare:
        for file in _spare.popitem()[1]:
            os.close(file.fileno())


forks.in_child(Scrubber, _disown)
