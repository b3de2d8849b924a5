"""Whose data a row is, in a file that may hold several people's."""

from collections.abc import Mapping
from typing import Any

from wellworn.formats.imports.fields import field_name, mapping
from wellworn.formats.imports.fields import label as as_label

OWNER_FIELDS = ("user_id", "customer_id", "account_id", "account_uuid", "account", "tenant_id")


def owners(fields: Mapping[str, Any]) -> dict[str, str]:
    """The value of each field that usually names an owner."""
    named = _by_name(fields)
    return {name: owner for name in OWNER_FIELDS if (owner := _label(named.get(name)))}


def value_of(fields: Mapping[str, Any], name: str) -> str | None:
    """`name` may reach into an object with dots, as in `account.uuid`."""
    named = _by_name(fields)
    if field_name(name) in named:
        return _label(named[field_name(name)])
    first, dot, rest = name.partition(".")
    return value_of(mapping(named.get(field_name(first))), rest) if dot else None


def _by_name(fields: Mapping[str, Any]) -> dict[str, Any]:
    own = {field_name(name): value for name, value in fields.items()}
    return {field_name(name): value for name, value in mapping(own.get("metadata")).items()} | own


def _label(value: object) -> str | None:
    """An account's id, since two people can have one name."""
    return as_label(mapping(value).get("uuid") or mapping(value).get("id") or value)
