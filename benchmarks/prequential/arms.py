"""MemCryst's experimental arms, and a store of its own for each."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wellworn import Context, Item, Memory, backup, restore
from wellworn.recall import render
from wellworn.recall.request import Hit
from wellworn.records import KINDS, SERVED_STATUSES
from wellworn.text.terms import count_tokens


@dataclass(frozen=True)
class Design:
    """How an arm differs from `full`."""

    has_memory: bool = True
    kinds: tuple[str, ...] = KINDS  # what the actor is served; all kinds are still written
    settings: Mapping[str, object] = field(default_factory=dict)
    is_random: bool = False
    has_guard: bool = True


def _all_but(kind: str) -> tuple[str, ...]:
    return tuple(other for other in KINDS if other != kind)


ARMS = {
    "none": Design(has_memory=False),
    "full": Design(),
    "memory-only": Design(kinds=_all_but("skill"), settings={"learn_skills": False}),
    "skills-only": Design(kinds=("skill",)),
    "no-episodes": Design(kinds=_all_but("episode")),
    "random": Design(is_random=True),
    "no-fact-return": Design(settings={"credit_facts": False}),
    "no-skill-return": Design(settings={"credit_skills": False}),
    "no-return": Design(settings={"credit_facts": False, "credit_skills": False}),
    "frozen-skills": Design(settings={"revise_skills": False}),
    "no-guard": Design(has_guard=False),
    "none-no-guard": Design(has_memory=False, has_guard=False),
}


def snapshot(store: str, results: Path) -> Path:
    """A backup of the saved store. It is taken once, so an arm that is added later starts alike."""
    file = results / "start.backup"
    if not file.exists():
        backup(file, db=store, scope="default")
    return file


def key_prefix(start: Path | None) -> str:
    """Keeps a run's episodes from replacing those of the run that made the saved store."""
    return f"{hashlib.sha256(start.read_bytes()).hexdigest()[:8]}/" if start else ""


@contextmanager
def memory_for(design: Design, log: Path, start: Path | None, **models) -> Iterator[Memory | None]:
    """The arm's own store, beside its log. Without a log, it begins as `start` or empty."""
    if not design.has_memory:
        yield None
        return
    db, is_new = log.with_suffix(".db"), not log.exists()
    if not is_new and not db.exists():
        raise ValueError(f"{log} has lost its store, {db}; delete the log to play that arm again")
    if is_new:
        for leftover in db.parent.glob(f"{db.name}*"):
            leftover.unlink()
        if start:
            restore(start, db=db)
    # No background thread: what a task is served must not depend on how fast a model is.
    with Memory(db, settings={"background": False}, **models) as memory:
        if is_new:
            _prepare(memory, design)
        yield RandomRecords(memory) if design.is_random else memory


def _prepare(memory: Memory, design: Design) -> None:
    memory.configure(**design.settings)
    if "skill" not in design.kinds and (skills := list(memory.records("skill"))):
        # A saved skill hides the episodes that it stands for. Sleep frees those of a retired one.
        for skill in skills:
            memory.update(skill.id, status="retired")
        memory.sleep()


class RandomRecords:
    """A memory that serves as many tokens as recall would, of records that are drawn at random."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __getattr__(self, name: str):
        return getattr(self._memory, name)

    def recall(self, query: str, **options) -> Context:
        real = self._memory.recall(query, **options | {"track": False})
        room: Counter[str] = Counter()
        for item in real.items:
            room[item.kind] += count_tokens(_line(item.record).line)
        pool = [
            _line(record)
            for record in self._memory.records()
            if record.status in SERVED_STATUSES
            if options.get("domain") is None or record.domain in (None, options["domain"])
        ]
        random.Random(query).shuffle(pool)
        drawn = _fill(pool, room)
        text = render.lay_out(drawn)
        items = tuple(Item(line.shown, 0.0) for line in drawn)
        # The store does not know this id, so the records get no credit for the outcome.
        return Context(
            id="random", scope=real.scope, text=text, tokens=count_tokens(text), items=items
        )


def _line(record) -> render.ContextLine:
    hit = Hit(record, {})
    return render.ContextLine(hit, record, render.heading(record), render.line(record, hit))


def _fill(pool: list[render.ContextLine], room: Counter[str]) -> list[render.ContextLine]:
    """Fills each kind's room from the front of the pool, and then what is left with any kind."""
    drawn, spare, left = [], [], room.total()
    for line in pool:
        cost = count_tokens(line.line)
        # A line may overrun by a quarter of its length, or the draw would always come out short.
        if 0.75 * cost <= room[line.shown.kind]:
            drawn.append(line)
            room[line.shown.kind] -= cost
            left -= cost
        else:
            spare.append((line, cost))
    for line, cost in spare:
        if 0.75 * cost <= left:
            drawn.append(line)
            left -= cost
    return drawn
