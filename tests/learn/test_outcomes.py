"""Outcomes, as a transcript gives them to `ingest`."""

import json

import pytest

EDIT = ("Edit", {"file_path": "app.py"}, "", False)
REFUSED = "The user doesn't want to proceed with this tool use."


def ran(command, output="done"):
    return ("Bash", {"command": command}, output, False)


def failed(command, output="Exit code 1"):
    return ("Bash", {"command": command}, output, True)


def rows(events):
    """A string is the user's, a list the agent's words, and a tuple a tool call."""
    for id_, event in enumerate(events):
        if isinstance(event, tuple):
            name, arguments, output, is_error = event
            yield "assistant", [{"type": "tool_use", "id": id_, "name": name, "input": arguments}]
            result = {"tool_use_id": id_, "content": output, "is_error": is_error}
            yield "user", [{"type": "tool_result", **result}]
        else:
            yield "user" if isinstance(event, str) else "assistant", event


@pytest.fixture
def episodes(open_memory, tmp_path):
    def read(*events):
        path, memory = tmp_path / "session.jsonl", open_memory(embedder=None)
        with path.open("w") as file:
            for role, content in rows(["Fix the parser", *events]):
                message = {"role": role, "content": content}
                print(json.dumps({"type": role, "sessionId": "s", "message": message}), file=file)
        memory.ingest(path)
        return [(e.text, len(e.steps), e.outcome) for e in memory.records("episode")]

    return read


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([EDIT, ran("cd api && uv run pytest -q | tail")], 1),
        ([EDIT, ran("git add . && git commit -m fix")], 1),
        ([ran("npm publish")], 1),
        ([failed("./migrate.sh"), ran("createdb app"), ran("./migrate.sh")], 1),
        ([("Bash", {"command": "pip install x"}, REFUSED, True), EDIT, ran("pytest")], 1),
        ([EDIT, ran("pytest"), ("Bash", {"command": "git push -f"}, REFUSED, True)], 0),
        ([failed("pytest"), EDIT, failed("pytest -x")], 0),
        ([ran("pytest")], None),
        ([ran("npm publish --dry-run")], None),
        ([EDIT, ran("pytest"), EDIT], None),
        ([EDIT, ran("pytest && sed -i s/a/b/ app.py")], None),
        ([failed("pytest"), ran("pip install pytest")], None),
        ([EDIT, failed("make test"), ran("make clean")], None),
        ([EDIT, failed("pytest"), ran("pytest --collect-only")], None),
        ([EDIT, failed("pytest"), ran("ruff check .")], None),
        ([EDIT, failed("git commit -m fix")], None),
        ([EDIT, ran("pytest | tail", "FAILED tests/test_a.py::test_b\n1 failed in 0.2s")], None),
        ([EDIT, ran("pytest", "Command running in background with ID: 7")], None),
        ([("ExitPlanMode", {"plan": "Split it"}, REFUSED, True)], None),
    ],
)
def test_steps_give_an_outcome_only_where_they_show_one(episodes, steps, outcome):
    assert episodes(*steps) == [("Fix the parser", len(steps), outcome)]


def test_the_users_verdict_outranks_the_checks(episodes):
    assert episodes(EDIT, ran("pytest"), "No, the other parser") == [("Fix the parser", 2, 0)]


def test_no_is_only_an_answer_after_a_question(episodes):
    assert episodes(EDIT, ran("pytest"), ["Shall I push?"], "no") == [("Fix the parser", 2, 1)]


def test_a_go_ahead_carries_on_the_task_before_it(episodes):
    work = (["May I?"], "yes, please do", EDIT, "continue", ran("pytest"), "yes, add docs", EDIT)
    assert episodes(*work) == [("Fix the parser", 2, 1), ("yes, add docs", 1, None)]


def test_approval_stands_through_the_tidying_that_follows(episodes):
    assert episodes(EDIT, "that works, thanks", ran("git status")) == [("Fix the parser", 2, 1)]
