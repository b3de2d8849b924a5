import json
import subprocess
import sys
import threading
import time
from datetime import timedelta

from tests.support.command import run_json
from tests.support.model_server import Reply

CLAIM = json.dumps(
    {"facts": [{"quote": "a Vespa", "entity": "Ana", "text": "Ana restores a Vespa"}]}
)


def test_a_killed_workers_job_is_taken_over_and_has_its_effect_once(open_memory, db, model_server):
    model_server.script("facts", Reply(CLAIM, wait=threading.Event()), CLAIM)
    memory = open_memory(llm=model_server.spec, settings={"background": False}, scope="ana")
    memory.configure(job_lease=timedelta(seconds=1))
    memory.remember("Been restoring a Vespa", speaker="Ana")
    options = ["--db", db, "--llm", model_server.spec]
    with subprocess.Popen([sys.executable, "-m", "wellworn", "worker", *options]) as first:
        model_server.wait_for("facts")
        first.kill()
    time.sleep(1.1)
    assert run_json("worker", "--once", *options) == {"done": 1, "failed": 0}
    assert run_json("worker", "--once", *options) == {"done": 0, "failed": 0}
    assert [(fact.support, fact.version) for fact in memory.records("fact")] == [(1, 1)]


def test_a_handle_takes_up_its_scopes_jobs_when_first_used(open_memory, model_server):
    earlier = open_memory(scope="ana", llm=model_server.spec, settings={"background": False})
    assert earlier.remember("Been restoring a Vespa").pending == 1
    open_memory(llm=model_server.spec).scoped("ana").stats()
    model_server.wait_for("facts")
