"""`wellworn setup`, always with a home folder and a PATH of the test's own."""

import json
import shlex
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wellworn
from wellworn import Memory
from wellworn.formats import jsonc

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
        done = self.run(sys.executable, "-m", "wellworn", "setup", *arguments, **variables)
        assert done.returncode == status, done.stderr
        return done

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
    assert user.read(".config/opencode/opencode.jsonc")["mcp"]["wellworn"]["command"][-1] == "mcp"
    for name in ("hooks.json", "config.toml"):
        content = (user.home / ".codex" / name).read_bytes()
        assert content.count(b"\n") == content.count(b"\r\n")

    assert user.setup().stdout == "Nothing to change.\n"
    user.setup("--undo")
    assert user.files() == before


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
    assert "Tuesdays" in done.stdout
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
    assert (server["args"][-2:], server["env"]) == (["mcp", f"--db={user.db}"], {"A": "b"})

    user.setup("codex")
    assert user.read(".codex/config.toml")["mcp_servers"]["wellworn"]["args"] == server["args"]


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
