"""Fills a skill's slots from the words of a task. A doubtful slot is left open."""

import re
from dataclasses import replace
from itertools import pairwise

from wellworn.learn.skills.markdown import filled
from wellworn.learn.skills.wording import (
    SLOT,
    Token,
    cue_terms,
    is_filler,
    is_serial,
    shape_of,
    tokens,
)
from wellworn.records.skill import Shape, Skill, SkillStep

_LONGEST_VALUE = 120
_PROPER_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][a-z]+(?: [A-Z][a-z]+){0,3}\b")


def fit(skill: Skill, pattern: str, task: str) -> dict[str, str] | None:
    """The slots' values if the task is worded just as `pattern` is."""
    parts = SLOT.split(pattern)
    values = between(pattern, task)
    if values is None:
        return None
    shapes = {slot.name: slot.shape for slot in skill.slots if slot.source == "task"}
    pairs = list(zip(parts[1::2], values, strict=True))
    if not all(_has_shape(value, shapes.get(name, "word")) for name, value in pairs):
        return None
    return {name: value for name, value in pairs if name in shapes}


def between(pattern: str, task: str) -> list[str] | None:
    """What the task has in the places of the pattern's slots, whatever its shape."""
    return _between(SLOT.split(pattern)[::2], task.rstrip(".!? "))


def _between(literals: list[str], task: str) -> list[str] | None:
    """What stands between the fixed parts, if the task has them all in order and nothing else."""
    lowered = task.lower()
    first, *rest = (literal.lower() for literal in literals)
    if len(lowered) != len(task) or not lowered.startswith(first):
        return None
    values, position = [], len(first)
    for index, literal in enumerate(rest, 1):
        earliest = len(task) - len(literal) if index == len(rest) else 0
        start = lowered.find(literal, max(earliest, position + 1))
        if start < 0:
            return None
        values.append(task[position:start])
        position = start + len(literal)
    return values if position == len(task) else None


def _has_shape(value: str, shape: Shape) -> bool:
    if len(value) > _LONGEST_VALUE:
        return False
    if shape == "word":
        return " " not in value or value.istitle()
    return shape in ("text", shape_of(value))


def guess(skill: Skill, task: str) -> dict[str, str]:
    """Values for a task in other words: by the word before each, or else by its looks."""
    words = tokens(task)
    shapes = {slot.name: slot.shape for slot in skill.slots if slot.source == "task"}
    values: dict[str, str] = {}
    for name, shape in shapes.items():
        labels = _labels(skill, name)
        after = {
            word.text
            for index, (label, word) in enumerate(pairwise(words), 2)
            if label.key in labels and _could_be(word, words[index : index + 1], shape, skill)
        }
        if len(after) == 1 and after.isdisjoint(values.values()):
            values[name] = after.pop()
    for shape in ("email", "id"):
        unbound = [name for name in shapes if shapes[name] == shape and name not in values]
        spare = {w.text for w in words if _is_identifier(w, task) and shape_of(w.text) == shape}
        if len(unbound) == 1 and len(spare := spare.difference(values.values())) == 1:
            values[unbound[0]] = spare.pop()
    names = _PROPER_NAME.findall(task)
    if shapes.get("name") and "name" not in values and len(names) == 1:
        values["name"] = names[0]
    return values


def _labels(skill: Skill, name: str) -> set[str]:
    """The words that stand just before the slot in the skill's patterns."""
    parts = (pattern.partition(f"<{name}>") for pattern in skill.patterns)
    return {word.key for before, slot, _ in parts if slot for word in tokens(before)[-1:]}


def _could_be(word: Token, following: list[Token], shape: Shape, skill: Skill) -> bool:
    if shape in ("id", "email"):
        return shape_of(word.text) == shape
    stands_alone = word.quoted or all(_is_expected(other, skill) for other in following)
    return stands_alone and not _is_expected(word, skill)


def _is_expected(word: Token, skill: Skill) -> bool:
    own = cue_terms(word.text)
    return is_filler(word.text) or (bool(own) and all(term in skill.cues for term in own))


def _is_identifier(word: Token, task: str) -> bool:
    is_version = re.fullmatch(r"v?\d+(?:\.\d+)+\S*", word.text) is not None
    return (is_serial(word.text) or is_version) and not task[: word.start].endswith(("$", "€", "£"))


def bound(skill: Skill, values: dict[str, str]) -> Skill:
    """A copy that shows `values` in place of their slots."""
    if not values:
        return skill
    return replace(
        skill,
        text=filled(skill.text, values),
        procedure=tuple(_bound_step(step, values) for step in skill.procedure),
        pitfalls=tuple(filled(pitfall, values) for pitfall in skill.pitfalls),
        preconditions=tuple(filled(need, values) for need in skill.preconditions),
        bindings=values,
    )


def _bound_step(step: SkillStep, values: dict[str, str]) -> SkillStep:
    arguments = step.arguments and {k: filled(text, values) for k, text in step.arguments.items()}
    return replace(step, action=filled(step.action, values), arguments=arguments)
