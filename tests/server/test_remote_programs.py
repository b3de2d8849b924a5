"""Whole programs whose store is a server's: scripts, the command, hooks and MCP."""

import asyncio
import base64
import json
import os
import random
import subprocess
import sys

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.command import run, run_json
from tests.support.reading import texts
from tests.support.service import new_key
from wellworn import InvalidInput, Memory
from wellworn.api import wire

pytestmark = pytest.mark.sqlite_only

LIGHT = """
import runpy, sys
from wellworn import Memory

with Memory() as memory:
    memory.remember("crate 4 is blue")
    memory.ingest(sys.argv[1])
    with memory.attempt("paint crate 4", agent="bot") as attempt:
        attempt.step("paint", "done")
        attempt.advise()
    memory.agent("bot").summary(), memory.sleep(), list(memory.records())
for sys.argv[1:] in (["recall", "crate 4"], ["stats"], ["remember", "crate 5"], ["scopes"]):
    try:
        runpy.run_module("wellworn", run_name="__main__")
    except SystemExit as ended:
        assert not ended.code
assert not {"numpy", "onnxruntime", "tokenizers", "wellworn.store"} & sys.modules.keys()
"""

FORKING = """
import os
from wellworn import Memory

memory = Memory()
memory.remember("before")
children = []
for name in "ab":
    if not (child := os.fork()):
        for n in range(15):
            assert memory.get(memory.remember(f"{name}{n}").ids[0]).text == f"{name}{n}"
        memory.close()
        raise SystemExit
    children.append(child)
for n in range(15):
    assert memory.get(memory.remember(f"p{n}").ids[0]).text == f"p{n}"
assert [os.waitpid(child, 0)[1] for child in children] == [0, 0]
memory.remember("after")
"""


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def url(memory, shared_server, monkeypatch):
    with shared_server.serve(memory) as url:
        monkeypatch.setenv("WELLWORN_DB", url)
        monkeypatch.setenv("WELLWORN_API_KEY", new_key(memory, scopes=None))
        yield url


def python(*arguments):
    done = subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_client_loads_no_numpy_and_no_model(url, tmp_path):
    (tmp_path / "a.md").write_text("# Crates\n\nThey are wooden.")
    assert "crate 4 is blue" in python(LIGHT, str(tmp_path / "a.md"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_client_works_on_both_sides_of_a_fork(url, memory):
    python(FORKING)
    assert len(list(memory.records())) == 47


def test_a_command_works_on_a_server_or_says_that_it_cannot(url, memory):
    elsewhere = {"WELLWORN_DB": ":memory:"}
    (said,) = run_json("remember", "crate 4", "--db", url, "--scope", "ana", env=elsewhere)["ids"]
    assert memory.scoped("ana").get(said).text == "crate 4"
    for command in ("serve --port=0", "worker", "keys list", "doctor --rebuild"):
        done = run(*command.split())
        name = command.removesuffix(" --port=0")
        assert (done.returncode, f"{name} cannot work through" in done.stderr) == (1, True), command


def test_doctor_checks_the_server_and_the_key(url, memory):
    def findings(**env):
        done = run("doctor", "--db", url, "--json", env=env)
        return done.returncode, {f["subject"]: f["detail"] for f in json.loads(done.stdout)}

    status, found = findings(WELLWORN_API_KEY=new_key(memory, "read", ["c-*"]))
    assert (status, list(found)) == (0, ["settings", "server", "key", "store", "resident"])
    assert "read on every scope that starts with c-" in found["key"]
    status, found = findings(WELLWORN_API_KEY="ww_wrong")
    assert (status, "needs a valid key" in found["server"]) == (1, True)


def test_hooks_and_mcp_work_on_a_server(url, memory, tmp_path):
    def hook(name, **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(tmp_path), **fields}
        done = run("hook", "--scope", "app", stdin=json.dumps(event))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    async def remember(content):
        arguments = ["-m", "wellworn", "mcp", "--scope", "app"]
        server = StdioServerParameters(
            command=sys.executable, args=arguments, env=dict(os.environ), cwd=tmp_path
        )
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as mcp:
            await mcp.initialize()
            assert not (await mcp.call_tool("remember", {"content": content})).is_error

    asyncio.run(remember("The flaky login test needs the mail stub"))
    memory.scoped("personal").add_fact("The user likes short answers", entity="user")
    assert "short answers" in hook("SessionStart")
    assert "mail stub" in hook("UserPromptSubmit", prompt="fix the flaky login test")
    row = {"type": "user", "sessionId": "s", "message": {"role": "user", "content": "Ship crate 4"}}
    (tmp_path / "t.jsonl").write_text(json.dumps({**row, "uuid": "1"}) + "\n")
    hook("Stop", transcript_path=str(tmp_path / "t.jsonl"))
    assert "Ship crate 4" in texts(memory.scoped("app").records())


def test_a_folder_is_imported_as_it_is_locally_however_large(url, memory, tmp_path, monkeypatch):
    folder = tmp_path / "docs"
    for name in ("a/README.md", "b/README.md", ".env", "main.c"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"This is {name}")
    noise = base64.b64encode(random.Random(0).randbytes(wire.MAX_BODY_BYTES)).decode()
    rows = [{"role": "user", "content": "crate 4"}, {"type": "image", "data": noise}]
    (folder / "chat.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with Memory() as remote:
        there, here = remote.ingest(folder), memory.scoped("local").ingest(folder)
        assert there.counts == {"stored": 3, "skipped": 3}
        assert [(e.origin, e.reason) for e in there.entries] == [
            (e.origin, e.reason) for e in here.entries
        ]
        assert memory.ingest(folder / "a").counts == {"unchanged": 1}
        monkeypatch.setattr(wire, "MAX_UPLOAD_BYTES", 100)
        with pytest.raises(InvalidInput, match="Import it in parts"):
            remote.ingest(folder / "a")
