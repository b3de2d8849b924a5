"""How a record changes with time: pure formulas, shared by sleep and recall.

The constants are those of Kerestecioglu et al. 2026, "Human-Inspired Memory Architecture for LLM
Agents" (arXiv:2605.08538).
"""

import math
from datetime import datetime, timedelta

from wellworn.records import Record
from wellworn.settings import Settings

DECAY_RATE = 0.001
"""Per hour: a half-life of 693 hours."""
SLOWEST_DECAY_RATE = DECAY_RATE / 100
"""For a scope in which age says nothing about need."""

MATURATION_HOURS = 168.0
_MATURATION_SLOPE_HOURS = 48.0
_RETRIEVAL_THRESHOLD = 0.5


def hours_between(earlier: datetime, later: datetime) -> float:
    return max((later - earlier) / timedelta(hours=1), 0.0)


def decayed(importance: float, hours: float, rate: float = DECAY_RATE) -> float:
    return importance * math.exp(-rate * hours)


def activation(hours: float) -> float:
    """How far a gist has matured, `hours` after its promotion."""
    return 1 / (1 + math.exp((MATURATION_HOURS - max(hours, 0.0)) / _MATURATION_SLOPE_HOURS))


def reinforced(importance: float, used: int, helped: float) -> float:
    """Importance after outcomes: moved towards 1 by successes, and towards 0 by failures."""
    verdict = 2 * (helped + 1) / (used + 2) - 1
    room = 1 - importance if verdict > 0 else importance
    return importance + verdict * room


def is_hot(at: datetime, now: datetime, settings: Settings) -> bool:
    """Whether a turn of the session under way still belongs to the hot tier."""
    return now - at <= settings.hot_ttl


def is_silent(promoted: datetime | None, now: datetime) -> bool:
    """Whether a gist made at `promoted` is still too young to be served."""
    return promoted is not None and activation(hours_between(promoted, now)) < _RETRIEVAL_THRESHOLD


def priming(record: Record, now: datetime) -> float:
    """From 0 to 1: how much a record's gist lifts it in recall, even while the gist is silent."""
    return activation(hours_between(record.promoted, now)) if record.promoted else 0.0


def mature_gist(record: Record, now: datetime) -> str | None:
    """The gist that may stand in for a record that a context has no room for."""
    return None if is_silent(record.promoted, now) else record.gist


def decay_rate(settings: Settings, cadence: float = 0.0) -> float:
    """`cadence`, from 0 to 1, is how much of a scope's activity returns to earlier sessions."""
    if settings.decay_rate is not None:
        return settings.decay_rate
    if settings.policy == "paper":
        return DECAY_RATE
    return max(SLOWEST_DECAY_RATE, DECAY_RATE * cadence)


def has_faded(record: Record, now: datetime, settings: Settings) -> bool:
    """Whether recall should skip a record. What was pinned or promoted never fades."""
    if not settings.is_lossy or record.kind not in ("message", "episode"):
        return False
    if record.importance is None or record.pinned or record.promoted:
        return False
    hours = hours_between(record.recorded, now)
    return decayed(record.importance, hours, decay_rate(settings)) < settings.fade_threshold
