"""The one reading of a step: what ran, whether it failed, and with what error.

Lessons, outcomes and skills all start from it, for shell commands and tool calls alike.
"""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, NamedTuple

from wellworn.learn import errors, shell
from wellworn.learn.errors import Error, generalised
from wellworn.learn.shell import Command, Effect
from wellworn.records import Step, read_outcome

COMMAND_ARGUMENTS = ("command", "cmd", "CommandLine", "commandLine", "command_line")
_REMARKS = frozenset({"description", "explanation", "justification", "thought", "reasoning"})
"""Arguments that tell a person why a call is made. They are no part of what it does."""
_PATH_ARGUMENTS = ("file_path", "filePath", "path", "notebook_path", "filename", "target_file")
_READING_VERBS = frozenset(
    [
        "browse",
        "calculate",
        "check",
        "count",
        "describe",
        "fetch",
        "find",
        "get",
        "glob",
        "grep",
        "inspect",
        "list",
        "look",
        "lookup",
        "ls",
        "query",
        "read",
        "retrieve",
        "search",
        "show",
        "think",
        "view",
    ]
)
_EDITING_VERBS = frozenset({"edit", "editor", "patch", "replace", "write", "create"})
_QUIET = frozenset({"echo", "printf", "true", ":", "sleep", "ls", "pwd", "which"})
"""Readers that print nobody's text but their own."""
_REFUSAL = re.compile(
    r"The user (?:doesn't want to|rejected|declined)|\[Request interrupted by user"
    r"|(?:\w+ ){0,3}(?:rejected|denied|cancell?ed|aborted) by (?:the )?user",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Action:
    """A step, read. Each part is worked out when it is first asked for."""

    step: Step

    @cached_property
    def line(self) -> str | None:
        """The shell line or text command, or `None` for any other tool call."""
        if self.step.arguments is None:
            return self.step.action
        if self.is_file_tool:
            return None  # An editor's `command` is only its verb.
        given = next(filter(None, map(self.step.arguments.get, COMMAND_ARGUMENTS)), None)
        if isinstance(given, list):
            return shlex.join(map(str, given))
        return given if isinstance(given, str) else None

    @cached_property
    def commands(self) -> tuple[Command, ...]:
        return () if self.line is None else shell.parse(self.line)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """A tool call's arguments, without remarks."""
        given = self.step.arguments or {}
        return {name: value for name, value in given.items() if name not in _REMARKS}

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The arguments, with an object such as a request's body opened up: `body.base`."""
        found: dict[str, Any] = {}
        for name, value in self.arguments.items():
            is_object = isinstance(value, dict) and value
            found |= {f"{name}.{k}": v for k, v in value.items()} if is_object else {name: value}
        return found

    @property
    def is_file_tool(self) -> bool:
        given = self.step.arguments or {}
        return not self.is_request and any(name in given for name in _PATH_ARGUMENTS)

    @property
    def is_request(self) -> bool:
        return any(name in (self.step.arguments or ()) for name in ("method", "url"))

    @cached_property
    def _unwrapped(self) -> errors.Output:
        observation = self.step.observation or ""
        return errors.Output(observation) if self.line is None else errors.unwrap(observation)

    @property
    def output(self) -> str:
        return self._unwrapped.text

    @property
    def has_run(self) -> bool:
        return self.step.observation is not None or self.step.outcome is not None

    @property
    def was_refused(self) -> bool:
        """The user did not let it run."""
        return self.step.outcome == "declined" or _REFUSAL.match(self.output) is not None

    @cached_property
    def effect(self) -> Effect:
        """The strongest effect of any part of it."""
        if self.line is None:
            return self._tool_effect()
        effects = {command.effect for command in self.commands}
        strongest_first: tuple[Effect, ...] = ("run", "edit", "read")
        return next((effect for effect in strongest_first if effect in effects), "setup")

    @cached_property
    def acting(self) -> tuple[Command, ...]:
        """The commands that do its work: `pytest -q` in `cd x && pytest -q | tail`."""
        return tuple(command for command in self.commands if command.effect == "run")

    @cached_property
    def edited_files(self) -> tuple[str, ...]:
        if self.line is not None:
            return tuple(path for command in self.commands for path in command.edited_files)
        paths = (self.arguments.get(name) for name in _PATH_ARGUMENTS if self.effect == "edit")
        return tuple(path for path in paths if isinstance(path, str))

    @property
    def edits(self) -> bool:
        return self.effect == "edit" or any(c.effect == "edit" for c in self.commands)

    @property
    def name(self) -> str:
        """The tool, or the last command that does any work."""
        main = self.acting[-1:] or [c for c in self.commands if c.effect != "setup"][:1]
        return main[0].name if main else self.step.action

    @cached_property
    def failed(self) -> bool:
        """A pipe can hide a failure, and a search that finds nothing is none."""
        if self.was_refused:
            return False
        status, _ = read_outcome(self.step.outcome)
        if status is None and self._unwrapped.exit_status is not None:
            status = float(self._unwrapped.exit_status == 0)
        if status is None:
            return self._looks_failed()
        if status < 0.5:
            return not self._status_is_an_answer() or self._reader_complained()
        if self.acting and self.acting[-1].is_request and errors.is_error_response(self.output):
            return True
        return self._may_hide_failure() and errors.shows_failure(self.output)

    def _looks_failed(self) -> bool:
        """By its output alone. What a reader prints may be a file that only mentions errors."""
        if errors.opens_with_error(self.output):
            return self.line is None or self.effect != "read" or self.output.count("\n") < 2
        if self.line is None:
            return not self.is_file_tool and errors.is_error_response(self.output)
        if not self.acting:
            return False
        if errors.shows_failure(self.output) or errors.is_error_response(self.output):
            return True
        return not self._shows_text() and errors.suggests_failure(self.output)

    @cached_property
    def error(self) -> Error | None:
        """`None` too when tests only did not pass, or nothing says what went wrong."""
        return errors.find_error(self.output) if self.failed else None

    def meets(self, error: Error) -> bool:
        return self.error is not None and self.error.signature == error.signature

    @cached_property
    def culprit(self) -> Command | None:
        """The command that failed: the one that the error speaks of, or else the likeliest."""
        if not self.failed or not self.commands:
            return None
        said = self.error.line if self.error else ""
        for command in self.commands:
            if re.search(rf"(?:^|[\s:/]){re.escape(command.program or '?')}:", said):
                return command
        candidates = [c for c in self.acting if not c.is_piped] or self.acting or self.commands
        named = [c for c in candidates if _is_named(c, said)]
        if named or "Permission denied" in said:
            return (named or candidates)[0]
        return candidates[-1]

    def _may_hide_failure(self) -> bool:
        return not self._shows_text() and any(command.status_hidden for command in self.acting)

    def _shows_text(self) -> bool:
        """Whether a command printed a file or a diff, which may quote any error."""
        return any(
            command.effect == "read" and not command.is_piped and command.program not in _QUIET
            for command in self.commands
        )

    def _status_is_an_answer(self) -> bool:
        """As when `grep` finds nothing, alone or at the end of a pipe."""
        work = [command for command in self.commands if command.effect != "setup"]
        if work and all(c.answers_by_status and c.effect == "read" for c in work):
            return True
        return bool(work) and work[-1].program.endswith("grep") and not self.output.strip()

    def _reader_complained(self) -> bool:
        speakers = "|".join(re.escape(command.program) for command in self.commands)
        complaint = rf"^(?:\S*(?:{speakers}|fatal|[Ee]rror)|\S*sh|\(eval\)|\S+: line \d+): ?\S"
        return re.search(complaint, self.output[-2_000:], re.MULTILINE) is not None

    def _tool_effect(self) -> Effect:
        name = self.step.action[:200].rpartition("__")[2]
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        if self.arguments.get("command") == "view":
            return "read"
        if (self.is_file_tool or "patch" in words) and _EDITING_VERBS.intersection(words):
            return "edit"
        return "read" if _READING_VERBS.intersection([*words[:1], *words[-1:]]) else "run"


def read_actions(steps: Iterable[Step]) -> list[Action]:
    return [Action(step) for step in steps]


def _is_named(command: Command, said: str) -> bool:
    words = (*command.launcher[:1], command.program, *command.operands)
    return any(len(w) > 2 and re.search(rf"(?<!\w){re.escape(w)}(?!\w)", said) for w in words)


# Reduces steps to what is worth comparing: the marks of a fix, and the keys of a trigger.

_COSMETIC = re.compile(
    r"-[vqxsy]+\d?|-r[aA]|--(?:verbos\w+|quiet|silent|tb|no-header|(?:no-)?colou?r|reporter|yes)"
)
"""Options that change how much is printed, and so never cause or cure an error."""
_NEUTRAL_LAUNCHERS = ("python", "-m", "timeout", "time")
_MENTION = r"""(?:^|; *)(?:from|import) (\w+)|['"]([A-Za-z]+_\w+)['"]"""
_SCRIPT_CHARS, _MENTIONS = 4_000, 8
_CHOICE = re.compile(r"[A-Za-z][A-Za-z_ -]{0,24}")
_TOKEN = re.compile(r"\w+|\s+|.")
_TEXT_CHARS, _CHANGED_TOKENS, _CONTEXT_TOKENS = 2_000, 14, 4
REWORDED = " reworded "
"""In the mark of a fix that changed a few words of a query or a script."""


class Rewording(NamedTuple):
    mark: str
    excerpt: str
    """The new words with a few on each side. The rest of the text belongs to one task."""


class Key(NamedTuple):
    """One way to describe a step. A higher level describes it more closely."""

    text: str
    level: int
    name: str
    mention: str | None = None
    """Set for a key that stands for any step with this program, module or name in it."""


def option_names(command: Command) -> set[str]:
    names = {option.partition("=")[0] for option in command.options}
    return {name for name in names if not _COSMETIC.fullmatch(name)}


def variable_marks(command: Command) -> set[str]:
    """`X=1 make` and `export X=1` leave the same mark."""
    return {variable.partition("=")[0] + "=" for variable in command.variables}


def form_marks(command: Command) -> set[str]:
    """How a command is run, without what it is run on."""
    if command.program == "export":
        return variable_marks(command)
    words = set(command.launcher).difference(_NEUTRAL_LAUNCHERS) | option_names(command)
    return {command.name, *variable_marks(command), *(f"{command.name} {w}" for w in words)}


def spelling_mark(command: Command) -> str:
    """Tells `python3 x.py` from `python x.py`, and `.venv/bin/pytest` from `pytest`."""
    head = command.written[: len(command.written) - len(command.arguments)]
    return f"{command.name} as {' '.join(word for word in head if '=' not in word)}"


def operand_marks(command: Command) -> set[str]:
    """What it is run on. A package is the same at any version."""
    bare = (re.split(r"[=<>~]=|[<>]|(?<=\w)@", operand)[0] for operand in command.operands)
    return {f"{command.name} {re.sub(r'[0-9a-f]*[0-9]{3}[0-9a-f]*', '', w).lower()}" for w in bare}


def choice(value: Any) -> str | None:
    """The value as text if it is one of a few, such as a flag or a currency, and not an id."""
    text = str(value)
    return text if isinstance(value, bool | str) and _CHOICE.fullmatch(text) else None


def rewording(name: str, old: str, new: str, error: Error) -> Rewording | None:
    """The one small change to a query or a script, if the error speaks of the words changed."""
    if " " not in old or max(len(old), len(new)) > _TEXT_CHARS:
        return None
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    changes = [c for c in SequenceMatcher(None, before, after).get_opcodes() if c[0] != "equal"]
    if not changes:
        return None
    (_, old_start, _, start, _), (_, _, old_end, _, end) = changes[0], changes[-1]
    if max(old_end - old_start, end - start) > _CHANGED_TOKENS:
        return None
    is_insertion = old_start == old_end
    touched = before[max(old_start - is_insertion, 0) : old_end + is_insertion]
    blamed = [w for w in touched if w.isidentifier() and re.search(rf"\b{w}\b", error.line)]
    if not blamed and not (is_insertion and error.is_about_setup):
        return None
    first, last = max(start - _CONTEXT_TOKENS, 0), end + _CONTEXT_TOKENS
    excerpt = "…" * (first > 0) + "".join(after[first:last]) + "…" * (last < len(after))
    change = generalised(" ".join([*blamed, "".join(after[start:end])]))
    return Rewording(f"{name}{REWORDED}{change}", generalised(" ".join(excerpt.split())))


def _command_marks(command: Command) -> set[str]:
    calls = re.findall(r"[\w.]+(?=\()", command.script)
    is_quoted = any(word[:1] in "'\"" for word in command.written)
    quoting = [f"{command.name} quoted"] if is_quoted else []
    return {*form_marks(command), *operand_marks(command), spelling_mark(command), *calls, *quoting}


def marks(action: Action) -> set[str]:
    if action.line is not None:
        return {mark for command in action.commands for mark in _command_marks(command)}
    found = {action.name}
    for name, value in action.fields.items():
        found.add(f"{action.name} {name}")
        found.add(f"{action.name} {name}={choice(value) or generalised(str(value)[:80])}")
        if isinstance(value, int | float):
            found.add(f"{action.name} {name}={value}")
    return found


def own_marks(action: Action) -> set[str]:
    """Of the part of a step that failed."""
    if action.culprit is None:
        return marks(action)
    return {*form_marks(action.culprit), spelling_mark(action.culprit)}


def note_scripts(action: Action, scripts: dict[str, str]) -> None:
    """Keeps, by file name, the text of each file that the step wrote."""
    for command in action.commands:
        scripts |= {path.rpartition("/")[2]: command.script for path in command.edited_files}
    if action.line is None and isinstance(content := action.arguments.get("content", ""), str):
        scripts |= {path.rpartition("/")[2]: content for path in action.edited_files}


def trigger_keys(
    action: Action, scripts: Mapping[str, str]
) -> Iterator[tuple[Key, Command | None]]:
    """The kinds of step that this one is, each with the command that it describes."""
    if action.line is None:
        yield from ((key, None) for key in _call_keys(action))
        return
    for command in action.commands:
        if not (command.is_piped and command.effect == "read"):
            yield from ((key, command) for key in _command_keys(command))
            script = command.script or scripts.get(command.program, "")
            yield from ((key, command) for key in _mention_keys(command, script))
    if len(action.acting) > 1:
        names = [command.name for command in action.commands if not command.is_piped]
        shown = [name for name in names if name != "cd"]
        yield Key(" && ".join(names), 2, " && ".join(shown[:3]) + " …" * (len(shown) > 3)), None


def _call_keys(action: Action) -> Iterator[Key]:
    name, given = action.name, sorted(action.fields.items())
    yield Key(f"{name}()", 0, name)
    yield Key(f"{name}({' '.join(key for key, _ in given)};)", 1, name)
    if choices := [f"{key}={text}" for key, value in given if (text := choice(value))]:
        yield Key(f"{name}({' '.join(choices)})", 2, name)


def _command_keys(command: Command) -> Iterator[Key]:
    launcher = [word for word in command.launcher if word not in _NEUTRAL_LAUNCHERS]
    name = " ".join([*launcher, command.name])
    traits = option_names(command) | variable_marks(command) | _script_traits(command.script)
    unquoted = " ".join(word for word in command.written if word[:1] not in "'\"")
    form = " ".join([name, *sorted(traits), *(char for char in "[*" if char in unquoted), ";"])
    if command.effect == "run" and not command.script:
        yield Key(name, 0, name)
    if command.effect in ("run", "read"):
        yield Key(form, 1, name)
    if command.effect in ("run", "setup") and command.operands and not command.script:
        yield Key(" ".join([form, *sorted(operand_marks(command))]), 2, name)


def _mention_keys(command: Command, script: str) -> Iterator[Key]:
    """A program that is not installed, or a module that is not there, fails whatever uses it."""
    if command.effect == "run" or not (command.answers_by_status or command.effect == "setup"):
        typed = command.written[len(command.variables) :][:1] or (command.program,)
        yield Key(f"program {typed[0]}", 0, typed[0], typed[0])
    if command.effect == "run":
        found = re.finditer(_MENTION, script[:_SCRIPT_CHARS], re.MULTILINE)
        names = dict.fromkeys(match[1] or match[2] for match in found)
        for name in [each for each in names if each not in sys.stdlib_module_names][:_MENTIONS]:
            yield Key(f"script with {name}", 0, f"a script with {name}", name)


def _script_traits(script: str) -> set[str]:
    """No two inline scripts are the same, but many use the same packages and set them up alike."""
    packages = re.findall(r"(?:^|; *)(?:from|import) (\w+)", script, re.MULTILINE)
    calls = re.findall(r"^\s*(?:\w+\.)+(\w+)\(", script, re.MULTILINE)
    return {*(name for name in packages if name not in sys.stdlib_module_names), *calls[:2]}
