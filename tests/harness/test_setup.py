"""`wellworn setup`, always with a home folder and a PATH of the test's own."""

import json
import os
import shlex
import stat
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wellworn
from wellworn import Memory, cli
from wellworn.formats import jsonc
from wellworn.harness import transcripts
from wellworn.harness.pauses import Pause, end_pause
from wellworn.resident import Call

ALL = ("claude-code", "codex", "gemini", "opencode")


class User:
    def __init__(self, folder):
        self.home, self.project = folder / "Sam's home", folder / "shop"
        for path in (self.home / "bin", self.project / ".git"):
            path.mkdir(parents=True)
        self.db = str(self.home / 'my "own" $tore.db')
        self.variables = {
            "HOME": str(self.home),
            "PATH": str(self.home / "bin"),
            "PYTHONPATH": str(Path(wellworn.__file__).parents[1]),
            "WELLWORN_RESIDENT": "off",
            "WELLWORN_EMBEDDER": "none",
        }

    def run(self, *command, stdin="", **variables):
        return subprocess.run(
            list(map(str, command)),
            input=stdin,
            env=self.variables | variables,
            cwd=self.project,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )

    def setup(self, *arguments, status=0, **variables):
        """In this process, which is much quicker."""
        call = Call(["setup", *map(str, arguments)], None, str(self.project), {})
        with (
            patch.dict(os.environ, self.variables | variables, clear=True),
            chdir(self.project),
            redirect_stdout(StringIO()) as stdout,
            redirect_stderr(StringIO()) as stderr,
        ):
            assert cli.run(call) == status, stderr.getvalue()
        return SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue())

    def write(self, name, content):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        text = (self.home / name).read_text("utf-8-sig")
        return tomllib.loads(text) if name.endswith(".toml") else jsonc.loads(text)

    def files(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}

    def start_hook(self, name):
        return self.read(name)["hooks"]["SessionStart"][-1]["hooks"][0]


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def test_it_finds_the_harnesses_by_their_programs_or_folders(user):
    assert "Name yours: claude-code, codex" in user.setup(status=1).stderr
    user.write("bin/gemini", "").chmod(0o755)
    (codex := user.home / "elsewhere").mkdir()
    report = json.loads(user.setup("--json", CODEX_HOME=str(codex)).stdout)
    assert report["harnesses"] == ["codex", "gemini"]
    changed = [Path(change["path"]).relative_to(user.home) for change in report["changes"]]
    assert list(map(str, changed)) == [
        "elsewhere/hooks.json",
        "elsewhere/config.toml",
        ".gemini/settings.json",
    ]
    assert "trust" in report["notes"][0]
    assert list(user.read("elsewhere/config.toml")) == ["mcp_servers"]


def test_settings_as_people_save_them_come_back_byte_for_byte(user):
    own = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say 'done"}]}]}}
    real = user.write("dotfiles/claude.json", json.dumps(own, indent="\t"))
    real.chmod(0o640)
    (user.home / ".claude").mkdir()
    (user.home / ".claude/settings.json").symlink_to(real)
    user.write(".claude.json", '{"n":1e3,"name":"Zo\\u00eb","mcpServers":{"x":{"command":"x"}}}')
    user.write(".codex/hooks.json", '\ufeff{\r\n    "description": "mine"\r\n}\r\n')
    user.write(
        ".codex/config.toml",
        "# mine\r\n[mcp_servers.x]\r\ncommand = 'x'  # keep\r\n\r\n[tui]\r\nanimations = false",
    )
    user.write(
        ".gemini/settings.json",
        b'// caf\xe9\n{\n  "hooks": {\n    "disabled": ["x"] // why\n  }\n  /* "a": 1, */\n}\n',
    )
    user.write(".config/opencode/opencode.jsonc", '{\n  "url": "http://x//y", // mine\n}\n')
    before = user.files()

    shown = user.setup("--dry-run").stdout
    assert user.files() == before
    assert user.setup().stdout == shown
    assert user.read(".claude/settings.json")["hooks"]["Stop"][0] == own["hooks"]["Stop"][0]
    assert (user.home / ".claude/settings.json").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert list(user.read(".claude.json")["mcpServers"]) == ["x", "wellworn"]
    assert list(user.read(".codex/config.toml")["mcp_servers"]) == ["x", "wellworn"]
    server = user.read(".config/opencode/opencode.jsonc")["mcp"]["wellworn"]
    assert server["command"][-2:] == ["mcp", "--harness=opencode"]
    for name in ("hooks.json", "config.toml"):
        content = (user.home / ".codex" / name).read_bytes()
        assert content.count(b"\n") == content.count(b"\r\n")

    assert user.setup().stdout == "Nothing to change.\n"
    user.setup("--undo")
    assert user.files() == before


@pytest.mark.parametrize(
    "text",
    [
        "",
        'mcp_servers = { x = { command = "x" } }\n',
        'mcp_servers.x.command = "x"\nmodel = "a"\n',
        "[mcp_servers]\n# none\n[tui]\na = 1\n\n\n",
        '[mcp_servers.x]\ncommand = "x"\n[tui]\n[mcp_servers.wellworn2]\ncommand = "y"\n# end',
        "a = 1\r\nb = 2\n",
    ],
)
def test_toml_in_any_layout_comes_back_with_what_was_added_since(user, text):
    path = user.write(".codex/config.toml", text)
    user.setup("codex")
    user.setup("codex", "--scope=team")
    assert user.read(".codex/config.toml")["mcp_servers"]["wellworn"]["args"][-1] == "--scope=team"
    later = "\n# Trusted on Monday\n[projects.shop]\ntrust_level = 'trusted'\n" if text else ""
    path.write_bytes(path.read_bytes() + later.encode())
    user.setup("codex", "--undo")
    assert path.read_bytes().decode() == text + later


def test_what_is_registered_runs_and_imports_nothing_from_the_project(user):
    with Memory(user.db, scope=f"project:{user.project}", embedder=None) as memory:
        memory.add_fact("Deploys go out on Tuesdays", entity="Deploys")
    user.setup(*ALL, "--db", user.db)
    for name in ("secrets.py", "logging.py", "sitecustomize.py", "wellworn/__init__.py"):
        (user.project / name).parent.mkdir(exist_ok=True)
        (user.project / name).write_text("open('imported', 'w'); raise SystemExit(2)")
    claude = user.start_hook(".claude/settings.json")
    commands = [
        [claude["command"], *claude["args"]],
        ["/bin/sh", "-c", user.start_hook(".codex/hooks.json")["command"]],
        ["/bin/sh", "-c", user.start_hook(".gemini/settings.json")["command"]],
    ]
    for number, command in enumerate(commands):
        event = {"hook_event_name": "SessionStart", "session_id": f"s{number}", "source": "startup"}
        event["cwd"] = str(user.project)
        assert "Tuesdays" in user.run(*command, stdin=json.dumps(event), PYTHONPATH=".").stdout
    assert user.start_hook(".gemini/settings.json")["timeout"] == claude["timeout"] * 1000

    server = user.read(".claude.json")["mcpServers"]["wellworn"]
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    done = user.run(server["command"], *server["args"], stdin=f"{request}\n", PYTHONPATH=".")
    assert "long-term memory" in done.stdout and "Tuesdays" not in done.stdout  # The hook says it.
    assert not (user.project / "imported").exists()


def test_the_first_release_is_upgraded_in_place_and_keeps_its_store(user):
    command = shlex.join(["/old env/python", "-m", "wellworn", "hook", f"--db={user.db}"])
    old = {"hooks": [{"type": "command", "command": command, "timeout": 25}]}
    mine = {"hooks": [{"type": "command", "command": "notify"}]}
    events = ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")
    user.write(".claude/settings.json", json.dumps({"hooks": dict.fromkeys(events, (old, mine))}))
    by_hand = {"type": "stdio", "command": "wellworn", "args": ["mcp"], "env": {"A": "b"}}
    user.write(".claude.json", json.dumps({"mcpServers": {"wellworn": by_hand}}))

    assert "Kept from the earlier set-up: --db" in user.setup("claude-code").stderr
    hooks = user.read(".claude/settings.json")["hooks"]
    for event in events:
        ours, theirs = hooks[event]
        assert (ours["hooks"][0]["args"][-1], theirs) == (f"--db={user.db}", mine)
    assert "PostToolUseFailure" in hooks
    server = user.read(".claude.json")["mcpServers"]["wellworn"]
    assert server["args"][-3:] == ["mcp", "--harness=claude-code", f"--db={user.db}"]
    assert server["env"] == {"A": "b"}

    user.setup("codex")
    in_codex = user.read(".codex/config.toml")["mcp_servers"]["wellworn"]["args"]
    assert in_codex[-3:] == ["mcp", "--harness=codex", f"--db={user.db}"]


def test_with_a_settings_file_only_that_file_changes(user):
    path = user.project / "settings.json"
    (user.project / "model").mkdir()
    for mistake in ("--kind=facts", "--embedder=nowhere"):
        user.setup("claude-code", "--settings", path, mistake, status=1)
    assert not path.exists()
    done = user.setup("claude-code", "--settings", path, "--embedder=model", "--json")
    report = json.loads(done.stdout)
    assert report["path"] == str(path)
    assert f"--embedder={user.project / 'model'}" in report["diff"]
    assert user.files() == {}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".claude/settings.json", '{"hooks": [1]'),
        (".gemini/settings.json", '{"hooks": {"AfterTool": {"command": "x"}}}'),
        (".codex/config.toml", "model = gpt"),
    ],
)
def test_broken_settings_stop_everything_and_are_named(user, name, content):
    path = user.write(name, content)
    assert f"{path} is not valid settings" in user.setup(*ALL, status=1).stderr
    assert user.files() == {path: content.encode()}


def test_the_change_shows_no_key_of_another_server(user):
    user.write(".codex/config.toml", '[mcp_servers.x.env]\nAPI_KEY = "k3J9xQ2mW7vB5nR8"\n')
    shown = user.setup("codex").stdout
    assert "API_KEY = " in shown
    assert "k3J9xQ2mW7vB5nR8" not in shown


def test_a_server_of_the_users_own_is_left_alone(user):
    remote = {"wellworn": {"type": "http", "url": "https://memory.example/mcp"}}
    user.write(".claude.json", json.dumps({"mcpServers": remote}))
    assert "left as it is" in user.setup("claude-code").stderr
    assert user.read(".claude.json") == {"mcpServers": remote}


def test_without_the_mcp_extra_it_registers_the_hooks_and_says_what_to_do(user):
    script = "import sys; sys.modules['mcp'] = None; import wellworn.__main__"
    done = user.run(sys.executable, "-c", script, "setup", "codex")
    assert "pip install 'wellworn[mcp]'" in done.stderr
    assert list(user.files()) == [user.home / ".codex/hooks.json"]


def transcript(user, folder, day, prompt, *commands):
    """One of Claude Code's. A command is its line and, if it failed, its error."""
    said = [("user", prompt)]
    for number, (line, error) in enumerate(commands):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": line}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "is_error": bool(error)}
        said += [("assistant", [call]), ("user", [result | {"content": error or "ok"}])]
    common = {
        "sessionId": f"s{day}",
        "cwd": str(folder),
        "timestamp": f"2026-06-{day:02}T10:00:00Z",
    }
    rows = [
        common | {"type": role, "uuid": f"{day}-{n}", "message": {"role": role, "content": content}}
        for n, (role, content) in enumerate(said)
    ]
    path = user.write(f".claude/projects/x/s{day}.jsonl", "\n".join(map(json.dumps, rows)) + "\n")
    os.utime(path, (1_700_000_000 + day * 86_400,) * 2)
    return path


def said_in(user, folder):
    with Memory(user.db, scope=f"project:{folder}", embedder=None) as memory:
        return [message.text for message in memory.records("message")]


def test_history_is_read_only_with_consent_and_each_into_its_project(user, tmp_path):
    failure = ("pytest", "Exit code 1\nKeyError: 'SHOP_ENV'")
    transcript(user, user.project / "src", 1, "Run the tests", failure, ("SHOP_ENV=t pytest", ""))
    transcript(user, tmp_path / "gone", 2, "Never push to main without asking me.")
    user.write(".claude/projects/x/broken.jsonl", "not JSON")
    with patch.object(transcripts, "_lines", side_effect=AssertionError):
        assert "on disk: 3" in user.setup("--db", user.db).stderr
        user.setup("--learn", "--dry-run")
    assert not Path(user.db).exists()

    done = user.setup("--learn")
    assert said_in(user, user.project) == ["Run the tests"]
    rules, lessons = done.stdout.split(f"\n{tmp_path}/gone\n")[1].split(f"\n{user.project}\n")
    assert "Rule    Never push to main" in rules
    assert "SHOP_ENV=t pytest" in lessons
    assert "broken.jsonl: It does not say which folder" in done.stderr

    Path(user.db).unlink()
    user.setup("--learn")
    assert said_in(user, user.project) == ["Run the tests"]


@pytest.mark.parametrize(("answer", "said"), [(b"y\n", ["Run the tests"]), (b"\n", [])])
def test_on_a_terminal_it_asks(user, answer, said):
    transcript(user, user.project, 1, "Run the tests")
    ours, theirs = os.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-m", "wellworn", "setup", "--db", user.db]
    streams = {"stdin": theirs, "stderr": theirs, "stdout": subprocess.DEVNULL}
    subprocess.run(command, env=user.variables, cwd=user.project, check=True, **streams)
    assert b"Learn from them" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert said_in(user, user.project) == said


def test_learning_goes_newest_first_and_resumes(user):
    paths = [transcript(user, user.project, day, f"Tidy module {day}") for day in (1, 2, 3)]
    capture_new, read = transcripts.capture_new, []

    def interrupted_once(memory, path, *rest):
        read.append(path)
        if len(read) == 2:
            raise KeyboardInterrupt
        return capture_new(memory, path, *rest)

    with patch.object(transcripts, "capture_new", interrupted_once):
        assert "left: 2" in user.setup("--learn", "--db", user.db).stderr
        assert said_in(user, user.project) == ["Tidy module 3"]
        assert json.loads(user.setup("--learn", "--json").stdout)["learned"]["left"] == 0
    assert read == [paths[2], paths[1], paths[1], paths[0]]
    assert len(said_in(user, user.project)) == 3


def test_history_does_not_go_to_a_stranger_who_has_taken_the_path(user, tmp_path):
    user.setup("--same-as", ".", "--db", user.db)
    transcript(user, user.project, 1, "Run the tests")
    user.project.rename(tmp_path / "moved")
    (user.project / ".git").mkdir(parents=True)
    user.setup("--learn", "--db", user.db)
    assert said_in(user, user.project) == ["Run the tests"]
    assert said_in(user, f"{user.project}#2") == []


def test_learning_and_joining_work_when_the_store_is_a_server(user, tmp_path, shared_server):
    transcript(user, tmp_path / "gone", 1, "Never push to main.")
    del user.variables["WELLWORN_EMBEDDER"]
    with Memory(user.db, embedder=None) as store, shared_server.serve(store) as url:
        assert "Rule    Never push to main" in user.setup("--learn", "--db", url).stdout
        assert f"now project:{tmp_path}/gone" in user.setup("--same-as", "../gone").stdout
    assert said_in(user, tmp_path / "gone") == ["Never push to main."]


def test_an_excluded_project_is_not_learned_from(user):
    transcript(user, user.project, 1, "Run the tests")
    with patch.dict(os.environ, user.variables, clear=True):
        end_pause(None, None, Pause(2e9, folder=str(user.project), excludes=True))
    user.setup("--learn", "--db", user.db)
    assert said_in(user, user.project) == []


_WORDS = st.sampled_from(["a", "b", "//", '",]', "/*é"])
_VALUES = st.recursive(
    _WORDS | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=8,
)
_OBJECTS = st.dictionaries(_WORDS, _VALUES, max_size=3)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(_OBJECTS, _OBJECTS, st.randoms(use_true_random=False))
def test_an_edit_gives_the_new_value_wherever_the_comments_are(old, new, random):
    def gap():
        return random.choice(["", " ", "\n  ", "\r\n", " // a, b}\n", '/* ", */'])

    def spelled(value):
        if isinstance(value, dict):
            parts = [f"{spelled(key)}:{spelled(inner)}" for key, inner in value.items()]
        elif isinstance(value, list):
            parts = list(map(spelled, value))
        else:
            return gap() + json.dumps(value) + gap()
        inside = ",".join(parts) + (random.choice(["", ","]) if parts else "") + gap()
        return gap() + ("{%s}" if isinstance(value, dict) else "[%s]") % inside + gap()

    text = spelled(old)
    assert jsonc.rewritten(text, old) == text
    assert jsonc.loads(jsonc.rewritten(text, new)) == new
