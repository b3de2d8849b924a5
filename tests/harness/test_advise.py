"""A lesson reaches the agent through every surface, and what was served can be credited."""

import asyncio
import json
import re

import pytest
from agents import function_tool
from agents.tool_context import ToolContext

from tests.harness.test_mcp import call, connected
from tests.support.command import run, run_json
from tests.support.service import bearer, new_key, serving
from tests.support.work import NO_PYTEST, failed, lessons, shell, stumble
from wellworn import InvalidInput, Memory
from wellworn.integrations.tools import function_tools

FIX = "uv run pytest"


def test_an_attempt_is_warned_and_credits_the_warning_with_its_outcome(memory):
    stumble(memory)
    with memory.attempt("Paint the fence", budget=0) as attempt:
        assert not attempt.advise("ls").items
        assert FIX in attempt.advise(shell("pytest -x")).text
    assert [(fact.used, fact.helped) for fact in lessons(memory)] == [(1, 1)]


def test_an_attempt_gets_the_fix_for_its_latest_step_once(memory):
    stumble(memory)

    async def work():
        async with memory.attempt("Paint the fence", budget=0) as attempt:
            with pytest.raises(InvalidInput, match="no step yet"):
                await attempt.advise_async()
            step = failed("pytest -x", NO_PYTEST)
            attempt.step(step.action, step.observation, arguments=step.arguments, outcome=False)
            assert FIX in (await attempt.advise_async()).text
            assert FIX in attempt.advise(step).text
            attempt.step("pytest -q", NO_PYTEST, outcome=False)
            assert not attempt.advise().items
            attempt.outcome = False

    asyncio.run(work())
    assert [(fact.used, fact.helped) for fact in lessons(memory)] == [(1, 0)]


def test_the_command_advises_and_keeps_core_within_a_budget(tmp_path):
    db = ("--db", tmp_path / "memory.db")
    with Memory(db[1]) as memory:
        stumble(memory)
    assert FIX in run("advise", "Bash", "--arguments", '{"command": "pytest -x"}', *db).stdout
    advice = run_json("advise", "pytest -x", "--error", "-", *db, stdin=NO_PYTEST)
    assert FIX in advice["text"]
    assert run_json("feedback", advice["id"], "success", *db)["credited"]
    silent = run("advise", "ls", *db)
    assert (silent.returncode, silent.stdout.strip(), silent.stderr) == (0, "", "")
    refused = run("advise", "Bash", "--arguments", "[1]", *db)
    assert refused.returncode and "Traceback" not in refused.stderr
    assert FIX in run("core", "--budget", 200, *db).stdout
    assert FIX not in run("core", "--budget", 10, *db).stdout


@pytest.mark.local_only
def test_a_key_that_only_reads_gets_advice_over_http(memory):
    stumble(memory.scoped("ana"))
    with serving(memory) as client:
        client.headers.update(bearer(new_key(memory, "read")))
        step = failed("pytest -x", NO_PYTEST).to_dict()
        assert FIX in client.post("/v1/advise", json={"step": step}).json()["text"]
        assert not client.post("/v1/advise", json={"step": step, "earlier": [step]}).json()["items"]
        assert client.post("/v1/advise", json={"step": []}).status_code == 400
        assert FIX in client.get("/v1/core", params={"budget": 200}).json()["text"]
        assert FIX not in client.get("/v1/core", params={"budget": 10}).json()["text"]
        assert client.get("/v1/core", params={"budget": -1}).status_code == 400
        route = client.get("/openapi.json").json()["paths"]["/v1/advise"]["post"]
        assert "Context" in json.dumps(route["responses"]["200"])


@pytest.mark.sqlite_only
@pytest.mark.local_only
def test_the_inspector_shows_a_lessons_fixes_and_counts(memory):
    stumble(memory)
    stumble(memory, "search")
    with serving(memory) as client:
        page = client.get("/ui/record", params={"id": lessons(memory)[0].id}).text
    assert FIX in page and "worked 2 of 2" in page and "failed 2 of 2" in page
    assert "Occurrence(" not in page


def test_a_model_teaches_and_is_advised_over_mcp(tmp_path):
    steps = [
        {"action": "pytest -q", "observation": NO_PYTEST, "outcome": False},
        {"action": "uv run pytest -q", "observation": "3 passed", "outcome": True},
    ]

    async def work():
        async with connected(tmp_path) as session:
            await call(session, "record", task="Fix the cart", steps=steps)
            assert "Nothing is known" in await call(session, "advise", step="ls")
            before = await call(session, "advise", step="Bash", arguments={"command": "pytest -x"})
            after = await call(session, "advise", step="pytest -x", error=NO_PYTEST)
            assert FIX in before and FIX in after
            ids = " ".join(re.findall(r"ctx_\w+", before + after))
            await call(session, "record", task="Fix search", outcome="success", context=ids)
            assert FIX in await call(session, "core", budget=300)
            assert FIX not in await call(session, "core", budget=10)

    asyncio.run(work())
    with Memory(scope=f"project:{tmp_path}") as memory:
        assert [(fact.used, fact.helped) for fact in lessons(memory)] == [(1, 1)]


def test_the_function_tool_advises_in_the_agents_sdk(memory):
    stumble(memory)
    tool = function_tool(function_tools(memory, advise=True)[2])
    given = json.dumps({"step": "pytest -x", "error": NO_PYTEST})
    context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments=given)
    assert tool.name == "advise"
    assert FIX in asyncio.run(tool.on_invoke_tool(context, given))
