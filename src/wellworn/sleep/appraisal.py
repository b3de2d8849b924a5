"""Judges new messages and episodes, one after another, without writing anything.

For each it decides whether it must wait in quarantine, whether it duplicates an earlier message,
how important it is, and which earlier records it interferes with.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from wellworn.facts import graph
from wellworn.records import SERVED_STATUSES, Episode, Record, StoredMessage
from wellworn.settings import Settings
from wellworn.sleep.importance import (
    WINDOW_SIZE,
    Circumstances,
    Comparison,
    Encoding,
    Window,
    encode,
    importance_factors,
    stored_width,
    weighted_sum,
    weights_for,
    with_outcomes,
)
from wellworn.store import records, sleep
from wellworn.store.sleep import Precedent, Retention
from wellworn.store.transaction import Transaction
from wellworn.text.dates import find_dates
from wellworn.text.details import same_details
from wellworn.text.terms import terms

# How much of their similarity an older record loses to a newer one, and a newer to an older.
_RETROACTIVE, _PROACTIVE = 0.6, 0.4

# An event that arrives later than this after it happened is history being imported.
_LIVE = timedelta(days=1)
_CLOCK_SKEW = timedelta(minutes=5)

# A survivor lists its copies, so a message that is repeated without end starts a new group.
_MAX_GROUP = 500

_FILLERS = frozenset({"the", "please", "really", "btw", "fyi", "um", "uh"})
_SENTENCE_MARKS = re.compile(r"(?<=[\w\"')])[.,!。，！]{1,3}(?=\s|$)")


@dataclass
class Appraisal:
    """What sleep makes of one new record. `anomaly` says why it is quarantined, if it is."""

    record: Record
    retention: Retention
    factors: dict[str, float]
    anomaly: str | None = None
    disturbs: dict[str, float] = field(default_factory=dict)
    """The interference that it causes in earlier records, by id."""


@dataclass(frozen=True)
class _Arrival:
    """A new record, with what the store knows of it."""

    record: Record
    earlier_retention: Retention | None
    encoding: Encoding
    precedent: Precedent
    salience: float
    wording: bytes | None


class Appraiser:
    """Appraises records in turn. Each becomes part of what the next is compared with."""

    def __init__(self, tx: Transaction, settings: Settings, now: datetime) -> None:
        self._settings, self._now = settings, now
        self.groups = DuplicateGroups()
        self.window = Window(stored_width(tx))
        latest = sleep.latest_consolidated(tx, WINDOW_SIZE)
        passages = sleep.current_passages(tx, [seq for seq, _, _ in latest])
        for seq, record_id, importance in latest:
            self.window.add(record_id, encode(passages[seq], self.window.width), importance)

    def appraise(self, tx: Transaction, batch: Mapping[int, Record]) -> list[Appraisal]:
        """`batch` is by `seq`, in order of arrival."""
        arrivals = self._arrivals(tx, batch)
        twins = sleep.with_wording(tx, {a.wording for a in arrivals if a.wording})
        arriving = {record.id for record in batch.values()}
        for record in records.by_id(tx, twins.keys() - arriving).values():
            if isinstance(record, StoredMessage):
                self.groups.know(record, twins[record.id])
        return [self._appraise(tx, arrival) for arrival in arrivals]

    def _arrivals(self, tx: Transaction, batch: Mapping[int, Record]) -> list[_Arrival]:
        ids = [record.id for record in batch.values()]
        earlier, salience = sleep.retentions(tx, ids), graph.salience(tx, ids)
        passages = sleep.current_passages(tx, batch.keys())
        arrivals = []
        for seq, record in batch.items():
            precedent = sleep.precedent(tx, record.session, seq) if record.session else Precedent()
            duplicate_key = (
                _duplicate_key(record, precedent) if isinstance(record, StoredMessage) else None
            )
            encoding = encode(passages[seq], self.window.width)
            known = (earlier.get(record.id), encoding, precedent, salience.get(record.id, 0.0))
            arrivals.append(_Arrival(record, *known, duplicate_key))
        return arrivals

    def _appraise(self, tx: Transaction, arrival: _Arrival) -> Appraisal:
        record, settings = arrival.record, self._settings
        comparison = self.window.compare(arrival.encoding)
        known = Circumstances(comparison, arrival.precedent, arrival.salience)
        factors = importance_factors(record, known, settings, self._now)
        appraisal = Appraisal(record, self._retention(tx, arrival, factors), factors)
        twin = self.groups.twin(arrival.wording)
        appraisal.anomaly = anomaly(record, arrival.precedent, twin, settings, self._now)
        if appraisal.anomaly:
            appraisal.retention.verdict = "quarantined"
        elif not self._merge(tx, arrival, appraisal.retention, comparison):
            overlaps = comparison.at_least(settings.interference_similarity)
            appraisal.retention.interference = _PROACTIVE * sum(overlaps.values())
            appraisal.disturbs = {id_: _RETROACTIVE * overlap for id_, overlap in overlaps.items()}
            self.window.add(record.id, arrival.encoding, appraisal.retention.importance)
        return appraisal

    def _retention(
        self, tx: Transaction, arrival: _Arrival, factors: dict[str, float]
    ) -> Retention:
        record = arrival.record
        stated = _stated_importance(record, arrival.earlier_retention)
        weights = weights_for(record, self._settings)
        base = weighted_sum(factors, weights) if stated is None else stated
        versions = records.history(tx, record) if record.version > 1 else [record]
        tokens = sum(map(records.token_count, versions))
        retention = Retention(
            record.id, record.version, "retained", base, int(stated is not None), 0.0, tokens
        )
        retention.importance = with_outcomes(record, retention)
        return retention

    def _merge(
        self, tx: Transaction, arrival: _Arrival, retention: Retention, comparison: Comparison
    ) -> bool:
        """Whether the record joined a group of duplicates."""
        message = arrival.record
        if arrival.wording is None or not isinstance(message, StoredMessage):
            return False
        match = self.groups.twin(arrival.wording) or self._restated(tx, message, comparison)
        if match and not self.groups.can_join(message, match):
            match = None
        if match:  # A repeat is never surprising, but it matters as much as it did at first.
            retention.base = max(retention.base, match.importance or 0.0)
            retention.importance = with_outcomes(message, retention)
        retention.wording = arrival.wording
        self.groups.add(replace(message, importance=retention.importance), arrival.wording, match)
        return match is not None

    def _restated(
        self, tx: Transaction, message: StoredMessage, comparison: Comparison
    ) -> StoredMessage | None:
        """An earlier message that this one repeats and adds to. Only a lossy policy looks."""
        close = comparison.at_least(self._settings.duplicate_similarity)
        if not close or not self._settings.is_lossy:
            return None
        nearest = records.get(tx, max(close, key=close.__getitem__))
        if isinstance(nearest, StoredMessage) and _restates(message, nearest):
            return nearest
        return None


def _stated_importance(record: Record, earlier: Retention | None) -> float | None:
    """The importance that the caller gave, as opposed to one that an earlier sleep wrote."""
    if record.kind != "episode":
        return None
    if earlier is None or record.importance != earlier.importance:
        return record.importance
    return earlier.base if earlier.stated else None


# Quarantine: a live event that looks wrong waits before it is consolidated.


def anomaly(
    record: Record, precedent: Precedent, twin: Record | None, settings: Settings, now: datetime
) -> str | None:
    """Why the record must wait, if it must. `twin` is an earlier message that says the same."""
    has_waited = now - record.recorded >= settings.quarantine_ttl
    if has_waited or record.recorded - record.at > _LIVE:
        return None
    if record.at - record.recorded > _CLOCK_SKEW:
        return "causally inverted: it is dated after it arrived"
    if precedent.at is not None and record.at < precedent.at and _keeps_order(record, precedent):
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


def _keeps_order(record: Record, precedent: Precedent) -> bool:
    """Whether it is expected to be later than the record that arrived before it.

    A transcript is stored in parts, and a subagent's before its parent's. An episode is dated
    when its task began, and so before the messages that were exchanged during it.
    """
    source = (record.metadata or {}).get("source")
    is_from_transcript = source and (record.key or "").startswith(f"{source}:")
    return not is_from_transcript and not (isinstance(record, Episode) and precedent.role)


# Duplicates. A doubtful pair is kept apart.


class Merge(NamedTuple):
    survivor: StoredMessage
    copies: list[StoredMessage]


class DuplicateGroups:
    """Collects messages that say the same."""

    def __init__(self) -> None:
        self._by_wording: dict[bytes, StoredMessage] = {}
        self._by_id: dict[str, list[StoredMessage]] = {}

    def know(self, message: StoredMessage, duplicate_key: bytes) -> None:
        """Offers a stored message as a twin. Of several, the latest is the one with room."""
        known = self._by_wording.get(duplicate_key)
        if known is None or known.at < message.at:
            self._by_wording[duplicate_key] = message

    def twin(self, duplicate_key: bytes | None) -> StoredMessage | None:
        return self._by_wording.get(duplicate_key) if duplicate_key else None

    def can_join(self, message: StoredMessage, match: StoredMessage) -> bool:
        group = self._by_id.get(match.id, [match])
        return (
            message.id != match.id
            and is_mergeable(message)
            and is_mergeable(match)
            and sum(1 + len(member.sources) for member in group) < _MAX_GROUP
            and same_details(message.text, match.text)
        )

    def add(
        self, message: StoredMessage, duplicate_key: bytes, match: StoredMessage | None
    ) -> None:
        self._by_wording[duplicate_key] = message
        if match:
            group = self._by_id.setdefault(match.id, [match])
            group.append(message)
            self._by_id[message.id] = group

    def take_merges(self) -> list[Merge]:
        """The groups formed since the last call. The latest message of each survives."""
        groups = {group[0].id: group for group in self._by_id.values()}.values()
        ordered = (sorted(group, key=lambda message: message.at) for group in groups)
        merges = [Merge(group[-1], group[:-1]) for group in ordered]
        self._by_id.clear()
        return merges


def is_mergeable(message: StoredMessage) -> bool:
    return message.status in SERVED_STATUSES and not message.pinned and message.fidelity == 0


def _duplicate_key(message: StoredMessage, precedent: Precedent) -> bytes | None:
    """Equal for messages that differ only in case, punctuation and filler words.

    `None` for a turn such as "yes" that means something only after the one before it.
    """
    if message.session and (precedent.asks or len(terms(message.text[:200])) < 2):
        return None
    encoded = msgspec.json.encode(
        (_plain_words(message.text), _labels_and_days(message)), order="sorted"
    )
    return hashlib.blake2b(encoded, digest_size=12).digest()


def _restates(later: StoredMessage, earlier: StoredMessage) -> bool:
    """Whether `later` holds every word of `earlier`, in order, and few others."""
    short, full = _plain_words(earlier.text), _plain_words(later.text)
    return (
        earlier.at <= later.at
        and len(full) <= 1.5 * len(short)
        and _is_subsequence(short, full)
        and _labels_and_days(earlier) == _labels_and_days(later)
    )


def _plain_words(text: str) -> list[str]:
    # Case is kept in anything but a plain word: it can matter in a path or an identifier.
    folded = (w.casefold() if w.isalpha() else w for w in _SENTENCE_MARKS.sub("", text).split())
    return [word for word in folded if word not in _FILLERS]


def _labels_and_days(message: StoredMessage) -> tuple[object, ...]:
    """What recall can filter or show, with the days that "yesterday" and its kin stand for."""
    days = [(found.first, found.last) for found in find_dates(message.text, message.at)]
    return message.speaker, message.role, message.domain, message.agent, message.metadata, days


def _is_subsequence(short: Sequence[str], full: Sequence[str]) -> bool:
    remaining = iter(full)
    return all(word in remaining for word in short)
