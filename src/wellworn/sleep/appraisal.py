"""Judges new messages and episodes, one after another, without writing anything."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from wellworn.engine import lifecycle
from wellworn.facts import graph
from wellworn.records import Episode, Record, StoredMessage
from wellworn.settings import Factor, Settings
from wellworn.sleep import fidelity, merging
from wellworn.sleep.fidelity import read_signs, saturated
from wellworn.store import records, sleep
from wellworn.store.schema import EmbedderMark
from wellworn.store.sleep import Indexed, Precedent, Trace
from wellworn.store.transaction import Transaction

# The records that a new one is compared with.
#
# They are the latest thousand, not the whole scope, so that sleep's time follows what is new.

SIZE = 1_000

_TERM_VECTOR_WIDTH = 1_024
_TURN_TERMS = 30


@dataclass(frozen=True)
class Encoding:
    """A record's meaning and terms, read from the passages that are already stored."""

    terms: frozenset[int]
    vector: NDArray[np.float32]


@dataclass(frozen=True)
class Comparison:
    """A new record beside the ones before it."""

    ids: Sequence[str]
    similarities: NDArray[np.float32]
    novelty: float
    """From 0 to 1: how many of its terms are new or rare."""

    def at_least(self, similarity: float) -> dict[str, float]:
        places = np.flatnonzero(self.similarities >= similarity)
        return {self.ids[place]: float(self.similarities[place]) for place in places.tolist()}


def stored_width(tx: Transaction) -> int:
    """The width of the store's vectors, or 0 if it has none."""
    return EmbedderMark.from_json(tx.embedder).width if tx.embedder else 0


def encode(passages: Sequence[Indexed], width: int) -> Encoding:
    """In a store without vectors, terms are compared in their place."""
    hashes = np.frombuffer(b"".join(passage.terms for passage in passages), "<u4")
    if width:
        stored = b"".join(passage.vector or b"" for passage in passages)
        vector = np.frombuffer(stored, np.int8).reshape(-1, width).sum(axis=0, dtype=np.float32)
    else:
        vector = np.zeros(_TERM_VECTOR_WIDTH, np.float32)
        vector[hashes % _TERM_VECTOR_WIDTH] = np.where(hashes >> 31, 1, -1)
    return Encoding(frozenset(hashes.tolist()), vector / max(float(vector @ vector) ** 0.5, 1e-9))


class Window:
    """A ring of the latest consolidated records."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._vectors = np.zeros((SIZE, width or _TERM_VECTOR_WIDTH), np.float32)
        self._ids: list[str] = []
        self._entries: deque[tuple[frozenset[int], float]] = deque()
        self._term_counts: Counter[int] = Counter()
        self._added = 0

    @property
    def importances(self) -> list[float]:
        return [importance for _, importance in self._entries]

    def compare(self, encoding: Encoding) -> Comparison:
        """The result holds until the next `add`."""
        rarity = sum(1 / (1 + self._term_counts.get(term, 0)) for term in encoding.terms)
        density = rarity * _TURN_TERMS / max(len(encoding.terms), _TURN_TERMS)
        similarities = self._vectors[: len(self._ids)] @ encoding.vector
        return Comparison(self._ids, similarities, saturated(density, half=5))

    def add(self, record_id: str, encoding: Encoding, importance: float) -> None:
        if len(self._entries) == SIZE:
            self._term_counts.subtract(self._entries.popleft()[0])
        place = self._added % SIZE
        self._ids[place : place + 1] = [record_id]
        self._vectors[place] = encoding.vector
        self._entries.append((encoding.terms, importance))
        self._term_counts.update(encoding.terms)
        self._added += 1


# Judges new messages and episodes, one after another, without writing anything.

# How much of their similarity an older record loses to a newer one, and a newer to an older.
RETROACTIVE, PROACTIVE = 0.6, 0.4


@dataclass
class Appraisal:
    record: Record
    trace: Trace
    factors: dict[str, float]
    anomaly: str | None = None
    disturbs: dict[str, float] = field(default_factory=dict)
    """The interference that it causes in earlier records, by id."""


@dataclass(frozen=True)
class _Arrival:
    """A new record, with what the store knows of it."""

    record: Record
    earlier_trace: Trace | None
    encoding: Encoding
    precedent: Precedent
    salience: float
    wording: bytes | None


class Appraiser:
    """Each record that it appraises becomes part of what the next is compared with."""

    def __init__(self, tx: Transaction, settings: Settings, now: datetime) -> None:
        self._settings, self._now = settings, now
        self.groups = merging.Groups()
        self.window = Window(stored_width(tx))
        latest = sleep.latest_consolidated(tx, SIZE)
        passages = sleep.indexed(tx, [seq for seq, _, _ in latest])
        for seq, record_id, worth in latest:
            self.window.add(record_id, encode(passages[seq], self.window.width), worth)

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
        earlier, salience = sleep.get(tx, ids), graph.salience(tx, ids)
        passages = sleep.indexed(tx, batch.keys())
        arrivals = []
        for seq, record in batch.items():
            precedent = sleep.precedent(tx, record.session, seq) if record.session else Precedent()
            said = merging.wording(record, precedent) if isinstance(record, StoredMessage) else None
            encoding = encode(passages[seq], self.window.width)
            known = (earlier.get(record.id), encoding, precedent, salience.get(record.id, 0.0))
            arrivals.append(_Arrival(record, *known, said))
        return arrivals

    def _appraise(self, tx: Transaction, arrival: _Arrival) -> Appraisal:
        record, settings = arrival.record, self._settings
        comparison = self.window.compare(arrival.encoding)
        known = Circumstances(comparison, arrival.precedent, arrival.salience)
        factors = importance_factors(record, known, settings, self._now)
        appraisal = Appraisal(record, self._trace(tx, arrival, factors), factors)
        twin = self.groups.twin(arrival.wording)
        appraisal.anomaly = anomaly(record, arrival.precedent, twin, settings, self._now)
        if appraisal.anomaly:
            appraisal.trace.verdict = "quarantined"
        elif not self._merge(tx, arrival, appraisal.trace, comparison):
            overlaps = comparison.at_least(settings.interference_similarity)
            appraisal.trace.interference = PROACTIVE * sum(overlaps.values())
            appraisal.disturbs = {id_: RETROACTIVE * overlap for id_, overlap in overlaps.items()}
            self.window.add(record.id, arrival.encoding, appraisal.trace.importance)
        return appraisal

    def _trace(self, tx: Transaction, arrival: _Arrival, factors: dict[str, float]) -> Trace:
        record = arrival.record
        stated = _stated_importance(record, arrival.earlier_trace)
        weights = weights_for(record, self._settings)
        base = weighted(factors, weights) if stated is None else stated
        versions = records.history(tx, record) if record.version > 1 else [record]
        tokens = sum(map(fidelity.size, versions))
        trace = Trace(
            record.id, record.version, "retained", base, int(stated is not None), 0.0, tokens
        )
        trace.importance = with_outcomes(record, trace)
        return trace

    def _merge(
        self, tx: Transaction, arrival: _Arrival, trace: Trace, comparison: Comparison
    ) -> bool:
        """Whether the record joined a group of duplicates."""
        message = arrival.record
        if arrival.wording is None or not isinstance(message, StoredMessage):
            return False
        match = self.groups.twin(arrival.wording) or self._restated(tx, message, comparison)
        if match and not self.groups.can_join(message, match):
            match = None
        if match:  # A repeat is never surprising, but it matters as much as it did at first.
            trace.base = max(trace.base, match.importance or 0.0)
            trace.importance = with_outcomes(message, trace)
        trace.wording = arrival.wording
        self.groups.add(replace(message, importance=trace.importance), arrival.wording, match)
        return match is not None

    def _restated(
        self, tx: Transaction, message: StoredMessage, comparison: Comparison
    ) -> StoredMessage | None:
        """An earlier message that this one repeats and adds to. Only a lossy policy looks."""
        close = comparison.at_least(self._settings.duplicate_similarity)
        if not close or not self._settings.is_lossy:
            return None
        nearest = records.get(tx, max(close, key=close.__getitem__))
        if isinstance(nearest, StoredMessage) and merging.restates(message, nearest):
            return nearest
        return None


def _stated_importance(record: Record, earlier: Trace | None) -> float | None:
    """The importance that the caller gave, as opposed to one that an earlier sleep wrote."""
    if record.kind != "episode":
        return None
    if earlier is None or record.importance != earlier.importance:
        return record.importance
    return earlier.base if earlier.stated else None


# Temporal validation: a live event that looks wrong waits before it is consolidated.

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


# A record's importance: a weighted sum of factors, each from 0 to 1.

PAPER_WEIGHTS: dict[Factor, float] = {
    "recency": 0.25,
    "frequency": 0.25,
    "surprise": 0.20,
    "salience": 0.15,
    "outcome": 0.15,
}
CALIBRATED_WEIGHTS: dict[Factor, float] = {
    "frequency": 0.027,
    "surprise": 0.031,
    "salience": 0.077,
    "length": 0.116,
    "position": 0.051,
    "novelty": 0.108,
    "answer": 0.033,
    "firsthand": 0.029,
    "details": 0.13,
    "dated": 0.104,
    "personal": 0.119,
    "past": 0.092,
    "telling": 0.083,
}
"""What `wellworn calibrate` finds for the default embedder."""

_LESSON_WORTH = 0.8


@dataclass(frozen=True)
class Circumstances:
    """What is known of a record besides its own fields."""

    comparison: Comparison
    precedent: Precedent
    salience: float


def importance_factors(
    record: Record, known: Circumstances, settings: Settings, now: datetime
) -> dict[str, float]:
    """`outcome` is 0 here: outcomes can arrive or change later, so `with_outcomes` adds them."""
    comparison = known.comparison
    signs = read_signs(record.search_text)
    return {
        "recency": lifecycle.decayed(1.0, lifecycle.hours_between(record.at, now)),
        "frequency": 1 / (1 + len(comparison.at_least(settings.cluster_similarity))),
        "surprise": 1 - min(float(comparison.similarities.max(initial=0.0)), 1.0),
        "salience": known.salience,
        "outcome": 0.0,
        "position": 4 / (4 + known.precedent.turns),
        "novelty": comparison.novelty,
        "answer": float(known.precedent.asks),
        "firsthand": float(isinstance(record, StoredMessage) and record.role == "user"),
        **signs._asdict(),
    }


def weights_for(record: Record, settings: Settings) -> Mapping[Factor, float]:
    """The calibrated factors describe conversation, so episodes keep the published five."""
    if isinstance(record, Episode):
        return PAPER_WEIGHTS
    usual = PAPER_WEIGHTS if settings.policy == "paper" else CALIBRATED_WEIGHTS
    return settings.importance_weights or usual


def weighted(values: Mapping[str, float], weights: Mapping[Factor, float]) -> float:
    total = sum(weights.values())
    return sum(weight * values[name] for name, weight in weights.items()) / total if total else 0.0


def with_outcomes(record: Record, trace: Trace) -> float:
    """Importance with an episode's own outcome, and those of the tasks it was served to."""
    importance = trace.base
    if isinstance(record, Episode) and not trace.stated:
        outcome = max(record.outcome or 0.0, _LESSON_WORTH if record.lesson else 0.0)
        importance += PAPER_WEIGHTS["outcome"] * outcome
    return round(lifecycle.reinforced(importance, record.used, record.helped), 6)
