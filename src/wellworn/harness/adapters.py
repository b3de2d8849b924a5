"""What differs between the coding agents: their events, and the shape of a hook's input.

Each one runs `wellworn hook --harness NAME` with the event's JSON on standard input.
"""

from dataclasses import dataclass
from importlib.resources import files
from json import dumps
from typing import Literal, TypeAlias

Moment: TypeAlias = Literal[
    "start", "subagent", "prompt", "before_tool", "after_tool", "compacting", "stop", "end"
]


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


_CLAUDE_TOOLS = "^(Bash|PowerShell|Edit|MultiEdit|Write|NotebookEdit|mcp__.*)$"
_CODEX_TOOLS = "^(Bash|apply_patch|mcp__.*)$"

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
        Hook("PostToolUseFailure", "after_tool", 10, _CLAUDE_TOOLS),
        Hook("PreCompact", "compacting", 60),
        Hook("SubagentStop", "stop", 60),
        Hook("Stop", "stop", 125, background=True),
        Hook("SessionEnd", "end", 60),
    ),
)
CODEX = Harness(
    "codex",
    "Codex",
    (
        Hook("SessionStart", "start", 25),
        Hook("SubagentStart", "subagent", 25),
        Hook("UserPromptSubmit", "prompt", 10),
        Hook("PreToolUse", "before_tool", 10, _CODEX_TOOLS),
        Hook("PostToolUse", "after_tool", 10, _CODEX_TOOLS),
        Hook("PreCompact", "compacting", 60),
        Hook("SubagentStop", "stop", 60),
        Hook("Stop", "stop", 125),
        Hook("SessionEnd", "end", 3),  # Codex allows no more.
    ),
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
        Hook("Stop", "stop", 125),
    ),
)

HARNESSES = {harness.name: harness for harness in (CLAUDE_CODE, CODEX, GEMINI, OPENCODE)}


def opencode_plugin(command: list[str]) -> str:
    """The text of `plugins/wellworn.js`. `command` runs `wellworn hook --harness opencode`."""
    template = files("wellworn.harness").joinpath("opencode.js").read_text("utf-8")
    return template.replace('["wellworn", "hook", "--harness", "opencode"]', dumps(command), 1)
