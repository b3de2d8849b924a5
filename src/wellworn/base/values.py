"""The base of every record and result: a frozen dataclass that converts to and from JSON."""

import secrets
from collections.abc import Mapping
from typing import Any, Self

import msgspec

from wellworn.errors import InvalidInput


class Value:
    """Gives a dataclass its JSON form. Times are ISO 8601 strings there."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        try:
            return msgspec.convert(data, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"This is not a valid {cls.__name__}: {error}.") from error

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            data = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise InvalidInput(f"This is not the JSON of a {cls.__name__}: {error}.") from error
        return cls.from_dict(data)


def new_id(prefix: str) -> str:
    """A random id, so that it reveals nothing about other records or scopes."""
    return f"{prefix}_{secrets.token_hex(10)}"
