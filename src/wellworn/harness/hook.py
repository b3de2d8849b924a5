"""What `wellworn hook` does for each of Claude Code's events."""

import argparse
import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from wellworn.errors import InvalidInput
from wellworn.harness.adapters import HARNESSES
from wellworn.harness.project import PERSONAL, Project
from wellworn.harness.session import Session, digest
from wellworn.resident import Call
from wellworn.text import markers

if TYPE_CHECKING:
    from wellworn.memory import Memory

# How many seconds each event's hook may take.
DEADLINES = {"SessionStart": 20, "UserPromptSubmit": 8, "Stop": 120, "SessionEnd": 20}
_DEADLINES = {**DEADLINES, "PreToolUse": 8}  # `setup` does not register this one.

_LOCK_TIMEOUT = timedelta(seconds=2)
_MAX_OUTPUT_CHARS = 9_900  # Claude Code replaces anything over 10,000 with a file's path.
_MAX_QUERY_CHARS = 4_000
_BUDGET = 1_200


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(message)


def answer(call: Call) -> str:
    """What the hook prints. It runs in the resident if there is one, and may be run again."""
    options = _options(call.arguments[1:])
    event = _event((call.input or b"").decode())
    name = event["hook_event_name"]
    call.allow(_DEADLINES[name])
    if not (text := _handle(call, _project(call, options, event), event)):
        return ""
    output = {"hookEventName": name, "additionalContext": _fitted(text)}
    return json.dumps({"hookSpecificOutput": output}) + "\n"


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    for name in ("--db", "--scope", "--llm"):
        parser.add_argument(name)
    parser.add_argument("--harness", choices=HARNESSES, default="claude-code")
    parser.add_argument("--personal", default=PERSONAL)
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--shared", action="append", default=[])
    parser.add_argument("--kind", action="append", dest="kinds")
    parser.add_argument("--directory", type=Path)
    return parser.parse_args(arguments)


def _event(text: str) -> dict[str, Any]:
    try:
        event = json.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InvalidInput(f"Standard input is not a hook's JSON: {error}.") from error
    if not isinstance(event, dict) or str(event.get("hook_event_name")) not in _DEADLINES:
        raise InvalidInput(f"hook_event_name must be one of {', '.join(_DEADLINES)}.")
    return event


def _project(call: Call, options: argparse.Namespace, event: dict[str, Any]) -> Project:
    start = Path(call.cwd, call.variables.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or ".")
    db = (call.variables.get("WELLWORN_DB") or None) if options.db is None else options.db
    given = {name: value for name, value in vars(options).items() if name != "harness"}
    return Project.at(start, **{**given, "db": db, "shared": tuple(options.shared)})


def _handle(call: Call, project: Project, event: dict[str, Any]) -> str:
    handlers: dict[str, Callable[[Call, Project, Memory, Session, dict[str, Any]], str]] = {
        "SessionStart": _on_start,
        "UserPromptSubmit": _on_prompt,
        "PreToolUse": _on_tool,
    }
    handler = handlers.get(event["hook_event_name"], _on_stop)
    session = Session(project, str(event.get("session_id") or "unknown"))
    with call.open(
        project.db,
        scope=project.scope,
        shared=(*project.shared, project.personal),
        embedder=project.embedder,
        llm=project.llm,
        settings={"auto_sleep": True, "lock_timeout": _LOCK_TIMEOUT},
    ) as memory:
        return handler(call, project, memory, session, event)


def _on_start(
    call: Call, project: Project, memory: "Memory", session: Session, event: dict[str, Any]
) -> str:
    from wellworn.api.internal import ReadCoreWithIds
    from wellworn.memory import send

    project.sync(memory)
    core = send(memory, ReadCoreWithIds())
    shown = session.shown
    is_forgotten = event.get("source") in ("clear", "compact")
    shown.ids = [*([] if is_forgotten else shown.ids), *core.ids]
    shown.is_compacted |= is_forgotten
    call.commit()
    session.save(shown)
    return core.text


def _on_prompt(
    call: Call, project: Project, memory: "Memory", session: Session, event: dict[str, Any]
) -> str:
    from wellworn.learn.outcomes import carries_on

    prompt, shown = event.get("prompt"), session.shown
    if not isinstance(prompt, str):
        raise InvalidInput("The event has no prompt.")
    if carries_on(prompt):
        return ""  # It has no topic to look up.
    # Until it is compacted, the model can still see this session's own turns.
    own = [] if shown.is_compacted else [r.id for r in memory.records(session=session.id)]
    seen = [*shown.ids, *own]
    context = memory.recall(prompt[:_MAX_QUERY_CHARS], budget=_BUDGET, exclude=seen)
    if context.items:
        shown.ids += [item.id for item in context.items]
        shown.contexts[digest(prompt)] = context.id
        call.commit()  # Otherwise a caller that has given up would take them for shown.
        session.save(shown)
    return context.text


def _on_tool(
    call: Call, project: Project, memory: "Memory", session: Session, event: dict[str, Any]
) -> str:
    step = {"action": event.get("tool_name"), "arguments": event.get("tool_input")}
    context, shown = memory.advise(step, session=session.id), session.shown
    if not (new := [item.id for item in context.items if item.id not in shown.ids]):
        return ""
    shown.ids += new
    call.commit()
    session.save(shown)
    return context.text


def _on_stop(
    call: Call, project: Project, memory: "Memory", session: Session, event: dict[str, Any]
) -> str:
    from wellworn.api.internal import RunDueJobs
    from wellworn.harness.capture import capture
    from wellworn.memory import send

    capture(memory, session, call.cwd / Path(str(event.get("transcript_path"))).expanduser())
    if event["hook_event_name"] == "Stop":
        send(memory, RunDueJobs())
    project.sync(memory)
    return ""  # Any output would make the agent carry on.


def _fitted(text: str) -> str:
    if len(text) <= _MAX_OUTPUT_CHARS:
        return text
    return f"{text[:_MAX_OUTPUT_CHARS]}\n[Cut short.]\n{markers.CLOSING}"
