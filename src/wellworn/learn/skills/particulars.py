"""Finds the values that belong to one customer or one case, which no skill may hold."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

from wellworn.learn.skills.slots import is_peculiar
from wellworn.learn.skills.traces import (
    ANY_VALUE,
    SLOT,
    Trace,
    atoms,
    cue_terms,
    find_value,
    is_filler_word,
    replace_spans,
    tokens,
)
from wellworn.records import Skill, SkillStep, Slot

_LEAST_UNRELATED = 3
"""A value is nobody's own once this many episodes that share no id have it."""
_LONGEST_VALUE = 100
_JSON_VALUE = re.compile(r"""["']: ?["']([^"'\n]{1,100})["']""")

# Not the `user@host` of a URL, a remote path or ssh.
_EMAIL = re.compile(r"(?<![\w.+/:-])(?<!ssh )([\w.+-]+)@(?:[\w-]+\.)+[A-Za-z]{2,}(?![\w-]|[.:]\S)")
# The mailboxes of RFC 2142, and others that belong to a role.
_ROLE = re.compile(
    r"info|marketing|sales|support|abuse|noc|security|\w+master|no-?reply|git|admin|billing|help"
    r"|(?:dev)?ops|on-?call|team",
    re.IGNORECASE,
)
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", re.IGNORECASE)
_PHONE = re.compile(r"\+\d{1,3}(?:[ -]?\d{2,4}){3,4}\b|\b\d{3}\)?[ -]\d{3}-\d{4}\b")
_LABELLED = re.compile(
    r"(?<![a-z])(?:id|order|invoice|ticket|account|customer|client|user|member|patient|booking"
    r"|reservation|payment|transaction|shipment|claim|case|card|zip)"
    r"(?: (?:number|no\.?|code))?[ :=#\"'-]{1,4}(?P<id>[\w-]{0,40}\d{4}[\w-]{0,40})",
    re.IGNORECASE,
)
_LONG_NUMBER = re.compile(r"(?<![\w./=-])#?[A-Z]{0,4}-?(\d{7,30})\b")
_DATE = re.compile(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d")


def identifiers(text: str) -> list[str]:
    """The kinds of identifier that a text shows by their form alone.

    A short number is one only where it is called one: `order 1182`, but not `port 8080`.
    """
    text = SLOT.sub("*", text)
    found = {
        "an email address": any(not _ROLE.fullmatch(box) for box in _EMAIL.findall(text)),
        "a phone number": _PHONE.search(text),
        "the id of one record": _UUID.search(text)
        or _LABELLED.search(text)
        or any(map(_is_arbitrary, _LONG_NUMBER.findall(text))),
    }
    return [kind for kind, is_there in found.items() if is_there]


def _is_arbitrary(digits: str) -> bool:
    """Limits and sizes are round, in base ten or two."""
    number = int(digits)
    is_round = number % 1000 == 0 or number % 1024 in (0, 1023)
    return not is_round and not _DATE.fullmatch(digits)


class Particulars:
    """The names, places and the like in episodes that act on somebody's records.

    These do not look like ids, and they recur when one customer comes back. So a value counts as
    general only if unrelated episodes have it too.
    """

    def __init__(self, traces: Sequence[Trace]) -> None:
        own = (trace for trace in traces if not trace.is_shared)
        self._ids = {trace: _ids(trace) for trace in own}
        self._least = min(_LEAST_UNRELATED, sum(trace.succeeded for trace in traces))
        passed = {trace: _arguments(trace) for trace in self._ids}
        personal = [trace for trace, ids in self._ids.items() if ids]
        told = {value for t in personal for value in passed[t] if _was_told(t, value)}
        self._passed = {v for v in told if self._is_rare(t for t in passed if v in passed[t])}
        self._shown = {
            value
            for trace in personal
            for call in trace.calls
            for value in _JSON_VALUE.findall(call.observation)
        }

    def in_text(self, text: str) -> list[str]:
        """The values that were passed to a tool, and the proper names that a tool showed."""
        text = SLOT.sub("*", text)
        names = (v for v in self._shown if v.istitle() and v in text and not is_filler_word(v))
        passed = (v for v in self._passed if not is_filler_word(v))
        return [v for v in (*passed, *filter(self._is_rarely_seen, names)) if find_value(v, text)]

    def in_step(self, step: SkillStep) -> list[str]:
        values = [*(step.arguments or {}).values()]
        found = [value for value in values if value.lower() in self._passed]
        return [*found, step.condition or ""] if self._is_own_word(step.condition) else found

    def removed_from(self, skill: Skill) -> Skill:
        """An aligned draft with a slot for each. Its `text` is still to be written."""
        slots = list(skill.slots)
        steps = tuple(self._general(step, slots) for step in skill.procedure)
        stated = {v for text in skill.patterns for v in self.in_text(text) if v in self._passed}
        patterns = tuple(dict.fromkeys(_masked(text, stated) for text in skill.patterns))
        gone = {*cue_terms(" ".join(stated))} - {*cue_terms(" ".join(patterns))}
        name = "-".join(w for w in skill.name.split("-") if gone.isdisjoint(cue_terms(w)))
        return replace(
            skill,
            name=skill.name if skill.sources else name or "task",
            description=_masked(skill.description, stated),
            patterns=patterns,
            cues={term: share for term, share in skill.cues.items() if term not in gone},
            procedure=steps,
            slots=tuple(slots),
            preconditions=tuple(text for text in skill.preconditions if not self._quotes(text)),
            pitfalls=tuple(_masked(text, self.in_text(text)) for text in skill.pitfalls),
        )

    def _general(self, step: SkillStep, slots: list[Slot]) -> SkillStep:
        if self._is_own_word(step.condition):
            step = replace(step, condition=None, optional=True)
        for argument, value in (step.arguments or {}).items():
            if value.lower() in self._passed:
                slots.append(Slot(_free_name(argument, slots), "choice"))
                arguments = {**(step.arguments or {}), argument: f"<{slots[-1].name}>"}
                step = replace(step, arguments=arguments)
        return step

    def _quotes(self, text: str) -> bool:
        return any(self._is_own_word(word.key) for word in tokens(text) if word.quoted)

    def _is_own_word(self, word: str | None) -> bool:
        if not word:
            return False
        values = (*self._shown, *self._passed)
        return any(word in atoms(value) for value in values) and self._is_rarely_seen(word)

    def _is_rarely_seen(self, value: str) -> bool:
        return self._is_rare(trace for trace in self._ids if _was_told(trace, value))

    def _is_rare(self, holders: Iterable[Trace]) -> bool:
        seen: set[str] = set()
        unrelated = 0
        for trace in holders:
            unrelated += seen.isdisjoint(self._ids[trace])
            seen |= self._ids[trace]
        return unrelated < self._least


def _arguments(trace: Trace) -> set[str]:
    return {
        value.lower()
        for call in trace.calls
        for name, value in call.fields.items()
        if name != call.command and 1 < len(value) <= _LONGEST_VALUE
    }


def _ids(trace: Trace) -> set[str]:
    """The ids that it was given and passed to a tool. A file's path is nobody's."""
    words = {word.key for value in _arguments(trace) for word in tokens(value)}
    return {word for word in words if "/" not in word and is_peculiar(word, trace)}


def _was_told(trace: Trace, value: str) -> bool:
    return any(
        find_value(value, text) for text in (trace.task, *(c.observation for c in trace.calls))
    )


def _masked(text: str, values: Collection[str]) -> str:
    for value in sorted(values, key=lambda value: (-len(value), value)):
        # Slots are blanked, so that no value is found in a slot's name.
        while span := find_value(value, SLOT.sub(lambda slot: "\0" * len(slot[0]), text)):
            text = replace_spans(text, {span: ANY_VALUE})
    return text


def _free_name(argument: str, slots: Sequence[Slot]) -> str:
    name = re.sub(r"\W+", "_", argument).strip("_0123456789")[:32] or "item"
    options = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(option for option in options if all(option != slot.name for slot in slots))
