import json
import sqlite3
import uuid
from contextlib import closing

import pytest

from tests.support.command import run, run_json
from wellworn import Memory

pytestmark = pytest.mark.usefixtures("with_resident")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    (tmp_path / "project/src").mkdir()
    return tmp_path / "project"


@pytest.fixture
def store(project, embedder):
    with Memory(scope=f"project:{project}", embedder=embedder) as memory:
        yield memory


def event(project, name, **fields):
    common = {"session_id": "s1", "cwd": str(project / "src"), "hook_event_name": name}
    return json.dumps({**common, "transcript_path": str(project / "t.jsonl"), **fields})


def hook(project, name, **fields):
    done = run("hook", stdin=event(project, name, **fields))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def say(project, role, content):
    row = {
        "type": role,
        "sessionId": "s1",
        "uuid": str(uuid.uuid4()),
        "timestamp": "2026-06-01T10:00:00Z",
    }
    with (project / "t.jsonl").open("a") as transcript:
        print(json.dumps({**row, "message": {"role": role, "content": content}}), file=transcript)


def shell(project, command, *, fails=False):
    call = str(uuid.uuid4())
    say(
        project,
        "assistant",
        [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}],
    )
    say(
        project,
        "user",
        [{"type": "tool_result", "tool_use_id": call, "content": "output", "is_error": fails}],
    )


def test_what_has_been_shown_is_not_injected_again_until_compaction(project, store):
    store.scoped("personal").add_fact("The user likes short answers", entity="user")
    store.remember("The flaky login test needs the mail stub")
    assert "short answers" in hook(project, "SessionStart", source="startup")
    assert "mail stub" in hook(project, "UserPromptSubmit", prompt="fix the login test")
    assert hook(project, "UserPromptSubmit", prompt="login test, in short answers") == ""
    hook(project, "SessionStart", source="compact")
    assert "mail stub" in hook(project, "UserPromptSubmit", prompt="fix the login test")


def test_work_is_captured_as_it_grows_and_credits_what_was_injected(project, store):
    (hint,) = store.remember("The flaky login test needs the mail stub").ids
    hook(project, "UserPromptSubmit", prompt="fix the login test")
    say(project, "user", "fix the login test")
    shell(project, "pytest tests/login", fails=True)
    assert hook(project, "Stop") == ""
    assert [episode.outcome for episode in store.records("episode")] == [None]
    shell(project, "pytest tests/login")
    say(project, "user", "now list the files")
    shell(project, "ls")
    hook(project, "Stop")
    hook(project, "SessionEnd")
    episodes = [(e.text, len(e.steps), e.outcome) for e in store.records("episode")]
    assert episodes == [("fix the login test", 2, 1.0), ("now list the files", 1, None)]
    assert (store.get(hint).used, store.get(hint).helped) == (1, 1.0)


@pytest.mark.parametrize("name", ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"])
@pytest.mark.parametrize("fault", ["arguments", "stdin", "store"])
def test_a_fault_warns_and_never_blocks(project, name, fault):
    (project / "broken.db").write_text("not a database" * 100)
    arguments = {"arguments": ["--nonsense"], "store": ["--db", project / "broken.db"]}.get(
        fault, []
    )
    text = event(project, name, prompt="hello")
    done = run("hook", *arguments, stdin=text[:-9] if fault == "stdin" else text)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.startswith("wellworn hook: ")


def test_a_missing_transcript_warns(project):
    done = run("hook", stdin=event(project, "Stop"))
    assert done.returncode == 0
    assert "no transcript" in done.stderr


def test_a_locked_store_is_still_recalled_from_and_captured_later(project, store, isolated_user):
    store.remember("The flaky login test needs the mail stub")
    say(project, "user", "fix the login test")
    with closing(sqlite3.connect(isolated_user / "memory.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "mail stub" in hook(project, "UserPromptSubmit", prompt="fix the login test")
        done = run("hook", stdin=event(project, "Stop"))
    assert (done.returncode, done.stderr[:13]) == (0, "wellworn hook")
    hook(project, "Stop")
    assert len(list(store.records("message"))) == 2


def test_the_project_flag_reads_what_the_hooks_read(project, store):
    store.remember("Deploys go out on Tuesdays")
    store.scoped("personal").remember("Deploys make me nervous")
    elsewhere = {"cwd": project / "src", "env": {"WELLWORN_SCOPE": "ana"}}
    found = run_json("recall", "deploys", "--project", **elsewhere)
    assert {item["scope"] for item in found["items"]} == {store.scope, "personal"}
    assert "not both" in run("stats", "--project", "--scope", "ana").stderr


def test_every_hook_does_its_work_when_the_home_cannot_be_written(project, tmp_path):
    (home := tmp_path / "home").touch()  # A file, so that not even root can write under it.
    env = {"HOME": str(home), "XDG_CACHE_HOME": "", "WELLWORN_SESSIONS": ""}
    env["WELLWORN_RESIDENT"] = "off"

    def output(name, **fields):
        options = ("--embedder=none", "--directory=memory")
        done = run("hook", *options, stdin=event(project, name, **fields), env=env)
        assert done.returncode == 0
        assert "WELLWORN_SESSIONS" in done.stderr
        return done.stdout

    with Memory(scope=f"project:{project}", embedder=None) as store:
        store.add_fact("Deploys go out on Tuesdays", entity="Deploys")
        store.remember("The flaky login test needs the mail stub")
        assert "Tuesdays" in output("SessionStart")
        assert "mail stub" in output("UserPromptSubmit", prompt="fix the login test")
        for name in ("Stop", "SessionEnd"):
            say(project, "user", f"said before {name}")
            assert output(name) == ""
            pages = (path.read_text() for path in (project / "memory").rglob("*.md"))
            assert f"said before {name}" in "".join(pages)
        assert len(list(store.records(session="s1"))) == 2


def test_a_go_ahead_recalls_nothing_and_its_work_joins_the_task_before_it(project, store):
    store.remember("Continue the migration once the build is green")
    say(project, "user", "fix the login test")
    shell(project, "pytest", fails=True)
    hook(project, "Stop")
    for prompt, command in (("yes", "sed -i s/a/b/ login.py"), ("continue", "pytest")):
        assert hook(project, "UserPromptSubmit", prompt=prompt) == ""
        say(project, "user", prompt)
        shell(project, command)
        hook(project, "Stop")
    episodes = [(e.text, len(e.steps), e.outcome) for e in store.records("episode")]
    assert episodes == [("fix the login test", 3, 1.0)]
    say(project, "user", "No, I told you to leave login.py alone")
    hook(project, "Stop")
    assert [episode.outcome for episode in store.records("episode")] == [0.0]
