"""Registers the hooks and the MCP server in each coding agent's settings, or takes them out."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wellworn.base.values import Value
from wellworn.errors import InvalidInput
from wellworn.harness.adapters import HARNESSES, Hook, opencode_plugin
from wellworn.harness.settings_file import SettingsFile

_NAME = "wellworn"
_PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini", "opencode": "opencode"}
_BOOT = "import sys; sys.path.insert(0, sys.argv.pop(1)); import wellworn.__main__"
_PLUGIN_COMMAND = re.compile(r"^const COMMAND = (\[.*\])", re.MULTILINE)
# Codex gives an MCP server only the variables that are named. It must see what the hooks see.
_VARIABLES = [
    *(f"WELLWORN_{name}" for name in ("DB", "API_KEY", "CONFIG", "EMBEDDER", "LLM")),
    *(f"WELLWORN_{name}" for name in ("LLM_API_KEY", "EMBEDDER_API_KEY", "MODEL_DIR", "SESSIONS")),
    *(f"XDG_{name}_HOME" for name in ("CONFIG", "DATA", "CACHE")),
]


@dataclass(frozen=True)
class SettingsChange(Value):
    path: str
    diff: str


@dataclass(frozen=True)
class Report(Value):
    path: str
    """The file that holds the first harness's hooks."""
    diff: str
    """All the changes. Empty if the settings were already as asked."""
    harnesses: list[str]
    changes: list[SettingsChange]
    notes: list[str]


def home_of(harness: str) -> Path:
    """The folder of a harness's user settings."""
    variable, default, name = {
        "claude-code": ("CLAUDE_CONFIG_DIR", "~/.claude", ""),
        "codex": ("CODEX_HOME", "~/.codex", ""),
        "gemini": ("GEMINI_CLI_HOME", "~", ".gemini"),
        "opencode": ("XDG_CONFIG_HOME", "~/.config", "opencode"),
    }[harness]
    return Path(os.environ.get(variable) or default, name).expanduser()


def installed() -> list[str]:
    """An editor's extension has the settings folder, but puts no program on the PATH."""
    return [name for name in HARNESSES if shutil.which(_PROGRAMS[name]) or home_of(name).is_dir()]


def apply(
    harnesses: Sequence[str],
    options: list[str],
    *,
    settings: Path | None,
    undo: bool,
    dry_run: bool,
) -> tuple[Report, list[str]]:
    """Also returns the options in force: those given, or else those that are registered already.

    Nothing is written unless every file can be read and changed.
    """
    sites = [_Site(name, settings) for name in harnesses]
    inherited = options or ([] if settings or undo else registered_options(harnesses))
    notes: list[str] = []
    used = [options or site.hook_options() or inherited for site in sites]
    for site, own in zip(sites, used, strict=True):
        site.set_hooks(None if undo else own)
        if undo or find_spec("mcp"):
            notes += site.set_server(None if undo else options or site.server_options() or own)
    files = [file for site in sites for file in site.files() if file.after != file.before]
    if not dry_run:
        for file in files:
            file.check_writable()
        for file in files:
            file.save()
    if not undo:
        notes += _advice(sites, kept=[] if options else used[0])
    changes = [SettingsChange(str(file.path), file.diff()) for file in files]
    diff = "\n".join(change.diff for change in changes)
    return Report(str(sites[0].hooks.path), diff, list(harnesses), changes, notes), used[0]


def registered_options(first: Sequence[str] = ()) -> list[str]:
    """Those of any harness, so that one that is set up later shares the others' store."""
    for name in dict.fromkeys([*first, *HARNESSES]):
        with suppress(InvalidInput):  # Another harness's broken settings are not our concern.
            site = _Site(name, None)
            if options := site.hook_options() or site.server_options():
                return options
    return []


def _advice(sites: "list[_Site]", kept: list[str]) -> Iterator[str]:
    if kept:
        names = ", ".join(dict.fromkeys(re.findall(r"(?:^| )(--\w+)", " ".join(kept))))
        yield f"Kept from the earlier set-up: {names}. Give options to replace them."
    if not find_spec("mcp"):
        yield (
            "The hooks work without the MCP server, which was left out because it needs an extra. "
            "To add it: pip install 'wellworn[mcp]', then run this again."
        )
    for site in sites:
        if site.harness == "codex" and site.hooks.after != site.hooks.before:
            yield "Codex runs new or changed hooks only once you trust them: open /hooks in Codex."
        if site.harness == "claude-code" and site.hooks.data().get("disableAllHooks"):
            yield f"No hook will run while {site.hooks.path} sets disableAllHooks."


class _Site:
    """One harness's files. With `settings`, only the hooks are registered, in that file."""

    def __init__(self, harness: str, settings: Path | None) -> None:
        self.harness = harness
        home = home_of(harness)
        hooks, servers, self._key = {
            "claude-code": ("settings.json", "", "mcpServers"),
            "codex": ("hooks.json", "config.toml", "mcp_servers"),
            "gemini": ("settings.json", "settings.json", "mcpServers"),
            "opencode": (f"plugins/{_NAME}.js", "opencode.json", "mcp"),
        }[harness]
        path = home / servers
        if harness == "claude-code":
            path = (home if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
        if harness == "opencode" and (home / "opencode.jsonc").exists():
            path = self._opencode_settings(home)
        self.hooks = SettingsFile(settings or home / hooks)
        self.servers = None if settings else self.hooks if hooks == servers else SettingsFile(path)

    def _opencode_settings(self, home: Path) -> Path:
        """It merges both files, so ours stays in the one that has it."""
        has_ours = _NAME in SettingsFile(home / "opencode.json").table(self._key)
        return home / ("opencode.json" if has_ours else "opencode.jsonc")

    def files(self) -> list[SettingsFile]:
        return [file for file in dict.fromkeys([self.hooks, self.servers]) if file]

    def hook_options(self) -> list[str]:
        if self.harness == "opencode":
            found = _PLUGIN_COMMAND.search(self.hooks.before)
            commands: list[Any] = [{"command": json.loads(found[1])}] if found else []
        else:
            commands = [
                hook
                for groups in self._events().values()
                for group in groups
                for hook in group.get("hooks", [])
            ]
        return next(filter(None, (_options(each, "hook") for each in commands)), [])

    def server_options(self) -> list[str]:
        servers = self.servers.table(self._key) if self.servers else {}
        return _options(servers.get(_NAME), "mcp") or []

    def set_hooks(self, options: list[str] | None) -> None:
        """`None` takes them out."""
        command = [*_launcher(), "hook", f"--harness={self.harness}", *(options or ())]
        if self.harness == "opencode":
            if self.hooks.before and not _PLUGIN_COMMAND.search(self.hooks.before):
                raise InvalidInput(f"{self.hooks.path} is not Wellworn's plugin. Rename it first.")
            self.hooks.after = "" if options is None else opencode_plugin(command)
            return
        hooks = () if options is None else HARNESSES[self.harness].hooks
        wanted = {hook.event: self._group(hook, command) for hook in hooks}
        old = self._events()
        events = {
            event: _with_ours(old.get(event, []), wanted.get(event)) or None
            for event in (*old, *wanted)
            if old.get(event) or event in wanted
        }
        self.hooks.put("hooks", events)

    def _events(self) -> dict[str, list[dict[str, Any]]]:
        """Gemini keeps switches and lists of names among the events. Those are left out."""
        events = {}
        for event, groups in self.hooks.table("hooks").items():
            if isinstance(groups, list) and all(
                isinstance(group, dict) and isinstance(group.get("hooks", []), list)
                for group in groups
            ):
                events[event] = groups
            elif event[:1].isupper():
                raise self.hooks.invalid(f"hooks.{event} is not a list of groups of hooks")
        return events

    def _group(self, hook: Hook, command: list[str]) -> dict[str, Any]:
        entry: dict[str, Any] = {"type": "command"}
        if self.harness == "claude-code":
            entry |= {"command": command[0], "args": command[1:], "timeout": hook.timeout}
            entry |= {"async": True} if hook.background else {}
        elif self.harness == "gemini":
            entry |= {"name": _NAME, "command": _for_shell(command), "timeout": hook.timeout * 1000}
        else:
            entry |= {"command": _for_shell(command), "timeout": hook.timeout}
        return {**({"matcher": hook.matcher} if hook.matcher else {}), "hooks": [entry]}

    def set_server(self, options: list[str] | None) -> list[str]:
        """`None` takes it out. Returns what the user should be told."""
        if self.servers is None:
            return []
        servers = self.servers.table(self._key)
        ours = [name for name, entry in servers.items() if _options(entry, "mcp") is not None]
        if _NAME not in ours and (theirs := _NAME if _NAME in servers else next(iter(ours), "")):
            return [f"{self.servers.path} has an MCP server {theirs!r} of your own, left as it is."]
        if options is None:
            self.servers.put(self._key, {_NAME: None})
            return []
        command = [*_launcher(), "mcp", f"--harness={self.harness}", *options]
        entry: dict[str, Any] = {"command": command[0], "args": command[1:]}
        if self.harness == "claude-code":
            entry = {"type": "stdio", **entry}
        elif self.harness == "opencode":
            entry = {"type": "local", "command": command}
        elif self.harness == "codex":
            named = servers.get(_NAME, {}).get("env_vars", [])
            entry["env_vars"] = [*named, *(name for name in _VARIABLES if name not in named)]
        self.servers.put(self._key, {_NAME: servers.get(_NAME, {}) | entry})
        return []


def _with_ours(groups: list[dict[str, Any]], ours: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Ours keeps its place, since Codex remembers which hooks are trusted by their positions."""
    result = []
    for group in groups:
        hooks = group.get("hooks", [])
        others = [hook for hook in hooks if _options(hook, "hook") is None]
        if others == hooks:
            result.append(group)
        elif others:
            result.append({**group, "hooks": others})
        elif ours:
            result.append(ours)
            ours = None
    return [*result, ours] if ours else result


# The command line.


def _launcher() -> list[str]:
    """It runs in the project. -P keeps that folder out of `sys.path`, and -E any PYTHONPATH."""
    source = Path(__file__).parents[2]
    extra = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if any(folder and Path(folder).resolve() == source.resolve() for folder in extra):
        return [sys.executable, "-E", "-P", "-c", _BOOT, str(source.resolve())]
    return [sys.executable, "-E", "-P", "-m", _NAME]


def _for_shell(command: list[str]) -> str:
    """Codex and Gemini take one string, which on Windows goes to PowerShell."""
    if os.name == "nt":
        return " ".join(["&", *("'" + word.replace("'", "''") + "'" for word in command)])
    return shlex.join(command)


def _options(entry: Any, verb: str) -> list[str] | None:
    """The options with which a hook or a server runs `wellworn VERB`. `None` if it does not."""
    if not isinstance(entry, dict):
        return None
    words = entry.get("command")
    if isinstance(entry.get("args"), list):
        words = [words, *entry["args"]]
    elif isinstance(words, str):
        try:
            words = shlex.split(words)
        except ValueError:
            return None
    if not isinstance(words, list) or verb not in words[1:]:
        return None
    words = list(map(str, words))
    at = words.index(verb, 1)
    if not (re.search(r"(?:^|[/\\])wellworn(?:\.exe)?$", words[at - 1]) or _BOOT in words[:at]):
        return None
    options, rest = [], iter(words[at + 1 :])
    for word in rest:
        if not word.startswith("--"):  # A redirection, or another command.
            break
        options.append(word if "=" in word else f"{word}={next(rest, '')}")
    return [option for option in options if not option.startswith("--harness=")]
