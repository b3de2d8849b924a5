"""The facts that a skill quotes: those about the tools and things that its steps use.

Recall finds facts by a task's wording, so it misses one about the third step. A skill brings that
along, word for word. It quotes only facts of its own scope, so a shared skill has no customer's.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from wellworn.facts.claim import USER
from wellworn.facts.rules.book import is_rule
from wellworn.learn.lesson_text import is_noise
from wellworn.learn.skills.particulars import identifiers
from wellworn.learn.skills.procedures import without_facts
from wellworn.learn.skills.traces import SLOT, is_code, is_filler_word, tokens
from wellworn.learn.steps import COMMAND_ARGUMENTS
from wellworn.records import Fact, Record, Skill
from wellworn.settings import Settings
from wellworn.store import learning, records
from wellworn.store.transaction import Transaction
from wellworn.text.entities import is_common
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


@dataclass
class _Subject:
    """What a skill's fixed words name."""

    calls: set[str] = field(default_factory=set)
    """What can only mean one of its steps, such as `issue_refund`, `bump.sh` or `make test`."""
    things: set[str] = field(default_factory=set)
    """The terms of its task, and of what its commands act on."""
    hints: set[str] = field(default_factory=set)
    """Terms that have other uses too: the `tag` of `git tag`, an option, a person's name."""

    @classmethod
    def of(cls, skill: Skill) -> "_Subject":
        subject = cls()
        for step in skill.procedure:
            arguments = step.arguments or {}
            commands = [arguments[name] for name in COMMAND_ARGUMENTS if name in arguments]
            if step.arguments is None or commands:
                subject._add_command(commands[0] if commands else step.action)
            else:
                subject.calls.update(filter(is_code, _words(step.action)))
                constants = SLOT.sub(" ", " ".join(arguments.values()))
                subject.hints.update(terms(f"{step.action} {constants}"))
        verb, _, rest = SLOT.sub("*", skill.description).partition(" ")
        # The verb is a thing only if the steps use it too: "refund", but not "cut" a release.
        subject.things.update(subject.hints.intersection(terms(verb)))
        subject.hints.update(terms(verb))
        subject._add_objects(rest.split())
        return subject

    def _add_command(self, command: str) -> None:
        words = SLOT.sub("*", command).split()
        head = _words(" ".join(words[:2]))
        self.calls.update(word for word in _words(" ".join(words)) if _is_file_or_tool(word))
        if len(head) == 2 and not is_filler_word(head[1]):
            self.calls.add(" ".join(head))
        if head and not is_common(head[0]) and not is_filler_word(head[0]):
            self.calls.add(head[0])
        self.hints.update(terms(" ".join(head)))
        self._add_objects(words[2:])

    def _add_objects(self, words: Sequence[str]) -> None:
        for word in words:
            is_hint = word.startswith("-") or word.istitle()
            (self.hints if is_hint else self.things).update(terms(word))


def _words(text: str) -> list[str]:
    """In lower case, and a script without its `./`."""
    return [word.key.removeprefix("./") for word in tokens(text.replace("`", " "))]


def _is_file_or_tool(word: str) -> bool:
    return is_code(word) and sum(map(str.isalpha, word)) > 2


@dataclass(frozen=True)
class _Candidate:
    fact: Fact

    @cached_property
    def entity(self) -> frozenset[str]:
        return frozenset(terms(self.fact.entity))

    @cached_property
    def rest(self) -> frozenset[str]:
        return frozenset(terms(self.fact.text)) - self.entity

    @cached_property
    def phrases(self) -> frozenset[str]:
        words = _words(self.fact.text)
        return frozenset([*words, *map(" ".join, pairwise(words))])

    def bearing(self, subject: _Subject) -> int:
        """How closely it is tied to the skill; 0 if it is about something else.

        A hint needs a second tie: that a step names Dana does not bring in all about her.
        """
        named = subject.things | subject.hints
        ties, calls = len(self.rest & named), self.phrases & subject.calls
        if any(not call.isalpha() for call in calls):
            return ties + 3
        if self.entity and self.entity <= subject.things:
            return ties + 2
        is_hinted = bool(self.entity) and self.entity <= named
        return ties + 1 if calls or (is_hinted and ties) else 0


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
