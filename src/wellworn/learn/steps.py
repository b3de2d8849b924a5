"""The one reading of a step: what ran, whether it failed, and with what error.

Lessons, outcomes and skills all start from it, for shell commands and tool calls alike.
"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wellworn.learn import outputs, shell
from wellworn.learn.outputs import Error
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
    """A step, parsed. Each part is worked out when it is first asked for."""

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
            if isinstance(value, dict) and value:
                found |= {f"{name}.{key}": inner for key, inner in value.items()}
            else:
                found[name] = value
        return found

    @property
    def is_file_tool(self) -> bool:
        given = self.step.arguments or {}
        return not self.is_request and any(name in given for name in _PATH_ARGUMENTS)

    @property
    def is_request(self) -> bool:
        return any(name in (self.step.arguments or ()) for name in ("method", "url"))

    @cached_property
    def _unwrapped(self) -> outputs.Output:
        observation = self.step.observation or ""
        return outputs.Output(observation) if self.line is None else outputs.unwrap(observation)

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
        """Whether it failed, by its outcome, its exit status and its output.

        A pipe can hide a failure, and a search that finds nothing is not one.
        """
        if self.was_refused:
            return False
        status, _ = read_outcome(self.step.outcome)
        if status is None and self._unwrapped.exit_status is not None:
            status = float(self._unwrapped.exit_status == 0)
        if status is None:
            return self._looks_failed()
        if status < 0.5:
            return not self._status_is_an_answer() or self._reader_complained()
        if self.acting and self.acting[-1].is_request and outputs.is_error_response(self.output):
            return True
        return self._may_hide_failure() and outputs.shows_failure(self.output)

    def _looks_failed(self) -> bool:
        """By its output alone. What a reader prints may be a file that only mentions errors."""
        if outputs.opens_with_error(self.output):
            return self.line is None or self.effect != "read" or self.output.count("\n") < 2
        if self.line is None:
            return not self.is_file_tool and outputs.is_error_response(self.output)
        if not self.acting:
            return False
        if outputs.shows_failure(self.output) or outputs.is_error_response(self.output):
            return True
        return not self._shows_text() and outputs.suggests_failure(self.output)

    @cached_property
    def error(self) -> Error | None:
        """The error that it failed with. `None` if tests only did not pass, or none is shown."""
        return outputs.find_error(self.output) if self.failed else None

    def meets(self, error: Error) -> bool:
        """Whether it failed with this same error."""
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
