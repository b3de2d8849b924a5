"""What a scope has spent on its language model."""

from collections import Counter
from collections.abc import Mapping

from wellworn.results import ModelUsage
from wellworn.store import state
from wellworn.store.transaction import Transaction

_NAME = "model usage"


def totals(tx: Transaction) -> ModelUsage:
    return ModelUsage.from_dict(state.get(tx, _NAME, {}))


def add(tx: Transaction, counts: Mapping[str, int]) -> None:
    # A scope that was erased during the call must not come back for the sake of a counter.
    if tx.value("SELECT name FROM scopes WHERE id = :scope") is not None:
        state.put(tx, _NAME, Counter(state.get(tx, _NAME, {})) + Counter(counts))
