"""Which records may hold a metadata value, so that a selective filter need not read them all."""

import threading

import numpy as np

from wellworn.base.where import marks_in
from wellworn.index.arrays import Array
from wellworn.index.postings import Postings
from wellworn.store import indexing
from wellworn.store.transaction import Transaction
from wellworn.text.terms import hash_term

_PAGE = 4096


class MetadataIndex:
    """Built on first use, and then only added to: it may name too many records, never too few."""

    def __init__(self) -> None:
        self.postings = Postings()
        self._revision = -1
        self._changes = 0
        self._lock = threading.Lock()

    def holders(self, tx: Transaction, marks: list[str]) -> Array:
        """The `seq` of each record that may have one of these marks."""
        with self._lock:
            if self._revision < tx.revision:
                self._catch_up(tx)
            return self.postings.find([hash_term(mark) for mark in marks]).row

    def _catch_up(self, tx: Transaction) -> None:
        if self._revision < tx.horizon or self._changes > max(tx.last_seq, _PAGE):
            self.postings, self._changes = Postings(), 0
            seqs = list(range(tx.last_seq + 1))
        else:
            seqs = [seq for seq, *_ in indexing.changed_since(tx, self._revision)]
            self._changes += len(seqs)
        for start in range(0, len(seqs), _PAGE):
            held = indexing.metadata(tx, seqs[start : start + _PAGE])
            pairs = [(hash_term(m), seq) for seq, data in held.items() for m in marks_in(data)]
            hashes, holders = np.array(pairs, np.uint32).reshape(-1, 2).T
            self.postings = self.postings.extended(hashes, holders.astype(np.int32))
        self._revision = tx.revision
