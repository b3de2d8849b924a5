"""JSON documents that a framework must get back exactly, each kept in a record's metadata.

They are put and deleted as in any key-value store: no earlier version is kept, the value is not
masked, and a deletion leaves no tombstone, so that the same value can be put again.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from wellworn.api.internal import DOCUMENT_KEY, JsonDocument, ListDocuments, PutDocument
from wellworn.base.checks import checked_name, checked_text
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.records import Record, StoredMessage
from wellworn.store import records
from wellworn.text.cleaning import clean_text

_MAX_INDEXED_CHARS = 20_000


def put_document(scope: Scope, request: PutDocument) -> None:
    key = _key(request.shelf, request.address)
    if request.value is None:
        _delete(scope, key)
        return
    if not isinstance(request.value, Mapping):
        raise InvalidInput(f"The value must be a mapping, not {type(request.value).__name__}.")
    try:
        body = checked_text(json.dumps([request.address, request.value]), "The value")
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The value must be JSON: {error}.") from error
    now = scope.now()
    record = StoredMessage(
        id=new_id("msg"),
        text=clean_text(request.text, "The value")[:_MAX_INDEXED_CHARS],
        role="tool",
        scope=scope.name,
        at=now,
        recorded=now,
        key=key,
        metadata={"document": body, DOCUMENT_KEY: key},
    )
    with scope.write(prepare=[record]) as w:
        if held := records.by_key(w.tx, key):
            w.rewrite([replace(record, id=held.id, at=held.at, used=held.used, helped=held.helped)])
        else:
            w.add(record)


def list_documents(scope: Scope, request: ListDocuments) -> list[JsonDocument]:
    with scope.read() as tx:
        if request.address is None:
            keys = records.keys_starting(tx, f"{checked_name(request.shelf, 'shelf')}:")
            found = list(records.by_id(tx, [id_ for id_, _ in keys]).values())
        else:
            record = records.by_key(tx, _key(request.shelf, request.address))
            found = [record] if record else []
    return [_document(record) for record in found if "document" in record.metadata]


def _delete(scope: Scope, key: str) -> None:
    with scope.write() as w:
        if held := records.by_key(w.tx, key):
            w.remove([held.id])


def _key(shelf: str, address: list[str]) -> str:
    if not (isinstance(address, list) and address and all(isinstance(a, str) for a in address)):
        raise InvalidInput("A document's namespace and key must be strings.")
    shelf = checked_name(shelf, "shelf")
    digest = hashlib.blake2b(json.dumps(address).encode(), digest_size=16).hexdigest()
    return checked_name(f"{shelf}:{digest}", "shelf")


def _document(record: Record) -> JsonDocument:
    body = record.metadata["document"]
    return JsonDocument(record.id, record.key or "", body, record.at, record.recorded)
