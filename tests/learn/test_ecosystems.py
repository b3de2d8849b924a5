"""Lessons come out right for many toolchains, APIs and harnesses."""

import json

import pytest

from tests.support.work import failed, lessons, passed, shell
from wellworn import Memory, Step

EDIT = Step("edit_file", arguments={"target_file": "lib/other"}, outcome=True)


def call(tool, result, **arguments):
    return Step(tool, result if isinstance(result, str) else json.dumps(result), arguments)


@pytest.fixture
def memory():
    with Memory(":memory:", embedder=None, settings={"background": False}) as memory:
        yield memory


# Each case is what failed, its output, what was run next, and the error and fix to be served.
COMMANDS = [
    (
        "go vet ./...",
        "go: inconsistent vendoring in /w:\n\ta is not marked\n\tb is not marked\n\tSync it",
        ["go mod vendor", "go vet ./..."],
        '"go: inconsistent vendoring in <path>". Fix: `go mod vendor`, then retry.',
    ),
    (
        "cargo run",
        "error: could not determine which binary to run",
        ["cargo run --bin api"],
        '"error: could not determine which binary to run". Fix: `cargo run --bin api`.',
    ),
    (
        "gradle test",
        "FAILURE: Build failed\n\n* What went wrong:\nA problem occurred\n> Wrong version\n\n* Try",
        ["./gradlew test"],
        '"Wrong version". Fix: `./gradlew test`.',
    ),
    (
        "mvn -pl api test",
        "[ERROR] Failed to execute goal on project api: Could not find artifact core -> [Help 1]",
        ["mvn -pl api -am test"],
        '"Could not find artifact core". Fix: `mvn -pl api -am test`.',
    ),
    (
        "rspec",
        "/usr/lib/runtime.rb:308:in `check!': your Gemfile requires rspec-core v3.12.2",
        ["bundle exec rspec"],
        '"your Gemfile requires rspec-core <n>". Fix: `bundle exec rspec`.',
    ),
    (
        "terraform plan",
        '│ Error: Backend initialization required, please run "terraform init"',
        ["terraform init", "terraform plan"],
        '"Error: Backend initialization required". Fix: `terraform init`, then retry.',
    ),
    (
        "docker ps",
        "Cannot connect to the daemon at unix:///run/docker.sock. Is it running?",
        ["colima start", "docker ps"],
        '"Cannot connect to the daemon at <url>". Fix: `colima start`, then retry.',
    ),
    (
        "docker exec -it web rake",
        "the input device is not a TTY",
        ["docker exec web rake"],
        '"the input device is not a TTY". Fix: `docker exec web rake`.',
    ),
    (
        "psql -c 'select 1 from users'",
        'ERROR: relation "users" does not exist',
        ["psql -c 'select 1 from auth.users'"],
        "'users' does not exist\". Fix: `psql -c 'select 1 from auth.users'`.",
    ),
]

CALLS = [
    (
        call("sql", "Error: no such function: NOW", q="SELECT * FROM t WHERE at > NOW() LIMIT 5"),
        call("sql", "[]", q="SELECT * FROM t WHERE at > date() LIMIT 5"),
        "\"Error: no such function: NOW\". Fix: `sql(q='…at > date() LIMIT…')`.",
    ),
    (
        call("file_bug", {"errorMessages": [], "errors": {"team": "is required"}}, title="Disk"),
        call("file_bug", {"key": "OPS-1"}, title="Disk", team="infra"),
        "\"team: is required\". Fix: `file_bug(title=…, team='infra')`.",
    ),
    (
        call("book", {"detail": [{"loc": ["body", "day"], "msg": "not a date"}]}, day="3/4/2026"),
        call("book", {"id": 1}, day="2026-03-04"),
        "\"day: not a date\". Fix: `book(day='2026-03-04')`.",
    ),
    (
        call("find", {"content": [{"text": "limit is at most 50"}], "isError": True}, limit=200),
        call("find", {"content": []}, limit=50),
        '"limit is at most <n>". Fix: `find(limit=50)`.',
    ),
    (
        call(
            "http",
            {"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}]},
            method="POST",
            path="/pulls",
            body={"base": "master"},
        ),
        call("http", {"number": 3}, method="POST", path="/pulls", body={"base": "main"}),
        "\"base: invalid\". Fix: `http(method=…, path=…, body.base='main')`.",
    ),
    (
        call("send", {"status": "error", "message": "format is required"}, to="ops"),
        call("send", {"status": "ok"}, to="ops", format="pdf"),
        "\"format is required\". Fix: `send(to=…, format='pdf')`.",
    ),
    (
        call("run_command", "MSBUILD : error: Specify a project", CommandLine="dotnet test"),
        call("run_command", "Passed!", CommandLine="dotnet test Shop.sln"),
        'Specify a project". Fix: `dotnet test Shop.sln`.',
    ),
    (
        passed("curl localhost/items -d a", '{"error": "Unsupported Media Type"}'),
        passed("curl -H 'Accept: text/csv' localhost/items -d a", "a"),
        "\"Unsupported Media Type\". Fix: `curl -H 'Accept: text/csv' localhost/items -d a`.",
    ),
    (
        call("shell", {"output": "ERR! unable to resolve", "exit_code": 1}, cmd="npm ci"),
        call("shell", {"output": "added", "exit_code": 0}, cmd="npm ci --legacy-peer-deps"),
        '"ERR! unable to resolve". Fix: `npm ci --legacy-peer-deps`.',
    ),
    (
        shell("make lint", "make: revive: No such file\n[Command finished with exit code 2]"),
        shell("PATH=bin make lint", "[Command finished with exit code 0]"),
        '"make: revive: No such file". Fix: `PATH=bin make lint`.',
    ),
]


@pytest.mark.parametrize(
    ("steps", "ending"),
    [([failed(line, out), *map(passed, then)], ending) for line, out, then, ending in COMMANDS]
    + [([first, second], ending) for first, second, ending in CALLS],
)
def test_the_error_and_its_fix_are_read(memory, steps, ending):
    memory.record("Some work", steps=steps)
    (lesson,) = lessons(memory)
    assert lesson.text.endswith(ending)
    assert "Fix: " in memory.advise(steps[0]).text


@pytest.mark.parametrize(
    "steps",
    [
        [
            failed("cargo build", "error[E0425]: cannot find value `x`\n --> src/a.rs:3:5"),
            EDIT,
            passed("cargo build --release"),
        ],
        [
            failed("terraform validate", "│ Error: Unsupported argument\n│   on main.tf line 4"),
            EDIT,
            passed("terraform validate -json"),
        ],
        [failed("git commit", "error: hook is missing"), passed("git commit --no-verify")],
        [failed("./test.sh verify", "Error: branch not found"), passed("./test.sh reset")],
        [
            failed("gh pr view 4", 'Post "https://api.example/graphql": EOF'),
            passed("git commit -m 'Post to graphql'"),
            passed("gh pr view 4 -q x"),
        ],
        [failed("git push", "error: rejected"), passed("git push --force")],
        [
            call("run_job", {"id": 7, "status": "failed", "message": "no size"}, job="a"),
            call("run_job", {"id": 8, "status": "ok"}, job="a", size="big"),
        ],
    ],
)
def test_what_did_not_cure_an_error_is_no_lesson(memory, steps):
    memory.record("Some work", steps=steps)
    assert lessons(memory) == []


@pytest.mark.parametrize(
    ("line", "output", "retry", "unlike"),
    [
        ("go test -race .", "go: -race requires cgo", "CGO_ENABLED=1 go test -race .", "go test ."),
        ("go test ./e2e/", "a/e2e: no files to build", "go test -tags x ./e2e/", "go test ./api/"),
        ("curl a/items", "Error: 401 Unauthorized", "curl --netrc a/items", "curl b/health"),
    ],
)
def test_one_failure_warns_only_of_steps_that_share_what_it_blames(
    memory, line, output, retry, unlike
):
    memory.record("Some work", steps=[failed(line, output), passed(retry)])
    assert retry in memory.advise(shell(line)).text
    assert not memory.advise(shell(unlike)).text


def test_a_fix_that_needed_neither_of_two_names_is_offered_for_a_third(memory):
    def missing(name):
        return failed("python app.py", f"ModuleNotFoundError: No module named '{name}'")

    for name in ("arrow", "httpx"):
        assert not memory.advise(missing("rich")).text
        memory.record("Some work", steps=[missing(name), passed("uv run python app.py")])
    assert "`uv run python app.py` (worked 2 of 2 times)" in memory.advise(missing("rich")).text


def test_core_has_a_remedy_and_says_while_it_is_unproven(memory):
    steps = [failed("git push", "error: failed to push"), passed("git pull"), passed("git push")]
    memory.record("Some work", steps=steps)
    line = '- `git push` failed with "failed to push". Fix: `git pull`, then retry'
    assert f"{line} (worked once).\n" in memory.core()
    memory.record("More work", steps=steps)
    assert f"{line}.\n" in memory.core()


def test_there_is_no_warning_for_a_package_that_keeps_installing(memory):
    for _ in range(3):
        broken = failed("gem install nokogiri", "ERROR: Failed to build native extension")
        steps = [broken, passed("apt install gcc"), passed("gem install nokogiri")]
        memory.record("Some work", steps=[*steps, passed("gem install rake")])
    assert "apt install gcc" in memory.advise(shell("gem install nokogiri")).text
    assert not memory.advise(shell("gem install rake")).text
