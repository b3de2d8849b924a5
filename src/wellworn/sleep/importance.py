"""A record's importance: a weighted sum of factors, each from 0 to 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from wellworn.core import lifecycle
from wellworn.records import Episode, Record, StoredMessage
from wellworn.settings import Settings
from wellworn.settings.sleep import Factor
from wellworn.sleep.window import Comparison
from wellworn.sleep.wording import read_signs
from wellworn.store.sleep import Precedent
from wellworn.store.traces import Trace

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


def factors(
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
