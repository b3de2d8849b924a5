"""Runs the real Claude Code, Codex, Gemini CLI and opencode against a scripted model.

    with sandbox(tmp_path) as box:
        claude = ClaudeCode(box)
        requests = claude.say("Run the tests.", Run("make test"), "They pass.")
        claude.say("Thanks.", resume=True)

Only the copies that .ci/harnesses installs are run, each with a new HOME, an empty environment and
a made-up key.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.agent_model import FULL, AgentModel, Tool

KEY = "made-up-key"


@dataclass
class Run:
    command: str


@dataclass
class Write:
    path: str
    text: str


@dataclass
class Delegate:
    """Starts a subagent, whose model takes these steps."""

    prompt: str
    steps: list


# Runs in a new network namespace: raises loopback, hands out a listener, and waits.
KEEPER = """
import fcntl, socket, struct
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""
# The options of `unshare` and `nsenter`: for root, then for a user who may make namespaces.
NAMESPACES = [([], []), (["--map-root-user"], ["--user", "--preserve-credentials"])]


@contextmanager
def _loopback():
    """A listener, and the prefix for commands that reach it and, where allowed, nothing else."""
    for make, enter in NAMESPACES if shutil.which("unshare") else []:
        ours, theirs = socket.socketpair()
        command = ["unshare", "--net", *make, sys.executable, "-I", "-c", KEEPER]
        with subprocess.Popen(command, stdin=theirs, stderr=subprocess.DEVNULL) as keeper, ours:
            theirs.close()
            if handed := socket.recv_fds(ours, 1, 1)[1]:
                prefix = [shutil.which("nsenter"), f"--target={keeper.pid}", "--net", *enter]
                yield socket.socket(fileno=handed[0]), prefix
                return
    yield socket.create_server(("127.0.0.1", 0)), []


class Sandbox:
    """A user's home and project, with the model. The agents inherit `variables`."""

    def __init__(self, folder, model, prefix):
        self.model, self._prefix = model, prefix
        self.home, self.project, self.tmp = folder / "home", folder / "shop", folder / "tmp"
        self.bin = self.home / "bin"
        for path in (self.bin, self.project, self.tmp):
            path.mkdir(parents=True)
        (self.bin / "node").symlink_to(shutil.which("node"))
        # Without a namespace, the model is also the proxy that refuses every other host.
        proxies = {"http_proxy": model.url, "https_proxy": model.url, "no_proxy": "127.0.0.1"}
        self.variables = {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "PWD": str(self.project),
            "PATH": f"{self.bin}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
        }
        self.write(".gitconfig", "[user]\nname = Sam\nemail = sam@example.com\n")
        self.run("git", "init", "--quiet", "--initial-branch=main")

    def write(self, name, content):
        """Writes a file under the home folder: a text, or a dict as JSON."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, *command, stdin="", **variables):
        """Runs a command in the project, and returns the finished process. It must succeed."""
        done = subprocess.run(
            [*self._prefix, *map(str, command)],
            input=stdin,
            env=self.variables | variables,
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done


@contextmanager
def sandbox(folder):
    if not os.environ.get("WELLWORN_TEST_HARNESSES"):
        pytest.skip("no coding agents: set WELLWORN_TEST_HARNESSES to a folder (see .ci/harnesses)")
    with ExitStack() as stack:
        listener, prefix = stack.enter_context(_loopback())
        model = AgentModel(listener)
        stack.callback(model.close)
        yield Sandbox(Path(folder), model, prefix)


class Agent:
    """Making one puts its command on the sandbox's PATH, and points its settings at the model."""

    name = command = ""

    def __init__(self, box):
        self.box = box
        self.last_run = None
        installed = Path(os.environ["WELLWORN_TEST_HARNESSES"], self.name, "node_modules/.bin")
        assert installed.exists(), f"Run .ci/harnesses {self.name}"
        (box.bin / self.command).symlink_to(installed / self.command)
        self.configure()

    def say(self, prompt, *steps, resume=False):
        """One turn, in a new conversation or the last. Returns the requests that steps answered.

        A step is a `Run`, `Write`, `Delegate` or `Tool`, or the text that ends the turn.
        """
        model = self.box.model
        start = len(model.requests)
        self._script(prompt, steps)
        self.last_run = self.start(prompt, resume)
        unused = model.take_unused()
        assert not unused, f"{unused}\n{self.last_run.stdout[-2000:]}{self.last_run.stderr[-2000:]}"
        return [request for request in model.requests[start:] if request.is_scripted]

    def _script(self, prompt, steps):
        if not (steps and isinstance(steps[-1], str)):
            steps = [*steps, "Done."]
        self.box.model.script(prompt, [reply for step in steps for reply in self.replies(step)])
        for step in steps:
            if isinstance(step, Delegate):
                self._script_subagent(step.prompt, step.steps)

    _script_subagent = _script


class ClaudeCode(Agent):
    name, command = "claude-code", "claude"

    def configure(self):
        quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"]
        quiet += ["DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"]
        self.variables = dict.fromkeys(quiet, "1") | {
            "ANTHROPIC_BASE_URL": self.box.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_TMPDIR": str(self.box.tmp),
        }
        self.box.write(".claude/settings.json", {})

    def start(self, prompt, resume):
        if not resume:
            self.session = str(uuid.uuid4())
        return self.box.run(
            *("claude", "-p", "--resume" if resume else "--session-id", self.session),
            *("--permission-mode", "acceptEdits"),
            *("--allowedTools", "Bash,Read,Edit,Write,Agent,mcp__wellworn"),
            stdin=prompt,
            **self.variables,
        )

    def compact(self):
        self.start("/compact", resume=True)

    def replies(self, step):
        match step:
            case Run(command):
                return [Tool("Bash", {"command": command})]
            case Write(path, text):
                return [Tool("Write", {"file_path": str(self.box.project / path), "content": text})]
            case Delegate(prompt):
                task = {"description": "Help out", "prompt": prompt, "run_in_background": False}
                return [Tool("Agent", task)]
        return [step]


class Codex(Agent):
    name = command = "codex"

    def configure(self):
        self.box.write(
            ".codex/config.toml",
            'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[feedback]\nenabled = false\n"
            "[features]\nplugins = false\n"
            '[model_providers.mock]\nname = "mock"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
            f'base_url = "{self.box.model.url}/v1"\n',
        )

    def start(self, prompt, resume, *options):
        # Codex asks its user to trust each hook. These are the test's own.
        return self.box.run(
            *("codex", "exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"),
            *options,
            *(["resume", "--last"] if resume else []),
            prompt,
            MOCK_KEY=KEY,
        )

    def compact(self):
        """`codex exec` has no command for it, so this takes one turn with a tiny limit."""
        self.start("continue", True, "-c", "model_auto_compact_token_limit=50")

    def replies(self, step):
        match step:
            case Run(command):
                call = f"tools.exec_command({json.dumps({'cmd': command})})"
                return [Tool("exec", f"text(await {call})")]
            case Write(path, text):
                lines = "".join(f"+{line}\n" for line in text.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
                return [Tool("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")]
            case Delegate(prompt):
                task = {"task_name": "helper", "message": prompt, "fork_turns": "none"}
                calls = [("spawn_agent", task), ("wait_agent", {"timeout_ms": 120_000})]
                return [Tool(name, arguments, "collaboration") for name, arguments in calls]
        return [step]


class Gemini(Agent):
    name = command = "gemini"

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        self.box.write(".gemini/settings.json", settings)

    def start(self, prompt, resume):
        return self.box.run(
            *("gemini", "-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", prompt),
            *(["--resume", "latest"] if resume else []),
            GEMINI_API_KEY=KEY,
            GOOGLE_GEMINI_BASE_URL=self.box.model.url,
            GEMINI_CLI_TRUST_WORKSPACE="true",
            GEMINI_CLI_NO_RELAUNCH="true",
        )

    def _script_subagent(self, prompt, steps):
        ending = Tool("complete_task", {"result": {"response": "Done."}})
        work = [
            reply for step in steps if not isinstance(step, str) for reply in self.replies(step)
        ]
        self.box.model.script(prompt, [*work, ending])

    def replies(self, step):
        match step:
            case Run(command):
                return [Tool("run_shell_command", {"command": command})]
            case Write(path, text):
                return [Tool("write_file", {"file_path": path, "content": text})]
            case Delegate(prompt):
                return [Tool("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]
        return [step]


class Opencode(Agent):
    name = command = "opencode"

    def configure(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.box.model.url}/v1", "apiKey": KEY},
            "models": {"mock": {"limit": {"context": 200_000, "output": 8000}}},
        }
        settings = {"model": "mock/mock", "provider": {"mock": provider}}
        self.box.write(".config/opencode/opencode.json", settings)

    def compact(self):
        self.say("continue", FULL, resume=True)

    def start(self, prompt, resume):
        unwanted = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS SHARE CLAUDE_CODE"
        return self.box.run(
            *("opencode", "run", "--format", "json", *(["--continue"] if resume else [])),
            stdin=prompt,
            # With any plugin it waits for an npm install, which retries for over a minute.
            npm_config_offline="true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in unwanted.split()},
        )

    def replies(self, step):
        match step:
            case Run(command):
                return [Tool("bash", {"command": command, "description": "Run it"})]
            case Write(path, text):
                return [Tool("write", {"filePath": str(self.box.project / path), "content": text})]
            case Delegate(prompt):
                task = {"description": "Help out", "prompt": prompt, "subagent_type": "general"}
                return [Tool("task", task)]
        return [step]
