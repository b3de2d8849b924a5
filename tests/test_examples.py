import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import Reply
from tests.support.service import new_key
from wellworn import Memory

ROOT = Path(__file__).parents[1]


def output_of(*arguments, cwd=None, **env):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, env={**os.environ, **env}, encoding="utf-8")


def test_the_demo_shows_the_loop():
    output = output_of(ROOT / "examples/demo.py")
    assert "(nothing)" not in output
    assert re.search(r"check_policy.*1182", output)
    assert (output.count("$ pytest"), output.count("$ uv run pytest")) == (1, 2)
    assert "used 1, helped 1" in output


def test_the_orchestrator_beats_chance():
    output = output_of(ROOT / "examples/orchestrator.py")
    by_chance, first, *_, last = map(int, re.findall(r"(\d+) succeeded", output))
    assert min(first, last) > by_chance
    assert "goes to ledger" in output


def test_the_langgraph_example_recalls():
    assert "like? -> ['Ramen" in output_of(ROOT / "examples/langgraph_store.py")


def test_the_agents_sdk_example_passes_memory_to_the_model(model_server):
    with Memory(scope="assistant") as memory:
        memory.remember("Piano lessons are on Thursday")
    function = {"name": "recall", "arguments": '{"query": "piano"}'}
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }
    calling = {
        "id": "r",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
    }
    model_server.script("", Reply(json.dumps(calling), raw=True), lambda call: call.user)
    env = {
        "OPENAI_BASE_URL": f"{model_server.url}/v1",
        "OPENAI_API_KEY": "none",
        "MODEL": "scripted",
    }
    assert "on Thursday" in output_of(ROOT / "examples/openai_agents.py", **env)


@pytest.mark.sqlite_only
def test_the_typescript_example_compiles_and_runs_against_the_server(
    memory, shared_server, tmp_path
):
    source, folder = ROOT / "examples/typescript", tmp_path / "example"
    if not (source / "node_modules").is_dir():
        pytest.skip("run `npm install` in examples/typescript")
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("node_modules"))
    (folder / "node_modules").symlink_to(source / "node_modules")
    with (folder / "caller.ts").open("a") as caller:  # The types are not so loose as to take this.
        caller.write(
            '// @ts-expect-error\n() => api.POST("/v1/record", {body: {task, outcome: "ok"}});'
        )
    with shared_server.serve(memory) as url:
        env = {
            **os.environ,
            "WELLWORN_URL": url,
            "WELLWORN_API_KEY": new_key(memory, scopes=["c-*"]),
        }
        for script in ("types", "start"):
            command = ["npm", "run", "--no-update-notifier", script]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"recalled message: .*1182.*recorded: stored\n404 NotFound", done.stdout, re.S)
    assert next(memory.scoped("c-1042").records("message")).helped == 1
