"""Runs the real `wellworn` command in its own process."""

import json
import os
import subprocess
import sys


def run(*arguments, stdin="", env=None, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "wellworn", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=120,
        check=False,
    )


def run_json(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
