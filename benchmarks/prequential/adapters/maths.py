"""MATH (Hendrycks et al. 2021): competition problems, scored by the answer in the box."""

from functools import partial
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_json, read_objects
from benchmarks.prequential.events import Event, Task
from benchmarks.prequential.metrics import in_box
from benchmarks.prequential.questions import Question


def load(path: Path, actor: Actor, level: int | None = None) -> list[Event]:
    """Reads the published folder, which has a file for each problem, or JSON Lines as in MATH-500.

    With `level`, only those problems: 5 is the hardest.
    """
    if path.is_dir():
        files = sorted(path.rglob("*.json"))
        rows = {file.relative_to(path).as_posix(): read_json(file) for file in files}
    else:
        rows = {f"{path.name}/{n}": row for n, row in enumerate(read_objects(path), start=1)}
    tasks: list[Event] = []
    for name, row in rows.items():
        if level and str(row.get("level")).removeprefix("Level ") != str(level):
            continue
        answer = row.get("answer", in_box(row.get("solution", "")))
        if "problem" not in row or answer is None:
            raise ValueError(f"{name} needs a `problem`, and an `answer` or a boxed `solution`")
        question = Question(row["problem"], [str(answer)], "boxed")
        tasks.append(Task(name, partial(question.play, actor), "math"))
    return tasks
