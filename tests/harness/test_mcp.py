import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.command import run
from wellworn import Memory


@asynccontextmanager
async def connected(project, *arguments):
    (project / ".git").mkdir(parents=True, exist_ok=True)
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "wellworn", "mcp", *arguments],
        env=dict(os.environ),
        cwd=project,
    )
    async with (
        stdio_client(server, errlog=sys.__stderr__) as streams,
        ClientSession(*streams) as session,
    ):
        session.greeting = await session.initialize()
        yield session


async def call(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text


def test_the_loop_works_through_the_real_client(tmp_path):
    async def work():
        async with connected(tmp_path) as session:
            tools = (await session.list_tools()).tools
            assert all(t.description and "scope" not in t.input_schema["properties"] for t in tools)
            await call(session, "add_fact", text="Tests run with make check", entity="Tests")
            astray = await session.call_tool("remember", {"content": "Hi", "scope": "personal"})
            assert astray.is_error and "no argument 'scope'" in astray.content[0].text
            chat = [{"role": "user", "content": text} for text in ("Fix the tests", "Run them")]
            assert "make check" in await call(session, "recall", query=chat)
            assert "budget" in await call(session, "recall", query="tests", budget=3)
            found = await call(session, "recall", query="how do I run the tests?")
            context = re.search(r"ctx_\w+", found)[0]
            await call(session, "record", task="run the tests", outcome="success", context=context)
            await call(
                session,
                "add_skill",
                name="release",
                description="Cut a release",
                procedure=["Bump the version", "Push the tag"],
            )
            assert "Push the tag" in await call(
                session, "read_file", path="skills/release/SKILL.md"
            )
            assert "tests.md" in await call(session, "read_file", path="facts")
            assert "make check" in await call(session, "read_file", path="facts/tests.md")
            stored = await call(session, "remember", content="The vault opens at dawn")
            id_ = re.search(r"msg_\w+", stored)[0]
            assert "would erase 1 message" in await call(session, "erase", id=id_, dry_run=True)
            assert "Erased 1 message" in await call(session, "erase", id=id_)
            assert "dawn" not in await call(session, "recall", query="vault")
            assert (await session.call_tool("read_file", {"path": "../x.md"})).is_error

    asyncio.run(work())
    with Memory(scope=f"project:{tmp_path}") as memory:
        assert [fact.used for fact in memory.records("fact")] == [1]


def test_projects_share_only_the_personal_scope(tmp_path):
    async def work():
        async with connected(tmp_path / "a", "--directory", "memory") as session:
            await call(
                session, "add_fact", text="The user likes tabs", entity="user", personal=True
            )
            await call(session, "add_fact", text="Lint forbids tabs", entity="Lint")
        assert "forbids" in (tmp_path / "a/memory/facts/lint.md").read_text()
        async with connected(tmp_path / "b") as session:
            assert "likes tabs" in session.greeting.instructions
            assert "forbids" not in await call(session, "recall", query="tabs")
        async with connected(tmp_path / "b", "--harness=codex") as session:  # Its hooks say it.
            assert "likes tabs" not in session.greeting.instructions

    asyncio.run(work())


NOISY = """
import sys, wellworn, wellworn.cli
embed = wellworn.MiniLM.embed
wellworn.MiniLM.embed = lambda self, texts: print("Loading weights...") or embed(self, texts)
sys.argv = ["wellworn", "mcp"]
wellworn.cli.main()
"""


def test_stdout_holds_only_json_rpc_and_closing_stdin_ends_the_server():
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "remember", "arguments": {"content": "hi there"}},
        },
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", NOISY], text=True, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert json.loads(server.stdout.readline())["id"] == message["id"]
        rest, warnings = server.communicate(timeout=60)
    assert (server.returncode, rest) == (0, "")
    assert "Loading weights" in warnings


def test_a_personal_episode_is_kept_and_wipes_no_outcome(tmp_path):
    async def work():
        async with connected(tmp_path, "--embedder", "none") as session:
            await call(session, "add_fact", text="Tests run with make check", entity="Tests")
            context = re.search(r"ctx_\w+", await call(session, "recall", query="tests"))[0]
            await call(session, "feedback", target=context, outcome="success")
            record = partial(call, session, "record", personal=True)
            await record(task="run the tests", context=context)
            await record(task="tidy the tests", context=context, outcome="unknown")
            assert "not known" in await record(task="ship", context="ctx_0", outcome="success")

    asyncio.run(work())
    with Memory(scope=f"project:{tmp_path}") as memory:
        assert [fact.helped for fact in memory.records("fact")] == [1]
        assert len(list(memory.scoped("personal").records("episode"))) == 3


def test_the_server_sleeps_when_it_is_due(tmp_path, isolated_user):
    (isolated_user / "settings.toml").write_text("sleep_after_episodes = 4")

    async def work():
        async with connected(tmp_path) as session, asyncio.timeout(120):
            for order in range(1101, 1105):
                steps = [f"{verb} order {order}" for verb in ("open", "check", "refund")]
                await call(session, "record", task=steps[-1], steps=steps, outcome="success")
            ask = partial(call, session, "recall", query="refund order 9", kinds=["skill"])
            while "Context id" not in (found := await ask()):
                await asyncio.sleep(0.1)
            return found

    assert "check order" in asyncio.run(work())


def test_core_fits_the_host_with_rules_first_and_is_left_to_the_hooks_if_there_are_any(tmp_path):
    options = ("--scope=shop", "--embedder=none")
    with Memory(scope="shop", embedder=None) as memory:
        for number in range(8):
            memory.update(memory.remember(f"Note {number}: " + "word " * 300).ids[0], pinned=True)
        memory.remember("Never force-push to main.")

    async def work():
        async with connected(tmp_path, *options) as session:
            text = session.greeting.instructions
            assert 3_000 < len(text) <= 4_096 and text.endswith("</recalled-memory>")
            assert text.index("force-push") < text.index("Note ")
        async with connected(tmp_path, *options, "--harness=codex") as session:
            assert "force-push" not in session.greeting.instructions
            run("pause", cwd=tmp_path)
            assert (await session.call_tool("remember", {"content": "The merger"})).is_error
            assert "force-push" in await call(session, "core")
            run("pause", "--exclude", cwd=tmp_path)
            assert (await session.call_tool("core", {})).is_error
            assert "Nothing" in await call(session, "erase", entity="Merger")

    asyncio.run(work())
