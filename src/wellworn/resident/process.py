"""The resident process: it takes calls on its socket, each in a thread, until it is not needed."""

import fcntl
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import TYPE_CHECKING, Any, TextIO

import wellworn
from wellworn.resident import HUNG_SECONDS, LOG, Call, Line, status_of

if TYPE_CHECKING:
    from wellworn.memory import Memory
    from wellworn.resident.stores import Stores

IDLE_SECONDS = 1800.0
_TICK_SECONDS = 2.0
_LEAVING_SECONDS = 120.0
_MAX_LOG_BYTES = 2**20
_PRELOADED = ("wellworn.local", "wellworn.recall.search", "wellworn.recall.advise")


class _Output(io.TextIOBase):
    """Stands for stdout or stderr. A call's text goes to its caller, and the rest to the log."""

    encoding, errors = "utf-8", "replace"

    def __init__(self, log: TextIO) -> None:
        self._log = log
        self.target: ContextVar[TextIO] = ContextVar("target", default=log)

    def write(self, text: str) -> int:
        return self.target.get().write(text)

    def flush(self) -> None:
        self._log.flush()


class _HandedCall(Call):
    def __init__(self, line: Line, stores: "Stores", *fields: Any) -> None:
        super().__init__(*fields)
        self._line, self._stores = line, stores

    def allow(self, seconds: float) -> None:
        self.seconds = seconds
        self._line.send("allow", seconds)

    def commit(self) -> None:
        self._line.send("commit")
        self._line.receive()

    def open(
        self, db: str | None, *, settings: dict[str, Any], **options: Any
    ) -> AbstractContextManager["Memory"]:
        return self._stores.open(self, db, settings, **options)


def serve(address: str, identity: str, load: Callable[[], Callable[[Call], int]]) -> None:
    """Becomes the resident at `address`, unless one is there. `load` gives what runs a call."""
    started = time.time_ns()
    folder = os.open(Path(address).parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return  # Another is starting.
    # Any other error, such as a sandbox's refusal, does not show that the one there has failed.
    with suppress(FileNotFoundError, ConnectionError, TimeoutError, BlockingIOError):
        status_of(address)
        return
    if (log := Path(address).with_name(LOG)).stat().st_size > _MAX_LOG_BYTES:
        os.truncate(log, 0)
    process = _Process(address, identity, load, started)
    os.close(folder)
    process.run()


class _Process:
    def __init__(
        self, address: str, identity: str, load: Callable[[], Callable[[Call], int]], started: int
    ) -> None:
        from wellworn.resident.stores import Stores

        self._address, self._identity, self._started = Path(address), identity, started
        self._stdout = sys.stdout = _Output(sys.stderr)
        self._stderr = sys.stderr = _Output(sys.stderr)
        self._work = load()
        for name in _PRELOADED:
            import_module(name)
        self._stores = Stores()
        self._calls: dict[threading.Thread, Call] = {}
        self._last_call = time.monotonic()
        self._is_leaving = False
        self._reasons_to_leave: SimpleQueue[str] = SimpleQueue()  # Safe in a signal handler.
        self._listener = socket.socket(socket.AF_UNIX)
        self._address.unlink(missing_ok=True)
        self._listener.bind(address)
        self._listener.listen(128)
        self._bound = self._socket_file()
        self._last_loading = 0.0

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._leave("it was told to stop"))
        _note(f"started at {self._address}")
        threading.Thread(target=self._accept, daemon=True).start()
        threading.Thread(target=_load_embedder, daemon=True).start()
        jobs = threading.Thread(target=self._run_jobs, daemon=True)
        jobs.start()
        while True:
            with suppress(Empty):
                _note(f"leaving, since {self._reasons_to_leave.get(timeout=_TICK_SECONDS)}")
                break
            self._check()
        deadline = time.monotonic() + _LEAVING_SECONDS
        for thread in [*self._calls, jobs]:
            thread.join(max(deadline - time.monotonic(), 0))
        os._exit(0)  # A store that is not in use has no open files, and one that is may be stuck.

    def _check(self) -> None:
        now, calls = time.monotonic(), list(self._calls.values())
        modules = [each for name, each in sys.modules.copy().items() if name.startswith("wellworn")]
        if self._socket_file() != self._bound:
            self._leave("its socket is gone")
        elif any(map(self._has_changed, modules)):
            self._leave("Wellworn has changed")
        elif _is_loading_a_model():  # That can outlast a call, and a new resident would start over.
            self._last_loading = now
        elif any(now > max(call.started, self._last_loading) + call.seconds for call in calls):
            self._leave("a call is stuck")
        elif now - self._last_call > IDLE_SECONDS:
            self._leave("it is idle")

    def _leave(self, reason: str) -> None:
        """Makes way for a new resident at once. The calls in hand are still finished."""
        self._is_leaving = True
        if self._socket_file() == self._bound:
            self._address.unlink(missing_ok=True)
        self._reasons_to_leave.put(reason)

    def _socket_file(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = self._address.stat()
            return found.st_ino, found.st_mtime_ns
        return None

    def _has_changed(self, module: ModuleType) -> bool:
        """An installer may keep a file's time of modification, but not its time of change."""
        try:
            return Path(module.__file__ or "").stat().st_ctime_ns > self._started
        except OSError:
            return True

    def _run_jobs(self) -> None:
        try:
            while not self._is_leaving:
                self._stores.let_go()
                self._stores.run_jobs()
                time.sleep(_TICK_SECONDS / 2)
        finally:
            self._leave("its thread for jobs has ended")

    def _accept(self) -> None:
        try:
            while True:
                line = Line(self._listener.accept()[0])
                threading.Thread(target=self._answer, args=[line], daemon=True).start()
        finally:
            self._leave("it cannot take calls")

    def _answer(self, line: Line) -> None:
        """Hanging up is always safe: the caller then does the work, or reports the write."""
        with line, suppress(OSError):
            line.check_peer()
            line.wait_at_most(HUNG_SECONDS)
            kind, *fields = line.receive()
            if self._has_changed(wellworn):
                self._leave("Wellworn has changed")
            if self._is_leaving:
                return
            if kind == "status":
                line.send(os.getpid(), len(self._stores))
            elif fields[0] == self._identity:
                self._run(line, _HandedCall(line, self._stores, *fields[1:]))

    def _run(self, line: Line, call: Call) -> None:
        self._stdout.target.set(stdout := io.StringIO())
        self._stderr.target.set(stderr := io.StringIO())
        self._calls[threading.current_thread()] = call
        self._last_call = time.monotonic()
        try:
            call.allow(call.seconds)
            line.send("done", self._work(call), stdout.getvalue(), stderr.getvalue())
        except Exception as error:  # noqa: BLE001 (its message may quote stored text)
            _note(f"a call ended with {type(error).__name__}")
        finally:
            del self._calls[threading.current_thread()]


def _load_embedder() -> None:
    """One that runs on PyTorch takes longer to load than a prompt's hook can wait."""
    from wellworn.errors import WellwornError
    from wellworn.models import transformer
    from wellworn.settings import read_environment

    with suppress(WellwornError):  # The first call that needs it gets the error.
        if (spec := read_environment().embedder or "").startswith(transformer.PREFIX):
            transformer.TransformerEmbedder(spec).embed(["ready"])


def _is_loading_a_model() -> bool:
    from wellworn.models.transformer import is_loading

    return is_loading()


def _note(message: str) -> None:
    moment = time.strftime("%Y-%m-%d %H:%M:%S")
    print(f"{moment} [{os.getpid()}] {message}", file=sys.__stderr__, flush=True)
