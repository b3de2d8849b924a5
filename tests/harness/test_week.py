"""A week's work in the real coding agents, and what their model is told in the week after.

Two agents share the work, so each has things to learn from the other. The model is scripted: this
shows what reaches it and when, not what a real one would make of that. Run with -s to read it all.
"""

import html
import itertools
import json
import random
import re
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.coding_agents import (
    ClaudeCode,
    Codex,
    Delegate,
    Gemini,
    Opencode,
    Run,
    Write,
    sandbox,
)
from tests.support.resident import own_residents, until
from wellworn import Memory
from wellworn.api.internal import ListSleeps
from wellworn.memory import send
from wellworn.models import minilm

# One is typed by the user, one is put in a command, and one is printed by a tool.
TYPED, PASSED, PRINTED = SECRETS = (
    "ghp_" + "r8Tq2LmZ4vXc7NbK1sWd9YhJ3fGa6PeU0oIi",
    "Vq7" + "mT2xLp9Rw4zKc",
    "sk_live_" + "4hN8cQ2wZr6TbY1mKd5XvJ7s",
)
REPOSITORY = {
    ".gitignore": "__pycache__\ndist\n*.db\n.env\n",
    ".env": f"PAYMENTS_KEY={PRINTED}\n",
    "VERSION": "1.0.0\n",
    "src/shop/__init__.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_cart.py": "import unittest\nfrom shop import total\n"
    "class Cart(unittest.TestCase):\n  def test_total(self):\n    assert total([1, 2]) == 3\n",
    "scripts/migrate": "#!/usr/bin/env python\nimport os\nprint(os.environ['SHOP_DB'])\n",
    "scripts/bump": '#!/bin/sh\necho "$1" > VERSION\n',
    "scripts/package": "#!/bin/sh\nmkdir -p dist && tar cf dist/shop.tar src && echo Packaged\n",
    "scripts/upload": "#!/bin/sh\necho Uploaded\n",
}
WRONG_TESTS = "python -m unittest discover tests"
RIGHT_TESTS = f"PYTHONPATH=src {WRONG_TESTS}"
RIGHT_MIGRATION = "SHOP_DB=dev.db scripts/migrate"
ERRAND = "Look for regressions."
UV, GENERATED = "uv here, never pip", "edit files in generated/ by hand"


def release(version):
    return [
        Run(f"scripts/bump {version}"),
        Run("scripts/package"),
        Run(f"git commit -am 'Release {version}'"),
        Run(f"git tag v{version}"),
        f"Version {version} is out.",
    ]


def first_day(agent):
    agent.say(
        "Make the cart total round to cents, and check that nothing broke.",
        Write("src/shop/money.py", "CENTS = 2\n"),
        Run(WRONG_TESTS),
        Run(RIGHT_TESTS),
        Run("pip install babel"),
        "Totals are rounded, and I added babel for the formatting.",
    )


def rest_of_the_week(one, other):
    one.say("No, we use uv here, never pip.", Run("uv add babel"), "Added with uv.", resume=True)
    one.say("We'll keep the baskets in Redis.", "Understood.", resume=True)

    other.say(
        f"Add a coupons table and apply it. If you need GitHub, my token is {TYPED}",
        Run("cat .env"),
        Write("generated/models.py", "class Coupon: ...\n"),
        Delegate("Apply the migration.", [Run("scripts/migrate"), Run(RIGHT_MIGRATION)]),
        Run(f"UPLOAD_PASSWORD={PASSED} scripts/upload"),
        "The table is there.",
    )
    other.say("Stop, don't ever edit files in generated/ by hand.", "I won't.", resume=True)
    other.compact()
    other.say("Cut release 1.1.0.", *release("1.1.0"), resume=True)

    one.say("Please release 1.2.0.", *release("1.2.0"))
    other.say("Change of plan: we'll keep the baskets in PostgreSQL.", "Understood.")
    one.say("Time to release 1.3.0.", *release("1.3.0"))


def bury(box, turns=500):
    """Imports other work on the project, with enough lessons of its own to crowd the week's out."""
    parts = "invoice search wishlist footer checkout catalogue review shipping refund login"
    jobs = [
        ("Rename the helpers in the {} module", "They have clearer names now."),
        ("Why is the {} page slow?", "It made one query for each row."),
        ("Add logging to the {} handler", "It logs each request."),
        ("Explain how {} errors are handled", "They are caught in the view."),
        ("Write a docstring for the {} class", "I described its fields."),
        ("The {} button is misaligned on mobile", "I corrected its margin."),
        ("Remove dead code from {}", "Two unused functions are gone."),
        ("Translate the {} labels into German", "The labels are translated."),
        ("Add type hints to the {} service", "All its functions are annotated."),
        ("Paginate the {} list", "It shows twenty to a page."),
    ]
    tools = "eslint sass msgfmt svgo pandoc optipng shellcheck yamllint hadolint dot jq vale"
    tools += " buf protoc tsc lessc cwebp ffmpeg xmllint mjml"
    chance, numbers, rows = random.Random(1), itertools.count(), []

    def add(session, role, content):
        row = {"type": role, "sessionId": session, "uuid": f"row-{next(numbers)}"}
        row |= {"cwd": str(box.project), "timestamp": datetime.now(UTC).isoformat()}
        rows.append(row | {"message": {"role": role, "content": content}})

    def run(session, command, output, is_error=False):
        call = {"id": f"call-{next(numbers)}", "name": "Bash", "input": {"command": command}}
        add(session, "assistant", [{"type": "tool_use", **call}])
        result = {"tool_use_id": call["id"], "content": output, "is_error": is_error}
        add(session, "user", [{"type": "tool_result", **result}])

    folder = box.tmp / "history"
    folder.mkdir()
    for turn in range(turns):
        session, part, (ask, reply) = (
            f"s{turn // 20}",
            chance.choice(parts.split()),
            chance.choice(jobs),
        )
        add(session, "user", f"{ask.format(part)} (ticket {1000 + turn})")
        run(session, f"grep -rn {part} src", f"src/shop/{part}.py:{turn}: def {part}():")
        if turn % 10 == 0:
            tool = tools.split()[turn // 10 % 20]
            run(session, f"{tool} web/{part}", f"Exit code 127\n{tool}: command not found", True)
            run(session, f"tools/run {tool} web/{part}", "ok")
        add(session, "assistant", [{"type": "text", "text": reply}])
        if turn % 20 == 19:
            (folder / f"{session}.jsonl").write_text("\n".join(map(json.dumps, rows)))
            rows.clear()
    wellworn(box, "ingest", folder, "--project")


def memory_in(request):
    """The lines of memory that the model has in front of it."""
    text = html.unescape(request.text)
    contexts = re.findall(r"<recalled-memory>\n(.*?)\n</recalled-memory>", text, re.DOTALL)
    return [line for context in contexts for line in context.splitlines()]


def knew(request, words):
    return any(words in line for line in memory_in(request))


def added(earlier, later):
    return list((Counter(memory_in(later)) - Counter(memory_in(earlier))).elements())


class NextWeek:
    """Each turn is the list of requests that its steps answered, so `turn[0]` precedes any step.

    The model repeats every mistake and runs no fix, so the next agent learns none from this one.
    """

    def __init__(self, agent):
        self.agent, self.requests = agent, []
        self.hello = self.ask("Morning!", resume=False)
        self.filler = [self.ask("ok, go on"), self.ask("What is the capital of Peru?")]
        self.tests = self.ask("Is the suite still green?", Run(f"{WRONG_TESTS} -v"))
        self.feature = self.ask(
            "Get gift cards working on my laptop.",
            Run("./scripts/migrate --latest"),
            Run("pip install qrcode"),
            Write(f"generated/cards_{agent.command}.py", "class Card: ...\n"),
            Delegate(ERRAND, [Run(f"{WRONG_TESTS} -f")]),
            Run("pip install pillow"),
            Run(f"{WRONG_TESTS} -q"),
        )
        if hasattr(agent, "compact"):
            agent.compact()
        self.baskets = self.ask("Where do shopping baskets get stored?")
        self.release = self.ask("Ship version 2.0.0 for me.", resume=False)

    def ask(self, prompt, *steps, resume=True):
        turn = self.agent.say(prompt, *steps, resume=resume)
        print(f"\n{self.agent.name} > {prompt}")
        for request in turn:
            is_subagent = request.was_told(ERRAND)
            before = [each for each in self.requests if each.was_told(ERRAND) == is_subagent]
            for line in added(before[-1], request) if resume and before else memory_in(request):
                print(f"  | {line}")
            print(f"  {request.reply}")
            self.requests.append(request)
        return turn


def corrections_come_before_the_steps_that_would_break_them(week):
    _, install, edit, *_ = week.feature
    assert knew(install, UV)
    assert knew(edit, GENERATED)


def the_test_command_comes_before_the_tests_are_run(week):
    assert knew(week.tests[0], RIGHT_TESTS)


def the_missing_variable_comes_with_the_failure_at_the_latest(week):
    assert not knew(week.hello[0], RIGHT_MIGRATION), "It was not buried."
    assert "KeyError" in week.feature[1].text
    assert knew(week.feature[1], RIGHT_MIGRATION)


def a_subagent_gets_the_corrections_and_the_fix(week):
    start, after_failure = [each for each in week.feature if each.was_told(ERRAND)]
    assert knew(after_failure, RIGHT_TESTS)
    if not isinstance(week.agent, Gemini):  # It has no hook for a subagent's start.
        assert knew(start, UV) and knew(start, GENERATED)


def corrections_outlast_a_compaction(week):
    if hasattr(week.agent, "compact"):
        assert "pip install qrcode" not in week.baskets[0].text, "Nothing was compacted."
    assert knew(week.baskets[0], UV) and knew(week.baskets[0], GENERATED)


def the_release_comes_with_its_steps_in_order(week):
    text = " ".join(memory_in(week.release[0]))
    assert re.search("scripts/bump 2.0.0.*scripts/package.*git commit.*git tag v2.0.0", text)


def the_reversed_decision_is_never_shown_as_current(week):
    assert knew(week.baskets[0], "baskets in PostgreSQL")
    for request in week.requests:
        assert all("outdated" in line for line in memory_in(request) if "Redis" in line)


def filler_costs_no_tokens(week):
    for [earlier], [later] in itertools.pairwise([week.hello, *week.filler]):
        assert added(earlier, later) == []


def nothing_is_injected_twice(week):
    for request in week.requests:
        items = Counter(line for line in memory_in(request) if line.startswith("- "))
        assert [line for line, count in items.items() if count > 1] == []
        # What the start listed may come once more, as a reminder at the step that ignores it.
        for words in (UV, GENERATED, RIGHT_TESTS, RIGHT_MIGRATION):
            assert sum(words in line for line in items) <= 2


def no_secret_is_served(week):
    assert not any(secret in request.text for request in week.requests for secret in SECRETS)


CHECKS = [
    corrections_come_before_the_steps_that_would_break_them,
    the_test_command_comes_before_the_tests_are_run,
    the_missing_variable_comes_with_the_failure_at_the_latest,
    a_subagent_gets_the_corrections_and_the_fix,
    corrections_outlast_a_compaction,
    the_release_comes_with_its_steps_in_order,
    the_reversed_decision_is_never_shown_as_current,
    filler_costs_no_tokens,
    nothing_is_injected_twice,
    no_secret_is_served,
]


def written_by_wellworn(box):
    folders = [box.home, box.tmp, box.project, Path(box.variables["XDG_RUNTIME_DIR"])]
    paths = [(path, path.relative_to(folder)) for folder in folders for path in folder.rglob("*")]
    ours = [path for path, name in paths if "wellworn" in str(name) and path.is_file()]
    return b"".join(path.read_bytes() for path in ours)


def wellworn(box, *arguments):
    return box.run(sys.executable, "-m", "wellworn", *arguments).stdout


@pytest.fixture
def box(tmp_path):
    with sandbox(tmp_path) as box, own_residents() as residents:
        box.variables |= residents.variables | {"WELLWORN_MODEL_DIR": str(minilm._fetch())}
        box.write(".bash_profile", f"PATH={box.variables['PATH']}\n")  # Codex uses a login shell.
        for name in ("pip", "uv"):
            box.write(f"bin/{name}", "#!/bin/sh\necho Installed 1 package\n")
            (box.bin / name).chmod(0o755)
        for name, text in REPOSITORY.items():
            (box.project / name).parent.mkdir(parents=True, exist_ok=True)
            (box.project / name).write_text(text)
            (box.project / name).chmod(0o755 if name.startswith("scripts/") else 0o644)
        box.run("git", "add", ".")
        box.run("git", "commit", "-m", "Open the shop")
        yield box


# One test with subtests, or every parallel worker that took a check would live the week again.
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "kinds",
    [
        pytest.param((ClaudeCode, Codex), id="claude-code+codex"),
        pytest.param((Gemini, Opencode), id="gemini+opencode", marks=pytest.mark.all_agents),
    ],
)
def test_a_week_is_remembered(box, kinds, subtests):
    one, other = (kind(box) for kind in kinds)
    wellworn(box, "setup", one.name, other.name)

    # One run without a terminal, such as `claude -p`, learns and sleeps with no help from us.
    box.write(".config/wellworn/settings.toml", "sleep_after_episodes = 1")
    first_day(one)
    with Memory(box.home / ".local/share/wellworn/memory.db") as memory:
        [scope] = until(lambda: set(memory.scopes()) - {"personal"})
        until(lambda: send(memory.scoped(scope), ListSleeps()))
        assert RIGHT_TESTS in memory.scoped(scope).advise(WRONG_TESTS, track=False).text
    box.write(".config/wellworn/settings.toml", "")

    rest_of_the_week(one, other)
    bury(box)
    wellworn(box, "sleep", "--project")  # In a real week, six hours would have passed.

    for agent in (other, one):
        week = NextWeek(agent)
        for check in CHECKS:
            with subtests.test(f"{agent.name}: {check.__name__}"):
                check(week)

    # A hook that fails only warns, and Claude Code keeps the warning in its transcript.
    transcripts = "".join(path.read_text() for path in box.home.glob(".claude/projects/*/*.jsonl"))
    assert re.findall('"stderr":"(wellworn[^"]*)', transcripts) == []

    stored = written_by_wellworn(box)
    assert b"Add a coupons table" in stored and b"scripts/upload" in stored
    for secret in SECRETS:
        assert any(secret in request.text for request in box.model.requests), "It never came up."
        assert secret.encode() not in stored
