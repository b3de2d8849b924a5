"""One reading of a step, for shell commands and tool calls alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.work import failed, passed, shell
from wellworn import Step
from wellworn.learn.outputs import Error
from wellworn.learn.steps import Action

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'DB_URL'"


@pytest.mark.parametrize(
    ("line", "name", "effect"),
    [
        ("cd x && FOO=1 pytest -q | tail", "pytest", "run"),
        ("export A=1; source .venv/bin/activate && timeout 60 python -m pytest", "pytest", "run"),
        ("sudo -u web DEBUG=1 npm run lint:css 2>&1", "npm run lint:css", "run"),
        ("git -C /repo commit -m 'fix && cleanup | more'", "git commit", "run"),
        ("uv run --extra dev python scripts/seed.py --small", "seed.py", "run"),
        ("bash -lc 'cd api && cargo test'", "cargo test", "run"),
        ("for f in a b; do gofmt -w $f; done", "gofmt", "run"),
        ("cat > a.py <<'EOF'\nimport os; os.remove('x')\nEOF", "cat", "edit"),
        ("sed -i 's/a/b/' x.py", "sed", "edit"),
        ("cd x && sed -n 1,40p x.py | grep def", "sed", "read"),
        ("git log --oneline && git diff HEAD~1", "git log", "read"),
        ("pytest --version", "pytest", "read"),
    ],
)
def test_a_line_is_known_by_the_part_that_acts(line, name, effect):
    action = Action(shell(line))
    assert (action.name, action.effect) == (name, effect)


@pytest.mark.parametrize(
    ("step", "effect"),
    [
        (Step("Read", arguments={"file_path": "a.py"}), "read"),
        (Step("mcp__crm__getCustomer", arguments={"id": 4}), "read"),
        (Step("str_replace_editor", arguments={"command": "view", "path": "a"}), "read"),
        (Step("Edit", arguments={"file_path": "a.py"}), "edit"),
        (Step("create_ticket", arguments={"title": "x"}), "run"),
        (Step("shell", arguments={"command": ["bash", "-lc", "ls -l"]}), "read"),
    ],
)
def test_a_tool_call_is_known_by_its_name(step, effect):
    assert Action(step).effect == effect


def test_a_remark_is_no_part_of_the_action():
    step = Step("deploy", arguments={"target": "eu", "description": "Ship it"})
    assert Action(step).arguments == {"target": "eu"}


@pytest.mark.parametrize(
    ("step", "has_failed"),
    [
        (passed("python a.py | tail -5", TRACEBACK), True),
        (passed("pytest -q || true", "2 failed, 7 passed in 1s"), True),
        (passed("pytest -q | tail", "0 failed, 9 passed in 1s"), False),
        (passed("python a.py", TRACEBACK), False),
        (passed("cat server.log | tail", TRACEBACK), False),
        (shell("cat server.log", TRACEBACK), False),
        (failed("cd x && grep -rn needle src", ""), False),
        (failed("make lint | grep warning", ""), False),
        (failed("diff a b", "1c1\n< error: x\n> y"), False),
        (failed("grep x nowhere", "grep: nowhere: No such file or directory"), True),
        (failed("gh pr view 3", "no pull requests found"), True),
        (failed("rm -rf build", "The user doesn't want to proceed with this tool use."), False),
        (Step("refund", '{"error": {"message": "Order is closed"}}', {"order": 1}), True),
        (Step("refund", '{"error": null, "ok": true}', {"order": 1}), False),
    ],
)
def test_failure_is_read_from_more_than_the_exit_status(step, has_failed):
    assert Action(step).failed is has_failed


@pytest.mark.parametrize(
    ("line", "output", "culprit", "message"),
    [
        ("cd x && A=1 python a.py | tail", TRACEBACK, "a.py", "KeyError: 'DB_URL'"),
        (
            "cd web && npm test",
            "bash: line 1: cd: web: No such file or directory",
            "cd",
            "cd: web: No such file or directory",
        ),
        (
            "yarn build && ls",
            "zsh: command not found: yarn",
            "yarn build",
            "yarn: command not found",
        ),
        (
            "npm test",
            'npm error Missing script: "test"\nnpm error A complete log is in /tmp/x.log',
            "npm test",
            'npm error Missing script: "test"',
        ),
        (
            "cargo build",
            "   Compiling a v0.1.0\n\x1b[31merror\x1b[0m: linker `cc` not found\n",
            "cargo build",
            "error: linker `cc` not found",
        ),
        ("pytest", "E   assert 1 == 2\nFAILED tests/a.py::b\n1 failed in 0.1s", "pytest", None),
    ],
)
def test_the_error_and_the_command_that_gave_it_are_found(line, output, culprit, message):
    action = Action(failed(line, output))
    assert (action.culprit.name, action.error and action.error.message) == (culprit, message)


def test_a_signature_ignores_paths_and_ids_but_not_a_missing_name():
    def signature(line):
        return Error(line).signature

    assert signature("fatal: bad object 3f2a9c81e in /a/b") == signature(
        "fatal: bad object 77d01bc2f in /srv/c.git"
    )
    assert signature("/usr/bin/python3: No module named yaml") == signature(
        "ModuleNotFoundError: No module named 'yaml'"
    )
    assert signature("No module named 'yaml'") != signature("No module named 'toml'")


SHELLISH = st.lists(
    st.sampled_from([*"|&;()<>'\"`$=\n\\-", " ", "cd ", "python ", "-m ", "-c ", "sudo ", "<<E\n"])
    | st.text(max_size=4)
).map("".join)


@given(SHELLISH, st.text(), st.sampled_from([True, False, None]))
def test_any_line_and_output_can_be_read(line, output, ok):
    action = Action(shell(line, output, ok))
    assert action.name is not None
    assert action.culprit is None or action.culprit in action.commands
    assert action.error is None or (action.failed and len(action.error.message) <= 131)
