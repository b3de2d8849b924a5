"""A store that is open when the process forks. The programs are in forking.py."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

HERE = Path(__file__).parent


def run(*arguments):
    command = [sys.executable, HERE / "forking.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr


def test_every_kind_of_handle_works_in_a_child(db):
    run("every_handle_works", db)


def test_a_child_loses_no_write_when_its_parent_closes(db):
    run("the_parent_closes", db)


def test_a_child_that_exits_closes_or_collects_does_not_harm_its_parent(db):
    run("children_leave", db)


def test_a_fork_among_busy_threads_works_on_both_sides(db):
    run("threads_are_busy", db)


def test_a_fork_while_another_thread_holds_the_write_lock_works_on_both_sides(db):
    run("a_write_is_stalled", db)


def test_a_fork_from_inside_a_write_is_refused_in_the_child_and_harms_nothing(sqlite_path):
    run("a_write_forks", sqlite_path)


@pytest.mark.parametrize("program", ["a_copy_in_memory", "threads_are_busy"])
def test_a_child_gets_its_own_copy_of_a_store_in_memory(program):
    run(program, ":memory:")


def test_a_child_calls_models_and_runs_jobs_by_itself(db, model_server):
    run("models_are_remote", db, model_server.spec)
    assert any("crate" in call.user for call in model_server.calls_to("facts"))


def test_preloaded_gunicorn_workers_lose_no_write_and_cross_no_tenant(db, open_memory, tmp_path):
    def ask(n):
        reply = httpx.get(f"{url}/tenant{n % 2}/{n}", timeout=90, trust_env=False)
        assert f"tenant{n % 2} parcel {n}" in reply.text
        assert f"tenant{1 - n % 2}" not in reply.text
        return reply.headers["X-Process"]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--preload", "--workers=2", "--max-requests=6", "--timeout=90"]
        options += [f"--bind=fd://{listener.fileno()}", f"--pythonpath={HERE}"]
        with subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, f"forking:web_app({db!r})"],
            pass_fds=[listener.fileno()],
            cwd=tmp_path,
            env={**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)},  # For its control socket.
        ) as server:
            try:
                with ThreadPoolExecutor(4) as pool:
                    workers = set(pool.map(ask, range(20)))
            finally:
                server.terminate()
    assert len(workers) > 2
    memory = open_memory()
    assert [memory.scoped(f"tenant{n}").stats().records["message"] for n in (0, 1)] == [10, 10]
