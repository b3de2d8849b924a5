"""The facts that a skill quotes: those about the tools and things that its steps use.

Recall finds facts by a task's wording, so it misses one about the third step. A skill brings that
along, word for word. It quotes only facts of its own scope, so a shared skill has no customer's.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from wellworn.facts.claim import USER
from wellworn.facts.rules.book import is_rule
from wellworn.learn.lesson_text import is_noise
from wellworn.learn.skills.particulars import identifiers
from wellworn.learn.skills.procedures import without_facts
from wellworn.learn.skills.traces import SLOT, is_code, tokens
from wellworn.records import Fact, Record, Skill
from wellworn.settings import Settings
from wellworn.store import learning, records
from wellworn.store.transaction import Transaction
from wellworn.text.terms import terms

_MOST = 3
_LONGEST = 200
"""A longer fact is not quoted: cutting it could change what it says."""
_NEWEST = 2000


def quote(fact: Record) -> str:
    return " ".join(fact.text.split())


def _holds(record: Record | None) -> bool:
    return isinstance(record, Fact) and record.status == "active" and not record.conflicts


def no_longer_true(tx: Transaction, skill: Skill) -> set[str]:
    """The ids of its facts that have been changed, replaced, disputed, retired or removed."""
    found = records.by_id(tx, skill.facts) if skill.facts else {}
    return {
        id_
        for id_, text in skill.facts.items()
        if not _holds(found.get(id_)) or quote(found[id_]) != text
    }


def as_true_now(tx: Transaction, skill: Skill) -> Skill | None:
    """The skill without such facts. `None` if a model wrote its steps with one of them in view."""
    if not (stale := no_longer_true(tx, skill)):
        return skill
    return None if skill.origin == "model" and not skill.pinned else without_facts(skill, stale)


def erased_quotes(tx: Transaction, versions: Sequence[Skill]) -> set[tuple[str, str]]:
    """The ids and texts that these versions quote, and that no version of the fact has any more."""
    quoted = {pair for version in versions for pair in version.facts.items()}
    facts = records.by_id(tx, {id_ for id_, _ in quoted}).values() if quoted else ()
    return quoted - {(fact.id, quote(old)) for fact in facts for old in records.history(tx, fact)}


@dataclass(frozen=True)
class _Subject:
    """What a skill's fixed words name."""

    things: frozenset[str]
    """The terms of its task, tools and commands."""
    names: frozenset[str]
    """The terms of its proper names and constant arguments."""
    tools: frozenset[str]
    """Words that can only mean one thing, such as `issue_refund` or `./bump.sh`."""

    @classmethod
    def of(cls, skill: Skill) -> "_Subject":
        lines = [skill.description, *(step.action for step in skill.procedure)]
        values: list[str] = []
        for step in skill.procedure:
            for value in (step.arguments or {}).values():
                is_command = " " in value
                (lines if is_command else values).append(value)
        words = [word for line in lines for word in tokens(SLOT.sub(" ", line))]
        proper = [word.text for word in words if word.start and word.text.istitle()]
        return cls(
            things=_terms(word.text for word in words if word.text not in proper),
            names=_terms([*proper, *(SLOT.sub(" ", value) for value in values)]),
            tools=frozenset(w.key for w in words if is_code(w.text) and _has_letters(w.text)),
        )


def _terms(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(term for text in texts for term in terms(text))


def _has_letters(word: str) -> bool:
    return sum(map(str.isalpha, word)) > 2


@dataclass(frozen=True)
class _Candidate:
    fact: Fact

    @cached_property
    def entity(self) -> frozenset[str]:
        return _terms([self.fact.entity])

    @cached_property
    def rest(self) -> frozenset[str]:
        return _terms([self.fact.text]) - self.entity

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(word.key for word in tokens(self.fact.text))

    def bearing(self, subject: _Subject) -> int:
        """How many words tie it to the skill; 0 if it is about something else.

        That a step names Dana does not make all that is known of her part of the task.
        """
        named = subject.things | subject.names
        ties = len(self.rest & named)
        if self.words & subject.tools:
            return ties + 2
        if not self.entity or not self.entity <= named:
            return 0
        return ties + 1 if ties or self.entity <= subject.things else 0


class FactPool:
    """A scope's facts that a skill could quote, as they stood when a sleep began."""

    def __init__(self, tx: Transaction, settings: Settings) -> None:
        found = learning.newest_facts(tx, _NEWEST)
        usable = [fact for fact in found if _is_general(fact, settings)]
        lone = {fact.sources[0] for fact in usable if _needs_a_second_episode(fact)}
        sources = records.kinds(tx, lone) if lone else {}
        self._candidates = [
            _Candidate(fact)
            for fact in usable
            if not (_needs_a_second_episode(fact) and sources.get(fact.sources[0]) == "episode")
        ]

    def bearing_on(self, skill: Skill) -> dict[str, str]:
        """The quotes for a skill by id, the closest first, then those that have helped most."""
        subject = _Subject.of(skill)
        ranked = sorted(
            (
                (ties, (fact.helped + 1) / (fact.used + 2), fact.support, fact.at, fact.id, fact)
                for candidate in self._candidates
                if (fact := candidate.fact).domain in (None, skill.domain)
                if (ties := candidate.bearing(subject))
            ),
            reverse=True,
        )
        return {fact.id: quote(fact) for *_, fact in ranked}

    def for_draft(self, draft: Skill, held: Mapping[str, str], keeps_all: bool) -> dict[str, str]:
        """What a draft should quote. Those that its skill has `held` keep their places.

        A skill that a model wrote `keeps_all`, since its steps may rest on any of them.
        """
        bearing = self.bearing_on(draft)
        chosen = {id_: text for id_, text in held.items() if keeps_all or id_ in bearing}
        for id_, text in bearing.items():
            if len(chosen) < _MOST and text not in chosen.values():
                chosen[id_] = text
        return chosen

    def fingerprint(self, skill: Skill) -> str:
        """Changes when the facts that bear on the skill do. It is of ids, and of no text."""
        bearing = self.bearing_on(skill)
        found = sorted(
            (c.fact.id, c.fact.version) for c in self._candidates if c.fact.id in bearing
        )
        return hashlib.blake2b(repr(found).encode(), digest_size=8).hexdigest() if found else ""


def _is_general(fact: Fact, settings: Settings) -> bool:
    """Rules and lessons have their own ways into a context. What is one case's has none here."""
    if not _holds(fact) or is_rule(fact) or fact.type == "lesson" or is_noise(fact):
        return False
    if fact.entity.lower() == USER or fact.agent or fact.support < settings.min_fact_support:
        return False
    return len(fact.text) <= _LONGEST and not SLOT.search(fact.text) and not identifiers(fact.text)


def _needs_a_second_episode(fact: Fact) -> bool:
    """One episode can show how a thing works. Whatever else it saw may have been so only then."""
    return len(fact.sources) == 1 and fact.support == 1 and fact.type != "affordance"
