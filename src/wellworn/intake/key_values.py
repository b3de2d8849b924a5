"""JSON documents that a framework must get back exactly, each kept in a record's metadata.

They are put and deleted as in any key-value store: no earlier version is kept, the value is not
masked, and a deletion leaves no tombstone, so that the same value can be put again.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from wellworn.base.limits import checked_text
from wellworn.base.values import new_id
from wellworn.core.labels import clean_text
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.records import Record, StoredMessage
from wellworn.store import lookups, records

KEY_FIELD = "document_key"
"""Repeats the key in the metadata, so that recall can be narrowed to some documents."""

_MAX_INDEXED_CHARS = 20_000


@dataclass(frozen=True)
class Document:
    id: str
    key: str
    address: list[str]
    value: dict[str, Any]
    created: datetime
    updated: datetime


def put(scope: Scope, shelf: str, address: list[str], value: dict[str, Any], text: str) -> None:
    """`text` is what recall matches and shows."""
    try:
        body = checked_text(json.dumps([address, value]), "The value")
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The value must be JSON: {error}.") from error
    now, key = scope.now(), _key(shelf, address)
    record = StoredMessage(
        id=new_id("msg"),
        text=clean_text(text, "The value")[:_MAX_INDEXED_CHARS],
        role="tool",
        scope=scope.name,
        at=now,
        recorded=now,
        key=key,
        metadata={"document": body, KEY_FIELD: key},
    )
    with scope.write(prepare=[record]) as w:
        if held := records.by_key(w.tx, key):
            w.rewrite([replace(record, id=held.id, at=held.at, used=held.used, helped=held.helped)])
        else:
            w.add(record)


def get(scope: Scope, shelf: str, address: list[str]) -> Document | None:
    with scope.read() as tx:
        record = records.by_key(tx, _key(shelf, address))
    return _document(record) if record and "document" in record.metadata else None


def delete(scope: Scope, shelf: str, address: list[str]) -> None:
    with scope.write() as w:
        if held := records.by_key(w.tx, _key(shelf, address)):
            w.remove([held.id])


def on_shelf(scope: Scope, shelf: str) -> list[Document]:
    with scope.read() as tx:
        found = records.by_id(tx, [id_ for id_, _ in lookups.keys_starting(tx, f"{shelf}:")])
    return [_document(record) for record in found.values() if "document" in record.metadata]


def _key(shelf: str, address: list[str]) -> str:
    return f"{shelf}:{hashlib.blake2b(json.dumps(address).encode(), digest_size=16).hexdigest()}"


def _document(record: Record) -> Document:
    address, value = json.loads(record.metadata["document"])
    return Document(record.id, record.key or "", address, value, record.at, record.recorded)
