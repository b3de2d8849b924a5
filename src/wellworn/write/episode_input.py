"""Reads an episode and its steps, in whichever form they were given."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any

from wellworn.api.writes import RecordEpisode, StepLike
from wellworn.base.checks import (
    MAX_EPISODE_CHARS,
    MAX_STEPS,
    MAX_TEXT_CHARS,
    checked_fraction,
    checked_list,
    checked_names,
    optional_name,
)
from wellworn.base.values import new_id
from wellworn.errors import InvalidInput
from wellworn.formats.chat import StepCollector
from wellworn.records import Episode, Step, read_outcome
from wellworn.text.cleaning import clean_data, clean_labels, clean_text, label_fields
from wellworn.text.secrets import command_of

_EARLIER_STEPS = 200
_log = logging.getLogger("wellworn")


def episode_of(
    work: RecordEpisode, scope: str, shared: Sequence[str], now: datetime, zone: tzinfo
) -> Episode:
    """The episode as it will be stored: checked and masked."""
    text = clean_text(work.task, "task")
    if not text.strip():
        raise InvalidInput("task is empty. Say what was to be done.")
    if work.share and not shared:
        raise InvalidInput("share=True needs a scope to share with. Open it with shared=[...].")
    outcome, result = read_outcome(work.outcome)
    importance = work.importance
    return Episode(
        id=new_id("epi"),
        text=text,
        steps=read_steps(() if work.steps is None else work.steps),
        outcome=outcome,
        result=result,
        agent=optional_name(work.agent, "agent"),
        capability=optional_name(work.capability, "capability"),
        features=clean_labels(work.features, "features"),
        partners=checked_names(work.partners, "partners"),
        lesson=None if work.lesson is None else clean_text(work.lesson, "lesson"),
        importance=None if importance is None else checked_fraction(importance, "importance"),
        shared_with=shared[0] if work.share else None,
        **label_fields(work, scope, now, zone),
    )


def read_steps(given: Iterable[StepLike]) -> tuple[Step, ...]:
    """Checked and masked, like all stored text."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput("steps must be a list of strings, Steps or chat messages.")
    listed = checked_list(given, "steps", "Record the episode in parts.", MAX_STEPS)
    items = [_plain(item) for item in listed]
    steps, size = [], 0
    for step in _steps(items):
        steps.append(_cleaned(step))
        size += len(steps[-1].to_json())
        if size > MAX_EPISODE_CHARS:
            raise InvalidInput(
                f"The steps hold over {MAX_EPISODE_CHARS:,} characters. Shorten the observations."
            )
    return tuple(steps)


def read_for_advice(
    step: StepLike | Iterable[StepLike], earlier: Iterable[StepLike]
) -> tuple[Step, list[Step]]:
    """The step, and the latest ones before it. Those are never stored or shown, so not masked."""
    if isinstance(earlier, str | bytes | Mapping) or not isinstance(earlier, Iterable):
        raise InvalidInput("earlier must be a list of strings, Steps or chat messages.")
    before = checked_list(earlier, "earlier", "Pass only the latest steps.", MAX_STEPS)
    own = step if isinstance(step, list | tuple) else [step]
    # Read together, since a chat's tool result names its call only by an id.
    items = [_plain(item) for item in (*before, *own)]
    steps = _steps(items)
    if any(map(_is_chat_message, items[len(before) :])):
        # A result may answer any of several calls that were made at once.
        known = _steps(items[: len(before)])
        while steps and len(steps) <= len(known) and steps[-1] == known[len(steps) - 1]:
            steps.pop()
    if not steps or not own:
        raise InvalidInput("step has no command or tool call in it.")
    return _cleaned(steps[-1]), [_checked(each) for each in steps[-1 - _EARLIER_STEPS : -1]]


def _checked(step: Step) -> Step:
    if not isinstance(step.action, str) or not isinstance(step.arguments, Mapping | None):
        raise InvalidInput("A step's action must be text, and its arguments a mapping.")
    is_text = isinstance(step.observation, str | None)
    return step if is_text else replace(step, observation=str(step.observation))


def fitted(steps: Sequence[Step]) -> list[Step]:
    """Checked steps, cut to what an episode holds: its middle first, then its longest texts."""
    kept = list(steps)
    if len(kept) > MAX_STEPS:
        half = (MAX_STEPS - 1) // 2
        kept[half:-half] = [Step(f"({len(kept) - 2 * half:,} steps left out)")]
    longest = MAX_TEXT_CHARS
    while longest and sum(len(step.to_json()) for step in kept) > MAX_EPISODE_CHARS:
        longest //= 2
        kept = [_shortened(step, longest) for step in kept]
    return kept


def _shortened(step: Step, longest: int) -> Step:
    def cut(text: str) -> str:
        return text if len(text) <= longest else f"{text[:longest]}…"

    return replace(
        step,
        action=cut(step.action),
        observation=step.observation and cut(step.observation),
        arguments=step.arguments if len(str(step.arguments)) <= longest else None,
    )


def _plain(item: Any) -> Any:
    return item.model_dump() if hasattr(item, "model_dump") else item


def _steps(items: list[Any]) -> list[Step]:
    collector = StepCollector()
    for item in items:
        if _is_chat_message(item):
            collector.read(item)
        else:
            collector.steps.append(_step(item))
    if collector.unread:
        problem = f"The messages hold tool work that cannot be read: {collector.unread[0]:.60}."
        if not collector.steps:
            raise InvalidInput(f"{problem} Give each call as a Step(action, arguments=...).")
        _log.warning("%s It is left out of the steps.", problem)
    return collector.steps


def _is_chat_message(item: object) -> bool:
    return isinstance(item, Mapping) and "action" not in item and bool({"role", "type"} & {*item})


def _step(item: object) -> Step:
    if isinstance(item, Step):
        return item
    if isinstance(item, str):
        return Step(item)
    if isinstance(item, Mapping):
        return Step.from_dict(item)
    raise InvalidInput(f"{item!r:.40} is not a step. Use a string, a Step or a chat message.")


def _cleaned(step: Step) -> Step:
    observation = None if step.observation is None else str(step.observation)
    action, arguments = clean_text(step.action, "A step's action"), step.arguments
    if arguments is not None:
        arguments = clean_data(arguments, "A step's arguments", MAX_TEXT_CHARS)
    # The command is read as it will be stored, so that a stored step is never masked further.
    command = command_of(action, arguments)
    return Step(
        action=action,
        observation=observation and clean_text(observation, "A step's observation", command),
        arguments=arguments,
        agent=optional_name(step.agent, "A step's agent"),
        outcome=read_outcome(step.outcome)[0],
    )
