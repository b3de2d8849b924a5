"""Agents' results, kept in memory for routing and caught up from the change log."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.history import RESULT, Past
from wellworn.store import agents, changes
from wellworn.store.database import Row
from wellworn.store.transaction import Transaction

_SCOPES_KEPT = 32
_RESULTS_KEPT = 20_000  # Of each agent, the newest.
_PASTS_KEPT = 16
_CHANGES_TO_RELOAD = 2_000


@dataclass
class _Account:
    """One agent's results, newest first."""

    results: NDArray[np.void]
    pasts: dict[tuple[int, int], Past] = field(default_factory=dict)

    def past(self, capability: int, domain: int) -> Past:
        if (capability, domain) not in self.pasts:
            if len(self.pasts) >= _PASTS_KEPT:
                del self.pasts[next(iter(self.pasts))]
            self.pasts[capability, domain] = Past.of(self.results, capability, domain)
        return self.pasts[capability, domain]


class _Ledger:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._revision = 0
        self._accounts: dict[str, _Account] = {}
        self._labels = {"": 0}

    def pasts(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[Past]:
        self._catch_up(tx)
        for name in names:
            if name not in self._accounts:
                self._accounts[name] = _Account(
                    self._array(agents.results(tx, name, _RESULTS_KEPT))
                )
        labels = [self._labels.get(label, -1) for label in (capability, domain)]
        return [self._accounts[name].past(*labels) for name in names]

    def _catch_up(self, tx: Transaction) -> None:
        if tx.revision == self._revision:
            return
        news = changes.since(tx, self._revision) if self._accounts else None
        self._revision = tx.revision
        if news is None or news.removed or len(news.changed) > _CHANGES_TO_RELOAD:
            self._accounts, self._labels = {}, {"": 0}
            return
        fresh = defaultdict(list)
        for name, *row in agents.results_of(tx, news.changed):
            fresh[name].append(tuple(row))
        for name, account in self._accounts.items():
            stale = np.isin(account.results["seq"], news.changed, kind="sort")
            if name in fresh or stale.any():
                kept = account.results[~stale] if stale.any() else account.results
                self._accounts[name] = _Account(_merged(self._array(fresh[name]), kept))

    def _array(self, rows: Sequence[Row]) -> NDArray[np.void]:
        def number(label: str) -> int:
            return self._labels.setdefault(label, len(self._labels))

        return np.array([(*row[:3], number(row[3]), number(row[4])) for row in rows], RESULT)


def _merged(fresh: NDArray[np.void], kept: NDArray[np.void]) -> NDArray[np.void]:
    both = np.concatenate([fresh, kept])
    return both[np.lexsort((both["seq"], both["at"]))[::-1][:_RESULTS_KEPT]]


class Ledgers:
    """The ledgers of the scopes that routed most recently."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ledgers: OrderedDict[int, _Ledger] = OrderedDict()

    def pasts(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[Past]:
        with self._lock:
            ledger = self._ledgers.setdefault(tx.scope, _Ledger())
            self._ledgers.move_to_end(tx.scope)
            if len(self._ledgers) > _SCOPES_KEPT:
                self._ledgers.popitem(last=False)
        with ledger.lock:
            return ledger.pasts(tx, names, capability, domain)
