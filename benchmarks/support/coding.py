"""Recorded coding-agent episodes: one compressed JSON Lines file for each project and harness."""

import json
import lzma
from pathlib import Path

from wellworn import Step


def streams(folder, pattern="*"):
    """Each file's name, with its episodes in order."""
    for path in sorted(Path(folder).glob(f"{pattern}.jsonl.xz")):
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            yield path.name.removesuffix(".jsonl.xz"), [json.loads(line) for line in lines]


def task(episode):
    return episode["task"].strip() or "task"


def steps(episode):
    return [step(row) for row in episode["steps"]]


def step(row):
    """Only what a harness would report: the call, its output, and whether it gave an error."""
    has_run = "error" in row and not row.get("rejected")
    outcome = not row["error"] if has_run else None
    if row["tool"] == "shell":
        return Step("Bash", row.get("output") or None, {"command": row["command"]}, outcome=outcome)
    return Step(row["tool"], row.get("output") or None, row["arguments"] or None, outcome=outcome)
