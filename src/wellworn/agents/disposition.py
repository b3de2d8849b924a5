"""An agent's leaning among eight cognitive functions, and how its outcomes shift it.

The weights and transitions are those of the Jungian Personality Adaptation Framework as CaseHub
implements it. Everything here is a pure function.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from wellworn.api.agents import Disposition, Transition, TransitionKind
from wellworn.base.values import Value
from wellworn.settings.agents import Function

FUNCTIONS: tuple[Function, ...] = get_args(Function)

_DOMINANT, _AUXILIARY, _OTHER = 0.35, 0.20, 0.075
_ACTIVATION = 0.06
_OVER_REINFORCED = 0.50
_SWAP_MARGIN = 0.03
_ROUNDING = 1e-9

Demand = Mapping[Function, float]


@dataclass(frozen=True)
class Leaning(Value):
    """The state that a disposition is read from."""

    dominant: Function
    auxiliary: Function
    base: dict[Function, float]
    activations: dict[Function, int] = field(default_factory=dict)

    @classmethod
    def declared(cls, dominant: Function, auxiliary: Function) -> "Leaning":
        base = dict.fromkeys(FUNCTIONS, _OTHER) | {dominant: _DOMINANT, auxiliary: _AUXILIARY}
        return cls(dominant, auxiliary, base)

    @property
    def pair(self) -> tuple[Function, Function]:
        return self.dominant, self.auxiliary

    @property
    def effective(self) -> dict[Function, float]:
        raw = {f: self.base[f] + _ACTIVATION * self.activations.get(f, 0) for f in FUNCTIONS}
        total = sum(raw.values())
        return {function: weight / total for function, weight in raw.items()}


def after_task(
    leaning: Leaning, demand: Demand, succeeded: bool
) -> tuple[Leaning, TransitionKind | None]:
    """The state after one outcome, and the transition that it caused, if any."""
    function = _activated(leaning, demand, succeeded)
    if function is None:
        return leaning, None
    activations = leaning.activations | {function: leaning.activations.get(function, 0) + 1}
    return _probe(Leaning(*leaning.pair, leaning.base, activations))


def fit(leaning: Leaning, demand: Demand) -> float:
    """The cosine of the demand and the effective weights, less that of an even disposition."""
    length = math.hypot(*demand.values())
    if not length:
        return 0.0
    weights = leaning.effective
    own = sum(weights[f] * share for f, share in demand.items()) / math.hypot(*weights.values())
    return (own - sum(demand.values()) / math.sqrt(len(FUNCTIONS))) / length


def reading(leaning: Leaning, transitions: tuple[Transition, ...]) -> Disposition:
    effective = leaning.effective
    is_over_reinforced = _reaches(effective[leaning.dominant], _OVER_REINFORCED)
    return Disposition(
        *leaning.pair,
        base=leaning.base,
        activations=leaning.activations,
        effective={function: round(weight, 4) for function, weight in effective.items()},
        drift=round(math.hypot(*(effective[f] - leaning.base[f] for f in FUNCTIONS)), 4),
        status=(
            "over-reinforced"
            if is_over_reinforced
            else ("drifted" if leaning.activations else "aligned")
        ),
        transitions=transitions,
    )


def _activated(leaning: Leaning, demand: Demand, succeeded: bool) -> Function | None:
    """Success reinforces a leading function; anything else calls on one that was missing."""
    if succeeded:
        return max(leaning.pair, key=lambda f: demand.get(f, 0.0)) if demand else None
    missing = [f for f in FUNCTIONS if f not in leaning.pair and demand.get(f)]
    return max(missing, key=demand.__getitem__, default=None)


def _probe(leaning: Leaning) -> tuple[Leaning, TransitionKind | None]:
    """The first rule that matches decides."""
    weights, base = leaning.effective, leaning.base
    dominant, auxiliary = leaning.pair
    if _reaches(weights[dominant], _OVER_REINFORCED):
        return leaning, None
    if _reaches(weights[auxiliary], weights[dominant] + _SWAP_MARGIN):
        return Leaning.declared(auxiliary, dominant), "swap"
    others = [function for function in FUNCTIONS if function not in leaning.pair]
    if (shadow := _shadow(dominant)) in others and _reaches(weights[shadow], base[dominant]):
        return Leaning.declared(shadow, auxiliary), "dominant replacement"
    if (shadow := _shadow(auxiliary)) in others and _reaches(weights[shadow], base[auxiliary]):
        return Leaning.declared(dominant, shadow), "auxiliary replacement"
    risen = max(others, key=weights.__getitem__)
    if _reaches(weights[risen], base[dominant]):
        second = max((f for f in FUNCTIONS if f != risen), key=weights.__getitem__)
        return Leaning.declared(risen, second), "reorganisation"
    return leaning, None


def _shadow(function: Function) -> Function:
    """The same function with the other attitude: Ti and Te, and so on."""
    return next(other for other in FUNCTIONS if other != function and other[0] == function[0])


def _reaches(weight: float, bar: float) -> bool:
    return weight >= bar - _ROUNDING
