"""API keys: made, checked and revoked in the store, so that every server agrees at once."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from wellworn.base.limits import checked_name, checked_names
from wellworn.base.values import Value
from wellworn.errors import InvalidInput, NotFound
from wellworn.server import audit
from wellworn.store import access
from wellworn.store.handle import Store

Role: TypeAlias = Literal["read", "write", "admin"]

_TOKEN = re.compile(r"ww_([0-9a-f]{12})_[\w-]{43}", re.ASCII)


@dataclass(frozen=True)
class Key(Value):
    id: str
    name: str
    role: Role
    scopes: tuple[str, ...] | None
    """`None` for every scope."""
    shared: tuple[str, ...] = ()
    """Further scopes that it may name as shared, and not open."""
    created: datetime | None = None
    revoked: datetime | None = None


LOCAL = Key("local", "this machine", "admin", None)


def create(
    store: Store, name: str, role: Role, scopes: Iterable[str] | None, shared: Iterable[str]
) -> tuple[Key, str]:
    """The key, and its token, which cannot be had again."""
    own = None if scopes is None else checked_names(scopes, "scopes")
    if own == ():
        raise InvalidInput("A key needs a scope. Name one with --scope, or give --all-scopes.")
    names = checked_name(name, "name"), role, own, checked_names(shared, "shared")
    key = Key(secrets.token_hex(6), *names, created=datetime.now(UTC))
    token = f"ww_{key.id}_{secrets.token_urlsafe(32)}"
    with store.database.write() as connection:
        access.put_key(connection, key.id, _digest(token), key.to_json())
        audit.note(connection, LOCAL.id, "key created", key.id)
    return key, token


def revoke(store: Store, key_id: str) -> Key:
    with store.database.write() as connection:
        if (row := access.key(connection, checked_name(key_id, "id"))) is None:
            raise NotFound(f"There is no key {key_id!r}. `wellworn keys list` shows them.")
        key = replace(Key.from_json(row[1]), revoked=datetime.now(UTC))
        access.put_key(connection, key.id, row[0], key.to_json())
        audit.note(connection, LOCAL.id, "key revoked", key.id)
    return key


def listed(store: Store) -> list[Key]:
    with store.database.read() as connection:
        return sorted(map(Key.from_json, access.keys(connection)), key=lambda key: str(key.created))


def identify(store: Store, token: str, *, is_loopback: bool) -> Key | None:
    """Whose token this is. On loopback none is needed, until the store has had its first key."""
    with store.database.read() as connection:
        if is_loopback and not access.has_keys(connection):
            return LOCAL
        form = _TOKEN.fullmatch(token)
        row = form and access.key(connection, form[1])
    if not row or not hmac.compare_digest(bytes(row[0]), _digest(token)):
        return None
    key = Key.from_json(row[1])
    return None if key.revoked else key


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
