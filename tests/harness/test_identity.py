"""Which folders share a project's memory, with real git."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command import run, run_json
from wellworn import Memory
from wellworn.harness.project import Project


@pytest.fixture
def git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"HOME": str(tmp_path), "PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
    (tmp_path / ".gitconfig").write_text("[user]\nname = Sam\nemail = sam@example.com\n")

    def git(line):
        command = [shutil.which("git"), *line.split()]
        subprocess.run(command, env=variables, check=True, capture_output=True)

    return git


@pytest.fixture
def shop(git, tmp_path):
    """Begun on this machine, pushed, and then used."""
    git("init --bare -b main remote.git")
    git("init -b main shop")
    git("-C shop commit --allow-empty -m first")
    git(f"-C shop remote add origin {tmp_path}/remote.git")
    git("-C shop push origin main")
    assert scope(tmp_path / "shop") == f"project:{tmp_path}/shop"
    return tmp_path / "shop"


def project(folder):
    return Project.at(folder, None, None)


def scope(folder):
    return project(folder).scope


def unpacked(source, place):
    time.sleep(0.02)  # File times go in steps of some milliseconds.
    archive = shutil.make_archive(str(place), "tar", source)
    place.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "-C", place], check=True)
    return place


def test_subfolders_worktrees_and_renames_keep_the_memory(git, shop, tmp_path):
    name = scope(shop)
    (shop / "src").mkdir()
    git("-C shop worktree add ../branch")
    assert scope(shop / "src") == scope(tmp_path / "branch") == name
    assert scope((tmp_path / "branch").rename(tmp_path / "moved")) == name
    assert scope(shop.rename(tmp_path / "store") / "src") == name


def test_a_folder_outside_git_keeps_it_through_a_rename_and_git_init(git, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "todo.md").touch()
    name = scope(notes)
    assert scope(notes.rename(tmp_path / "diary")) == name
    git("init diary")
    assert scope(tmp_path / "diary") == name
    notes.mkdir()
    assert scope(notes) != name


def test_a_clone_made_here_keeps_it_even_when_the_first_is_gone(git, shop, tmp_path):
    name = scope(shop)
    git("clone shop local")
    assert scope(tmp_path / "local") == name
    shutil.rmtree(shop)
    git("clone remote.git shop")
    git(f"clone file://{tmp_path}/remote.git/ again")
    assert scope(shop) == scope(tmp_path / "again") == name
    assert project(shop).notice == ""
    assert project(tmp_path / "again").shared == (f"project:{tmp_path}/again",)


def test_a_copy_restored_in_place_keeps_it(shop, tmp_path):
    name = scope(shop)
    backup = unpacked(shop, tmp_path / "backup")
    shutil.rmtree(shop)
    assert scope(backup.rename(shop)) == name


def test_no_claim_gets_a_stranger_the_memory(git, shop, tmp_path):
    name = scope(shop)
    git("clone --bare remote.git fork.git")
    git("clone fork.git same-remote")
    git(f"-C same-remote remote set-url origin {tmp_path}/remote.git")
    git("clone remote.git theirs")
    git("-C shop worktree add ../branch")
    for folder in ("linked", "pointer", "common/x/worktrees/a"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "linked/.git").symlink_to(shop / ".git")
    shutil.copy(tmp_path / "branch/.git", tmp_path / "pointer")
    (tmp_path / "common/.git").write_text("gitdir: x/worktrees/a")
    (tmp_path / "common/x/worktrees/a/gitdir").write_text("../../../.git")
    (tmp_path / "common/x/worktrees/a/commondir").write_text(str(shop / ".git"))
    unpacked(tmp_path / "theirs", tmp_path / "archive")
    unpacked(shop, tmp_path / "with-token")
    for folder in ("same-remote", "archive", "with-token", "linked", "pointer", "common"):
        found = project(tmp_path / folder)
        assert name not in (found.scope, *found.shared), folder
    assert f"--same-as {name}" in project(tmp_path / "archive").notice


def test_a_log_of_another_time_proves_no_clone(git, shop, tmp_path):
    git("clone remote.git theirs")
    log = tmp_path / "theirs/.git/logs/refs/remotes/origin/HEAD"
    who = f"{'0' * 40} {'1' * 40} Sam <sam@example.com>"
    log.write_text(f"{who} {int(time.time()) + 60} +0000\tclone: from {tmp_path}/remote.git\n")
    assert scope(tmp_path / "theirs") != scope(shop)


def test_a_stranger_at_the_old_path_gets_nothing(git, shop, tmp_path):
    name = scope(shop)
    shop.rename(tmp_path / "store")
    git("init shop")
    assert scope(shop) == f"{name}#2"
    assert scope(tmp_path / "store") == name


def test_a_stranger_who_comes_first_does_not_get_the_later_clone(git, shop, tmp_path):
    git("clone --bare remote.git other.git")
    git("clone other.git theirs")
    stranger = scope(unpacked(tmp_path / "theirs", tmp_path / "archive"))
    git("clone other.git mine")
    assert scope(tmp_path / "mine") != stranger


def test_the_user_confirms_a_copy_with_the_command_that_they_are_given(shop, tmp_path, monkeypatch):
    copy = unpacked(shop, tmp_path / "copy")
    for folder, text in ((shop, "Deploys go out on Tuesdays"), (copy, "Deploys need a ticket")):
        with Memory(scope=scope(folder), embedder=None) as memory:
            memory.remember(text)
    for name in [name for name in os.environ if not name.startswith(("WELLWORN_", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    here = {"cwd": copy, "env": {"HOME": str(tmp_path), "PATH": "", "WELLWORN_EMBEDDER": "none"}}
    apart = run("recall", "deploys", "--project", **here)
    assert "Tuesdays" not in apart.stdout
    assert f"wellworn setup --same-as {scope(shop)}" in apart.stderr
    event = {"hook_event_name": "SessionStart", "source": "startup", "cwd": str(copy)}
    greeting = json.loads(run("hook", stdin=json.dumps(event), **here).stdout)
    assert greeting["systemMessage"] == project(copy).notice
    assert "no memory" in run("setup", "--same-as", "../shpo", **here).stderr
    assert run_json("setup", "--same-as", scope(shop), **here)["scope"] == scope(shop)
    assert len(run_json("recall", "deploys", "--project", **here)["items"]) == 2
    assert run_json("setup", "--same-as", ".", **here)["scope"] == f"project:{copy}"
    assert project(copy).notice == ""


def test_hooks_that_start_together_agree(git, shop, tmp_path):
    git("init new")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(scope, [tmp_path / "new"] * 8)) == {f"project:{tmp_path}/new"}


def test_a_damaged_list_is_reported_and_left_alone(shop, isolated_user, caplog):
    (path := isolated_user / "sessions/projects.json").write_text("[{")
    assert scope(shop) == f"project:{shop}"
    assert "projects.json cannot be read" in caplog.text
    assert path.read_text() == "[{"
