"""A record as it travels: every version, the rows that belong to it, and a vector clock.

The clock counts the changes that each store has made. It is how a sync tells an old copy, which
is ignored, from a newer one, which is taken, and from one that changed apart, which is merged.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from wellworn.base import limits
from wellworn.base.times import to_datetime
from wellworn.core.masking import Masker, traceable
from wellworn.core.scope import Scope
from wellworn.directory import layout, sidecar, stamps
from wellworn.directory.folder import check_visible
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Note, Record
from wellworn.store import directory as stored
from wellworn.store import records, served, state
from wellworn.store.directory import Mark, Rows
from wellworn.store.transaction import Transaction

Count = Annotated[int, Meta(ge=0, lt=2**30)]
Clock = dict[str, int]
Lines = dict[tuple[str, frozenset[tuple[str, int]]], bytes]

REPLICA = "sync_replica"

_MAX_BYTES = 4 * limits.MAX_EPISODE_CHARS


class Line(Struct, frozen=True, omit_defaults=True):
    """A bundle in a shard. Fields that have their default value are left out of each version."""

    id: sidecar.Id
    order: Count
    clock: Annotated[dict[sidecar.Hex, Count], Meta(max_length=1_000)]
    versions: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    inputs: dict[Count, sidecar.Hex] = {}
    rows: Rows = {}


_LINE = msgspec.json.Decoder(Line)


@dataclass(frozen=True)
class Bundle:
    versions: list[Record]
    inputs: dict[int, str]
    rows: Rows
    mark: Mark
    is_marked: bool = True
    """False when it has changed in the store since its mark was saved."""
    was_masked: bool = False
    """True when its line in the sidecar holds a credential, and so has to be written again."""

    @property
    def record(self) -> Record:
        return self.versions[-1]

    def encode(self) -> bytes:
        mark, versions = self.mark, [_compact(version) for version in self.versions]
        line = Line(self.record.id, mark.ordinal, mark.clock, versions, self.inputs, self.rows)
        return msgspec.json.encode(line)


class _Heading(Struct):
    id: str
    clock: Clock


def lines_by_clock(data: bytes) -> Lines:
    """A shard's lines, by the id and the clock of each."""
    decoder = msgspec.json.Decoder(_Heading)
    lines = filter(bytes.strip, data.replace(b"\xef\xbb\xbf{", b"{").splitlines())
    headed = ((decoder.decode(line), line) for line in lines)
    return {(heading.id, frozenset(heading.clock.items())): line for heading, line in headed}


def includes(clock: Clock, other: Clock) -> bool:
    """Whether `clock` has seen every change that `other` has."""
    return all(clock.get(store, 0) >= count for store, count in other.items())


def joined(clock: Clock, other: Clock) -> Clock:
    return {name: max(clock.get(name, 0), other.get(name, 0)) for name in sorted(clock | other)}


def dump(scope: Scope, tx: Transaction, ids: Collection[str]) -> list[Bundle]:
    """These records as they are in the store. A changed one's clock has moved on by one."""
    # With its path, so that a copy of a store's file counts its changes apart from the original.
    store_name = stamps.digest(f"{state.get(tx, REPLICA)}{scope.engine.store.database.files()}", 4)
    marks, inputs, rows = (
        stored.marks(tx, ids),
        stored.input_digests(tx, ids),
        stored.dump_rows(tx, ids),
    )
    bundles = []
    for seq, record in stored.with_seqs(tx, ids).items():
        versions = records.history(tx, record) if record.version > 1 else [record]
        content = (versions, inputs[record.id], rows[record.id])
        digest = stamps.digest(msgspec.json.encode(content), 8)
        mark = marks.get(record.id) or Mark({}, "", seq)
        if not (is_marked := mark.digest == digest):
            ticked = {store_name: mark.clock.get(store_name, 0) + 1}
            mark = Mark(joined(mark.clock, ticked), digest, mark.ordinal)
        bundles.append(Bundle(*content, mark, is_marked))
    return bundles


@cache
def _defaults(kind: str) -> dict[str, Any]:
    return {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(Record.classes[kind])
        if f.name != "kind"
    }


def _compact(record: Record) -> dict[str, Any]:
    defaults = _defaults(record.kind)
    return {
        name: value
        for name, value in vars(record).items()
        if name not in ("id", "scope") and value != defaults.get(name, MISSING)
    }


def decode(scope: Scope, data: bytes, path: str) -> Iterator[Bundle]:
    """A shard's bundles, held to the limits and the masking of any other write."""
    for line in sidecar.decode_lines(data, path, _LINE):
        try:
            given = [limits.checked_data(v, "a record", _MAX_BYTES) for v in line.versions]
            masked = Masker().fields(given)
            masker = Masker(traceable(given, masked))
            versions = [_version(scope, line.id, version) for version in masked]
            _check_history(versions)
            given_rows = {name: _rows(scope, line.id, name, of) for name, of in line.rows.items()}
            rows = {name: _masked_rows(masker, name, each) for name, each in given_rows.items()}
        except (InvalidInput, msgspec.MsgspecError, ValueError, TypeError) as error:
            raise sidecar.damaged(f"{path}, at record {line.id},", error) from error
        mark, was_masked = Mark(line.clock, "", line.order), (masked, rows) != (given, given_rows)
        yield Bundle(versions, line.inputs, rows, mark, was_masked=was_masked)


def _version(scope: Scope, record_id: str, values: Mapping[str, Any]) -> Record:
    record = Record.from_dict({**values, "id": record_id, "scope": scope.name})
    limits.checked_text(record.text, "text")
    limits.checked_data(record.metadata, "metadata")
    for name, value in vars(record).items():
        if name in ("session", "key", "domain", "agent"):
            limits.optional_name(value, name)
        elif isinstance(value, datetime) and value != to_datetime(value):
            raise InvalidInput(f"{name} has no time zone")
        elif isinstance(value, int) and not 0 <= value < 2**31:
            raise InvalidInput(f"{name} is out of range")
    if isinstance(record, Note):
        check_visible(record.path)
        if not layout.is_memory(record.path):
            raise InvalidInput("a note's path must be that of a Markdown file")
    if isinstance(record, Episode) and record.shared_with not in _reachable(scope):
        return replace(record, shared_with=None)
    return record


def _reachable(scope: Scope) -> set[str]:
    """A sidecar cannot open a way into a scope that the handle does not share."""
    return {other.name for other in scope.readable}


def _masked_rows(masker: Masker, name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [masker.row(row, stored.carried()[name]) for row in rows]


def _check_history(versions: list[Record]) -> None:
    numbers = [version.version for version in versions]
    if numbers != sorted(set(numbers)) or len({version.kind for version in versions}) > 1:
        raise InvalidInput("its versions are out of order, or of several kinds")


def _rows(scope: Scope, id_: str, name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if (table := stored.carried().get(name)) is None:
        raise InvalidInput(f"{name!r:.40} is not a table that travels")
    rows = [limits.checked_data(row, name, _MAX_BYTES) for row in rows]
    for row in rows:
        table.from_json(stored.whole_row(table, row, id_))
        if name == "servings":
            shown = served.decode(row["served"], scope.name)
            within = [entry for entry in shown if entry.scope in _reachable(scope)]
            row["served"] = served.encode(within, scope.name)
    return rows
