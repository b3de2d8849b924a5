"""Replays people's recorded Claude Code conversations through the hook, in this process.

Each prompt, tool call and stop is sent as its event, while a transcript grows as the real one
would. They are replayed one at a time, in the order in which they began. Nothing in them is run.

Silence would meet any limit on tokens. So the remarks in planted.csv are then said, each in its own
conversation, and a later one asks about each in other words. A model wrote them.
"""

import argparse
import csv
import json
import re
import statistics
import tempfile
import uuid
from collections import Counter, defaultdict
from contextlib import nullcontext
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.support import coding
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.harness import hook
from wellworn.harness.adapters import CLAUDE_CODE
from wellworn.resident import Call
from wellworn.text.terms import count_tokens

HOOKS = {each.event: each for each in CLAUDE_CODE.hooks}


class WarmCall(Call):
    """Like the resident's, it has the store open already."""

    memory: Memory

    def open(self, db, *, settings, scope, shared, **options):
        return nullcontext(self.memory.scoped(scope, shared=shared))


class Replay:
    def __init__(self, memory, folder, episode, log):
        self.memory, self.folder, self.episode, self.log = memory, folder, episode, log
        self.session = episode["task_id"]
        self.transcript = folder / f"{self.session}.jsonl"
        self.transcript.touch()
        self.clock = datetime.fromisoformat(episode["start"])

    def run(self):
        turns = defaultdict(list)
        for turn in self.episode["user_turns"]:
            turns[turn["before_step"]].append(turn)
        if not any(self.episode["task"][:80] in turn["text"] for turn in turns[0]):
            turns[0].insert(0, {"text": self.episode["task"]})
        self.log("start", "", self.send("SessionStart", source="startup"))
        for place in range(len(self.episode["steps"]) + 1):
            for turn in turns[place]:
                self.prompt(turn["text"])
            for row in self.episode["steps"][place : place + 1]:
                self.call(row)
        self.send("SessionEnd")

    def prompt(self, text):
        if text.startswith("This session is being continued"):
            self.send("PreCompact", trigger="auto")
            self.log("start", "", self.send("SessionStart", source="compact"))
        elif text.strip() and not text.startswith("[Request interrupted"):
            self.send("Stop")
            self.log("prompt", text, self.send("UserPromptSubmit", prompt=text))
            self.write("user", text)

    def call(self, row):
        step, id_ = coding.step(row), str(uuid.uuid4())
        call = {"tool_name": step.action, "tool_input": step.arguments or {}}
        output, failed = step.observation or "", bool(row["error"] or row.get("rejected"))
        advice = [self.send("PreToolUse", **call)]
        use = {"type": "tool_use", "id": id_, "name": step.action, "input": call["tool_input"]}
        self.write("assistant", [use])
        if not failed:
            advice.append(self.send("PostToolUse", **call, tool_response={"stdout": output}))
        elif not row.get("rejected"):
            advice.append(self.send("PostToolUseFailure", **call, error=output))
        if row.get("rejected"):
            output = "The user rejected this call."
        result = {"type": "tool_result", "tool_use_id": id_, "content": output, "is_error": failed}
        self.write("user", [result])
        cue = f"{row.get('command') or call} -> {output[-200:] if advice[1:2] != [''] else ''}"
        self.log("call", cue, "\n".join(filter(None, advice)))

    def write(self, role, content):
        self.clock += timedelta(seconds=1)
        row = {"type": role, "sessionId": self.session, "uuid": str(uuid.uuid4())}
        row |= {"timestamp": self.clock.isoformat(), "message": {"role": role, "content": content}}
        with self.transcript.open("a") as file:
            print(json.dumps(row), file=file)

    def send(self, name, **fields):
        matcher = HOOKS[name].matcher
        if matcher and not re.search(matcher, fields["tool_name"]):
            return ""
        fields |= {"hook_event_name": name, "session_id": self.session}
        fields |= {"transcript_path": str(self.transcript)}
        variables = {"WELLWORN_SESSIONS": str(self.folder / "sessions")}
        given = json.dumps(fields).encode()
        call = WarmCall(["hook", "--scope=project"], given, str(self.folder), variables)
        call.memory = self.memory
        output = hook.answer(call)
        return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]


def replay(episodes, embedder, half):
    """Each start, prompt and call, as its kind, its cue and the text that was injected."""
    events = []
    settings = {"background": False}
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(":memory:", embedder=embedder, settings=settings) as memory,
    ):
        for episode in episodes:
            Replay(memory, Path(folder), episode, lambda *event: events.append(event)).run()
        return events + list(planted(memory, Path(folder), episodes[-1]["end"], half))


def planted(memory, folder, after, half):
    """For each remark, what its question's conversation was given, if the remark is in that."""
    with Path(__file__).with_name("planted.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["half"] == half]
    edit = {"tool": "Edit", "arguments": {"file_path": "src/app.py"}, "error": False}

    def converse(number, prompt, steps=()):
        start = datetime.fromisoformat(after) + timedelta(hours=number)
        episode = {"task_id": f"planted-{number}", "start": start.isoformat(), "task": prompt}
        texts = []
        episode |= {"user_turns": [], "steps": steps}
        Replay(memory, folder, episode, lambda *event: texts.append(event[2])).run()
        return "\n".join(texts)

    for number, row in enumerate(rows):
        converse(number, row["remark"], [edit] if row["edits"] == "yes" else [])
    converse(len(rows), "Tidy up the imports")
    for number, row in enumerate(rows, len(rows) + 1):
        plain = memory.scoped("project").recall(row["question"], track=False).text
        yield "plain", row["question"], plain * (row["answer"] in plain)
        text = converse(number, row["question"])
        yield "planted", f"{row['remark']} | {row['question']}", text * (row["answer"] in text)


def summary(events):
    tokens, given = defaultdict(list), Counter()
    for kind, _, text in events:
        tokens[kind].append(count_tokens(text) if text else 0)
        given[kind] += bool(text)
    prompts, calls = len(tokens["prompt"]), len(tokens["call"])
    return [
        f"{prompts:,}",
        f"{100 * given['prompt'] / prompts:.0f}%",
        f"{statistics.mean(tokens['prompt']):.1f}",
        f"{sum(sum(tokens[kind]) for kind in ('start', 'prompt', 'call')) / prompts:.0f}",
        f"{statistics.mean(tokens['start']):.0f}",
        f"{calls:,}",
        f"{100 * given['call'] / calls:.1f}%",
        f"{given['planted']} of {len(tokens['planted'])}",
        given["plain"],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", help="a folder of coding traces")
    parser.add_argument("--only", default="*", help="a project's name")
    parser.add_argument("--first", type=int, help="replay only this many conversations of each")
    parser.add_argument("--dump", type=Path, help="write all that was injected here, to read")
    parser.add_argument("--half", default="test", choices=["dev", "test"], help="of the remarks")
    options = parser.parse_args()
    embedder, everything, rows = CachedEmbedder(), [], []
    for name, episodes in coding.streams(options.traces, f"human.{options.only}"):
        events = replay(episodes[: options.first], embedder, options.half)
        rows.append([name.removeprefix("human."), *summary(events)])
        everything += events
    if options.dump:
        options.dump.write_text("".join(json.dumps(e) + "\n" for e in everything))
    header = ["Project", "Prompts", "With a context", "Tokens at a prompt", "All tokens a prompt"]
    header += ["Tokens at a start", "Tool calls", "With advice", "Planted remarks served"]
    header += ["By plain recall"]
    print_table("What the hooks inject", header, [*rows, ["All", *summary(everything)]])


if __name__ == "__main__":
    main()
