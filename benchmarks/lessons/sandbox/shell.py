"""A shell for a model's commands: bubblewrap, with no network and only a scratch copy to write."""

import os
import shutil
import subprocess
from pathlib import Path

_SECONDS = 10
_KEPT_BYTES = 1 << 16
_FILE_TIME = 1_780_000_000  # Fixed, so that `ls -l` gives the same prompt in every run.

# Like an agent's terminal, it keeps its folder and variables from one command to the next.
_SCRIPT = """\
ulimit -t 10 -v 1000000 -f 1000 -u 256
. /tmp/state
trap '{ export -p; printf "cd %q\\n" "$PWD"; } >/tmp/state' EXIT
eval "$1"
"""


class Shell:
    """Runs commands in `/repo`, a new copy of `files` that is kept under `folder`."""

    def __init__(self, folder: Path, files: dict[str, str]):
        if shutil.which("bwrap") is None:
            raise SystemExit("This needs bubblewrap, as from `apt-get install bubblewrap`.")
        self._folder = folder
        (folder / "tmp/done").mkdir(parents=True)
        (folder / "tmp/state").touch()
        for name, text in files.items():
            path = folder / "repo" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        for path in folder.rglob("*"):
            os.utime(path, (_FILE_TIME, _FILE_TIME))

    def run(self, command: str) -> tuple[bool, str]:
        """Whether it succeeded, and what it printed."""
        passed, output = self._bash(_SCRIPT, "bash", command)
        return passed, output.replace("bash: line 4: ", "bash: ")

    def holds(self, check: str) -> bool:
        """Whether a shell test passes at the repository's root."""
        return self._bash(check)[0]

    def _bash(self, *arguments: str) -> tuple[bool, str]:
        sandbox = [
            *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
            *("--ro-bind", "/usr", "/usr", "--dev", "/dev"),
            *(word for n in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{n}", f"/{n}")),
            *("--symlink", "/usr/bin/python3", "/opt/bin/python"),
            *("--bind", self._folder / "repo", "/repo", "--bind", self._folder / "tmp", "/tmp"),
            *("--remount-ro", "/", "--chdir", "/repo"),
            *("--clearenv", "--setenv", "PATH", "/opt/bin:/usr/bin"),
        ]
        with (self._folder / "output").open("w+b") as output:
            try:
                status = subprocess.run(
                    [*sandbox, "bash", "-c", *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=_SECONDS,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                return False, f"timed out after {_SECONDS} seconds"
            output.seek(0)
            return status == 0, output.read(_KEPT_BYTES).decode(errors="replace").strip()
