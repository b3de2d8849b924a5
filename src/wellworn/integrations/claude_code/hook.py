"""`wellworn hook`. Whatever happens it exits 0 and on time: status 2 would block the user."""

import argparse
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from wellworn.errors import InvalidInput
from wellworn.integrations.claude_code.session import Session, digest
from wellworn.integrations.project import PERSONAL, Project
from wellworn.text import markers

if TYPE_CHECKING:
    from wellworn.memory import Memory

# How many seconds each event's hook may take.
DEADLINES = {"SessionStart": 20, "UserPromptSubmit": 8, "Stop": 120, "SessionEnd": 20}

_LOCK_TIMEOUT = timedelta(seconds=2)
_MAX_OUTPUT_CHARS = 9_900  # Claude Code replaces anything over 10,000 with a file's path.
_MAX_QUERY_CHARS = 4_000
_BUDGET = 1_200


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(message)


def main(arguments: list[str]) -> int:
    watchdog = _watchdog(DEADLINES["UserPromptSubmit"])
    try:
        options = _options(arguments)
        event = _event(sys.stdin.read())
        name = event["hook_event_name"]
        watchdog.cancel()
        watchdog = _watchdog(DEADLINES[name])
        with redirect_stdout(sys.stderr):
            text = _handle(_project(options, event), event)
        if text:
            output = {"hookEventName": name, "additionalContext": _fitted(text)}
            print(json.dumps({"hookSpecificOutput": output}))
    except Exception as error:  # noqa: BLE001 (memory must never stop the user's work)
        _warn(str(error) or type(error).__name__)
    finally:
        watchdog.cancel()
    return 0


def _watchdog(seconds: int) -> threading.Timer:
    def give_up() -> None:
        _warn(f"Gave up after {seconds} seconds.")
        os._exit(0)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    return timer


def _warn(message: str) -> None:
    print(f"wellworn hook: {message}", file=sys.stderr, flush=True)


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    for name in ("--db", "--scope", "--llm"):
        parser.add_argument(name)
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
    if not isinstance(event, dict) or str(event.get("hook_event_name")) not in DEADLINES:
        raise InvalidInput(f"hook_event_name must be one of {', '.join(DEADLINES)}.")
    return event


def _project(options: argparse.Namespace, event: dict[str, Any]) -> Project:
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or ".")
    return Project.at(start, **{**vars(options), "shared": tuple(options.shared)})


def _handle(project: Project, event: dict[str, Any]) -> str:
    handlers: dict[str, Callable[[Project, Memory, Session, dict[str, Any]], str]] = {
        "SessionStart": _on_start,
        "UserPromptSubmit": _on_prompt,
    }
    session = Session(project, str(event.get("session_id") or "unknown"))
    with project.open(background=False, auto_sleep=True, lock_timeout=_LOCK_TIMEOUT) as memory:
        return handlers.get(event["hook_event_name"], _on_stop)(project, memory, session, event)


def _on_start(project: Project, memory: "Memory", session: Session, event: dict[str, Any]) -> str:
    from wellworn.api.internal import ReadCoreWithIds
    from wellworn.memory import send

    project.sync(memory)
    core = send(memory, ReadCoreWithIds())
    shown = session.shown
    is_forgotten = event.get("source") in ("clear", "compact")
    shown.ids = [*([] if is_forgotten else shown.ids), *core.ids]
    shown.is_compacted |= is_forgotten
    session.save(shown)
    return core.text


def _on_prompt(project: Project, memory: "Memory", session: Session, event: dict[str, Any]) -> str:
    from wellworn.learn.replies import carries_on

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
        session.save(shown)
    return context.text


def _on_stop(project: Project, memory: "Memory", session: Session, event: dict[str, Any]) -> str:
    from wellworn.api.internal import RunDueJobs
    from wellworn.integrations.claude_code.capture import capture
    from wellworn.memory import send

    capture(memory, session, Path(str(event.get("transcript_path"))).expanduser())
    if event["hook_event_name"] == "Stop":
        send(memory, RunDueJobs())
    project.sync(memory)
    return ""  # Any output would make the agent carry on.


def _fitted(text: str) -> str:
    if len(text) <= _MAX_OUTPUT_CHARS:
        return text
    return f"{text[:_MAX_OUTPUT_CHARS]}\n[Cut short.]\n{markers.CLOSING}"
