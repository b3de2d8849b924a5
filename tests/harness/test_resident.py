"""The resident process, through the real command. Most tests share one, which is slow to start."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wellworn
from tests.support.command import run
from tests.support.resident import own_residents, until
from wellworn import Memory, backup, restore
from wellworn.api.internal import ListSleeps
from wellworn.memory import send
from wellworn.resident import Call, Line, Resident, Unavailable, Unfinished
from wellworn.resident.stores import Stores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It finds processes in /proc.")

_SLOW_MODULES = {"typing", "dataclasses", "logging", "argparse", "pathlib", "msgspec", "json", "re"}


class User:
    """Runs commands with one HOME and one runtime folder."""

    def __init__(self, home, residents):
        self.residents, self.settings = residents, home / "settings.toml"
        self.settings.touch()
        self.variables = {
            **residents.variables,
            "HOME": str(home),
            "WELLWORN_CONFIG": str(self.settings),
            "WELLWORN_SESSIONS": str(home / "sessions"),
            "WELLWORN_EMBEDDER": "none",
        }

    def run(self, *arguments, env=None, **options):
        """The result's `imported` is the modules that the caller's own process loaded."""
        variables = {**self.variables, "PYTHONPROFILEIMPORTTIME": "1", **(env or {})}
        done = run(*arguments, env=variables, **options)
        lines = done.stderr.splitlines(keepends=True)
        done.imported = {s.split("|")[-1].strip() for s in lines if s.startswith("import time:")}
        done.stderr = "".join(line for line in lines if not line.startswith("import time:"))
        done.was_handed_over = "msgspec" not in done.imported
        return done

    def warm(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.was_handed_over, self.residents.log()
        return done

    def hook(self, name, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "s", **fields})
        return self.warm("hook", "--scope=default", stdin=event)

    def start(self, **options):
        before = self.residents.answering().keys()
        assert not self.run("hook", **options).was_handed_over
        (pid,) = until(lambda: self.residents.answering().keys() - before)
        return pid


@pytest.fixture(scope="module")
def shared_user(tmp_path_factory):
    with own_residents() as residents:
        yield User(tmp_path_factory.mktemp("home"), residents)


@pytest.fixture
def user(shared_user):
    """Has a resident running."""
    shared_user.settings.write_text("")
    if not shared_user.residents.answering():
        shared_user.start()
    return shared_user


@pytest.fixture
def new_user(tmp_path):
    with own_residents() as residents:
        yield User(tmp_path, residents)


def fill(db, *texts):
    with Memory(db, embedder=None) as memory:
        for text in texts:
            memory.remember(text)


def texts(db=None, **options):
    with Memory(db, embedder=None, **options) as memory:
        return [record.text for record in memory.records()]


def test_a_warm_hook_imports_next_to_nothing_and_gives_a_context_once(user):
    fill(None, "The flaky login test needs the mail stub")
    done = user.hook("UserPromptSubmit", prompt="fix the flaky login test")
    assert "mail stub" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    bare = subprocess.run([sys.executable, "-Ximporttime", "-m", "this"], capture_output=True)
    assert all(f" {name}\n".encode() in bare.stderr for name in done.imported & _SLOW_MODULES)
    assert user.hook("UserPromptSubmit", prompt="fix the flaky login test").stdout == ""


def test_a_tool_call_gets_the_rule_that_it_would_break_once(user):
    with Memory(embedder=None) as memory:
        memory.remember("Never run `git push --force`.", role="user")
    call = {"tool_name": "Bash", "tool_input": {"command": "git push --force origin main"}}
    assert user.hook("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}).stdout == ""
    assert "Never run" in user.hook("PreToolUse", **call).stdout
    assert user.hook("PreToolUse", **call).stdout == ""


@pytest.mark.parametrize(
    "arguments",
    [
        ("recall", "x", "--budget=many"),
        ("recall", "-", "--db=typo.db"),
        ("feedback", "ctx_x", "true"),
        ("hook",),
    ],
)
def test_messages_and_statuses_are_those_of_the_command_itself(user, arguments, tmp_path):
    warm = user.warm(*arguments, stdin="Zażółć", cwd=tmp_path)
    cold = user.run(*arguments, stdin="Zażółć", cwd=tmp_path, env={"WELLWORN_RESIDENT": "off"})
    assert warm.stderr
    assert not cold.was_handed_over
    assert (warm.returncode, warm.stdout, warm.stderr) == (
        cold.returncode,
        cold.stdout,
        cold.stderr,
    )


def test_callers_at_once_keep_their_own_folder_variables_input_and_output(user, tmp_path):
    def work(name):
        (tmp_path / name).mkdir()
        own = {"cwd": tmp_path / name, "env": {"WELLWORN_DB": "m.db", "WELLWORN_SCOPE": name}}
        user.run("remember", "-", stdin=f"The parrot is called {name}", **own)
        return user.run("recall", "parrot", **own).stdout

    names = ["Ada", "Bożena", "Cyrus"]
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(work, names))
    for name, output in zip(names, outputs, strict=True):
        assert [each for each in names if each in output] == [name]
        assert texts(tmp_path / name / "m.db", scope=name) == [f"The parrot is called {name}"]


def test_a_changed_settings_file_is_followed(user, tmp_path):
    for name in ("Ada", "Cyrus"):
        fill(tmp_path / f"{name}.db", f"The parrot is called {name}")
        user.settings.write_text(f'db = "{name}.db"')
        assert name in user.warm("recall", "parrot", cwd=tmp_path, env={"WELLWORN_DB": ""}).stdout
    user.settings.write_text("nonsense = 1")
    assert "nonsense" in user.warm("recall", "parrot").stderr


@pytest.mark.parametrize("change", ["deleted", "moved over", "copied over", "restored", "written"])
def test_a_store_that_changes_under_it_is_noticed(user, tmp_path, change):
    db, other = tmp_path / "memory.db", tmp_path / "other.db"
    fill(db, "The parrot is called Ada", "The parrot likes figs")
    fill(other, "The heron is called Cyrus")
    assert "Ada" in user.warm("recall", "parrot heron", "--db", db).stdout
    (pid,) = user.residents.answering()
    until(lambda: not list(tmp_path.glob("*-wal")))
    if change in ("deleted", "restored"):
        db.unlink()
    if change == "restored":
        backup(tmp_path / "backup", db=other)
        restore(tmp_path / "backup", db=db)
    elif change in ("deleted", "written"):
        fill(db, "The heron is called Cyrus")
    else:
        (shutil.move if change == "moved over" else shutil.copyfile)(other, db)
    assert "Cyrus" in user.warm("recall", "heron", "--db", db).stdout
    assert ("Ada" in user.warm("recall", "parrot", "--db", db).stdout) == (change == "written")
    assert pid in user.residents.answering()


def test_a_write_is_in_the_file_itself_when_the_command_returns(user, tmp_path):
    user.warm("remember", "The parrot is called Ada", "--db", tmp_path / "memory.db")
    assert texts(shutil.copy(tmp_path / "memory.db", tmp_path / "copy.db"))


def test_it_runs_a_sleep_that_is_due(user, tmp_path):
    user.settings.write_text("sleep_after_episodes = 1\nauto_sleep = true")
    user.warm("record", "Ship order 7", "--step=ship 7", "--outcome=true")
    with Memory(embedder=None, settings={"background": False}) as memory:
        until(lambda: send(memory, ListSleeps()))


def test_doctor_reports_on_it(user):
    (pid,) = user.residents.answering()
    assert f"process {pid}," in user.run("doctor").stdout


def test_a_hung_one_is_done_without_and_does_not_repeat_the_write(user):
    (pid,) = user.residents.answering()
    os.kill(pid, signal.SIGSTOP)
    try:
        done = user.run("record", "Ship order 7", "--step=ship 7")
        assert (done.returncode, done.was_handed_over) == (0, False)
    finally:
        os.kill(pid, signal.SIGCONT)
    until(lambda: "a call ended with BrokenPipeError" in user.residents.log())
    assert texts() == ["Ship order 7"]


def test_its_life_from_a_crowded_start_to_a_crash_an_upgrade_and_a_stop(new_user, tmp_path):
    user, residents = new_user, new_user.residents
    package = shutil.copytree(Path(wellworn.__file__).parent, tmp_path / "site/wellworn")
    user.variables["PYTHONPATH"] = str(package.parent)
    (project := tmp_path / "project").mkdir()
    (project / "logging.py").write_text("raise SystemExit('imported from the project')")
    with ThreadPoolExecutor() as pool:
        firsts = list(pool.map(lambda _: user.run("hook", cwd=project), range(2)))
    assert all("not a hook's JSON" in done.stderr for done in firsts)
    (first,) = until(residents.answering)
    until(lambda: residents.alive() == [first])
    assert Path(f"/proc/{first}/cwd").resolve() == Path("/")
    assert b"PYTHONPATH" not in Path(f"/proc/{first}/environ").read_bytes()
    assert residents.folder.stat().st_mode & 0o777 == 0o700

    os.kill(first, signal.SIGKILL)
    until(lambda: not residents.alive())
    second = user.start()

    (package / "__init__.py").touch()
    assert not user.run("hook").was_handed_over
    until(lambda: second not in residents.alive() and residents.answering())

    for address in residents.folder.glob("*.sock"):
        address.unlink()
    until(lambda: not residents.alive())


def test_it_leaves_when_idle(new_user):
    new_user.residents.folder.mkdir(0o700)
    (new_user.residents.folder / "resident.log").touch()
    code = (
        "import sys; from wellworn.resident import process; process.IDLE_SECONDS = 0; "
        "process.serve(sys.argv[1], '', lambda: None)"
    )
    command = [sys.executable, "-c", code, new_user.residents.folder / "a.sock"]
    assert b"it is idle" in subprocess.run(command, capture_output=True, timeout=60).stderr
    assert not command[-1].exists()


def call_with(user, cwd="/work", seconds=120, **variables):
    return Call(["remember"], None, cwd, {**user.variables, **variables}, seconds)


def test_callers_share_one_only_if_its_libraries_would_read_the_same(new_user):
    def address(**options):
        return Resident(call_with(new_user, **options)).address

    assert address() == address(cwd="/else", WELLWORN_DB="a.db", WELLWORN_SCOPE="a", TERM="vt52")
    for name in ("OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "WELLWORN_LLM", "PGPASSWORD", "no_proxy"):
        assert len({address(), address(**{name: "a"}), address(**{name: "b"})}) == 3
    assert address(WELLWORN_CONFIG="s.toml") != address(WELLWORN_CONFIG="s.toml", cwd="/else")


def test_a_folder_that_others_could_use_is_refused(new_user, tmp_path, monkeypatch):
    folder = new_user.residents.folder
    folder.mkdir()
    folder.chmod(0o750)
    with pytest.raises(Unavailable, match="only you"):
        Resident(call_with(new_user))
    folder.rmdir()
    folder.symlink_to(tmp_path)
    with pytest.raises(Unavailable, match="only you"):
        Resident(call_with(new_user))
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(Unavailable, match="only you"):
        Resident(call_with(new_user))


def test_a_peer_that_is_another_user_is_refused(user, monkeypatch):
    (address,) = user.residents.folder.glob("*.sock")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(PermissionError):
        Line.to(str(address), 5)


@pytest.mark.parametrize("fault", ["dies", "hangs"])
@pytest.mark.parametrize("commits", [False, True])
def test_a_caller_takes_work_back_only_before_a_commit(new_user, commits, fault):
    call = call_with(new_user)
    resident, has_left = Resident(call), threading.Event()

    def fail(listener):
        with Line(listener.accept()[0]) as line:
            line.receive()
            if commits:
                line.send("commit")
                line.receive()
            line.send("allow", 0.05)
            if fault == "hangs":
                has_left.wait(60)

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(resident.address)
        listener.listen()
        pool.submit(fail, listener)
        try:
            if commits:
                with pytest.raises(Unfinished, match="may or may not"):
                    resident.hand_over(call)
            else:
                assert resident.hand_over(call) is None
        finally:
            has_left.set()


def test_stores_share_an_embedder_keep_their_caches_and_are_let_go(db, tmp_path):
    def engine(place):
        options = {"scope": "a", "shared": (), "llm": None, "embedder": "auto"}
        with stores.open(Call.of_this_process(), str(place), {}, **options) as memory:
            memory.stats()
            return memory._backend.scope.engine

    stores = Stores()
    fill(tmp_path / "keywords.db", "The parrot is called Ada")
    first = engine(db)
    assert engine(tmp_path / "other.db").space.embedder is first.space.embedder
    assert engine(tmp_path / "keywords.db").space.embedder is None
    stores.let_go()
    assert (engine(db), len(stores)) == (first, 3)
    stores.let_go(unused_seconds=0)
    assert len(stores) == 0
