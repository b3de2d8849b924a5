"""Makes episodes of a transcript's turns: one for each task, with its outcome if that shows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from wellworn.formats.imports.items import Ending, Found, Item, Run
from wellworn.learn import outcomes, replies
from wellworn.learn.steps import read_actions

_KEPT_STEPS = 1000


def judged(items: Iterable[Item]) -> Iterator[Item]:
    """A turn that only says "yes" or "continue" joins the one before. Other items pass through."""
    task: list[tuple[Found, Run, Ending]] = []
    for item in items:
        if not (isinstance(item, Found) and isinstance(item.content, Run) and item.ending):
            yield item
            continue
        task.append((item, item.content, item.ending))
        if not replies.carries_on(item.ending.reply):
            yield from _episode(task)
            task = []


def _episode(turns: list[tuple[Found, Run, Ending]]) -> Iterator[Found]:
    steps = [step for _, run, _ in turns for step in run.steps][-_KEPT_STEPS:]
    approved = False
    for _, run, ending in turns:  # An approval stands until something more is edited.
        actions = read_actions(run.steps)
        approved &= not any(action.edits or outcomes.is_refusal(action) for action in actions)
        approved |= bool(
            run.steps and outcomes.verdict_on(actions, ending.reply, asked=ending.asked)
        )
    (first, run, _), (_, _, last) = turns[0], turns[-1]
    outcome = outcomes.outcome_of(steps, last.reply, asked=last.asked)
    if outcome is None and approved:
        outcome = True
    if steps or outcome is not None:
        yield replace(first, content=replace(run, steps=steps, outcome=outcome), ending=None)
