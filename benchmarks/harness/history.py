"""Times `wellworn setup --learn` on people's recorded conversations, written as transcripts.

It runs in a home folder of its own. Nothing in the conversations is run.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import wellworn
from benchmarks.support import coding
from benchmarks.support.tables import print_table


def turns(episode):
    yield "user", coding.task(episode)
    for place, step in enumerate(coding.steps(episode)):
        for turn in episode["user_turns"]:
            if turn["before_step"] == place and turn["text"] != episode["task"]:
                yield "user", turn["text"]
        id_ = str(uuid.uuid4())
        call = {"type": "tool_use", "id": id_, "name": step.action, "input": step.arguments or {}}
        result = {"type": "tool_result", "tool_use_id": id_, "content": step.observation or ""}
        yield "assistant", [call]
        yield "user", [result | {"is_error": step.outcome is False}]


def write_transcript(home, project, episode):
    session, start = str(uuid.uuid4()), datetime.fromisoformat(episode["start"])
    path = home / ".claude/projects" / project / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for number, (role, content) in enumerate(turns(episode)):
            row = {"type": role, "sessionId": session, "uuid": str(uuid.uuid4())}
            row["cwd"], row["message"] = str(home / project), {"role": role, "content": content}
            row["timestamp"] = (start + timedelta(seconds=number)).isoformat()
            print(json.dumps(row), file=file)
    os.utime(path, (start.timestamp(),) * 2)


def learn(home, model):
    """Seconds on the clock, and of processor time."""
    variables = {"HOME": str(home), "PATH": "", "WELLWORN_MODEL_DIR": model}
    variables["PYTHONPATH"] = str(Path(wellworn.__file__).parents[1])
    command = [sys.executable, "-m", "wellworn", "setup", "--learn", "--json"]
    started, used = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, env=variables, capture_output=True, check=True)
    learned = json.loads(done.stdout)["learned"]
    assert not learned["left"] and not learned["problems"], learned
    processor = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
    return f"{time.monotonic() - started:.1f}", f"{processor:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces")
    parser.add_argument("model", help="MiniLM's folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, calls = Path(folder), []
        for project, episodes in coding.streams(arguments.traces, "human.*"):
            (home / project / ".git").mkdir(parents=True)
            for episode in episodes:
                write_transcript(home, project, episode)
                calls.append(len(episode["steps"]))
        print(f"{len(calls):,} conversations, {sum(calls):,} tool calls")
        rows = [[run, *learn(home, arguments.model)] for run in ("First", "Again")]
        print_table("Learning from history", ["Run", "Seconds", "Processor seconds"], rows)


if __name__ == "__main__":
    main()
