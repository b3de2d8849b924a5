"""`wellworn hook`: reads one event of a coding agent, and prints what its model should be told."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import wellworn
from wellworn.errors import InvalidInput
from wellworn.harness.adapters import HARNESSES, read_event
from wellworn.harness.conversation import Conversation
from wellworn.harness.pauses import read_pauses
from wellworn.harness.project import PERSONAL, Project
from wellworn.harness.session import Session, sessions_folder
from wellworn.resident import Call

if TYPE_CHECKING:
    from wellworn.memory import Memory

_LOCK_TIMEOUT = timedelta(seconds=2)
_TOO_SHORT_SECONDS = 5
_DETACHED, _DETACHED_SECONDS = "wellworn_detached", 120
# It finds this copy of Wellworn, and nothing in the project's folder.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); import wellworn.cli; "
    "sys.path.append(sys.path.pop(0)); wellworn.cli.main()"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(message)


def answer(call: Call) -> str:
    """What the hook prints. It runs in the resident if there is one, and may be run again."""
    options = vars(_parser().parse_args(call.arguments[1:]))
    fields = _fields(call.input or b"")
    event = read_event(HARNESSES[options.pop("harness")], fields, Path(call.cwd))
    timeout = _DETACHED_SECONDS if fields.get(_DETACHED) else event.hook.timeout
    call.allow(max(0.8 * timeout, timeout - 5))
    start = Path(call.cwd, call.variables.get("CLAUDE_PROJECT_DIR") or str(fields.get("cwd") or ""))
    if read_pauses(start, None).is_excluded:
        return ""  # Before the project is looked up, which leaves a mark in its repository.
    project = _project(call, options, start)
    pauses = read_pauses(start, project.scope)
    if pauses.is_excluded:
        return ""
    if timeout < _TOO_SHORT_SECONDS:
        _run_detached(call, fields)
        return ""
    session = Session(sessions_folder(call.cwd, call.variables), project, event.session)
    with ExitStack() as opened:

        def open_memory() -> "Memory":
            return opened.enter_context(
                call.open(
                    project.db,
                    scope=project.scope,
                    shared=(*project.shared, project.personal),
                    embedder=project.embedder,
                    llm=project.llm,
                    settings={"auto_sleep": True, "lock_timeout": _LOCK_TIMEOUT},
                )
            )

        text = Conversation(event, project, session, pauses, open_memory, call.commit).answer()
    output = {"hookEventName": event.hook.event, "additionalContext": text}
    reply: dict[str, Any] = {"hookSpecificOutput": output} if text else {}
    if project.notice and fields.get("source") == "startup":
        reply["systemMessage"] = project.notice  # Shown to the user, and not to the model.
    return json.dumps(reply) + "\n" if reply else ""


@cache
def _parser() -> _Parser:
    parser = _Parser(add_help=False)
    for name in ("--db", "--scope", "--llm"):
        parser.add_argument(name)
    parser.add_argument("--harness", choices=HARNESSES, default="claude-code")
    parser.add_argument("--personal", default=PERSONAL)
    parser.add_argument("--embedder", default="auto")
    parser.add_argument("--shared", action="append", default=[])
    parser.add_argument("--kind", action="append", dest="kinds")
    parser.add_argument("--directory", type=Path)
    return parser


def _fields(given: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(given.decode("utf-8-sig", "replace"))
    except ValueError as error:
        raise InvalidInput(f"Standard input is not a hook's JSON: {error}.") from error
    if not isinstance(fields, dict):
        raise InvalidInput("Standard input is not a hook's JSON: it must be an object.")
    return fields


def _project(call: Call, options: dict[str, Any], start: Path) -> Project:
    db = (call.variables.get("WELLWORN_DB") or None) if options["db"] is None else options["db"]
    return Project.at(start, **{**options, "db": db, "shared": tuple(options["shared"])})


def _run_detached(call: Call, fields: dict[str, Any]) -> None:
    """Runs the hook in a process that outlives this one, and waits while there is time."""
    call.commit()
    source = str(Path(wellworn.__file__).parent.parent)
    with tempfile.TemporaryFile() as warnings:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, source, *call.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=warnings,
            cwd=call.cwd or None,
            env={name: value for name, value in call.variables.items() if name != "PYTHONPATH"},
            start_new_session=True,
        )
        left = call.started + 0.75 * call.seconds - time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(json.dumps({**fields, _DETACHED: True}).encode(), max(left, 0.2))
            warnings.seek(0)
            print(warnings.read().decode(errors="replace"), end="", file=sys.stderr)
