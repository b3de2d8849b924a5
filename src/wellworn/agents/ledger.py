"""Agents' results, kept in memory for routing and caught up from the change log."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.history import RESULT, Past
from wellworn.base.caching import Recent
from wellworn.store import agents, changes
from wellworn.store.database import Row
from wellworn.store.transaction import Transaction

_SCOPES_KEPT = 32
_ACCOUNTS_KEPT = 1_024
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
        self._forget()

    def pasts(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[Past]:
        self._catch_up(tx)
        accounts = [self._accounts.get(name) or self._load(tx, name) for name in names]
        labels = [self._labels.get(label, -1) for label in (capability, domain)]
        return [account.past(*labels) for account in accounts]

    def _forget(self) -> None:
        self._accounts: Recent[str, _Account] = Recent(_ACCOUNTS_KEPT)
        self._labels = {"": 0}

    def _load(self, tx: Transaction, name: str) -> _Account:
        results = self._array(agents.results(tx, name, _RESULTS_KEPT))
        return self._accounts.put(name, _Account(results))

    def _catch_up(self, tx: Transaction) -> None:
        if tx.revision == self._revision:
            return
        accounts = self._accounts.items()
        news = changes.since(tx, self._revision) if accounts else None
        self._revision = tx.revision
        if news is None or news.removed or len(news.changed) > _CHANGES_TO_RELOAD:
            self._forget()
            return
        fresh = defaultdict(list)
        for name, *row in agents.results_of(tx, news.changed):
            fresh[name].append(tuple(row))
        for name, account in accounts:
            stale = np.isin(account.results["seq"], news.changed, kind="sort")
            if name in fresh or stale.any():
                kept = account.results[~stale] if stale.any() else account.results
                self._accounts.put(name, _Account(_merged(self._array(fresh[name]), kept)))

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
        self._ledgers: Recent[int, _Ledger] = Recent(_SCOPES_KEPT)

    def pasts(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[Past]:
        ledger = self._ledgers.get(tx.scope) or self._ledgers.put(tx.scope, _Ledger())
        with ledger.lock:
            return ledger.pasts(tx, names, capability, domain)
