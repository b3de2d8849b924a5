"""For long jobs such as sleep: batches of bounded size, and failures that stop only a part."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from wellworn.api.results import Change
from wellworn.base.containers import batches
from wellworn.engine.scope import Scope
from wellworn.errors import EmbedderMismatch, StoreError, WellwornError
from wellworn.records import Kind, Record
from wellworn.store import passages, records, sleep
from wellworn.store.tables import Table
from wellworn.store.transaction import Transaction
from wellworn.text.secrets import MASK, credentials, mask, mask_data
from wellworn.text.secrets.words import is_wordy

Key = TypeVar("Key", str, int)

WRITE_RECORDS, WRITE_CHARS = 200, 1_000_000
"""One transaction rewrites no more than this, so that other writers wait only a moment."""

log = logging.getLogger("wellworn")


def record_batches(
    scope: Scope, keys: Sequence[Key], most: int = WRITE_RECORDS, chars: int = WRITE_CHARS
) -> Iterator[Sequence[Key]]:
    """Cuts ids or seqs into runs of at most `most` records that hold about `chars` characters.

    A count alone is no bound: one episode can be a thousand times as large as another.
    """
    for run in batches(keys, most):
        with scope.read() as tx:
            sizes = sleep.stored_chars(tx, run)
        start = total = 0
        for place, key in enumerate(run):
            size = sizes.get(key, 0)
            if total and total + size > chars:
                yield run[start:place]
                start, total = place, 0
            total += size
        yield run[start:]


@contextmanager
def reported(
    changes: list[Change], part: str, kind: Kind | None = None, sources: Sequence[str] = ()
) -> Iterator[None]:
    """Turns an error in the block into a `failed` change, so that the job goes on.

    An error of the store itself is raised, since nothing after it could be saved either.
    """
    try:
        yield
    except (StoreError, EmbedderMismatch):
        raise
    except Exception as error:
        log.exception("%s failed", part)
        # Only our own messages are repeated: another's may quote a record.
        cause = str(error) if isinstance(error, WellwornError) else type(error).__name__
        reason = f"{part} failed, and the next sleep tries again: {cause}"
        changes.append(Change("failed", None, reason, kind, tuple(sources)))


# Makes passages and vectors again from the records, a batch to a transaction.


def embed_missing(scope: Scope) -> Iterator[int]:
    """Gives vectors to the passages that have none. Yields the number of records in each batch."""
    if scope.engine.space.embedder is not None:
        yield from _index_again(scope, passages.without_vectors)


def rebuild_passages(scope: Scope) -> Iterator[int]:
    """Cuts and embeds every record afresh. Yields the number of records in each batch."""
    return _index_again(scope, records.seqs_after)


def _index_again(
    scope: Scope, next_seqs: Callable[[Transaction, int, int], list[int]]
) -> Iterator[int]:
    after = 0
    while True:
        with scope.read() as tx:
            seqs = next_seqs(tx, after, WRITE_RECORDS)
        if not seqs:
            return
        for batch in record_batches(scope, seqs):
            _index_batch(scope, batch)
            yield len(batch)
        after = seqs[-1]


def _index_batch(scope: Scope, seqs: Sequence[int]) -> None:
    with scope.read() as tx:
        versions = [version for history in _histories(tx, seqs).values() for version in history]
    with scope.write(prepare=versions) as w:
        for seq, history in _histories(w.tx, seqs).items():
            passages.delete(w.tx, seq)  # Or their vectors would be reused.
            w.rewrite(history)


def _histories(tx: Transaction, seqs: Sequence[int]) -> dict[int, list[Record]]:
    return {seq: records.history(tx, record) for seq, record in records.by_seq(tx, seqs).items()}


# Masks what has already been stored once: a record or a table's row, as JSON values.

# Things are looked up by these, so they stay as they were given.
_NAMES = frozenset(
    {"id", "scope", "session", "key", "domain", "agent", "capability", "partners", "path"}
    | {"record", "source", "sources", "shared_with", "kind", "status", "at", "recorded"}
)
# Callers choose the names inside these, so there a name can mark a credential.
_CALLERS_DATA = ("metadata", "features", "arguments")
# A shorter password, or a plain word, would also be found in innocent text.
_SHORTEST_TRACED = 7


class Masker:
    """Also masks the `known` credentials wherever they stand, with or without their names."""

    def __init__(self, known: Collection[str] = ()) -> None:
        longest_first = sorted(known, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        # Entities' names are stored in lower case.
        self._known = re.compile(pattern, re.IGNORECASE) if known else None

    def fields(self, value: Any) -> Any:
        """A record, or any part of one."""
        if isinstance(value, str):
            return self._without_known(mask(value))
        if isinstance(value, list | tuple):
            return [self.fields(part) for part in value]
        if not isinstance(value, dict):
            return value
        masked = {name: self._field(name, part) for name, part in value.items()}
        if _states_a_credential(value):
            masked["value"] = MASK
            if isinstance(text := value.get("text"), str):
                masked["text"] = self.fields(text.replace(value["value"], MASK))
        return masked

    def row(self, row: dict[str, Any], table: Table) -> dict[str, Any]:
        """A table's row, whose texts may be JSON. A cell without a credential keeps its bytes."""
        masked = dict(row)
        for name, cell in row.items():
            if table.columns[name] == "TEXT" and cell and name not in _NAMES:
                content = _decoded(cell)
                if (after := self.fields(content)) != content:
                    masked[name] = after if content is cell else msgspec.json.encode(after).decode()
        return masked

    def _field(self, name: str, value: Any) -> Any:
        if name in _NAMES:
            return value
        if name not in _CALLERS_DATA or not isinstance(value, dict):
            return self.fields(value)
        # A framework's key-value document has to come back exactly as it was put.
        is_document = name == "metadata" and {"document", "document_key"} <= value.keys()
        return value if is_document else self._without_known(mask_data(value))

    def _without_known(self, value: Any) -> Any:
        if self._known is None:
            return value
        if isinstance(value, dict):
            return {self._without_known(k): self._without_known(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self._without_known(part) for part in value]
        return self._known.sub(MASK, value) if isinstance(value, str) else value


def traceable(before: Any, after: Any) -> set[str]:
    """The credentials that masking took out of `before`, if they can be told from other text."""
    found = (value.strip("\"'") for value in _replaced(before, after))
    return {value for value in found if len(value) >= _SHORTEST_TRACED and not is_wordy(value)}


def _replaced(before: Any, after: Any) -> Iterator[str]:
    if before == after:
        return
    if isinstance(before, dict):
        yield from _replaced(list(before.values()), list(after.values()))
    elif isinstance(before, list):
        for pair in zip(before, after, strict=False):
            yield from _replaced(*pair)
    elif isinstance(before, str):
        yield from credentials(before) or ([before] if after == MASK else [])


def _states_a_credential(fields: dict[str, Any]) -> bool:
    """Whether it is a fact whose attribute, such as "password", makes its value one."""
    attribute, value = fields.get("attribute"), fields.get("value")
    if not (isinstance(attribute, str) and isinstance(value, str)) or value == MASK:
        return False
    return MASK in mask_data({attribute: value}).values()


def _decoded(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell) if cell.startswith(("{", "[")) else cell
    except (msgspec.DecodeError, RecursionError):
        return cell
