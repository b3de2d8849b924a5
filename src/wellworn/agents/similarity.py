"""How like a new task each past one is, by its wording and its features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wellworn.agents.evidence import Floats
from wellworn.agents.history import Past
from wellworn.index.arrays import Scores
from wellworn.index.scope_index import ScopeIndex
from wellworn.records.reflection import is_missing, is_number
from wellworn.store import agents
from wellworn.store.transaction import Transaction

_COMPARED_BY_FEATURES = 600  # Over all candidates, since each case is read from the store.
_FEWEST_COMPARED = 30


def by_wording(
    index: ScopeIndex, pasts: Sequence[Past], task: str, vector: Scores | None
) -> Floats:
    """One value for each result of each past in turn."""
    wanted = np.concatenate([past.seq for past in pasts])
    return index.likeness(wanted, task, vector).astype(np.float64)


def by_features(tx: Transaction, pasts: Sequence[Past], features: Mapping[str, Any]) -> Floats:
    """As `by_wording`, centred on 0, which is also what older cases get."""
    each = max(_FEWEST_COMPARED, _COMPARED_BY_FEATURES // len(pasts))
    seqs = np.concatenate([past.seq for past in pasts])
    compared = np.flatnonzero(
        np.concatenate([past.same & (past.same.cumsum() <= each) for past in pasts])
    )
    found = {t.seq: t.features for t in agents.trials_of(tx, np.unique(seqs[compared]).tolist())}
    cases = [found.get(seq, {}) for seq in seqs[compared].tolist()]
    likeness = np.zeros(len(seqs))
    if cases:
        shares = np.mean(
            [
                _agreement(value, [case.get(name) for case in cases])
                for name, value in features.items()
            ],
            axis=0,
        )
        likeness[compared] = shares - shares.mean()
    return likeness


def _agreement(value: Any, others: Sequence[Any]) -> list[float]:
    """Numbers by their distance within the range, lists by overlap, the rest by equality."""
    if is_missing(value):
        return [float(is_missing(other)) for other in others]
    if is_number(value):
        numbers = [value, *filter(is_number, others)]
        spread = (max(numbers) - min(numbers)) or 1
        return [1 - abs(other - value) / spread if is_number(other) else 0.0 for other in others]
    if isinstance(value, list):
        own = set(map(str, value))
        sets = (set(map(str, other)) if isinstance(other, list) else set() for other in others)
        return [len(own & other) / len(own | other) for other in sets]
    return [float(other == value) for other in others]
