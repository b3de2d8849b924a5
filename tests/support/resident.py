"""Lets a test's commands use residents, in a runtime folder of their own, and stops them."""

import os
import re
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from wellworn.resident import LOG, status_of


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


class Residents:
    def __init__(self, runtime):
        self.folder = Path(runtime, f"wellworn-{os.geteuid()}")
        self.variables = {"XDG_RUNTIME_DIR": runtime, "WELLWORN_RESIDENT": "on"}

    def answering(self):
        """How many stores each has open, by process id."""
        found = []
        for address in self.folder.glob("*.sock"):
            with suppress(OSError):
                found.append(status_of(str(address)))
        return dict(found)

    def log(self):
        return (self.folder / LOG).read_text()

    def alive(self):
        """Their process ids, from the moment that they are started."""
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if re.search(
                    rf"\0{re.escape(str(self.folder))}/\w+\.sock\0",
                    path.read_text(errors="replace"),
                ):
                    found.append(int(path.parent.name))
        return found


@contextmanager
def own_residents():
    with tempfile.TemporaryDirectory() as runtime:  # pytest's paths are too long for a socket.
        residents = Residents(runtime)
        try:
            yield residents
        finally:
            for pid in {*residents.alive(), *residents.answering()}:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def session_residents():
    with own_residents() as residents:
        yield residents


@pytest.fixture
def with_resident(session_residents, isolated_user, monkeypatch):
    """Speeds up a test that runs many hooks. Its store is still its own."""
    shared = session_residents.folder.parent
    (shared / "settings.toml").write_text("background = false")  # No job runs behind its back.
    monkeypatch.setenv("WELLWORN_CONFIG", str(shared / "settings.toml"))
    monkeypatch.setenv("WELLWORN_SESSIONS", str(shared / "sessions"))
    for name, value in session_residents.variables.items():
        monkeypatch.setenv(name, value)
