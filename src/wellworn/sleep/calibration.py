"""Derives similarity thresholds and importance weights for an embedder.

It reads only the synthetic, model-labelled corpus beside this file, so no benchmark can leak in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from importlib.resources import files
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from wellworn.api.writes import Remember
from wellworn.base.values import Value
from wellworn.engine.scope import Scope
from wellworn.records import Message, Record
from wellworn.settings import Factor
from wellworn.sleep.appraisal import Appraiser
from wellworn.sleep.importance import encode, stored_width
from wellworn.store import records, sleep
from wellworn.store.transaction import Transaction
from wellworn.write.remember import remember


@dataclass(frozen=True, kw_only=True)
class Calibration(Value):
    """The result of `calibrate`: thresholds and weights for `sleep` that suit an embedder."""

    turns: int
    duplicate_similarity: float
    """The 99th percentile over all pairs of turns."""
    cluster_similarity: float
    """The 95th percentile over pairs within a session."""
    interference_similarity: float
    """The 90th percentile over pairs within a session."""
    auc: dict[str, float]
    """How well each factor alone tells a needed turn from the rest; 0.5 is chance."""
    importance_weights: dict[str, float]
    """Each factor's share of the total AUC above chance."""

    def settings(self) -> dict[str, Any]:
        """The keywords for `configure`."""
        return {name: value for name, value in vars(self).items() if name not in ("turns", "auc")}


def calibrate(scratch: Scope) -> Calibration:
    """`scratch` is an empty scope, opened with the embedder in question. The corpus goes in it."""
    remember(scratch, Remember(corpus()))
    with scratch.read() as tx:
        turns = dict(sorted(records.by_seq(tx, sleep.unsettled(tx, 0)).items()))
        thresholds = _thresholds(tx, turns)
        settings = scratch.settings_in(tx).updated({**thresholds, "quarantine_ttl": timedelta()})
        end = max(turn.at for turn in turns.values())
        appraisals = Appraiser(tx, settings, end).appraise(tx, turns)
    is_needed = np.array([appraisal.record.metadata["needed"] for appraisal in appraisals])
    auc = {
        factor: _roc_auc([a.factors[factor] for a in appraisals], is_needed)
        for factor in get_args(Factor)
    }
    return Calibration(
        turns=len(turns),
        auc={factor: round(area, 3) for factor, area in auc.items()},
        importance_weights=_excess_weights(auc),
        **thresholds,
    )


def corpus() -> Iterator[Message]:
    day = None
    for line in files(__package__).joinpath("corpus.txt").read_text("utf-8").splitlines():
        mark, _, rest = line.partition(" ")
        if mark == "@":
            day = rest
        elif mark in ("+", "-"):
            name, _, text = rest.partition(": ")
            role = "assistant" if name == "assistant" else "user"
            speaker = None if name == role else name
            metadata = {"needed": mark == "+"}
            yield Message(text, speaker=speaker, role=role, at=day, session=day, metadata=metadata)


def _roc_auc(scores: Sequence[float], is_positive: NDArray[np.bool_]) -> float:
    """The chance that a positive outscores a negative, a tie counting half."""
    values = np.array(scores)
    signs = np.sign(values[is_positive, None] - values[~is_positive])
    return float(signs.mean() + 1) / 2


def _excess_weights(auc: dict[str, float]) -> dict[str, float]:
    """A factor that does no better than chance gets no weight."""
    excess = {factor: area - 0.5 for factor, area in auc.items() if area > 0.5}
    return {factor: round(share / sum(excess.values()), 3) for factor, share in excess.items()}


def _thresholds(tx: Transaction, turns: dict[int, Record]) -> dict[str, float]:
    passages, width = sleep.current_passages(tx, turns.keys()), stored_width(tx)
    vectors = np.array([encode(passages[seq], width).vector for seq in turns])
    sessions = np.array([turn.session for turn in turns.values()])
    first, second = np.triu_indices(len(turns), k=1)
    everywhere = (vectors @ vectors.T)[first, second].clip(0, 1)
    within = everywhere[sessions[first] == sessions[second]]
    return {
        "duplicate_similarity": round(float(np.percentile(everywhere, 99)), 3),
        "cluster_similarity": round(float(np.percentile(within, 95)), 3),
        "interference_similarity": round(float(np.percentile(within, 90)), 3),
    }
