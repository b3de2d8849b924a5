"""Runs a page's examples, and as a command rewrites the output that the page shows.

An example is a `python` or `sh` block that is directly followed by a `text` block. A page's
examples run in order, in one empty folder, and share their variables. A line of an `sh` block is a
`wellworn` command. `tests/test_docs.py` fails if an example prints something else than its page.
"""

import contextlib
import io
import os
import re
import shlex
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from wellworn import Memory, MiniLM, local
from wellworn.cli import run
from wellworn.resident import Call

TODAY = datetime(2026, 6, 1, 12, tzinfo=UTC)
EXAMPLE = re.compile(r"(```(python|sh)\n((?:(?!```).)*)```\s+```text\n)(.*?)(?=^```)", re.S | re.M)
# Ids and digests differ between runs, and scores differ a little between processors.
VARYING = re.compile(r"\b[a-z]{3}_[0-9a-f]{16,}|\([0-9a-f]{12}\)|\b\d+\.\d\d\b")


def refreshed(text, embedder):
    """The page with what its examples print now. An output that differs only by chance is kept."""
    variables = {"__name__": "__main__"}

    def with_output(example):
        opening, language, code, shown = example.groups()
        printed = printed_by(language, code, variables)
        is_same = VARYING.sub("", printed) == VARYING.sub("", shown)
        return opening + (shown if is_same else printed)

    with (
        mock.patch.object(local, "MiniLM", lambda: embedder),
        mock.patch.object(local, "_system_clock", lambda: TODAY),
    ):
        try:
            return EXAMPLE.sub(with_output, text)
        finally:
            for value in variables.values():
                if isinstance(value, Memory):
                    value.close()


def printed_by(language, code, variables):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if language == "python":
            exec(code, variables)
        else:
            _run_commands(code)
    return re.sub(r" +\n", "\n", output.getvalue()).rstrip("\n") + "\n"


def _run_commands(code):
    for line in code.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program != "wellworn" or run(Call(arguments, b"", str(Path.cwd()), dict(os.environ))):
            raise RuntimeError(f"This example failed: {line}")


@contextlib.contextmanager
def new_user():
    """An empty folder to work in, and none of your own settings or stores."""
    others = {name: value for name, value in os.environ.items() if "WELLWORN_" not in name}
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        Path("settings.toml").touch()
        places = {"CONFIG": "settings.toml", "DB": "memory.db", "SESSIONS": "sessions"}
        ours = {f"WELLWORN_{name}": str(Path(home, place)) for name, place in places.items()}
        with mock.patch.dict(os.environ, others | ours, clear=True):
            yield


if __name__ == "__main__":
    shared_embedder = MiniLM()
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with new_user():
            page.write_text(refreshed(page.read_text("utf-8"), shared_embedder), "utf-8")
