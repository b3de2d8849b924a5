"""Edits another program's settings, in JSON or TOML, and leaves the rest as its user wrote it."""

import difflib
import json
import os
import re
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from wellworn.errors import InvalidInput
from wellworn.formats import jsonc
from wellworn.text.secrets import mask


class SettingsFile:
    """A settings file and what it is to become. Nothing is written before `save`."""

    def __init__(self, path: Path) -> None:
        self._is_toml = path.suffix == ".toml"
        self.path = path.expanduser().resolve()  # A dotfile manager's link stays a link.
        try:
            content = self.path.read_bytes() if self.path.exists() else b""
            encoding = json.detect_encoding(content)
            self.before = self.after = content.decode(encoding, "surrogateescape")
        except (OSError, UnicodeError) as error:
            raise self.invalid(str(error)) from error
        self._encoding = "utf-8-sig" if encoding == "utf-8-sig" else "utf-8"

    def invalid(self, reason: str) -> InvalidInput:
        return InvalidInput(
            f"{self.path} is not valid settings ({reason}). It was not changed: fix it first."
        )

    def data(self) -> dict[str, Any]:
        try:
            data = tomllib.loads(self.after) if self._is_toml else jsonc.loads(self.after)
        except (ValueError, RecursionError) as error:
            raise self.invalid(str(error)) from error
        if not isinstance(data, dict):
            raise self.invalid("it is not an object")
        return data

    def table(self, key: str) -> dict[str, Any]:
        table = self.data().get(key)
        if not isinstance(table, dict | None):
            raise self.invalid(f"{key} is not an object")
        return table or {}

    def put(self, key: str, entries: dict[str, Any]) -> None:
        """Sets entries of the table at `key`. `None` removes one, and an emptied table goes too."""
        old = self.table(key)
        removed = {name for name, entry in entries.items() if entry is None}
        new = {name: entry for name, entry in (old | entries).items() if name not in removed}
        if new == old:
            return
        data = self.data() | {key: new}
        if not new:
            del data[key]
        if self._is_toml:
            for name, entry in entries.items():
                self.after = _toml_with(self.after, key, name, entry)
        else:
            self.after = jsonc.rewritten(self.after, data)
        if self.data() | {key: self.table(key)} != data | {key: new}:
            raise self.invalid("it cannot be edited without changing something else")

    def diff(self) -> str:
        """The user's own lines may hold other servers' keys, which are masked."""
        path, before = str(self.path), self.before.splitlines()
        own = {line.rstrip(",") for line in before}
        lines = difflib.unified_diff(before, self.after.splitlines(), path, path, lineterm="")
        is_one_line = len(before) == 1 and len(before[0]) > len("{ }")
        shown = (
            mask(line) if is_one_line or line[1:].rstrip(",") in own else line for line in lines
        )
        return "\n".join(shown).encode(errors="replace").decode()

    def check_writable(self) -> None:
        nearest = next(folder for folder in self.path.parents if folder.exists())
        if not all(os.access(p, os.W_OK) for p in (self.path, nearest) if p.exists()):
            raise InvalidInput(
                f"{self.path} is read-only, so nothing was changed. "
                "Use --dry-run to see what to add to it."
            )

    def save(self) -> None:
        """In one step, so that a crash leaves the old content or the new."""
        if not self.after and self.path.suffix == ".js":
            self.path.unlink()
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=self.path.parent, prefix=f".{self.path.name}.")
        try:
            with os.fdopen(handle, "wb") as draft:
                draft.write(self.after.encode(self._encoding, "surrogateescape"))
                draft.flush()
                os.fsync(handle)
            if self.path.exists():
                shutil.copymode(self.path, name)
            Path(name).replace(self.path)
        finally:
            Path(name).unlink(missing_ok=True)


def _toml_with(text: str, key: str, name: str, entry: dict[str, Any] | None) -> str:
    """Sets or removes the table `key.name`.

    It is added and removed as lines: tomlkit takes the comment above the next table for ours.
    """
    newline = "\r\n" if "\r\n" in text else "\n"
    header = rf"^\[{key}\.{name}[].].*"
    # With the blank line above it, and up to its last line that is not blank or a comment.
    table = re.compile(rf"(?:\r?\n){{0,2}}{header}(?:(?:\n\s*#.*)*\n\s*[^\s#[].*)*(?<!\r)", re.M)
    if entry is None and table.search(text):
        rest = table.sub("", text)
        return rest.lstrip("\r\n") if table.match(text) else rest
    document = tomlkit.parse(text)
    tables: Any = document.get(key, {})
    if entry is None:
        del tables[name]
    elif name in tables:
        tables[name].update({k: v for k, v in entry.items() if tables[name].get(k) != v})
    elif isinstance(tables, tomlkit.items.InlineTable):
        tables[name] = entry
    else:
        added = tomlkit.dumps({key: {name: entry}}).strip().replace("\n", newline)
        body = text.rstrip("\r\n")
        return f"{body}{newline * 2}{added}{text[len(body) :]}" if body else added + newline
    return tomlkit.dumps(document)
