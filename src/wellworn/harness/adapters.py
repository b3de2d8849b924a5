"""What differs between the coding agents: their events, and the shape of a hook's input.

Each one runs `wellworn hook --harness NAME` with the event's JSON on standard input.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeAlias

from wellworn.errors import InvalidInput
from wellworn.records import Step

Moment: TypeAlias = Literal[
    "start", "subagent", "prompt", "before_tool", "after_tool", "compacting", "stop", "end"
]
Fields: TypeAlias = Mapping[str, Any]
Result: TypeAlias = tuple[str, bool | None]
"""A tool's output, and whether it succeeded, if the harness says."""

_TAIL_BYTES = 2**20
_KEPT_CHARS = 8_000
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_MAX_PATCHED_FILES = 20


@dataclass(frozen=True)
class Hook:
    """One event that `setup` registers."""

    event: str
    moment: Moment
    timeout: int
    """In seconds, for the harness's settings. The hook gives up a little earlier by itself."""
    matcher: str | None = None
    """A regular expression for the tools that it runs for. `None` is all of them."""
    background: bool = False
    """Whether the harness should go on without waiting: Claude Code's `async`."""


@dataclass(frozen=True)
class Harness:
    name: str
    """As in `--harness NAME`."""
    title: str
    hooks: tuple[Hook, ...]
    result: Callable[[Fields], Result]
    """Reads the event that follows a tool call."""
    hears_before_tool: bool = True
    """Whether the model gets what a hook says before a tool call."""
    lost_on_resume: tuple[Moment, ...] = ()
    """The moments whose text is gone when a conversation is resumed."""
    is_silent_after_compaction: bool = False
    """No event says that a compaction is done, so it is taken to be when it begins."""
    delegating_tool: str = ""
    """The tool that starts a subagent, if that start's event lacks the parent's transcript."""
    names_subagents: bool = True
    """Otherwise a subagent's events look like its parent's."""

    def hook_for(self, fields: Fields) -> Hook:
        for hook in self.hooks:
            if hook.event == fields.get("hook_event_name"):
                return hook
        names = ", ".join(hook.event for hook in self.hooks)
        raise InvalidInput(f"For {self.title}, hook_event_name must be one of {names}.")


@dataclass(frozen=True)
class Event:
    """A hook's input, in the same terms for every harness."""

    harness: Harness
    hook: Hook
    session: str
    agent: str
    """A subagent's id, or empty for the main conversation."""
    transcript: Path | None
    """The agent's own."""
    parent_transcript: Path | None
    source: str
    """Why a conversation starts: startup, resume, clear or compact."""
    is_automatic: bool
    """Of a compaction: the user did not ask for it."""
    prompt: str
    is_delegating: bool
    """The tool call starts a subagent."""
    steps: tuple[Step, ...]
    """The tool call. A patch is one step for each file that it changes."""


def read_event(harness: Harness, fields: Fields, cwd: Path) -> Event:
    hook = harness.hook_for(fields)
    if hook.moment == "prompt" and not isinstance(fields.get("prompt"), str):
        raise InvalidInput("The event has no prompt.")
    main, own = (
        cwd / Path(str(fields[name])).expanduser() if fields.get(name) else None
        for name in ("transcript_path", "agent_transcript_path")
    )
    agent, source = str(fields.get("agent_id") or ""), str(fields.get("source") or "startup")
    if harness is CLAUDE_CODE and agent and main and not own:  # Only SubagentStop names it.
        own = main.parent / main.stem / "subagents" / f"agent-{agent}.jsonl"
    delegating = harness.delegating_tool
    return Event(
        harness=harness,
        hook=hook,
        session=str(fields.get("session_id") or "unknown"),
        agent=agent,
        transcript=own or main,
        parent_transcript=main if agent and not harness.delegating_tool else None,
        source="compact" if source == "compress" else source,
        is_automatic=fields.get("trigger") == "auto",
        prompt=str(fields.get("prompt") or ""),
        is_delegating=bool(delegating) and str(fields.get("tool_name")).endswith(delegating),
        steps=_steps(harness, hook, fields) if hook.moment.endswith("_tool") else (),
    )


def _steps(harness: Harness, hook: Hook, fields: Fields) -> tuple[Step, ...]:
    tool, arguments = fields.get("tool_name"), _mapping(fields.get("tool_input"))
    if not tool or not isinstance(tool, str):
        raise InvalidInput("The event has no tool_name.")
    output, outcome = harness.result(fields) if hook.moment == "after_tool" else (None, None)
    calls = [{name: _ends(v) if isinstance(v, str) else v for name, v in arguments.items()}]
    if tool == "apply_patch":
        paths = _PATCHED_FILE.findall("\n".join(map(str, arguments.values())))
        calls = [{"file_path": path.strip()} for path in paths[:_MAX_PATCHED_FILES]]
    return tuple(Step(tool, output and _ends(output), call, outcome=outcome) for call in calls)


def _ends(text: str) -> str:
    """A build log may run to megabytes. Its error is near the start or the end."""
    half = _KEPT_CHARS // 2
    return text if len(text) <= _KEPT_CHARS else f"{text[:half]}\n[…]\n{text[-half:]}"


def _mapping(value: object) -> Fields:
    return value if isinstance(value, Mapping) else {}


def _text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(_text(_mapping(part).get("text", part)) for part in value)
    return value if isinstance(value, str) else json.dumps(value or "").strip('"')


# How each harness reports a tool's result.


def _claude_code_result(fields: Fields) -> Result:
    if fields["hook_event_name"] == "PostToolUseFailure":
        return ("", None) if fields.get("is_interrupt") else (_text(fields.get("error")), False)
    response = fields.get("tool_response")
    streams = [_text(_mapping(response).get(name)) for name in ("stdout", "stderr")]
    return "\n".join(filter(None, streams)) or _text(response), True


def _codex_result(fields: Fields) -> Result:
    """The event has no exit code, but the transcript already has it."""
    output, call = _text(fields.get("tool_response")), fields.get("tool_use_id")
    for row in _last_rows(fields.get("transcript_path"), containing=str(call)):
        item = _mapping(_mapping(row.get("payload")).get("item"))
        if item.get("id") == call and isinstance(item.get("exit_code"), int):
            return output, item["exit_code"] == 0
    return output, None


def _last_rows(path: object, containing: str) -> list[Fields]:
    rows = []
    if isinstance(path, str) and path.endswith(".jsonl"):
        with suppress(OSError), Path(path).open("rb") as file:
            file.seek(max(file.seek(0, 2) - _TAIL_BYTES, 0))
            for line in file:
                with suppress(ValueError):
                    rows += [_mapping(json.loads(line))] if containing.encode() in line else []
    return rows


def _gemini_result(fields: Fields) -> Result:
    response = _mapping(fields.get("tool_response"))
    output = re.sub(r"</?untrusted_context>", "", _text(response.get("llmContent"))).strip()
    if fields.get("tool_name") != "run_shell_command":
        return output, not response.get("error")
    # The tool adds these lines, and gives an exit code only for a failure.
    trailer = r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)*\Z"
    added = re.findall(trailer, output[-500:])[0]
    has_failed = response.get("error") or re.search(r"Exit Code: -?[1-9]", added)
    return output.removesuffix(added).removeprefix("Output: "), not has_failed


def _opencode_result(fields: Fields) -> Result:
    response = _mapping(fields.get("tool_response"))
    return _text(response.get("output")), not response.get("exit")


_CLAUDE_TOOLS = "^(Bash|PowerShell|Edit|MultiEdit|Write|NotebookEdit|Agent|Task|Skill|mcp__.*)$"
_CODEX_TOOLS = "^(Bash|apply_patch|mcp__.*)$"
_CODEX_TOOLS_AND_SUBAGENTS = "^(Bash|apply_patch|mcp__.*|.*spawn_agent)$"

CLAUDE_CODE = Harness(
    "claude-code",
    "Claude Code",
    (
        Hook("SessionStart", "start", 25),
        Hook("SubagentStart", "subagent", 25),
        Hook("UserPromptSubmit", "prompt", 10),
        Hook("PreToolUse", "before_tool", 10, _CLAUDE_TOOLS),
        # A pipe, as in `pytest | tail`, makes a failure pass for a success.
        Hook("PostToolUse", "after_tool", 10, "^(Bash|PowerShell)$"),
        Hook("PostToolUseFailure", "after_tool", 10),
        Hook("PreCompact", "compacting", 60),
        Hook("SubagentStop", "stop", 60),
        Hook("Stop", "stop", 125, background=True),
        Hook("SessionEnd", "end", 60),
    ),
    _claude_code_result,
)
CODEX = Harness(
    "codex",
    "Codex",
    (
        Hook("SessionStart", "start", 25),
        Hook("SubagentStart", "subagent", 25),
        Hook("UserPromptSubmit", "prompt", 10),
        Hook("PreToolUse", "before_tool", 10, _CODEX_TOOLS_AND_SUBAGENTS),
        Hook("PostToolUse", "after_tool", 10, _CODEX_TOOLS),
        Hook("PreCompact", "compacting", 60),
        Hook("SubagentStop", "stop", 60),
        Hook("Stop", "stop", 125),
        Hook("SessionEnd", "end", 3),  # Codex allows no more.
    ),
    _codex_result,
    delegating_tool="spawn_agent",
)
GEMINI = Harness(
    "gemini",
    "Gemini CLI",
    (
        Hook("SessionStart", "start", 25),
        Hook("BeforeAgent", "prompt", 10),
        # Its output never reaches the model. It is the only sign that a subagent starts.
        Hook("BeforeTool", "before_tool", 10, "^invoke_agent$"),
        Hook("AfterTool", "after_tool", 10),
        Hook("PreCompress", "compacting", 60, "manual"),
        Hook("AfterAgent", "stop", 125),
        Hook("SessionEnd", "end", 60),
    ),
    _gemini_result,
    hears_before_tool=False,
    lost_on_resume=("start", "prompt"),
    is_silent_after_compaction=True,
    delegating_tool="invoke_agent",
    names_subagents=False,
)
# opencode has no hooks in its settings. These are the events that `opencode_plugin` sends.
OPENCODE = Harness(
    "opencode",
    "opencode",
    (
        Hook("SessionStart", "start", 25),
        Hook("SubagentStart", "subagent", 25),
        Hook("UserPromptSubmit", "prompt", 10),
        Hook("PostToolUse", "after_tool", 10),
        Hook("PreCompact", "compacting", 60),
        Hook("Stop", "stop", 125, background=True),
    ),
    _opencode_result,
    hears_before_tool=False,
    lost_on_resume=("start", "subagent"),
)

HARNESSES = {harness.name: harness for harness in (CLAUDE_CODE, CODEX, GEMINI, OPENCODE)}


def opencode_plugin(command: list[str]) -> str:
    """The text of `plugins/wellworn.js`. `command` runs `wellworn hook --harness opencode`."""
    template = files("wellworn.harness").joinpath("opencode.js").read_text("utf-8")
    placeholder = '["wellworn", "hook", "--harness", "opencode"]'
    return template.replace(placeholder, json.dumps(command), 1)
