import json

import pytest

from tests.support.command import run, run_json
from wellworn import Memory

KEYWORDS = {"WELLWORN_EMBEDDER": "none"}


def test_the_main_job_from_import_to_outcome(tmp_path):
    chat = tmp_path / "chat.jsonl"
    said = {"role": "user", "content": "The boiler failed yesterday", "timestamp": "2026-03-09"}
    chat.write_text(f"{json.dumps(said)}\nnot json\n{json.dumps({**said, 'content': 'Thanks'})}\n")
    imported = run("ingest", chat, "--scope", "ana")
    assert imported.stdout == "2 stored, 1 skipped\n"
    assert "chat.jsonl:2: it is not valid JSON" in imported.stderr

    asked = run("recall", "When did the heating break?", "--scope", "ana", "--why")
    assert "yesterday = 2026-03-08" in asked.stdout and "meaning +" in asked.stdout
    context_id = asked.stderr.partition(":")[0]
    options = ("--scope", "ana", "--step", "call", "--context", context_id)
    (episode,) = run_json("record", "fix it", "--outcome", "failure", *options)["ids"]
    assert run_json("feedback", episode, "1", "--scope", "ana")["replaced"]
    assert run_json("records", "--scope", "ana")[0]["helped"] == 1


def test_looking_after_a_scope():
    def call(*arguments):
        done = run(*arguments, env=KEYWORDS)
        assert done.returncode == 0, done.stderr
        return done.stdout

    note = call("remember", "room 4", "--key", "k", "--metadata", '{"n": 1}').split()[1]
    assert "room 9" in call("update", note, "--text", "room 9")
    assert [line[-6:] for line in call("history", note).splitlines()] == ["room 4", "room 9"]
    assert "room 9" in call("get", "--key", "k")
    assert "Europe/Oslo" in call("configure", "timezone=Europe/Oslo")
    assert "1 message" in call("stats")
    assert call("scopes") == "default\n"
    assert call("erase", "--where", '{"n": 1}') == "erased 1 message\n"
    assert run("erase-scope", stdin="n\n").returncode == 1
    call("erase-scope", "--yes")
    assert call("scopes") == ""


def test_any_text_survives_a_legacy_console():
    text, console = "Đà Nẵng 東京 ★", {**KEYWORDS, "PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    run("remember", text, "--key", "argument", env=console)
    run("remember", "-", "--key", "piped", stdin=f"{text}\n", env=console)
    assert [record["text"] for record in run_json("records", env=console)] == [text, text]
    assert text in run("recall", "東京", env=console).stdout


def test_stored_text_cannot_drive_the_terminal():
    run("remember", "-", stdin="title \x1b]0;owned\x07 here", env=KEYWORDS)
    listed = run("records").stdout
    assert "owned" in listed and "\x1b" not in listed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["get", "msg_0"], "has no record"),
        (["ingest", "nowhere.json"], "no file or folder"),
        (["recall", "x", "--where", "{"], "--where is not valid JSON"),
        (["stats", "--db", "/"], "The store /"),
        (["recall"], "Missing argument"),
    ],
)
def test_errors_go_to_stderr_without_a_traceback(arguments, cause):
    done = run(*arguments)
    assert done.returncode != 0 and done.stdout == ""
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("verb", "status"), [(["recall", "x"], 0), (["keys", "list"], 0), (["doctor"], 1)]
)
def test_a_mistyped_store_is_reported_and_not_created(tmp_path, verb, status):
    done = run(*verb, "--db", tmp_path / "typo.db", env=KEYWORDS)
    assert (done.returncode, "no store" in done.stderr + done.stdout) == (status, True)
    assert list(tmp_path.iterdir()) == []


def test_a_fresh_default_store_is_no_mistake():
    done = run("recall", "anything", env=KEYWORDS)
    assert (done.returncode, done.stderr) == (0, "Nothing relevant.\n")


def test_a_verb_on_the_whole_store_says_that_it_ignores_a_scope():
    assert "whole store" in run("reindex", "--scope", "ana", env=KEYWORDS).stderr
    assert run("reindex", env={**KEYWORDS, "WELLWORN_SCOPE": "ana"}).stderr == ""


def test_verbs_take_the_arguments_of_their_calls(tmp_path, model_server):
    with Memory(embedder=None) as memory:
        first, second = memory.remember(["crate 4 is red", "crate 5 is blue"]).ids
    found = run_json("recall", "crate", "--budget=1", "--no-budget", "--exclude", first)
    assert [item["id"] for item in found["items"]] == [second]
    assert "cut short by the budget" in run("recall", "crate", "--budget=1").stderr

    model_server.script("answer", {"answer": "red", "records": [1]})
    run_json("ask", "crate 4?", "--now=2031-01-05", "--session=s", "--llm", model_server.spec)
    assert "2031-01-05" in str(model_server.calls_to("answer")[0].body)

    skill = tmp_path / "release.md"
    skill.write_text("---\ndescription: Cut a release\n---\n1. Bump the version\n2. Push the tag\n")
    labels = ("--at=2026-03-09", "--session=s", '--metadata={"n": 1}')
    stored = run_json("get", *run_json("add-skill", skill, *labels)["ids"])
    assert (stored["at"][:10], stored["session"], stored["metadata"]) == (
        "2026-03-09",
        "s",
        {"n": 1},
    )


def test_recall_says_when_its_scope_does_not_exist(sqlite_path):
    options = ("--db", sqlite_path, "--embedder", "none")
    run_json("remember", "The roof leaks", "--scope", "ana", *options)
    assert "no scope 'anna'" in run("recall", "roof", "--scope", "anna", *options).stderr
