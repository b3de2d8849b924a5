"""Turns one message into claims.

Each sentence is split into subjects and what is said of them. Whoever the subject is, the predicate
comes out in the third person, without contractions or adverbs: "I really don't like it" gives "does
not like it". One pattern then covers every person.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Literal

from wellworn.facts.claim import USER, Claim
from wellworn.facts.extractor.patterns import Patterns, any_of, word_list
from wellworn.facts.extractor.sincerity import asserted_sentences, is_ironic
from wellworn.settings import FactPattern
from wellworn.text.dates import find_dates
from wellworn.text.entities import CAPITALISED, is_common

Person = Literal["i", "we", "name", "pronoun", "relative", "elided", "elided now", "you"]

_OPENING = re.compile(
    r"""(?:^|[,;(]\ ?|\ ?[–—]\ ?|\ -+\ |\.\.\.\ ?
          |\ (?=(?:and|but|so|because|since|although|though|now\ that|as)\ ))
    (?P<lead>(?:(?:and|but|so|because|since|although|though|as|well|oh|ok|okay|yes|yeah|yep|no|hi
      |hey|hello|actually|also|anyway|plus|then|now\ that|now|btw|by\ the\ way|fyi|ps|honestly
      |personally|sadly|unfortunately|luckily|currently|recently|lately|nowadays|these\ days|today
      |yesterday|finally|correction|update|reminder|important|(?:good|big)\ news|guess\ what
      |quick\ (?:update|note)|heads\ up|just\ fyi|for\ (?:context|reference)|thanks|sure|sorry
      |for\ the\ record|just\ so\ you\ know|(?:it\ )?turns\ out|from\ now\ on|going\ forward
      |i\ (?:want|need|would\ like)\ you\ to
      |in\ (?:the\ )?future|please|(?:remember|note|keep\ in\ mind|do\ not\ forget)(?:\ that)?
      |(?:last|this)\ (?:week|weekend|month|year|spring|summer|autumn|fall|winter)|in\ \d{4}
      |(?:a\ few|\w+)\ (?:days?|weeks?|months?|years?)\ ago)[,:]?\ ){0,5})""",
    re.VERBOSE | re.IGNORECASE,
)
_STANDING = re.compile(r"from now on|going forward|in (?:the )?future", re.IGNORECASE)
_STANDING_BY_ITSELF = ("always ", "never ", "call me ", "stop ")
_DIARY_STYLE = re.compile(
    r"(?:just|recently|finally) (?:moved|started|adopted|quit|turned|got|bought|joined) "
    r"|(?:moved|relocated) (?:back )?to |started (?:a new job|working|at) "
    r"|(?:(?:just|finally) )?(?:sold|gave up|gave away|quit my|had to put|broke up with) ",
    re.IGNORECASE,
)
_ROLE = re.compile(r"(?:speaking )?(?:as|being) (?P<role>[^,]{1,60}), (?=I )", re.IGNORECASE)
_NAME = rf"(?:(?:Dr|Mr|Mrs|Ms)\.? )?{CAPITALISED}(?: {CAPITALISED}){{0,2}}"
_NAMED = re.compile(rf"{_NAME}(?= |'s )")
_COUPLE = re.compile(rf"({_NAME}) and (?!I )({_NAME}) ")
_APPOSITION = re.compile(rf" ({_NAME})(?= |'s )|, ({_NAME}),(?= )")
_PRONOUNS: dict[str, Person] = {"i": "i", "we": "we", "he": "pronoun", "she": "pronoun"}
_POSSESSIVES: dict[str, Person] = {"my": "i", "our": "we", "his": "pronoun", "her": "pronoun"}

_CONTRACTION = re.compile(
    r"\b(?:can'?t|cannot|won't|don'?t|doesn'?t|im|ive)\b|n't\b|'(?:m|re|ve|d|ll)\b|(?<=\bshe)'s"
    r"|(?<=\bhe)'s",
    re.IGNORECASE,
)
_EXPANSIONS = {
    "cant": "can not",
    "cannot": "can not",
    "wont": "will not",
    "dont": "do not",
    "doesnt": "does not",
    "im": "I am",
    "ive": "I have",
    "nt": " not",
    "m": " am",
    "re": " are",
    "ve": " have",
    "d": " would",
    "ll": " will",
    "s": " is",
}
_ADVERB = (
    r"(?:really|just|also|still|actually|now|currently|recently|finally|absolutely|totally|truly"
    r"|definitely|honestly|personally|already|officially|both|all|simply|generally|mostly|much"
    r"|very|so|quite|super|severely|highly|extremely|deathly|seriously|strongly|fully|happily"
    r"|mainly|primarily|genuinely|completely|pretty|slightly|mildly|presently|particularly|even)"
)
_VERB_GROUP = re.compile(
    rf"(?i:{_ADVERB} )*(?P<verb>(?:(?:no longer|always|usually|never|only) )?\w+)(?: {_ADVERB}\b)*"
    rf"(?P<negation> not\b| no longer\b| been\b)?(?: {_ADVERB}\b)*"
)
_THIRD_PERSON = {"am": "is", "are": "is", "were": "was", "have": "has", "do": "does", "go": "goes"}
_UNINFLECTED = re.compile(
    r"can|would|will|must|got|bought|left|quit|sold|grew|was|became|went|gave|took|lost|began|broke"
    r"|split|put|threw|had|did|\w+[^e]ed"
)

_MAX_CLAIMS = 50
#: "I moved last month" is news. Any older, and it is weighed as of then, not as of now.
_NEWS_LASTS = timedelta(days=60)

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


def read_claims(text: str, speaker: str | None, at: datetime, patterns: Patterns) -> list[Claim]:
    """What the text plainly states, as claims without a source."""
    reading = _Reading(speaker or USER, at, patterns)
    claims: dict[tuple[str, str, bool], Claim] = {}
    for sentence in asserted_sentences(text):
        for claim in reading.claims_in(sentence):
            claims.setdefault((claim.entity, claim.text, claim.is_ending), claim)
    return [claim for claim in claims.values() if not _is_sarcasm(claim, text)][:_MAX_CLAIMS]


def _is_sarcasm(claim: Claim, text: str) -> bool:
    """Love of a nuisance, or praise in a message that complains."""
    if claim.attribute != "likes" or claim.negated:
        return False
    return _nuisance().search(claim.value or "") is not None or is_ironic(text)


@cache
def _nuisance() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{any_of('nuisance')})\b|^(?:being|getting) \w+ed\b", re.IGNORECASE)


@dataclass(frozen=True)
class Clause:
    person: Person
    predicate: str  # runs to the end of the sentence, since a value may span commas
    name: str | None = None
    relation: str | None = None  # "sister", when the subject is "my sister"


@dataclass(frozen=True)
class _Subject:
    entity: str
    kinds: tuple[str, ...]  # of the patterns that can be said of it
    first_person: bool = False
    relation: str | None = None  # to the speaker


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
        for clause in _clauses(sentence, _relative()):
            # "I want to move and work at Acme" states nothing, but "…and now work at Acme" does.
            implied = last if clause.person == "elided now" else stating
            subject = self._subject(clause, implied, self._others or earlier)
            if subject is None:
                continue
            predicate = clause.predicate
            if clause.person.startswith("elided"):
                predicate = _third_person(predicate, inflect=subject.first_person)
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
    return replace(claim, since=midnight(mentions[0].first), at=min(claim.at, last + _NEWS_LASTS))


# Clauses in their normal form


def _clauses(sentence: str, relative: re.Pattern[str]) -> Iterator[Clause]:
    """Every reading of each clause. `relative` matches "my sister" and its kin."""
    sentence = _CONTRACTION.sub(_expand, sentence)
    if role := _ROLE.match(sentence):
        yield Clause("i", f"is {role['role']}")
    if (couple := _COUPLE.match(sentence)) and not is_common(couple[1]):
        shared = _third_person(sentence[couple.end() :], inflect=True)
        yield from (Clause("name", shared, name=name) for name in couple.groups())
    for opening in _OPENING.finditer(sentence):
        rest, lead = sentence[opening.end() :], opening["lead"].lower()
        if kin := relative.match(rest):
            yield _about_relative(kin["relation"].lower(), rest[kin.end() :])
        if opening.start() == 0 and _DIARY_STYLE.match(sentence):
            yield Clause("i", _third_person(rest, inflect=True))
        elif clause := _with_subject(rest):
            yield clause
        elif "please" not in lead and (lead.startswith(("and ", "but ")) or opening[0][:1] == ","):
            yield Clause("elided now" if "now " in lead else "elided", rest)
        if opening.start() == 0 or "please" in lead:
            standing = "always " if _STANDING.search(lead) else ""
            yield Clause("you", _imperative(standing, rest))


def _third_person(predicate: str, *, inflect: bool) -> str:
    """The predicate's normal form. Without `inflect`, its verb is in the third person already."""
    group = _VERB_GROUP.match(predicate)
    if group is None:
        return predicate
    *adverbs, verb = group["verb"].lower().split()
    words = [*adverbs, _inflected(verb) if inflect else verb]
    return " ".join(words) + (group["negation"] or "") + predicate[group.end() :]


def _with_subject(rest: str) -> Clause | None:
    first, _, after = rest.partition(" ")
    if person := _PRONOUNS.get(first.lower()):
        return Clause(person, _third_person(after, inflect=person != "pronoun"))
    if person := _POSSESSIVES.get(first.lower()):
        return Clause(person, f"'s {after}")
    named = _NAMED.match(rest)
    if named is None or is_common(first.removesuffix("'s")):
        return None
    return Clause("name", _of_third_party(rest[named.end() :]), name=named.group())


def _about_relative(relation: str, rest: str) -> Clause:
    named = _APPOSITION.match(rest)
    if named is None:
        return Clause("relative", _of_third_party(rest), relation=relation)
    predicate = _of_third_party(rest[named.end() :])
    return Clause("name", predicate, name=named[1] or named[2], relation=relation)


def _of_third_party(rest: str) -> str:
    if re.match(r"'s (?:an? |allergic |been |got |from |my |not )", rest):
        rest = f" is{rest[2:]}"
    rest = re.sub(r"^ is (?=been |got )", " has ", rest.removeprefix(", who"))
    return _third_person(rest.lstrip(), inflect=False)


def _imperative(standing: str, rest: str) -> str:
    rest = rest[:1].lower() + rest[1:]
    if standing and rest.startswith("do not "):
        return f"never {rest.removeprefix('do not ')}"
    return rest if rest.startswith(_STANDING_BY_ITSELF) else standing + rest


def _expand(contraction: re.Match[str]) -> str:
    return _EXPANSIONS[contraction.group().lower().replace("'", "")]


def _inflected(verb: str) -> str:
    if verb in _THIRD_PERSON or _UNINFLECTED.fullmatch(verb):
        return _THIRD_PERSON.get(verb, verb)
    if re.search(r"[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return f"{verb}es" if verb.endswith(("s", "sh", "ch", "x")) else f"{verb}s"
