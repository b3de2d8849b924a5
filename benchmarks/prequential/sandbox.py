"""Runs a model's program in a subprocess with limits on time, memory and output. POSIX only.

The limits stop accidents, not malice: the program can still read files and use the network.
"""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MEMORY_BYTES = 1 << 30
OUTPUT_BYTES = 1 << 24

# The child limits itself, since `preexec_fn` is not safe beside threads.
_LAUNCHER = """\
import resource, runpy, sys
for name, limit in zip(("CPU", "DATA", "FSIZE", "CORE"), map(int, sys.argv[1:])):
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (limit, limit))
sys.argv[:] = ["program.py"]
runpy.run_path("program.py", run_name="__main__")
"""


@dataclass(frozen=True)
class Run:
    output: str
    error: str | None  # its kind only, such as "NameError": a traceback would quote the tests


def run_program(source: str, stdin: str = "", cpu_seconds: int = 10) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.py").write_text(source, "utf-8", "replace")
        (folder / "stdin").write_text(stdin, "utf-8")
        code = _execute(folder, cpu_seconds)
        output, errors = ((folder / n).read_text("utf-8", "replace") for n in ("stdout", "stderr"))
    return Run(output, _error_kind(code, errors))


def _execute(folder: Path, cpu_seconds: int) -> int:
    limits = map(str, (cpu_seconds, MEMORY_BYTES, OUTPUT_BYTES, 0))
    with (
        (folder / "stdin").open("rb") as stdin,
        (folder / "stdout").open("wb") as stdout,
        (folder / "stderr").open("wb") as stderr,
    ):
        child = subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", "-c", _LAUNCHER, *limits],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env={},
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            child.wait(timeout=3 * cpu_seconds + 5)  # for a program that sleeps
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # and for whatever it started
    return child.wait()


def _error_kind(code: int, errors: str) -> str | None:
    if code in (-signal.SIGKILL, -signal.SIGXCPU):
        return "time limit"
    if code == 0:
        return None
    kind = errors.strip().rpartition("\n")[2].partition(":")[0]
    return kind if kind.isidentifier() else f"exit status {code}"
