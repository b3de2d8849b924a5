"""API keys, and the audit trail of erasures and key changes.

Both live in the store, so that every server agrees at once. The trail holds counts, never text or
a scope's name.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from wellworn.api import internal
from wellworn.api.internal import ApiKey, AuditEvent
from wellworn.base.checks import checked_name, checked_names
from wellworn.base.times import to_micros
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.store import keys, scopes
from wellworn.store.transaction import Connection

_TOKEN = re.compile(r"ww_([0-9a-f]{12})_[\w-]{43}", re.ASCII)


_LOCAL = ApiKey("local", "this machine", "admin", None)


def create_key(scope: Scope, request: internal.CreateKey) -> tuple[ApiKey, str]:
    """The key, and its token, which cannot be had again."""
    own, prefixes = _names_and_prefixes(request.scopes, "scopes")
    if request.scopes is not None and not (own or prefixes):
        raise InvalidInput("A key needs a scope. Name one with --scope, or give --all-scopes.")
    shared, shared_prefixes = _names_and_prefixes(request.shared, "shared")
    key = ApiKey(
        secrets.token_hex(6),
        checked_name(request.name, "name"),
        request.role,
        None if request.scopes is None else own,
        shared,
        created=datetime.now(UTC),
        prefixes=prefixes,
        shared_prefixes=shared_prefixes,
    )
    token = f"ww_{key.id}_{secrets.token_urlsafe(32)}"
    with scope.engine.store.database.write() as connection:
        keys.put_key(connection, key.id, _digest(token), key.to_json())
        _audit(connection, _LOCAL.id, "key created", key.id)
    return key, token


def revoke_key(scope: Scope, request: internal.RevokeKey) -> ApiKey:
    with scope.engine.store.database.write() as connection:
        if (row := keys.key(connection, checked_name(request.id, "id"))) is None:
            raise NotFound(f"There is no key {request.id!r}. `wellworn keys list` shows them.")
        key = replace(ApiKey.from_json(row[1]), revoked=datetime.now(UTC))
        keys.put_key(connection, key.id, row[0], key.to_json())
        _audit(connection, _LOCAL.id, "key revoked", key.id)
    return key


def list_keys(scope: Scope, _: internal.ListKeys) -> list[ApiKey]:
    with scope.engine.store.database.read() as connection:
        return sorted(
            map(ApiKey.from_json, keys.keys(connection)), key=lambda key: str(key.created)
        )


def identify_key(scope: Scope, request: internal.IdentifyKey) -> ApiKey | None:
    """Whose token this is. On loopback none is needed, until the store has had its first key."""
    with scope.engine.store.database.read() as connection:
        if request.is_loopback and not keys.has_keys(connection):
            return _LOCAL
        form = _TOKEN.fullmatch(request.token)
        row = form and keys.key(connection, form[1])
    if not row or not hmac.compare_digest(bytes(row[0]), _digest(request.token)):
        return None
    key = ApiKey.from_json(row[1])
    return None if key.revoked else key


def note_erasure(scope: Scope, request: internal.NoteErasure) -> None:
    with scope.engine.store.database.write() as connection:
        _audit(connection, request.actor, request.action, _subject(scope.name), request.counts)


def audit_trail(scope: Scope, request: internal.ReadAudit) -> list[AuditEvent]:
    names = {_subject(name): name for name in request.names}
    with scope.engine.store.database.read() as connection:
        events = map(AuditEvent.from_json, keys.events(connection, request.limit))
        return [replace(e, subject=names.get(e.subject, e.subject)) for e in events]


def _names_and_prefixes(given: object, what: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A `*` at the end makes a prefix. Anywhere else it is part of a name."""
    patterns = checked_names(given, what)
    if "*" in patterns:
        raise InvalidInput("A `*` needs a prefix, as in 'c-*'. For every scope, give --all-scopes.")
    return (
        tuple(name for name in patterns if not name.endswith("*")),
        tuple(name[:-1] for name in patterns if name.endswith("*")),
    )


def _subject(scope: str) -> str:
    return scopes.digest(scope).hex()


def _audit(
    connection: Connection,
    actor: str,
    action: str,
    subject: str,
    counts: Mapping[str, int] | None = None,
) -> None:
    event = AuditEvent(datetime.now(UTC), actor, action, subject, dict(counts or {}))
    keys.add_event(connection, new_id("aud"), to_micros(event.at), event.to_json())


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
