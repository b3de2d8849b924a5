"""A model does small tasks in a toy repository with planted traps, with and without memory.

    python -m benchmarks.lessons.sandbox openai:MODEL@URL [--arms none lessons reviews] [--show]

Each task starts from a fresh copy, and ends when its check passes, after five steps, or when a
command fails twice in a row. An unsolved task counts as five steps. In `lessons`
the memory starts empty and has no model. In `reviews` it has the acting model, and sleeps after
each task. A command that a warning holds back counts as a step.
"""

import argparse
import re
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.lessons.sandbox import shop
from benchmarks.lessons.sandbox.shell import Shell
from benchmarks.support.intervals import bootstrap, show_share
from benchmarks.support.replies import CachedModel
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.models.prompting import without_thinking
from wellworn.models.protocols import Prompt

MAX_STEPS = 5
RECALL_TOKENS = 150
_SHOWN_CHARS = 160
_NOW = datetime(2026, 6, 1, tzinfo=UTC)
# Only lessons are under test, so the model writes no facts or skills.
_SETTINGS = {"background": False, "episode_facts": False, "learn_skills": False, "llm_timeout": 900}

SYSTEM = """\
You do a task in a repository by running bash commands. Reply with the next command only, \
on one line, with no backticks and no comment.
If a command fails, do what its error asks for, and then try again. For example:
$ ./deploy.sh
error: the folder out does not exist
$ mkdir out
$ ./deploy.sh
README.md explains the repository."""
_FAILED = "That failed, and would fail again unchanged. Which command fixes the error?"


@dataclass
class Run:
    """One task in one arm."""

    task: shop.Task
    is_repeat: bool
    """An earlier task had the same trap."""
    transcript: list[str] = field(default_factory=list)
    solved: bool = False
    steps: int = 0
    failed_steps: int = 0
    repeated_errors: int = 0

    @property
    def met_again(self):
        return self.repeated_errors > 0


def next_command(model, transcript):
    reply = model.complete(Prompt(SYSTEM, "\n".join(transcript), max_tokens=24, timeout=900))
    lines = (line for line in without_thinking(reply.text).splitlines() if line[:3] != "```")
    return next(lines, "").strip("`$ ")


def work(model, run, shell, attempt):
    """The agent's loop. `attempt` is `None` without memory."""
    said, warnings, last_failure = run.transcript, set(), None
    if attempt and attempt.context.text:
        said.append(attempt.context.text)
    said.append(f"Task: {run.task.text}")
    while run.steps < MAX_STEPS and not run.solved:
        run.steps += 1
        if not (command := next_command(model, said)):
            said.append("Your reply held no command.")
            continue
        said.append(f"$ {command}")
        warning = attempt.advise(command).text if attempt else ""
        if warning and warning not in warnings:
            warnings.add(warning)
            said += ["Not run yet, because of this warning:", warning]
            continue
        passed, output = shell.run(command)
        said += [line[:_SHOWN_CHARS] for line in output.splitlines()[0 if passed else -1 :][:8]]
        run.failed_steps += not passed
        if run.is_repeat and re.search(shop.ERRORS[run.task.trap], output) and not passed:
            run.repeated_errors += 1
        if attempt:
            attempt.step(command, output, outcome=passed)
            if not passed and (fix := attempt.advise().text):
                said.append(fix)
        run.solved = shell.holds(run.task.check)
        if not passed and command == last_failure:
            break
        last_failure = None if passed else command
        if not run.solved:
            said.append(f"That worked. Now finish the task: {run.task.text}" if passed else _FAILED)
    if not run.solved:
        run.steps = MAX_STEPS
    if attempt:
        attempt.outcome = run.solved


def open_memory(arm, model):
    if arm == "none":
        return nullcontext()
    llm = model if arm == "reviews" else None
    return Memory(":memory:", clock=lambda: _NOW, llm=llm, settings=_SETTINGS)


def run_arm(arm, model, tasks, show):
    runs, met = [], set()
    with open_memory(arm, model) as memory:
        for task in tasks:
            run = Run(task, is_repeat=task.trap in met and task.trap != shop.NO_TRAP)
            trying = memory.attempt(task.text, budget=RECALL_TOKENS) if memory else nullcontext()
            with tempfile.TemporaryDirectory() as folder, trying as attempt:
                work(model, run, Shell(Path(folder), shop.FILES), attempt)
            if arm == "reviews":
                memory.sleep()
            met.add(task.trap)
            runs.append(run)
            if show:
                ending = "solved" if run.solved else "not solved"
                print(f"\n## {arm} {len(runs)}: {ending}", *run.transcript, sep="\n", flush=True)
    return runs


MEASURES = {
    "Solved": ("solved", False),
    "Steps": ("steps", False),
    "Failed commands": ("failed_steps", False),
    "Met the trap again": ("met_again", True),
    "Repeated errors": ("repeated_errors", True),
}


def values(runs, name, repeats_only=False):
    return np.array([getattr(run, name) for run in runs if run.is_repeat or not repeats_only])


def difference(first, second, name, repeats_only):
    """The mean change for each task, with intervals from resampling tasks and whole traps."""
    before, after = (values(runs, name, repeats_only).astype(float) for runs in (first, second))
    traps = np.array([run.task.trap for run in first if run.is_repeat or not repeats_only])
    change = after - before
    by_trap = [change[traps == trap].mean() for trap in dict.fromkeys(traps)]
    ranges = ("{:+.2f} to {:+.2f}".format(*bootstrap(each)) for each in (change, by_trap))
    return "{:+.2f} ({}; {})".format(change.mean(), *ranges)


def report(arms):
    pairs = list(zip(arms, list(arms)[1:], strict=False))
    rows = []
    for label, measure in MEASURES.items():
        if not len(values(next(iter(arms.values())), *measure)):
            continue
        columns = [values(runs, *measure) for runs in arms.values()]
        totals = [show_share(v.sum(), len(v)) if v.dtype == bool else v.sum() for v in columns]
        changes = [difference(arms[old], arms[new], *measure) for old, new in pairs]
        rows.append([label, len(columns[0]), *totals, *changes])
    header = ["", "Tasks", *arms, *(f"{new} less {old}, for each task" for old, new in pairs)]
    print_table("Totals (95% intervals over tasks; over traps)", header, rows)
    rows = []
    for trap in (*shop.ERRORS, shop.NO_TRAP):
        own = ([run for run in runs if run.task.trap == trap] for runs in arms.values())
        names = ("solved", "steps", "repeated_errors")
        rows.append([trap, *(", ".join(str(values(r, n).sum()) for n in names) for r in own)])
    print_table("Solved, steps and repeated errors", ["Trap", *arms], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="such as openai:MODEL@URL")
    arms = ["none", "lessons", "reviews"]
    parser.add_argument("--arms", nargs="+", choices=arms, default=arms)
    parser.add_argument("--tasks", type=int, help="stop after this many")
    parser.add_argument("--show", action="store_true", help="print each transcript")
    given = parser.parse_args()
    model, tasks = CachedModel(given.model), shop.tasks()[: given.tasks]
    report({arm: run_arm(arm, model, tasks, given.show) for arm in given.arms})


if __name__ == "__main__":
    main()
