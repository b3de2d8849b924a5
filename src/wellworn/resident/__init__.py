"""The caller's side of the resident: a process that keeps the engine loaded for hooks and commands.

Every hook imports this, so it uses only modules that Python has already loaded or that are written
in C. `process.py` is the other side, and `stores.py` what it keeps open.

The caller sends a `Call`, and the resident answers with these messages:

| Message | Meaning |
|---|---|
| `allow`, seconds | The work has begun, and may take this long. It can be sent again |
| `commit` | May I do what must not be done twice? A caller that agrees never does the work itself |
| `done`, status, stdout, stderr | The result |

Until it has agreed to `commit`, a caller may hang up at any time and do the work itself.
"""

from __future__ import annotations

import _socket
import marshal
import os
import stat
import sys
import time
import zlib

from wellworn import __version__

TYPE_CHECKING = False  # Importing `typing` would double a hook's own time.
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from typing import Any

    from wellworn.memory import Memory

SWITCH = "WELLWORN_RESIDENT"
LOG = "resident.log"
ANSWER_SECONDS = 1.0
"""How long a caller waits for the first message."""
HUNG_SECONDS = 5.0
"""A resident that is silent for this long is replaced."""

# Libraries read these from `os.environ`, which threads share. So a resident has these variables
# and no others, and serves only callers whose values are the same.
_OF_MODELS = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "HF_")
_PREFIXES = ("WELLWORN_", *_OF_MODELS, "PG", "SSL_", "KRB5", "LD_", "DYLD_")
_SUFFIXES = ("_PROXY", "_proxy", "_NUM_THREADS")
_NAMES = ("HOME", "TZ", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONUTF8", "PYTHONUSERBASE")
_NAMES_OF_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
_PATH_ENDINGS = ("_CONFIG", "_SESSIONS", "_DIR", "_HOME", "_CACHE", "FILE")
# These are read from each call instead, so that one resident serves every store and scope.
_PER_CALL = ("WELLWORN_DB", "WELLWORN_SCOPE", SWITCH)

_MAX_ADDRESS_BYTES = 100
# It finds this copy of Wellworn, with neither the caller's folder nor its PYTHONPATH in `sys.path`.
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv[1]); import wellworn.cli; "
    "sys.path.append(sys.path.pop(0)); wellworn.cli.reside(sys.argv[2])"
)


class Call:
    """One run of a hook or a command. This class runs it in the caller's own process.

    Work that takes a `Call` may run in a thread of the resident. So it reads `input`, `cwd` and
    `variables`, never the process's own, and gets its memory from `open`. It may print.
    """

    def __init__(
        self,
        arguments: list[str],
        input: bytes | None,
        cwd: str,
        variables: dict[str, str],
        seconds: float = 120,
    ) -> None:
        self.arguments = arguments
        self.input = input
        """Standard input, or `None` if it has not been read."""
        self.cwd = cwd
        self.variables = variables
        self.started = time.monotonic()
        self.seconds = seconds
        """How long it may take. The resident gets half, so that the caller can still do it."""

    @classmethod
    def of_this_process(cls) -> Call:
        try:
            cwd = os.getcwd()
        except OSError:  # The folder has been deleted.
            cwd = ""
        return cls(sys.argv[1:], None, cwd, dict(os.environ))

    def allow(self, seconds: float) -> None:
        """Sets the deadline, counted from the caller's start."""
        self.seconds = seconds

    def commit(self) -> None:
        """Comes before anything that must not be done twice. It raises if the caller has left."""

    def open(
        self, db: str | None, *, settings: dict[str, Any], **options: Any
    ) -> AbstractContextManager[Memory]:
        """Takes `Memory`'s arguments. `settings` apply to a local store: a server has its own."""
        from wellworn.resident.stores import open_once

        return open_once(db, settings, **options)


class Unavailable(Exception):
    """There can be no resident here. The message says why."""


class Unfinished(Exception):
    """The resident failed after a `commit`, so the caller must not repeat the work."""


class Resident:
    """The resident that suits this process, whether or not it is running."""

    def __init__(self, call: Call) -> None:
        if call.variables.get(SWITCH, "").lower() in ("0", "off", "false", "no"):
            raise Unavailable(f"switched off by {SWITCH}")
        if sys.platform not in ("linux", "darwin"):
            raise Unavailable("not available on this system")
        if not call.cwd:
            raise Unavailable("not used, since the working directory is gone")
        self.variables = _fixed_variables(call)
        self._source = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        self.identity = ascii((__version__, sys.executable, self._source, _view(), self.variables))
        self.folder = _private_folder(call.variables)
        self.address = f"{self.folder}/{zlib.crc32(self.identity.encode()):08x}.sock"
        if len(os.fsencode(self.address)) > _MAX_ADDRESS_BYTES:
            raise Unavailable(f"not used, since {self.folder} is too long a path for a socket")

    def hand_over(self, call: Call) -> tuple[int, str, str] | None:
        """The status, stdout and stderr of the call, or `None` if the caller must run it."""
        is_committed = False
        try:
            with Line.to(self.address, ANSWER_SECONDS) as line:
                line.send(
                    "call",
                    self.identity,
                    call.arguments,
                    call.input,
                    call.cwd,
                    call.variables,
                    call.seconds,
                )
                while (message := line.receive())[0] != "done":
                    if message[0] == "allow":
                        call.allow(message[1])
                    else:
                        line.send("agreed")
                        is_committed = True
                    share = call.seconds if is_committed else call.seconds / 2
                    line.wait_at_most(call.started + share - time.monotonic())
                return message[1], message[2], message[3]
        except OSError as error:
            if is_committed:
                raise Unfinished(
                    f"The resident process failed while writing ({error}), so the write may or may "
                    "not have been done. Look before you repeat it."
                ) from error
            return None

    def start(self) -> None:
        """Starts one, and does not wait. If another is there and answers, the new one leaves."""
        import subprocess
        from contextlib import suppress

        with suppress(OSError), open(f"{self.folder}/{LOG}", "ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, self._source, self.address],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd="/",
                env=self.variables,
                start_new_session=True,
            )
            process.returncode = 0  # It outlives us, so there is nothing to wait for.
            assert process.stdin
            with process.stdin as pipe:  # It holds keys, which an argument would show to all.
                pipe.write(self.identity.encode())


def status_of(address: str) -> tuple[int, int]:
    """A resident's process id, and how many stores it has open. It raises `OSError` for none."""
    with Line.to(address, HUNG_SECONDS) as line:
        line.send("status")
        pid, stores = line.receive()
    return pid, stores


class Line:
    """A connection between two processes of one user. Any failure is an `OSError`."""

    def __init__(self, connection: _socket.socket) -> None:
        self._connection = connection

    @classmethod
    def to(cls, address: str, seconds: float) -> Line:
        line = cls(_socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM))
        try:
            line.wait_at_most(seconds)
            line._connection.connect(address)
            line.check_peer()
        except OSError:
            line._connection.close()
            raise
        return line

    def __enter__(self) -> Line:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def check_peer(self) -> None:
        if sys.platform == "linux":  # struct ucred: pid, uid, gid
            peer = self._connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        else:  # SOL_LOCAL and LOCAL_PEERCRED give struct xucred: version, uid, groups
            peer = self._connection.getsockopt(0, 1, 76)
        if int.from_bytes(peer[4:8], sys.byteorder) != os.geteuid():
            raise PermissionError("the other end belongs to another user")

    def wait_at_most(self, seconds: float) -> None:
        self._connection.settimeout(max(seconds, 0.01))

    def send(self, *message: Any) -> None:
        body = marshal.dumps(message)
        self._connection.sendall(len(body).to_bytes(4) + body)

    def receive(self) -> tuple[Any, ...]:
        message: tuple[Any, ...] = marshal.loads(self._read(int.from_bytes(self._read(4))))
        return message

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := self._connection.recv(min(size - len(data), 2**16))):
                raise ConnectionError("it hung up")
            data += part
        return data


def _view() -> tuple[int, str]:
    """How this process sees files: its umask, and its mounts, which differ in a container."""
    os.umask(umask := os.umask(0o077))
    try:
        return umask, os.readlink("/proc/self/ns/mnt")
    except OSError:
        return umask, ""


def _fixed_variables(call: Call) -> dict[str, str]:
    """The variables of the caller's resident. A relative path in one is made absolute."""
    fixed = {}
    for name, value in sorted(call.variables.items()):
        is_read = name.startswith(_PREFIXES) or name.endswith(_SUFFIXES)
        if (is_read or name in _NAMES or name in _NAMES_OF_FOLDERS) and name not in _PER_CALL:
            is_path = name.endswith(_PATH_ENDINGS) and value and not value.startswith("~")
            fixed[name] = os.path.join(call.cwd, value) if is_path else value
    return fixed


def _private_folder(variables: dict[str, str]) -> str:
    user = os.geteuid()
    places = (variables.get("XDG_RUNTIME_DIR", ""), variables.get("TMPDIR", ""))
    parent = next((place for place in places if place[:1] == "/" and os.path.isdir(place)), "/tmp")
    folder = os.path.join(parent, f"wellworn-{user}")
    try:
        if not os.path.lexists(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
    except OSError as error:
        raise Unavailable(f"not used, since {folder} cannot be made: {error.strerror}") from error
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != user or found.st_mode & 0o077:
        raise Unavailable(f"not used, since {folder} is not a folder that only you can open")
    return folder
