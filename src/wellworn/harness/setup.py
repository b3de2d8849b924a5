"""Adds the hooks to Claude Code's settings, or takes them out, and leaves the rest as it is."""

import difflib
import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wellworn.base.values import Value
from wellworn.directory.layout import Folder
from wellworn.errors import InvalidInput
from wellworn.harness.hook import DEADLINES

_OURS = re.compile(r"\bwellworn(?:\.exe)?['\"]? hook(?: |$)")


@dataclass(frozen=True)
class SettingsChange(Value):
    path: str
    diff: str
    """Empty if the settings were already as asked."""


def user_settings() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"


def apply(path: Path, arguments: Sequence[str], *, undo: bool, dry_run: bool) -> SettingsChange:
    """`arguments` are passed to each hook."""
    path = path.expanduser().resolve()  # A dotfile manager's link stays a link.
    folder = Folder(path.parent)
    before = folder.read(path.name) if path.exists() else ""
    settings = _parsed(before, path)
    hooks = {
        event: kept
        for event, groups in settings.get("hooks", {}).items()
        if (kept := _without_ours(groups)) or not groups
    }
    for event in () if undo else DEADLINES:
        hooks.setdefault(event, []).append({"hooks": [_hook(event, arguments)]})
    if hooks == settings.get("hooks", {}):
        return SettingsChange(str(path), "")
    changed = {**settings, "hooks": hooks}
    if not hooks:
        del changed["hooks"]
    indent = re.search(r"^[ \t]+", before, re.MULTILINE)
    after = json.dumps(changed, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    if not dry_run:
        folder.write(path.name, after)
    lines = before.splitlines(), after.splitlines()
    diff = difflib.unified_diff(*lines, str(path), str(path), lineterm="")
    return SettingsChange(str(path), "\n".join(diff))


def _hook(event: str, arguments: Sequence[str]) -> dict[str, Any]:
    command = shlex.join([sys.executable, "-m", "wellworn", "hook", *arguments])
    hook = {"type": "command", "command": command, "timeout": DEADLINES[event] + 5}
    return {**hook, "async": True} if event == "Stop" else hook


def _parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = json.loads(text.strip() or "{}")
        for groups in settings.get("hooks", {}).values():
            _without_ours(groups)
    except (ValueError, AttributeError, TypeError) as error:
        raise InvalidInput(
            f"{path} is not valid settings ({error}). It was not changed: fix it first."
        ) from error
    return settings


def _without_ours(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for group in groups:
        hooks = group.get("hooks", [])
        others = [hook for hook in hooks if not _OURS.search(hook.get("command", ""))]
        if others == hooks:
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept
