"""Whether a skill is for a task, and with which values in its slots.

A task matches by its exact wording, by the same terms, or by meaning. A slot whose value is
doubtful is left open.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from wellworn.learn.skills.procedures import as_action, call_text, filled, is_required
from wellworn.learn.skills.traces import (
    MAX_TASK_CHARS,
    SLOT,
    Token,
    atoms,
    cue_terms,
    is_filler_word,
    is_serial,
    shape_of,
    tokens,
)
from wellworn.records import Shape, Skill, SkillStep

_ESSENTIAL = 0.9
SHORT_WORDING = 6
_CLOSE_TERMS = 0.55
_FAIR_TERMS = 0.3
_CLOSE_MEANING = 0.55
_SYNONYMOUS = 0.55
_RELATED = 0.4
_CHATTY = re.compile(r"[.!?]\s|\bI\b")
"""Several sentences, or the first person: a person's own words, and no template."""

# Small words that turn a task into another one, and that terms and embedders overlook.
_PAIRS = {"on": "off", "up": "down", "in": "out", "before": "after", "with": "without"}
_OPPOSITES = _PAIRS | {other: one for one, other in _PAIRS.items()}

# Embedders put `publish` no nearer to `release` than `download`, so the commonest verbs are listed.
_SYNONYMS = (
    "release publish ship",
    "deploy ship rollout",
    "create make add open new",
    "delete remove drop",
    "cancel abort",
    "refund reimburse repay",
    "restart reboot bounce",
    "update upgrade bump",
    "find locate lookup",
    "fix repair mend",
    "book reserve",
    "enable activate",
    "disable deactivate",
    "revert rollback undo",
)

_STANCES = {
    "forbids": re.compile(r"^(?:please )?(?:don['’]?t|do not|never)\b(?! forget)"),
    "limits": re.compile(r"\b(?:except|excluding|but not|apart from|other than)\b"),
    "asks": re.compile(
        r"^(?:what|where|when|who|why|which|is|was|did|has)\b"
        r"(?!.*\b(?:steps?|procedure|process|way|should|(?:do|can) (?:i|we))\b)"
    ),
}

Similarity = Callable[[str, str], float]
"""The cosine of two phrases."""

_LONGEST_VALUE = 120
_PROPER_NAME = re.compile(r"(?<=[a-z,:] )[A-Z][a-z]+(?: [A-Z][a-z]+){0,3}\b")


class TaskMatch(NamedTuple):
    score: float
    values: dict[str, str]
    exact: bool = False


@dataclass(frozen=True)
class TaskWording:
    """A task's text, its cue terms, and the words that negate, limit or reverse it."""

    text: str
    terms: frozenset[str]
    polarity: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "TaskWording":
        text = " ".join(text[:MAX_TASK_CHARS].split())
        return cls(text, frozenset(cue_terms(text)), _polarity_of(text))


@dataclass(frozen=True)
class SkillTrigger:
    """A skill, with what matching needs worked out once."""

    skill: Skill

    @cached_property
    def wordings(self) -> dict[str, list[str]]:
        """The cue terms of each task pattern or, without any, of the name and description."""
        texts = self.skill.patterns or (self.skill.name.replace("-", " "), self.skill.description)
        return {text: own for text in texts if (own := cue_terms(text))}

    @cached_property
    def is_freely_worded(self) -> bool:
        """Whether it was learned from long requests, each in its own words."""
        long = [text for text, own in self.wordings.items() if len(own) > SHORT_WORDING]
        return 2 * len(long) > len(self.skill.patterns) > 1

    @cached_property
    def is_routine(self) -> bool:
        """Whether its tasks are short commands that differ in their values: `refund order <id>`."""
        commands = [
            text
            for text, own in self.wordings.items()
            if len(own) <= SHORT_WORDING and SLOT.search(text) and not _CHATTY.search(text)
        ]
        return 2 * len(commands) > len(self.wordings)

    @cached_property
    def known(self) -> frozenset[str]:
        """Every term that its tasks are known to use."""
        return frozenset(self.skill.cues).union(*self.wordings.values())

    @cached_property
    def _essential(self) -> frozenset[str]:
        """The terms that every task had and that the steps spell out, such as `staging`."""
        spelled = (word for step in self.skill.procedure for word in tokens(call_text(step)))
        parts = (part for word in spelled for part in word.text.split("_") if part.isalpha())
        in_steps = {term for part in parts for term in cue_terms(part)}
        return frozenset(t for t in in_steps if self.skill.cues.get(t, 0) >= _ESSENTIAL)

    def exact(self, task: TaskWording) -> TaskMatch | None:
        """A match if the task fits a pattern word for word. More fixed text scores higher."""
        if self._is_contrary(task):
            return None
        fits = (
            (len(SLOT.sub("", pattern)), _exact_values(self.skill, pattern, task.text))
            for pattern, own in self.wordings.items()
            if task.terms.issuperset(own) or not pattern.isascii()
        )
        matches = [
            TaskMatch(0.9 + 0.1 * min(1, fixed / len(task.text)), values, exact=True)
            for fixed, values in fits
            if values is not None
        ]
        return max(matches, key=lambda match: match.score, default=None)

    def relaxed(
        self, task: TaskWording, cosine: float | None = None, similarity: Similarity | None = None
    ) -> TaskMatch | None:
        """A match by shared terms or, with an embedder, by the `cosine` of task and skill."""
        is_close = cosine is not None and cosine >= _CLOSE_MEANING
        if not self.wordings or not (is_close or task.terms & self.known):
            return None
        if self._is_contrary(task):
            return None
        values = guess_values(self.skill, task.text)
        asked = task.terms.difference(*map(cue_terms, values.values()))
        wording = max(self.wordings, key=lambda text: _cosine(asked, self.wordings[text]))
        overlap = max(_cosine(asked, self.wordings[wording]), self._typicality(asked))
        missing = self._missing(asked, wording)
        if missing and not (is_close and self.is_freely_worded):
            unknown = asked - self.known
            if not (
                is_close
                and similarity
                and _is_paraphrase(task, unknown, wording, missing, similarity)
            ):
                return None
        elif self._is_qualified(task, wording) or (
            not is_close
            and overlap < (_FAIR_TERMS if len(asked & self.known) > 1 else _CLOSE_TERMS)
        ):
            return None
        score = overlap if cosine is None else (overlap + max(cosine, 0)) / 2
        return TaskMatch(0.9 * score, values)

    def by_synonym(self, task: TaskWording) -> TaskMatch | None:
        """A routine's task with another word for the same act, and every slot filled."""
        skill = self.skill
        if not self.is_routine or self._is_contrary(task):
            return None
        values = guess_values(skill, task.text)
        asked = task.terms.difference(*map(cue_terms, values.values()))
        if len(values) < sum(slot.source == "task" for slot in skill.slots):
            return None
        # A word may also name the value's kind, as in `publish version 1.6.0`.
        new = asked - self.known - set(cue_terms(" ".join(slot.name for slot in skill.slots)))
        groups = (frozenset(cue_terms(group)) for group in _SYNONYMS)
        group = next((g for g in groups if new and new <= g and g & self.known), frozenset())
        is_complete = group and self._essential <= asked | group
        return TaskMatch(_RELATED, values) if is_complete else None

    def by_result(self, task: TaskWording, similarity: Similarity | None) -> TaskMatch | None:
        """A task named for what the last steps do: `publish 1.6.0` for `cut release 1.5.0`.

        Meaning alone cannot tell that from `download 1.6.0`, so a step has to use the word.
        """
        skill = self.skill
        if not self.is_routine or not skill.patterns or self._is_contrary(task):
            return None
        if task.terms.isdisjoint(frozenset[str]().union(*self._write_terms)):
            return None
        values = guess_values(skill, task.text)
        asked = task.terms.difference(*map(cue_terms, values.values())) - self.known
        if not asked or len(values) < sum(slot.source == "task" for slot in skill.slots):
            return None
        naming = [asked <= own for own in self._write_terms]
        if not any(naming[-max(1, len(naming) // 2) :]):
            return None
        if similarity is None:
            return TaskMatch(_RELATED, values) if naming[-1] else None
        own_words = SLOT.sub(" ", skill.patterns[0]).split()[:SHORT_WORDING]
        said = _words(task.text, asked)
        is_related = any(similarity(said, word) >= _RELATED for word in own_words)
        return TaskMatch(_RELATED, values) if is_related else None

    @cached_property
    def _write_terms(self) -> list[frozenset[str]]:
        """The terms in the name of each required step that changes something."""
        steps = (step for step in self.skill.procedure if is_required(step))
        actions = (action for step in steps if (action := as_action(step)).effect == "run")
        names = (SLOT.sub(" ", action.line or action.name) for action in actions)
        return [frozenset(cue_terms(" ".join(atoms(name)))) for name in names]

    @cached_property
    def _polarity(self) -> frozenset[str]:
        return frozenset().union(*map(_polarity_of, self.wordings))

    def _is_contrary(self, task: TaskWording) -> bool:
        """Whether the task forbids, limits, reverses or only asks about what this skill does."""
        new = task.polarity - self._polarity
        return bool(new & _STANCES.keys()) or any(
            _OPPOSITES.get(word) in self._polarity - task.polarity for word in new
        )

    def _is_qualified(self, task: TaskWording, wording: str) -> bool:
        """Whether it fits but for a word more in a one-word slot: `a paid plan` is not `a plan`."""
        values = between(wording, task.text) if self.skill.patterns else None
        return any(
            len(own := cue_terms(value)) == 2 == len(value.split()) and own[0] not in self.known
            for value in values or ()
        )

    def _typicality(self, asked: frozenset[str]) -> float:
        """The cosine of these terms and the mean of the skill's tasks."""
        cues = self.skill.cues
        length = math.hypot(*cues.values()) * math.sqrt(len(asked))
        return sum(cues.get(term, 0) for term in asked) / length if length else 0.0

    def _missing(self, asked: frozenset[str], wording: str) -> frozenset[str]:
        """The terms without which this is another task: `cancel order 7` is not a refund."""
        if not self.skill.patterns:
            is_described = len(asked & self.known) >= min(3, max(2, 0.6 * len(asked)))
            return frozenset() if is_described else frozenset(cue_terms(self.skill.name)) - asked
        own = self.wordings[wording]
        verb = own[0]
        is_defining = len(own) <= SHORT_WORDING and self.skill.cues.get(verb, 0) >= 1 / 3
        needed = self._essential if asked - self.known else frozenset()
        return needed.union([verb] if is_defining else []) - asked


def _cosine(asked: frozenset[str], own: list[str]) -> float:
    return len(asked.intersection(own)) / math.sqrt(len(asked) * len(own)) if asked else 0.0


def _is_paraphrase(
    task: TaskWording,
    unknown: frozenset[str],
    wording: str,
    missing: frozenset[str],
    similarity: Similarity,
) -> bool:
    """Whether the task's own words stand for the missing ones.

    One word in place of another never does: embedders put `lock` next to `unlock`.
    """
    if len(unknown) < 2:
        return False
    return similarity(_words(task.text, unknown), _words(wording, missing)) >= _SYNONYMOUS


def _words(text: str, wanted: frozenset[str]) -> str:
    return " ".join(word.text for word in tokens(text) if wanted.intersection(cue_terms(word.text)))


def _polarity_of(text: str) -> frozenset[str]:
    lowered = text.lower()
    stances = (name for name, pattern in _STANCES.items() if pattern.search(lowered))
    return frozenset(stances).union(_OPPOSITES.keys() & re.findall(r"[a-z]+", lowered))


# Filling slots from the words of a task


def _exact_values(skill: Skill, pattern: str, task: str) -> dict[str, str] | None:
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


def guess_values(skill: Skill, task: str) -> dict[str, str]:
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
    return is_filler_word(word.text) or (bool(own) and all(term in skill.cues for term in own))


def _is_identifier(word: Token, task: str) -> bool:
    is_version = re.fullmatch(r"v?\d+(?:\.\d+)+\S*", word.text) is not None
    return (is_serial(word.text) or is_version) and not task[: word.start].endswith(("$", "€", "£"))


def with_slot_values(skill: Skill, values: dict[str, str]) -> Skill:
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
