"""Programming tasks: MBPP (Austin et al. 2021) and CodeContests (Li et al. 2022)."""

import re
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_objects
from benchmarks.prequential.events import Event, Recall, Result, Task
from benchmarks.prequential.sandbox import run_program
from wellworn import Step

# Given a program, why it fails; None if it passes.
Judge = Callable[[str], str | None]

_INSTRUCTIONS = "Write Python 3 for the task. Reply with one fenced code block and nothing else."
_FENCED = re.compile(r"^```[^\n]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)


def load_mbpp(path: Path, actor: Actor) -> list[Event]:
    """The actor sees the first assertion, for the function's name, and must pass them all."""
    tasks: list[Event] = []
    for row in read_objects(path):
        # The sanitised and the full release name their fields differently.
        text = row.get("prompt") or row["text"]
        setup = [*row.get("test_imports", ()), row.get("test_setup_code", "")]
        judge = partial(_check_assertions, [*setup, *row["test_list"]])
        hint = f"It must pass: {row['test_list'][0]}"
        tasks.append(
            Task(f"mbpp/{row['task_id']}", partial(_play, actor, text, hint, judge), "mbpp")
        )
    return tasks


def load_contests(path: Path, actor: Actor) -> list[Event]:
    """Problems with a `description` and `*_tests`, each of parallel `input` and `output` lists."""
    tasks: list[Event] = []
    for number, row in enumerate(read_objects(path)):
        groups = [row[name] for name in row if name.endswith("_tests")]
        cases = [case for g in groups for case in zip(g["input"], g["output"], strict=True)]
        if not cases:
            raise ValueError(f"problem {number} of {path} has no tests")
        hint = "Read standard input and print the answer."
        play = partial(_play, actor, row["description"], hint, partial(_check_output, cases))
        tasks.append(Task(f"contests/{number}", play, "contests"))
    return tasks


def _play(actor: Actor, task: str, hint: str, judge: Judge, recall: Recall) -> Result:
    reply = actor.reply(_INSTRUCTIONS, recall(task), f"Task: {task}\n{hint}", max_tokens=768)
    fenced = _FENCED.search(reply)
    program = fenced[1] if fenced else reply
    failure = judge(program)
    step = Step("submit", failure or "all tests passed", arguments={"program": program})
    return Result(task, float(failure is None), failure is None, [step])


def _check_assertions(lines: Sequence[str], program: str) -> str | None:
    # A program that exits early also returns 0, so the tests have to be seen to finish.
    token = secrets.token_hex()
    run = run_program("\n".join([program, *lines, f"print({token!r})"]))
    return run.error or (None if token in run.output else "exited before the tests")


def _check_output(cases: Sequence[tuple[str, str]], program: str) -> str | None:
    for given, expected in cases:
        run = run_program(program, stdin=given)
        if run.error or run.output.split() != expected.split():
            return run.error or "wrong output"
    return None
