import os
import subprocess
import sys

from tests.support.command import run
from wellworn import Memory

KEYWORDS = ("--embedder", "none")

FILL_THE_DISK = """
import resource, signal, sys, wellworn
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
with wellworn.Memory(sys.argv[1], embedder=None) as memory:
    for number in range(10_000):
        try:
            memory.remember(f"Entry {number} " + "filler " * 300)
        except wellworn.StoreError as error:
            sys.exit(f"{number} {error}")
"""

WITHOUT_WRITE_ACCESS = """
import os, sys, wellworn
with wellworn.Memory(":memory:", embedder=None) as loading:
    loading.remember("I live in Oslo"), loading.recall("Oslo")
if os.getuid() == 0:
    os.seteuid(65534)
with wellworn.Memory(sys.argv[1], embedder=None) as memory:
    print(memory.recall("parcel 7").text)
    try:
        memory.remember("more")
    except wellworn.StoreError as error:
        print(error)
"""


def python(script, *arguments, **env):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})


def filled(path, count=5000):
    with Memory(path, embedder=None) as memory:
        memory.remember(f"Parcel {number} has left" for number in range(count))
    return path


def test_a_full_disk_is_named_and_every_acknowledged_write_stays(sqlite_path):
    acknowledged, _, message = python(FILL_THE_DISK, sqlite_path).stderr.partition(" ")
    assert "disk" in message
    with Memory(sqlite_path, embedder=None) as memory:
        assert memory.stats().records == {"message": int(acknowledged)}
        memory.remember("there is room again")


def test_a_read_only_store_is_recalled_from_and_refuses_writes(tmp_path, monkeypatch):
    filled(tmp_path / "memory.db", 10).chmod(0o444)
    (tmp_path / "settings.toml").touch()
    tmp_path.chmod(0o555)
    monkeypatch.chdir(tmp_path)
    for parent in tmp_path.parents[:3]:  # So that an unprivileged user can reach it.
        if parent.owner() == tmp_path.owner() and parent.name.startswith(("pytest", "popen")):
            parent.chmod(0o755)
    done = python(WITHOUT_WRITE_ACCESS, "memory.db", WELLWORN_CONFIG="settings.toml")
    tmp_path.chmod(0o755)
    assert "Parcel 7 has left" in done.stdout, done.stderr
    assert "read-only" in done.stdout


def test_a_truncated_store_says_what_to_do(sqlite_path):
    os.truncate(filled(sqlite_path), sqlite_path.stat().st_size // 2)
    for verb in (["recall", "parcel"], ["doctor"]):
        done = run(*verb, "--db", sqlite_path, *KEYWORDS)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        assert "backup" in done.stdout + done.stderr
