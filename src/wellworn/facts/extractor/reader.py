"""Turn one message into claims."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache

from wellworn.facts.claim import USER, Claim
from wellworn.facts.extractor.clauses import Clause, clauses, third_person
from wellworn.facts.extractor.patterns import Patterns, any_of, word_list
from wellworn.facts.extractor.sincerity import asserted_sentences, is_ironic
from wellworn.settings.facts import FactPattern
from wellworn.text.dates import find_dates

MAX_CLAIMS = 50
#: "I moved last month" is news. Any older, and it is weighed as of then, not as of now.
NEWS_LASTS = timedelta(days=60)

_FIELD = re.compile(r"\{(\w+)\}")
_OWN = re.compile(r"\b(?:[Mm]y|[Oo]ur)\b")
_ARTICLE = re.compile(r"^(?:an?|the|their) (?=[a-z\d])|^an? ")
# The rest of the clause takes the statement back: it is conditional, or yet to come.
_RETRACTION = re.compile(
    r"(?:(?! and | but | so )[^,;–—])*?"
    r"(?:¤|\b(?:next|tomorrow|someday|for (?:a|the) (?:day|weekend))\b)"
)
# "I hate spreadsheets today" is a mood.
_FOR_NOW = re.compile(r" (?:so much )?(?:today|tonight|right now|rn|atm|this (?:week|morning))\b")


@dataclass(frozen=True)
class _Subject:
    entity: str
    kinds: tuple[str, ...]  # of the patterns that can be said of it
    first_person: bool = False
    relation: str | None = None  # to the speaker


def read_claims(text: str, speaker: str | None, at: datetime, patterns: Patterns) -> list[Claim]:
    """What the text plainly states, as claims without a source."""
    reading = _Reading(speaker or USER, at, patterns)
    claims: dict[tuple[str, str, bool], Claim] = {}
    for sentence in asserted_sentences(text):
        for claim in reading.claims_in(sentence):
            claims.setdefault((claim.entity, claim.text, claim.is_ending), claim)
    return [claim for claim in claims.values() if not _is_sarcasm(claim, text)][:MAX_CLAIMS]


def _is_sarcasm(claim: Claim, text: str) -> bool:
    """Love of a nuisance, or praise in a message that complains."""
    if claim.attribute != "likes" or claim.negated:
        return False
    return _nuisance().search(claim.value or "") is not None or is_ironic(text)


@cache
def _nuisance() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{any_of('nuisance')})\b|^(?:being|getting) \w+ed\b", re.IGNORECASE)


class _Reading:
    """Goes through a message, remembering whom "she" or a missing subject would mean."""

    def __init__(self, speaker: str, at: datetime, patterns: Patterns) -> None:
        self._speaker, self._at, self._patterns = speaker, at, patterns
        self._others: dict[str, str | None] = {}  # each with their relation

    def claims_in(self, sentence: str) -> Iterator[Claim]:
        earlier, self._others = self._others, {}
        for kin in _relative().finditer(sentence):
            introduction = _Subject(self._speaker, ("mention",), first_person=True)
            yield from self._match(
                introduction, f"'s {sentence[kin.start('relation') :]}", sentence
            )
        stating: _Subject | None = None
        last: _Subject | None = None
        for clause in clauses(sentence, _relative()):
            # "I want to move and work at Acme" states nothing, but "…and now work at Acme" does.
            implied = last if clause.person == "elided now" else stating
            subject = self._subject(clause, implied, self._others or earlier)
            if subject is None:
                continue
            predicate = clause.predicate
            if clause.person.startswith("elided"):
                predicate = third_person(predicate, inflect=subject.first_person)
            claims = list(self._match(subject, predicate, sentence))
            yield from claims
            if not clause.person.startswith(("elided", "you")):
                last = None if predicate.startswith("'s") else subject
                stating = last if claims else None

    def _subject(
        self, clause: Clause, implied: _Subject | None, others: dict[str, str | None]
    ) -> _Subject | None:
        match clause.person:
            case "i":
                return _Subject(self._speaker, ("anyone", "speaker"), first_person=True)
            case "we":
                return _Subject(self._speaker, ("team", "anyone"), first_person=True)
            case "you":
                return _Subject(self._speaker, ("assistant",), first_person=True)
            case "name" if clause.name:
                kinds = ("relative" if clause.relation else "named", "anyone")
                return _Subject(clause.name, kinds, relation=clause.relation)
            case "relative" if clause.relation not in word_list("acquaintance"):
                entity = f"{self._speaker}'s {clause.relation}"
                return _Subject(entity, ("relative", "anyone"), relation=clause.relation)
            case "pronoun" if len(others) == 1:
                ((entity, relation),) = others.items()
                return _Subject(entity, ("relative", "anyone"), relation=relation)
            case "elided" | "elided now":
                return implied
        return None

    def _match(self, subject: _Subject, predicate: str, sentence: str) -> Iterator[Claim]:
        """The claims of the first phrasing that fits, for each attribute."""
        settled: set[tuple[str, bool]] = set()
        for kind in subject.kinds:
            for phrasing in self._patterns.opening_with(kind, predicate):
                pattern = phrasing.pattern
                if (pattern.attribute, pattern.negated) in settled:
                    continue
                for fields, rest in phrasing.read(predicate):
                    if not _is_taken_back(pattern, rest) and not _is_excluded(pattern, fields):
                        settled.add((pattern.attribute, pattern.negated))
                        claim = self._claim(pattern, subject, fields)
                        self._note(claim, pattern, subject)
                        yield _dated(claim, sentence) if claim.change else claim

    def _note(self, claim: Claim, pattern: FactPattern, subject: _Subject) -> None:
        if pattern.type == "relation" and claim.value and claim.value[0].isupper():
            self._others[claim.value] = claim.attribute if claim.entity == self._speaker else None
        elif not subject.first_person:
            self._others.setdefault(subject.entity, subject.relation)

    def _claim(self, pattern: FactPattern, subject: _Subject, fields: dict[str, str]) -> Claim:
        own = "their" if subject.first_person else f"{_in_prose(self._speaker)}'s"
        fields = {name: _OWN.sub(lambda _: own, text) for name, text in fields.items()}
        names = fields | {"subject": subject.entity, "speaker": self._speaker}
        prose = fields | {"subject": _in_prose(subject.entity), "speaker": _in_prose(self._speaker)}
        if subject.relation and "'s " not in subject.entity:
            prose["subject"] = f"{prose['speaker']}'s {subject.relation} {subject.entity}"
        text = _fill(pattern.text, prose).replace(" 's ", "'s ").replace(" can not ", " cannot ")
        return Claim(
            text=text[0].upper() + text[1:],
            entity=_fill(pattern.entity, names),
            at=self._at,
            attribute=_fill(pattern.attribute, names).lower(),
            value=_ARTICLE.sub("", _fill(pattern.value, names)) or None,
            exclusive=pattern.exclusive,
            negated=pattern.negated,
            change=pattern.change,
            relation=subject.relation if pattern.entity == "{subject}" else None,
            type=pattern.type,
            confidence=pattern.confidence,
        )


@cache
def _relative() -> re.Pattern[str]:
    kin = f"{any_of('kin')}|{any_of('only_relative')}"
    return re.compile(
        rf"\b(?:[Mm]y|[Oo]ur) (?:(?:{any_of('kin_adjective')}) )?(?P<relation>{kin})(?![\w-])"
    )


def _is_taken_back(pattern: FactPattern, rest: str) -> bool:
    if pattern.subject == "mention":  # "My wife Bea says so" has a wife, whatever she says.
        return False
    return bool(_RETRACTION.match(rest) or (pattern.type == "preference" and _FOR_NOW.match(rest)))


def _is_excluded(pattern: FactPattern, fields: dict[str, str]) -> bool:
    value = fields.get("value", "").lower()
    refused = word_list(pattern.unless) if pattern.unless else frozenset()
    return not refused.isdisjoint([value, *value.split()])


def _in_prose(entity: str) -> str:
    return f"the {entity}" if entity == USER or entity.startswith(f"{USER}'s ") else entity


def _fill(template: str, fields: dict[str, str]) -> str:
    return " ".join(_FIELD.sub(lambda field: fields[field[1]], template).split())


def _dated(claim: Claim, sentence: str) -> Claim:
    """Date a change by the sentence, if it names exactly one time in the past."""
    mentions = find_dates(sentence, claim.at)
    if len(mentions) != 1 or mentions[0].first >= claim.at.date():
        return claim

    def midnight(day: date) -> datetime:
        return datetime.combine(day, time(), claim.at.tzinfo)

    last = midnight(min(mentions[0].last, claim.at.date()))
    return replace(claim, since=midnight(mentions[0].first), at=min(claim.at, last + NEWS_LASTS))
