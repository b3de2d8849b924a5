"""Judges new messages and episodes, one after another, without writing anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from wellworn.facts import graph
from wellworn.records import Record, StoredMessage
from wellworn.settings import Settings
from wellworn.sleep import fidelity, importance, merging, quarantine, window
from wellworn.sleep.importance import Circumstances
from wellworn.store import records, traces
from wellworn.store import sleep as rows
from wellworn.store.sleep import Precedent
from wellworn.store.traces import Trace
from wellworn.store.transaction import Transaction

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
    encoding: window.Encoding
    precedent: Precedent
    salience: float
    wording: bytes | None


class Appraiser:
    """Each record that it appraises becomes part of what the next is compared with."""

    def __init__(self, tx: Transaction, settings: Settings, now: datetime) -> None:
        self._settings, self._now = settings, now
        self.groups = merging.Groups()
        self.window = window.Window(window.stored_width(tx))
        latest = rows.latest_consolidated(tx, window.SIZE)
        passages = rows.indexed(tx, [seq for seq, _, _ in latest])
        for seq, record_id, worth in latest:
            self.window.add(record_id, window.encode(passages[seq], self.window.width), worth)

    def appraise(self, tx: Transaction, batch: Mapping[int, Record]) -> list[Appraisal]:
        """`batch` is by `seq`, in order of arrival."""
        arrivals = self._arrivals(tx, batch)
        twins = traces.with_wording(tx, {a.wording for a in arrivals if a.wording})
        arriving = {record.id for record in batch.values()}
        for record in records.by_id(tx, twins.keys() - arriving).values():
            if isinstance(record, StoredMessage):
                self.groups.know(record, twins[record.id])
        return [self._appraise(tx, arrival) for arrival in arrivals]

    def _arrivals(self, tx: Transaction, batch: Mapping[int, Record]) -> list[_Arrival]:
        ids = [record.id for record in batch.values()]
        earlier, salience = traces.get(tx, ids), graph.salience(tx, ids)
        passages = rows.indexed(tx, batch.keys())
        arrivals = []
        for seq, record in batch.items():
            precedent = rows.precedent(tx, record.session, seq) if record.session else Precedent()
            said = merging.wording(record, precedent) if isinstance(record, StoredMessage) else None
            encoding = window.encode(passages[seq], self.window.width)
            known = (earlier.get(record.id), encoding, precedent, salience.get(record.id, 0.0))
            arrivals.append(_Arrival(record, *known, said))
        return arrivals

    def _appraise(self, tx: Transaction, arrival: _Arrival) -> Appraisal:
        record, settings = arrival.record, self._settings
        comparison = self.window.compare(arrival.encoding)
        known = Circumstances(comparison, arrival.precedent, arrival.salience)
        factors = importance.factors(record, known, settings, self._now)
        appraisal = Appraisal(record, self._trace(tx, arrival, factors), factors)
        twin = self.groups.twin(arrival.wording)
        appraisal.anomaly = quarantine.anomaly(record, arrival.precedent, twin, settings, self._now)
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
        weights = importance.weights_for(record, self._settings)
        base = importance.weighted(factors, weights) if stated is None else stated
        versions = records.history(tx, record) if record.version > 1 else [record]
        tokens = sum(map(fidelity.size, versions))
        trace = Trace(
            record.id, record.version, "retained", base, int(stated is not None), 0.0, tokens
        )
        trace.importance = importance.with_outcomes(record, trace)
        return trace

    def _merge(
        self, tx: Transaction, arrival: _Arrival, trace: Trace, comparison: window.Comparison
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
            trace.importance = importance.with_outcomes(message, trace)
        trace.wording = arrival.wording
        self.groups.add(replace(message, importance=trace.importance), arrival.wording, match)
        return match is not None

    def _restated(
        self, tx: Transaction, message: StoredMessage, comparison: window.Comparison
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
