"""What git would ignore in a folder. It reads the files of rules, and runs no git."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_MAX_BYTES = 2**20
_MAX_WILDCARDS = 5  # Each multiplies the time that a match can take.


@dataclass(frozen=True)
class _Rule:
    folder: Path
    pattern: GitIgnoreSpecPattern
    is_for_folders: bool
    is_for_names: bool
    """It has no slash but at its end, and so holds at any depth."""

    def matches(self, path: Path, is_folder: bool) -> bool:
        parts = path.parts[len(self.folder.parts) :]
        if self.is_for_folders and not is_folder:
            return False
        if self.is_for_names:
            parts = parts[-1:]
        found = self.pattern.match_file("/".join(parts))
        # The library also matches what lies below a match. For git, `!docs` says nothing of that.
        return bool(found and not any(found.match.groupdict().values()))


@dataclass(frozen=True)
class Rules:
    """Those in force in one folder. The last that matches decides."""

    rules: tuple[_Rule, ...] = ()

    @classmethod
    def above(cls, root: Path) -> Self:
        """The enclosing repository's. None if they ignore `root`, which was asked for."""
        top = next((folder for folder in root.parents if (folder / ".git").exists()), None)
        rules = cls()
        if top is None:
            return rules
        for name in root.relative_to(top).parts:
            rules, top = rules.within(top), top / name
            if rules.ignore(top, is_folder=True):
                return cls()
        return rules

    def within(self, folder: Path) -> Self:
        """With the folder's own. Another repository starts afresh."""
        is_top = (folder / ".git").exists()
        inherited = _read(folder / ".git/info/exclude", folder) if is_top else self.rules
        return type(self)(inherited + _read(folder / ".gitignore", folder))

    def ignore(self, path: Path, is_folder: bool) -> bool:
        matching = (rule for rule in reversed(self.rules) if rule.matches(path, is_folder))
        return next((bool(rule.pattern.include) for rule in matching), False)


def _read(file: Path, folder: Path) -> tuple[_Rule, ...]:
    if not file.is_file():
        return ()
    with file.open("rb") as stream:
        text = stream.read(_MAX_BYTES).decode("utf-8-sig", errors="surrogateescape")
    rules = []
    for line in text.splitlines():
        line = line if line.endswith("\\ ") else line.rstrip(" ")
        plain = line.removesuffix("/")
        if len(re.findall(r"\*+", line)) > _MAX_WILDCARDS:
            continue
        with suppress(ValueError, re.error):  # Git passes over an invalid pattern too.
            pattern = GitIgnoreSpecPattern(plain)
            if pattern.include is not None:
                rules.append(_Rule(folder, pattern, plain != line, "/" not in plain))
    return tuple(rules)
