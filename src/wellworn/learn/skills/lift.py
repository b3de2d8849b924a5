"""`lift`: whether a record causes success, by outcomes when it was served and when withheld."""

import math
from dataclasses import replace
from typing import Literal

from wellworn.api.reads import MeasureLift
from wellworn.api.results import Change
from wellworn.base.checks import checked_name
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.learn.skills import approval
from wellworn.learn.skills.serving import all_skills
from wellworn.records import Lift
from wellworn.store import learning, records, scopes
from wellworn.store.learning import Arm
from wellworn.store.transaction import Transaction

_ERROR_RATE = 0.05
_LIKELY_LIFT = 0.3
"""The interval is tightest, for the evidence spent, around lifts of this size."""
_RETIRED = "skills.retired_for_harm"


def measure(scope: Scope, request: MeasureLift) -> Lift:
    """A skill's or a fact's lift, in whichever readable scope holds it."""
    record_id = checked_name(request.id, "id")
    is_ongoing = scope.settings.holdout_rate > 0
    for holder in scope.readable:
        with holder.read() as tx:
            if record := records.get(tx, record_id):
                if record.kind not in ("skill", "fact"):
                    raise InvalidInput(f"{record_id} is never withheld. Ask of a skill or a fact.")
                return _estimate(record_id, *learning.arms(tx, record_id, is_ongoing))
    raise NotFound(f"This scope has no skill or fact {record_id!r}.")


def _estimate(record_id: str, served: Arm, withheld: Arm) -> Lift:
    """Robbins's normal-mixture confidence sequence, on Agresti and Caffo's variance.

    Every sleep looks at the lift again. An ordinary interval would sooner or later exclude 0 by
    chance, and retire a harmless skill.
    """
    lift = Lift(id=record_id, served=served.trials, withheld=withheld.trials)
    if not served.trials or not withheld.trials:
        return lift
    means = [(arm.total + 1) / (arm.trials + 2) for arm in (served, withheld)]
    sizes = [arm.trials + 2 for arm in (served, withheld)]
    variance = sum(mean * (1 - mean) / size for mean, size in zip(means, sizes, strict=True))
    spread = 1 + _LIKELY_LIFT**2 / variance
    margin = math.sqrt(variance * spread / (spread - 1) * math.log(spread / _ERROR_RATE**2))
    low, high = means[0] - means[1] - margin, means[0] - means[1] + margin
    verdict: Literal["helps", "harms", "unknown"] = "unknown"
    if low > 0:
        verdict = "helps"
    elif high < 0:
        verdict = "harms"
    difference = served.total / served.trials - withheld.total / withheld.trials
    return replace(lift, estimate=difference, low=max(low, -1), high=min(high, 1), verdict=verdict)


def retire_harmful(scope: Scope, *, dry_run: bool) -> list[Change]:
    """Retires the skills whose lift is below zero. One that someone restores then stays."""
    with scope.read() as tx:
        harmful = _harmful(scope, tx)
    if harmful and not dry_run:
        with scope.write() as w:
            harmful = _harmful(scope, w.tx)
            for record in records.by_id(w.tx, [lift.id for lift in harmful]).values():
                w.amend(approval.with_status(record, "retired"))
            scopes.put_state(
                w.tx, _RETIRED, [*scopes.get_state(w.tx, _RETIRED, []), *(h.id for h in harmful)]
            )
    return [Change("retired", lift.id, _harm(lift), "skill") for lift in harmful]


def _harmful(scope: Scope, tx: Transaction) -> list[Lift]:
    spared = scopes.get_state(tx, _RETIRED, [])
    is_ongoing = scope.settings_in(tx).holdout_rate > 0
    lifts = (
        _estimate(skill.id, *learning.arms(tx, skill.id, is_ongoing))
        for skill in all_skills(tx)
        if skill.status == "active" and skill.used and not skill.pinned and skill.id not in spared
    )
    return [lift for lift in lifts if lift.verdict == "harms"]


def _harm(lift: Lift) -> str:
    return (
        f"it lowers outcomes: lift {lift.estimate:+.2f} ({lift.low:+.2f} to {lift.high:+.2f}) over "
        f"{lift.served} tasks served and {lift.withheld} withheld"
    )
