"""The look-ups behind rules."""

from wellworn.records import Record
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction

# Word for word the condition of the index `records_rules`, or neither database would use it.
IS_RULE = """(data LIKE '%"type":"rule"%' OR data LIKE '%"type":"instruction"%')"""
_UNREAD = "rules.unread"
_REVOCATIONS, _MOST_REVOCATIONS = "rules.revocations", 200


def active(tx: Transaction, limit: int) -> dict[int, Record]:
    """By `seq`, those that changed last first. Revoked rules are among them."""
    condition = f"{IS_RULE} AND status || '' = 'active' ORDER BY revision + 0 DESC, seq + 0 DESC"
    return records.select(tx, f"{condition} LIMIT :limit", limit=limit)


def voices(tx: Transaction, turns: int) -> set[str | None]:
    """Who spoke as a user in the latest turns."""
    query = """
        SELECT speaker FROM records WHERE scope = :scope AND role = 'user'
        ORDER BY seq DESC LIMIT :turns
    """
    return set(tx.column(query, turns=turns))


def voices_in(tx: Transaction, session: str | None, turns: int) -> set[str]:
    """The people who spoke under a name in the latest turns of a session or of none."""
    same = "session IS NULL" if session is None else "session = :session"
    query = f"""
        SELECT speaker FROM records
        WHERE scope = :scope AND role IN ('user', 'participant') AND {same}
        ORDER BY seq DESC LIMIT :turns
    """
    return set(filter(None, tx.column(query, session=session, turns=turns)))


def note_revocation(tx: Transaction, record_id: str, at: float) -> None:
    noted = (scopes.get_state(tx, _REVOCATIONS) or {}) | {record_id: at}
    latest = sorted(noted.items(), key=lambda pair: pair[1])[-_MOST_REVOCATIONS:]
    scopes.put_state(tx, _REVOCATIONS, dict(latest))


def revocations_after(tx: Transaction, at: float) -> list[str]:
    """The ids of the turns that revoke some rule, and were said after this time."""
    return [id_ for id_, said in (scopes.get_state(tx, _REVOCATIONS) or {}).items() if said > at]


def unread(tx: Transaction, limit: int) -> list[int]:
    """By `seq`, the oldest turns and tasks that were stored in format 1 and not read since."""
    after, before = scopes.get_state(tx, _UNREAD) or (0, tx.last_seq + 1)
    if after + 1 >= before:
        return []
    query = """
        SELECT seq FROM records WHERE scope = :scope AND seq > :after AND seq < :before
        AND (role = 'user' OR kind || '' = 'episode') ORDER BY seq LIMIT :limit
    """
    return tx.column(query, after=after, before=before, limit=limit)


def begin_reading(tx: Transaction, first_read: int) -> None:
    """From this `seq` on, each record is read as it is stored."""
    if scopes.get_state(tx, _UNREAD) is None:
        scopes.put_state(tx, _UNREAD, [0, first_read])
        mark_read(tx, 0)


def mark_read(tx: Transaction, through: int) -> None:
    _, before = scopes.get_state(tx, _UNREAD)
    scopes.put_state(tx, _UNREAD, [through, before])
    if not unread(tx, 1):
        scopes.put_state(tx, _UNREAD, [0, 0])
