"""What each coding agent's model is told, event by event. The hook runs in this process."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from tests.support.command import run
from wellworn import Memory
from wellworn.cli.app import app
from wellworn.harness import hook
from wellworn.harness.adapters import opencode_plugin
from wellworn.resident import Call

MISSING, FIX = "bash: pytest: command not found", "uv run pytest"
OPTIONS = ("--scope=shop", "--embedder=none")
FAILURE = {
    "claude-code": ("PostToolUseFailure", "Bash", {"error": f"Exit code 127\n{MISSING}"}),
    "codex": ("PostToolUse", "Bash", {"tool_response": MISSING}),
    "gemini": (
        "AfterTool",
        "run_shell_command",
        {"tool_response": {"llmContent": f"Output: {MISSING}\nExit Code: 127\nSignal: none"}},
    ),
    "opencode": ("PostToolUse", "bash", {"tool_response": {"output": MISSING, "exit": 127}}),
}


class Chat:
    """A conversation's events. Its transcript is Claude Code's, whatever the harness."""

    def __init__(self, folder, harness="claude-code", options=OPTIONS):
        self.folder, self.id = folder, str(uuid.uuid4())
        self.arguments = ["hook", f"--harness={harness}", *options]
        self.transcript = folder / f"{self.id}.jsonl"

    def event(self, name, **fields):
        place = {"session_id": self.id, "transcript_path": str(self.transcript)}
        return json.dumps({"hook_event_name": name, **place, **fields})

    def send(self, name, **fields):
        given = self.event(name, **fields).encode()
        output = hook.answer(Call(self.arguments, given, str(self.folder), dict(os.environ)))
        if not output:
            return ""
        # Any other field could block, approve or rewrite a call.
        ((key, reply),) = json.loads(output).items()
        assert (key, [*reply]) == ("hookSpecificOutput", ["hookEventName", "additionalContext"])
        assert reply["hookEventName"] == name
        return reply["additionalContext"]

    def write(self, role, content):
        row = {"type": role, "sessionId": self.id, "uuid": str(uuid.uuid4())}
        row["timestamp"] = datetime.now(UTC).isoformat()
        with self.transcript.open("a") as file:
            print(json.dumps({**row, "message": {"role": role, "content": content}}), file=file)

    def prompt(self, text):
        told = self.send("UserPromptSubmit", prompt=text)
        self.write("user", text)
        return told

    def before(self, command, **fields):
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)

    def use(self, tool, arguments, output="ok", is_error=False):
        id_ = str(uuid.uuid4())
        self.write("assistant", [{"type": "tool_use", "id": id_, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": id_, "content": output}
        self.write("user", [{**result, "is_error": is_error}])

    def run(self, command, error=None):
        """Returns what the model is told before the call, and after it."""
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        before = self.before(command)
        after = self.send("PostToolUseFailure", **call, error=error) if error else ""
        self.use("Bash", call["tool_input"], error or "ok", bool(error))
        return before, after

    def turn(self, prompt, *commands, reply="Done."):
        told = self.prompt(prompt)
        for command in commands:
            self.run(command, MISSING if command.startswith("pytest") else None)
        self.write("assistant", reply)
        assert self.send("Stop") == ""
        return told


@pytest.fixture
def store():
    with Memory(scope="shop", embedder=None) as memory:
        yield memory


@pytest.fixture
def taught(tmp_path, store):
    """One conversation that leaves a lesson and two rules."""
    chat = Chat(tmp_path)
    chat.turn("Round the cart total", "pytest tests", f"{FIX} tests", reply="It rounds to cents.")
    chat.turn("Never use pip, always use uv.")
    chat.turn("Don't ever edit files in vendor/.")
    chat.turn("thanks")
    return chat


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def lesson_of(store):
    return next(fact for fact in store.records("fact") if fact.lesson)


def test_a_start_gives_rules_lessons_and_where_the_last_conversation_left_off(tmp_path, taught):
    chat = Chat(tmp_path)
    text = chat.send("SessionStart", source="startup")
    places = [text.index(part) for part in ("Never use pip", FIX, "Round the cart", "to cents")]
    assert places == sorted(places)
    assert text.count("vendor/") == 1
    assert ".md" not in text
    assert chat.send("SessionStart", source="resume") == ""
    for again in (
        chat.send("SubagentStart", agent_id="a1"),
        chat.send("SessionStart", source="compact"),
    ):
        assert "Never use pip" in again and FIX in again and "Round the cart" not in again


def test_the_start_is_given_again_exactly_when_the_harness_has_lost_it(tmp_path, taught):
    codex = Chat(tmp_path, "codex")
    codex.send("SessionStart")
    codex.send("PreCompact", trigger="auto")
    starts = [codex.send("SessionStart", source=source) for source in ("resume", "compact")]
    assert "".join(starts).count(FIX) == 1

    fork = tmp_path / "fork.jsonl"
    fork.write_text(json.dumps({"developer": starts[1]}))
    assert codex.send("SubagentStart", agent_id="a1", transcript_path=str(fork)) == ""
    assert FIX in codex.send("SubagentStart", agent_id="a2")

    gemini = Chat(tmp_path, "gemini")
    assert FIX in gemini.send("SessionStart")
    assert FIX in gemini.send("SessionStart", source="resume")
    gemini.send("PreCompress", trigger="auto")
    assert gemini.send("BeforeAgent", prompt="go on") == ""
    gemini.send("PreCompress", trigger="manual")
    assert FIX in gemini.send("BeforeAgent", prompt="go on")

    gemini.send("BeforeTool", tool_name="invoke_agent")
    with ThreadPoolExecutor(3) as pool:
        reads = pool.map(lambda _: gemini.send("AfterTool", tool_name="read_file"), range(3))
    assert "".join(reads).count(FIX) == 1
    assert gemini.send("AfterTool", tool_name="invoke_agent") == ""
    assert gemini.send("AfterTool", tool_name="read_file") == ""


def test_a_fix_and_a_rule_reach_every_harness_once(tmp_path, taught):
    for harness, (event, tool, result) in FAILURE.items():
        chat = Chat(tmp_path, harness)
        failure = {"tool_name": tool, "tool_input": {"command": "pytest -x"}, **result}
        assert FIX in chat.send(event, **failure), harness
        assert chat.send(event, **failure) == ""
        event = "PreToolUse" if tool == "Bash" else event
        breach = {"tool_name": tool, "tool_input": {"command": "pip install httpx"}}
        assert "Never use pip" in chat.send(event, **breach), harness
        assert chat.send(event, **breach) == ""
        assert chat.send(event, tool_name=tool, tool_input={"command": "git status"}) == ""
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Update File: vendor/b.py\n*** End Patch"
    codex = Chat(tmp_path, "codex")
    assert "vendor/" in codex.send(
        "PreToolUse", tool_name="apply_patch", tool_input={"command": patch}
    )


def test_a_failure_is_known_behind_a_pipe_and_by_the_exit_code_in_a_transcript(tmp_path, taught):
    piped = {"tool_name": "Bash", "tool_input": {"command": "pytest 2>&1 | tail"}}
    assert FIX in Chat(tmp_path).send("PostToolUse", **piped, tool_response={"stdout": MISSING})
    codex = Chat(tmp_path, "codex")
    items = ({"id": f"exec-{code}", "exit_code": code} for code in (0, 127))
    codex.transcript.write_text("\n".join(json.dumps({"payload": {"item": i}}) for i in items))
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_response": MISSING}
    assert codex.send("PostToolUse", **call, tool_use_id="exec-0") == ""
    assert FIX in codex.send("PostToolUse", **call, tool_use_id="exec-127")


def test_each_context_is_warned_once_even_by_calls_that_run_side_by_side(tmp_path, taught):
    chat = Chat(tmp_path)
    with ThreadPoolExecutor(6) as pool:
        warnings = list(pool.map(chat.before, [f"pytest tests/{n}" for n in range(6)]))
    assert "".join(warnings).count(FIX) == 1
    assert chat.run("pytest", MISSING) == ("", "")
    assert FIX in chat.before("pytest", agent_id="a1")
    chat.send("SessionStart", source="compact")
    assert FIX in chat.before("pytest")


def test_what_a_conversation_has_taught_is_served_in_it(tmp_path, store):
    chat = Chat(tmp_path)
    chat.turn("Add the HTTP client", "pip install httpx")
    chat.turn("No, never use pip.")
    chat.prompt("Now fix the totals")
    assert "pip" in chat.before("pip install babel")
    assert chat.run("pytest a", MISSING) == ("", "")
    chat.run(f"{FIX} a")
    assert FIX in chat.run("pytest b", MISSING)[1]


def test_a_subagent_starts_with_what_its_parent_has_just_learned(tmp_path, store):
    chat = Chat(tmp_path)
    chat.prompt("Fix the totals")
    chat.run("pytest a", MISSING)
    chat.run(f"{FIX} a")
    assert FIX in chat.send("SubagentStart", agent_id="a1")


def test_a_rule_about_order_is_silent_once_the_first_thing_is_done(tmp_path, store):
    store.remember("Always run the linter before committing.")
    careless, careful = Chat(tmp_path), Chat(tmp_path)
    careful.prompt("Tidy up")
    careful.run("ruff check .")
    assert "linter" in careless.before("git commit -m tidy")
    assert careful.before("git commit -m tidy") == ""


@pytest.mark.parametrize(
    ("next_steps", "credit"),
    [
        ([(f"{FIX} -q", None)], (1, 1)),
        ([(f"{FIX} -q", MISSING)], (1, 0)),
        ([("tox", None)], (1, 0)),
        ([], (0, 0)),
    ],
)
def test_whether_advice_was_followed_and_worked_returns_to_the_lesson(
    tmp_path, store, taught, next_steps, credit
):
    chat = Chat(tmp_path)
    chat.prompt("Is it green?")
    assert FIX in chat.run("pytest -q", MISSING)[0]
    for command, error in next_steps:
        chat.run(command, error)
    chat.send("Stop")
    chat.send("SessionEnd")
    assert (lesson_of(store).used, lesson_of(store).helped) == credit


def test_a_lesson_from_the_start_counts_only_in_tasks_that_need_it(tmp_path, store, taught):
    chat = Chat(tmp_path)
    chat.send("SessionStart")
    chat.turn("Commit that", "git commit -am x")
    assert lesson_of(store).used == 0
    chat.turn("Is it green?", f"{FIX} tests")
    assert (lesson_of(store).used, lesson_of(store).helped) == (1, 1)


def test_a_prompt_gets_what_lasts_and_no_old_request(tmp_path, embedder):
    def ask(prompt):
        return Chat(tmp_path, options=options).prompt(prompt)

    options = ["--scope=shop"]
    past = Chat(tmp_path, options=options)
    past.prompt("The checkout button is green on mobile.")
    past.use("Edit", {"file_path": "button.css"})
    past.turn("Can you rename the checkout helpers?", reply="I renamed the checkout helpers.")
    past.turn("The checkout sandbox listens on port 7443.")
    past.prompt("Move the admin panel to port 9100, and update the proxy.")
    past.use("Edit", {"file_path": "proxy.conf"})
    past.turn("We'll keep the baskets in Redis.", reply="Understood, baskets go in Redis.")
    past.turn("Cut release 1.1.0", "scripts/bump 1.1.0", "git tag v1.1.0")
    past.turn("Seed the demo catalogue", "scripts/seed demo", "pytest")
    Chat(tmp_path, options=options).turn("Change of plan: we'll keep the baskets in PostgreSQL.")

    assert "7443" not in past.prompt("Point the script at the checkout sandbox")
    assert "7443" in ask("Point the script at the checkout sandbox")
    assert "rename" not in (text := ask("Rename the checkout button on mobile"))
    assert "green" not in text
    assert "renamed" in ask("What did we do to the checkout helpers?")
    assert "PostgreSQL" in (text := ask("Where do we keep the baskets?")) and "Redis" not in text
    assert "9100" in ask("Which port is the admin panel on?")
    assert "scripts/bump" in ask("Release 1.2.0, please")
    assert "scripts/seed" not in ask("Seed the demo catalogue")  # It was left failing.
    assert "7443" in ask("<hook_context>rules</hook_context>\n\nWhich port has the sandbox?")
    for notice in ("/clear", "ok, thanks", "<subagent_notification>checkout sandbox port"):
        assert ask(notice) == ""
    past.send("SessionStart", source="compact")
    assert "7443" in past.prompt("Point the script at the checkout sandbox")


def test_a_task_that_the_agent_also_records_over_mcp_is_one_episode(tmp_path, store):
    (hint,) = store.remember("The profiler needs root").ids
    (older,) = store.record("Another task", session="other").ids
    chat = Chat(tmp_path)
    chat.prompt("Find out why mail is slow")
    chat.run("scripts/profile")
    report = {"task": "Profile mail", "outcome": "success", "lesson": "DNS was the cause"}
    (reported,) = store.record(**report, context=store.recall("profiler")).ids
    chat.use("mcp__wellworn__record", report, f"stored {reported}")
    chat.use("mcp__other__record", {"task": "Profile mail", "outcome": True}, f"stored {older}")
    chat.send("Stop")
    chat.send("SessionEnd")
    _, task = store.records("episode")
    assert (task.text, len(task.steps)) == ("Find out why mail is slow", 1)
    assert (task.outcome, task.lesson) == (1, "DNS was the cause")
    assert store.get(hint).helped == 1
    store.feedback(reported, "failure")
    assert (store.get(task.id).outcome, store.get(hint).helped) == (0, 0)


def test_advice_and_its_outcome_work_when_the_store_is_a_server(
    tmp_path, store, taught, shared_server
):
    with shared_server.serve(store) as url:
        chat = Chat(tmp_path, options=["--scope=shop", f"--db={url}"])
        assert "Round the cart" in chat.send("SessionStart")
        chat.turn("Is the cart green?", "pytest -q", f"{FIX} -q")
        assert "pytest -q" in command("injected", *chat.arguments[2:])
    assert lesson_of(store).helped == 1


def test_codex_ends_in_time_and_its_last_turn_is_still_stored(tmp_path, store):
    chat = Chat(tmp_path, "codex")
    chat.write("user", "The sandbox listens on port 7443.")
    done = run(*chat.arguments, stdin=chat.event("SessionEnd"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    while not list(store.records("message")):
        time.sleep(0.1)


def test_session_files_hold_no_text_and_old_ones_go(tmp_path, taught, isolated_user):
    chat = Chat(tmp_path)
    chat.send("SessionStart")
    chat.turn("Run the zebra tests", "pytest zebra", "pip install zebra")
    folder = isolated_user / "sessions"
    files = sorted(folder.glob("*.json"))
    assert len(files) == 2
    held = "".join(path.read_text() for path in files)
    assert not any(word in held for word in ("zebra", "pytest", "pip", "cart", str(tmp_path)))
    (folder / "notes.json").touch()
    for path in (files[0], folder / "notes.json"):
        os.utime(path, (0, 0))
    Chat(tmp_path).send("SessionStart")
    assert [path.exists() for path in (*files, folder / "notes.json")] == [False, True, True]


def test_the_user_sees_what_was_injected_and_can_drop_it(tmp_path, store, taught):
    chat = Chat(tmp_path)
    chat.turn("Add httpx", "pip install httpx", "uv add httpx")
    shown = command("injected", *OPTIONS)
    assert 'before the call: "pip install httpx"' in shown and "Never use pip" in shown
    assert "helped 1 of 1" in command("learned", *OPTIONS)
    for line in json.loads(command("learned", *OPTIONS, "--json")):
        assert "Dropped" in command("learned", "--drop", line["id"][:-2], *OPTIONS)
    later = Chat(tmp_path)
    told = [later.send("SessionStart"), later.prompt("Should I use pip or uv to run pytest?")]
    told += [later.before("pip install x"), *later.run("pytest", MISSING)]
    assert not any(word in "".join(told) for word in ("Never use pip", FIX, "vendor"))


def test_what_is_said_in_a_pause_is_never_stored_and_an_excluded_project_hears_nothing(
    tmp_path, store, taught
):
    (project := tmp_path / "clients/one").mkdir(parents=True)
    chat = Chat(project)
    assert "paused" in command("pause", project)
    chat.turn("The merger is in March.")
    assert "pip" in chat.before("pip install x")
    command("pause", "--exclude", project.parent)
    assert Chat(project).send("SessionStart") == ""
    assert "pip" in Chat(tmp_path).send("SessionStart")
    assert "still paused" in command("pause", "--undo", project)
    command("pause", "--undo", project.parent)
    chat.turn("The launch is in May.")
    assert [each.text for each in store.records("message", session=chat.id)] == [
        "The launch is in May.",
        "Done.",
    ]


DRIVER = """
const hooks = await (await import(process.argv[1])).Wellworn({ directory: process.cwd() })
await hooks.event({ event: { type: "session.created", properties: { sessionID: "s", info: {} } } })
const system = [], result = { output: "Installed", metadata: { exit: 0 } }
await hooks["experimental.chat.system.transform"]({ sessionID: "s" }, { system })
const call = { sessionID: "s", tool: "bash", args: { command: "pip install x" } }
await hooks["tool.execute.after"](call, result)
console.log(JSON.stringify([system, result.output]))
"""


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_opencode_plugin_passes_answers_on_and_survives_a_missing_command(tmp_path, taught):
    def drive(*words):
        (plugin := tmp_path / "plugin.mjs").write_text(opencode_plugin(list(words)))
        node = ["node", "--input-type=module", "-e", DRIVER, plugin.as_uri()]
        return json.loads(subprocess.check_output(node, cwd=tmp_path))

    system, output = drive(sys.executable, "-m", "wellworn", *Chat(tmp_path, "opencode").arguments)
    assert FIX in system[0]
    assert output.startswith("Installed\n") and "Never use pip" in output
    assert drive(str(tmp_path / "gone")) == [[], "Installed"]
