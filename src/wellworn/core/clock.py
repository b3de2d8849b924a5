"""The time of a write. A scope's dates never run backwards when a clock does by a little."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from wellworn.base.times import from_micros, to_micros
from wellworn.records import Record
from wellworn.store import state
from wellworn.store.transaction import Transaction

R = TypeVar("R", bound=Record)

#: If a scope's last write is further ahead of the clock than this, its date is taken to be wrong.
MAX_SKEW = timedelta(hours=1)
TICK = timedelta(microseconds=1)

_STATE = "last write"


class WriteClock:
    """Made under the scope's lock, so it sees the last write of every process."""

    def __init__(self, tx: Transaction, reading: datetime) -> None:
        self._tx = tx
        last = from_micros(state.get(tx, _STATE, to_micros(reading - MAX_SKEW)))
        if last > reading + MAX_SKEW:
            last = reading - MAX_SKEW
        self.now = reading if last <= reading else last + TICK
        self._earliest = min(last + TICK, self.now)
        #: The ids of the records that came without a date, and got theirs from this write.
        self.dated: set[str] = set()

    def stamp(self, record: R, *, is_dated: bool, is_revision: bool) -> R:
        """Moves a record that was drafted before the lock to between the last write and now."""
        recorded = self.now if is_revision else min(max(record.recorded, self._earliest), self.now)
        if not is_dated:
            self.dated.add(record.id)
        if recorded == record.recorded:
            return record
        at = record.at if is_dated else recorded.astimezone(record.at.tzinfo)
        return replace(record, at=at, recorded=recorded)

    def save(self) -> None:
        if self._tx.name:  # An erased scope keeps no rows but its tombstones.
            state.put(self._tx, _STATE, to_micros(self.now))
