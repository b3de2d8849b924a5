"""Input over a limit is refused before it can exhaust memory."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_oversized_input_of_every_kind_is_refused_within_a_cap_on_memory(tmp_path):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("oversized.py")],
        cwd=tmp_path,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves memory.
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    errors = report["errors"]
    is_refused = re.compile(r"InvalidInput.*(over|limit)").match
    assert errors
    assert {name: error for name, error in errors.items() if not is_refused(error)} == {}
    assert report["stored"] == 0
