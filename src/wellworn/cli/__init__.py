"""The `wellworn` command. Results go to stdout; progress, warnings and errors to stderr.

Every hook starts here, so the engine is imported only if the resident cannot do the work.
"""

from __future__ import annotations

import _thread
import gc
import io
import os
import sys
import time

from wellworn.resident import Call, Resident, Unavailable, Unfinished

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The verbs that the resident runs. None of them opens a file by name or asks a question.
_HANDED_OVER = ("hook", "recall", "advise", "remember", "record", "feedback", "add-fact")
_HOOK_SECONDS = 8  # Until the hook has read its event, and set that event's own deadline.
_MAX_INPUT_BYTES = 2**23  # More than the longest text that a verb accepts.
# Imports make many objects and no garbage, so a process that runs one call need seldom collect.
_YOUNG_OBJECTS = 500_000


def main() -> None:
    _speak_utf8()
    call = Call.of_this_process()
    if not call.arguments or call.arguments[0] not in _HANDED_OVER or "--help" in call.arguments:
        sys.exit(_run_command(call))
    try:
        resident = Resident(call)
    except Unavailable:
        resident = None
    if call.arguments[0] == "hook":
        # Whatever happens, a hook exits 0 and on time: status 2 would block the user.
        call.allow(_HOOK_SECONDS)
        _thread.start_new_thread(_watch, (call, resident))
        call.input = sys.stdin.buffer.read() if sys.stdin else b""
        _run_anywhere(call, resident)
        sys.exit(0)
    if any(each == "-" or each.endswith("=-") for each in call.arguments):
        call.input = sys.stdin.buffer.read(_MAX_INPUT_BYTES)
        call.started = time.monotonic()
    sys.exit(_run_anywhere(call, resident))


def run(call: Call) -> int:
    """Runs a hook or a command, in the caller's process or in the resident. Returns its status."""
    return _run_hook(call) if call.arguments[0] == "hook" else _run_command(call)


def reside(address: str) -> None:
    """Where the resident process starts."""
    from wellworn.resident.process import serve

    def load() -> Callable[[Call], int]:
        from wellworn.cli.app import command
        from wellworn.harness import hook  # noqa: F401

        _log_to_stderr()
        command()
        return run

    serve(address, sys.stdin.read(), load)


def _run_anywhere(call: Call, resident: Resident | None) -> int:
    try:
        reply = resident.hand_over(call) if resident else None
    except Unfinished as error:
        print(f"wellworn: {error}", file=sys.stderr)
        return 1
    if reply is None:
        gc.set_threshold(_YOUNG_OBJECTS)
        try:
            return run(call)
        finally:
            gc.freeze()  # Or Python would search every module for cycles on its way out.
            if resident:
                resident.start()  # Only now, or it would compete with us for the processor.
    status, output, messages = reply
    try:
        print(output, end="", flush=True)
    except BrokenPipeError:  # As after `| head`.
        os._exit(0 if call.arguments[0] == "hook" else 1)
    print(messages, end="", file=sys.stderr)
    return status


def _run_hook(call: Call) -> int:
    try:
        _log_to_stderr()
        from wellworn.harness import hook

        print(hook.answer(call), end="", flush=True)
    except Exception as error:  # noqa: BLE001 (memory must never stop the user's work)
        _warn(str(error) or type(error).__name__)
    return 0


def _run_command(call: Call) -> int:
    _log_to_stderr()
    from wellworn.cli.app import command
    from wellworn.cli.options import CALL, note
    from wellworn.errors import WellwornError

    CALL.set(call)
    try:
        command().main(call.arguments, prog_name="wellworn")
    except SystemExit as end:
        return int(end.code or 0)
    except (WellwornError, OSError) as error:
        note(f"wellworn: {error}")
    return 1


def _watch(call: Call, resident: Resident | None) -> None:
    """Ends a hook at its deadline, which the hook may move."""
    while (left := call.started + call.seconds - time.monotonic()) > 0:
        time.sleep(min(left, 0.5))
    try:
        _warn(f"Gave up after {call.seconds:g} seconds.")
        if resident:
            resident.start()  # A store that is too slow to load in time needs one most.
    finally:
        os._exit(0)


def _warn(message: str) -> None:
    print(f"wellworn hook: {message}", file=sys.stderr, flush=True)


def _log_to_stderr() -> None:
    import logging

    logging.basicConfig(format="wellworn: %(message)s", level=logging.WARNING)
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs each flaw that it mends.


def _speak_utf8() -> None:
    """A legacy console encoding would lose or refuse most of the world's text."""
    for stream, errors in ((sys.stdin, "strict"), (sys.stdout, "replace"), (sys.stderr, "replace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
