"""The prequential loop: recall, act, log the score, and only then write to memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from benchmarks.prequential.events import Event, Evidence, Recall, Task
from wellworn import Context, Memory, Step
from wellworn.api.internal import RunDueJobs
from wellworn.memory import send


@dataclass(frozen=True)
class Arm:
    """One experimental condition."""

    memory: Memory | None
    recall_options: Mapping[str, object] = field(default_factory=dict)  # kinds, budget...
    sleep_every: int = 30  # tasks; 0 for never
    # Evidence is still stored, but no task leaves a trace: no episode, outcome or sleep.
    frozen: bool = False
    key_prefix: str = ""  # for the keys of its episodes
    has_model: bool = False  # whether memory has a language model, to be waited for after a write


@dataclass(frozen=True)
class Row:
    """A scored task: one line of the log, with enough to repeat its write after a crash."""

    id: str
    domain: str | None
    task: str
    score: float
    success: bool
    actor_steps: int
    context_tokens: int
    contexts: list[str]
    steps: list[Step]


def run(events: Sequence[Event], arm: Arm, log: Path) -> Iterator[Row]:
    """Yield a row for each task, taking up after those that `log` already holds.

    Resuming needs the same events and the same store. The caller may stop at any row.
    """
    logged = read_log(log)
    start = _resume_position(events, logged, log)
    _rewrite(log, logged)
    if logged:
        # The last run may have ended between logging this score and writing its episode.
        _learn(arm, logged[-1], len(logged))
    yield from logged
    count = len(logged)
    for event in events[start:]:
        if isinstance(event, Evidence):
            _store(arm, event)
            continue
        row = _play(arm, event)
        with log.open("ab") as file:
            file.write(_line(row))
        count += 1
        _learn(arm, row, count)
        yield row


def read_log(log: Path) -> list[Row]:
    """The rows of a log, without a last line that a crash cut short."""
    lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    return [msgspec.json.decode(line, type=Row) for line in lines]


def _line(row: Row) -> bytes:
    return msgspec.json.encode(row) + b"\n"


def _rewrite(log: Path, rows: Sequence[Row]) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    draft = log.with_suffix(".partial")
    draft.write_bytes(b"".join(map(_line, rows)))
    draft.replace(log)


def _resume_position(events: Sequence[Event], logged: Sequence[Row], log: Path) -> int:
    if len({event.id for event in events}) < len(events):
        raise ValueError("two events share an id; each needs its own, as it keys the write")
    done = [i for i, event in enumerate(events) if isinstance(event, Task)][: len(logged)]
    if [events[i].id for i in done] != [row.id for row in logged]:
        raise ValueError(f"{log} is the log of other tasks or another order; name a new one")
    return done[-1] + 1 if done else 0


def _store(arm: Arm, evidence: Evidence) -> None:
    if arm.memory is not None:
        arm.memory.remember(evidence.messages, session=evidence.id, domain=evidence.domain)
        _await_facts(arm)


def _await_facts(arm: Arm) -> None:
    if arm.has_model:
        send(arm.memory, RunDueJobs())


def _play(arm: Arm, task: Task) -> Row:
    served: list[Context] = []
    result = task.play(_recall_for(arm, task, served))
    return Row(
        id=task.id,
        domain=task.domain,
        task=result.task,
        score=result.score,
        success=result.success,
        actor_steps=result.actor_steps,
        context_tokens=sum(context.tokens for context in served),
        contexts=[context.id for context in served],
        steps=list(result.steps),
    )


def _recall_for(arm: Arm, task: Task, served: list[Context]) -> Recall:
    def recall(query: str, **options: object) -> Context | None:
        if arm.memory is None:
            return None
        defaults = {"domain": task.domain, "track": not arm.frozen, **arm.recall_options}
        served.append(arm.memory.recall(query, **defaults | options))
        return served[-1]

    return recall


def _learn(arm: Arm, row: Row, count: int) -> None:
    """Safe to repeat: the key makes a second write of the episode change nothing."""
    if arm.memory is None or arm.frozen:
        return
    arm.memory.record(
        row.task,
        outcome=row.success,
        steps=row.steps,
        context=row.contexts,
        domain=row.domain,
        key=arm.key_prefix + row.id,
    )
    _await_facts(arm)
    if arm.sleep_every and count % arm.sleep_every == 0:
        arm.memory.sleep()
