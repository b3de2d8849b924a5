"""Masks the credentials in what has already been stored: a record or a row, as JSON values."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from wellworn.store.tables import Table
from wellworn.text.secrets import MASK, command_of, credentials, mask, mask_data, mask_labels
from wellworn.text.secrets.words import is_wordy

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
        if command := _command(masked):
            masked["observation"] = mask(masked["observation"], command)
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
        if is_document:
            return value
        return self._without_known(mask_data(value) if name == "arguments" else mask_labels(value))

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
        if command := _command(after):
            yield from credentials(before["observation"], command)
        yield from _replaced(list(before.values()), list(after.values()))
    elif isinstance(before, list):
        for pair in zip(before, after, strict=False):
            yield from _replaced(*pair)
    elif isinstance(before, str):
        yield from credentials(before) or ([before] if after == MASK else [])


def _command(fields: dict[str, Any]) -> str:
    """What printed the observation, if these are the fields of a step that has one."""
    action, arguments = fields.get("action"), fields.get("arguments")
    if not (isinstance(action, str) and isinstance(fields.get("observation"), str)):
        return ""
    return command_of(action, arguments if isinstance(arguments, dict) else None)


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
