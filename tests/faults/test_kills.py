import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.doomed import operate
from tests.support.embedders import Hashing
from tests.support.reading import stored_bytes
from tests.support.work import record_refunds
from wellworn import Memory
from wellworn.cli.doctor import examine

# For each of the six operations. Raise it for a longer hunt.
KILLS = int(os.environ.get("WELLWORN_TEST_KILLS", "3"))


def run_until(name, folder, call):
    command = [sys.executable, "-m", "tests.faults.doomed", name, str(folder), str(call)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


def state(name, folder):
    path = folder / ("new.db" if name == "migrate" else "memory.db")
    embedder = Hashing() if name == "reindex" else None
    findings = examine(path, scope=None, embedder=embedder, llm=None, rebuild=False)
    assert [finding for finding in findings if not finding.ok] == []
    with Memory(path, embedder=embedder) as memory:
        held = sorted((r.kind, r.text, r.status, r.version) for r in memory.records())
    pages = {p.name: p.read_text() for p in (folder / "directory").rglob("*.md")}
    return held, pages


@pytest.fixture
def prepared(tmp_path):
    folder = tmp_path / "prepared"
    with Memory(folder / "memory.db", embedder=None) as memory:
        record_refunds(memory, at="2026-01-01")
        memory.remember([f"Remark {n}" for n in range(20)], session="kept", at="2026-01-02")
        memory.remember("I live in Quixotlan", session="doomed", at="2026-01-03")
        memory.sync(folder / "directory")
        memory.add_fact("Bo speaks Thai", entity="Bo", at="2026-01-04")
    page = folder / "directory/facts/user.md"
    page.write_text(page.read_text().replace("lives in", "has settled in"))
    rows = (json.dumps({"role": "user", "content": f"Line {n}"}) for n in range(300))
    (folder / "chat.jsonl").write_text("\n".join(rows))
    return folder


@pytest.mark.timeout(60 + 20 * KILLS)
@pytest.mark.parametrize("name", ["migrate", "ingest", "sleep", "sync", "erase", "reindex"])
def test_a_killed_operation_loses_nothing_and_finishes_when_rerun(prepared, tmp_path, name):
    whole = shutil.copytree(prepared, tmp_path / "whole")
    calls = int(run_until(name, whole, 0).stdout)
    for point in random.Random(name).sample(range(1, calls * 95 // 100), KILLS):
        folder = shutil.copytree(prepared, tmp_path / str(point))
        assert run_until(name, folder, point).returncode == -signal.SIGKILL
        operate(name, folder)
        assert state(name, folder) == state(name, whole), point
        if name == "erase":
            shutil.rmtree(folder / "directory")
            assert b"Quixotlan" not in stored_bytes(folder / "memory.db")
