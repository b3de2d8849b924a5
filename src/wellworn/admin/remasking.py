"""`remask`: masks the credentials in what a store already holds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec

from wellworn.engine.masking import Masker, traceable
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import StoreBusy
from wellworn.facts import supersession
from wellworn.local import AUTO, EmbedderChoice, Location, Runtime, require_store
from wellworn.records import Episode, Record
from wellworn.store import records, tables
from wellworn.store.tables import Table
from wellworn.store.transaction import Transaction

_BATCH = 64
# The writer rewrites the first two with their records. The others hold no one's text.
_SKIPPED_TABLES = ("records", "versions", "removals", "sync_cursors", "sync_marks", "state")


@dataclass(frozen=True)
class _Changes:
    histories: dict[str, list[Record]]
    """Every version, masked, of each record that changes."""
    rows: list[tuple[Table, dict[str, Any], dict[str, Any]]]


def remask(db: Location | None = None, *, embedder: EmbedderChoice = AUTO) -> int:
    """Mask the credentials in all that a store already holds.

    It reaches every version, and the copies of a credential in facts and skills. Changed text is
    embedded again, and the old bytes are scrubbed as after an erasure. Each scope changes in one
    transaction, so if it is stopped, run it again.

    Args:
        db: The store, as for `Memory`. It cannot be a server.
        embedder: The store's embedder, as for `Memory`.

    Returns:
        How many records changed.

    Raises:
        EmbedderMismatch: The store's vectors were made by another embedder.
        StoreBusy: The text is masked, but a reader keeps the old bytes in the files.
    """
    require_store(db, "remask")
    with closing(Runtime(db, "none", embedder, None, None)) as runtime:
        store = runtime.engine.store
        scopes = [Scope(runtime.engine, name) for name in store.scope_names()]
        own: dict[str, set[str]] = defaultdict(set)
        given: dict[str, set[str]] = defaultdict(set)
        for scope in scopes:
            for record, found in _credentials(scope):
                own[scope.name] |= found
                if isinstance(record, Episode) and record.shared_with:
                    given[record.shared_with] |= found
        # Copies go before their originals, by which a second run would have to find them.
        scopes.sort(key=lambda scope: scope.name not in given)
        count = sum(_remask(s, Masker(own[s.name] | given[s.name])) for s in scopes)
        # Even if nothing changed: a sync may have replaced text that is still in free pages.
        with store.database.write() as connection:
            store.owe_scrub(connection)
        if not store.scrub(wait=True):
            raise StoreBusy(
                f"{count:,} records were masked, but a reader kept their old bytes from being "
                "scrubbed. Run it again when the store is quiet."
            )
        return count


def _credentials(scope: Scope) -> Iterator[tuple[Record, set[str]]]:
    """Each version of each record, with the credentials that are recognised in it.

    What derives from a record may repeat one without the name that marks it.
    """
    masker = Masker()
    with scope.read() as tx:
        for history in _histories(tx):
            for version in history:
                before = _fields(version)
                yield version, traceable(before, masker.fields(before))


def _remask(scope: Scope, masker: Masker) -> int:
    with scope.read() as tx:
        revision, changes = tx.revision, _changes(tx, masker)
    if not (changes.histories or changes.rows):
        return 0
    with scope.write(prepare=[v for each in changes.histories.values() for v in each]) as w:
        if w.tx.revision != revision + 1:  # Someone wrote meanwhile.
            changes = _changes(w.tx, masker)
        _apply(w, changes)
    return len(changes.histories)


def _changes(tx: Transaction, masker: Masker) -> _Changes:
    changed_rows = []
    for table in tables.scoped().values():
        if "TEXT" in table.columns.values() and table.name not in _SKIPPED_TABLES:
            pairs = ((row, masker.row(row, table)) for row in tables.dump(tx, table))
            changed_rows += [(table, old, new) for old, new in pairs if new != old]
    # A record is rewritten with its rows, so that a sync sends them out again.
    owners = {old.get("record") for _, old, _ in changed_rows}
    histories = {}
    for history in _histories(tx):
        before = [_fields(version) for version in history]
        after = masker.fields(before)
        if after != before or history[-1].id in owners:
            histories[history[-1].id] = [Record.from_dict(version) for version in after]
    return _Changes(histories, changed_rows)


def _apply(w: Writer, changes: _Changes) -> None:
    for history in changes.histories.values():
        w.rewrite(history)
    for table, old, new in changes.rows:
        tables.replace_row(w.tx, table, old, new)
    supersession.follow(w, changes.histories)
    w.begin_erasure()  # The scrub is then owed even if we stop here.


def _histories(tx: Transaction) -> Iterator[list[Record]]:
    after = 0
    while seqs := records.seqs_after(tx, after, _BATCH):
        for record in records.by_seq(tx, seqs).values():
            yield records.history(tx, record) if record.version > 1 else [record]
        after = seqs[-1]


def _fields(record: Record) -> Any:
    return msgspec.json.decode(record.to_json())
