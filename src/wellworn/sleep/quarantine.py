"""Temporal validation: a live event that looks wrong waits before it is consolidated."""

from datetime import datetime, timedelta

from wellworn.records import Record, StoredMessage
from wellworn.settings import Settings
from wellworn.store.sleep import Precedent

# An event that arrives later than this after it happened is history being imported.
_LIVE = timedelta(days=1)
_CLOCK_SKEW = timedelta(minutes=5)


def anomaly(
    record: Record, precedent: Precedent, twin: Record | None, settings: Settings, now: datetime
) -> str | None:
    """Why the record must wait, if it must. `twin` is an earlier message that says the same."""
    has_waited = now - record.recorded >= settings.quarantine_ttl
    if has_waited or record.recorded - record.at > _LIVE:
        return None
    if record.at - record.recorded > _CLOCK_SKEW:
        return "causally inverted: it is dated after it arrived"
    if precedent.at is not None and record.at < precedent.at:
        role = record.role if isinstance(record, StoredMessage) else None
        if role in ("assistant", "tool") and precedent.role != role:
            return "causally inverted: it is dated before the turn that it answers"
        return "out of order: it is dated before the event that arrived ahead of it"
    if (
        twin
        and twin.session == record.session
        and abs(record.at - twin.at) < settings.quarantine_ttl
    ):
        return "duplicate: the same message arrived moments earlier"
    return None
