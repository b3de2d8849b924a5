"""Compares a trace with a procedure: which steps it took, and what else it did."""

from collections.abc import Sequence
from functools import lru_cache

from wellworn.records.skill import SkillStep
from wellworn.skills.markdown import call_text
from wellworn.skills.traces import COMMAND, Call, Trace, noun_of, split_command
from wellworn.skills.wording import SLOT, is_code


def is_required(step: SkillStep) -> bool:
    return not step.optional and step.condition is None


def performs(call: Call, step: SkillStep) -> bool:
    """Whether the call is this step, with any values in its slots."""
    if step.arguments is not None and call.tool != step.action:
        return False
    if call.command is None:
        return step.arguments is not None
    fields = {COMMAND: step.action} if step.arguments is None else step.arguments
    head, words = _fixed(fields.get(call.command, ""))
    is_same = head in ("", call.head.removeprefix(f"{call.tool} "))
    return is_same and (not words or words.issubset(map(noun_of, call.words)))


@lru_cache(maxsize=1 << 12)
def _fixed(command: str) -> tuple[str, frozenset[str]]:
    """A command's head, and its other words without slots, flags and codes."""
    head, words = split_command(SLOT.sub("000", command), frozenset())
    nouns = (noun for noun in map(noun_of, words) if not is_code(noun) and noun[:1].isalpha())
    return "" if "000" in head else head, frozenset(nouns)


def operation(step: SkillStep) -> tuple[str, frozenset[str]]:
    """What a step does, whatever its slots are called."""
    head, words = _fixed(call_text(step))
    return head, words if step.arguments is None else frozenset(
        word for text in step.arguments.values() for word in _fixed(f"_ {text}")[1]
    )


def positions(trace: Trace, steps: Sequence[SkillStep]) -> list[int | None]:
    """Where the trace took each step. No call counts for two, and the most specific goes first."""
    free = [i for i, call in enumerate(trace.calls) if not call.failed]
    found: list[int | None] = [None] * len(steps)
    for index in sorted(range(len(steps)), key=lambda index: -len(operation(steps[index])[1])):
        place = next((i for i in free if performs(trace.calls[i], steps[index])), None)
        if place is not None:
            free.remove(place)
            found[index] = place
    return found


def skipped(trace: Trace, procedure: Sequence[SkillStep]) -> list[SkillStep]:
    required = [step for step in procedure if is_required(step)]
    places = positions(trace, required)
    return [step for step, place in zip(required, places, strict=True) if place is None]


def follows(trace: Trace, procedure: Sequence[SkillStep]) -> bool:
    return not skipped(trace, procedure)


def extras(trace: Trace, procedure: Sequence[SkillStep]) -> list[Call]:
    """The calls that worked and that the procedure does not account for."""
    taken = set(positions(trace, procedure))
    open_ended = [step for step in procedure if step.repeat or not is_required(step)]
    return [
        call
        for index, call in enumerate(trace.calls)
        if index not in taken and not call.failed
        if not any(performs(call, step) for step in open_ended)
    ]
