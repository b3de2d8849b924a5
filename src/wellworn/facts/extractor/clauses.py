"""Split a sentence into subjects and what is said of them, in one normal form.

Whoever the subject is, the predicate comes out in the third person, without contractions or
adverbs: "I really don't like it" gives "does not like it". One pattern then covers every person.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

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


@dataclass(frozen=True)
class Clause:
    person: Person
    predicate: str  # runs to the end of the sentence, since a value may span commas
    name: str | None = None
    relation: str | None = None  # "sister", when the subject is "my sister"


def clauses(sentence: str, relative: re.Pattern[str]) -> Iterator[Clause]:
    """Every reading of each clause. `relative` matches "my sister" and its kin."""
    sentence = _CONTRACTION.sub(_expand, sentence)
    if role := _ROLE.match(sentence):
        yield Clause("i", f"is {role['role']}")
    if (couple := _COUPLE.match(sentence)) and not is_common(couple[1]):
        shared = third_person(sentence[couple.end() :], inflect=True)
        yield from (Clause("name", shared, name=name) for name in couple.groups())
    for opening in _OPENING.finditer(sentence):
        rest, lead = sentence[opening.end() :], opening["lead"].lower()
        if kin := relative.match(rest):
            yield _about_relative(kin["relation"].lower(), rest[kin.end() :])
        if opening.start() == 0 and _DIARY_STYLE.match(sentence):
            yield Clause("i", third_person(rest, inflect=True))
        elif clause := _with_subject(rest):
            yield clause
        elif "please" not in lead and (lead.startswith(("and ", "but ")) or opening[0][:1] == ","):
            yield Clause("elided now" if "now " in lead else "elided", rest)
        if opening.start() == 0 or "please" in lead:
            standing = "always " if _STANDING.search(lead) else ""
            yield Clause("you", _imperative(standing, rest))


def third_person(predicate: str, *, inflect: bool) -> str:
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
        return Clause(person, third_person(after, inflect=person != "pronoun"))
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
    return third_person(rest.lstrip(), inflect=False)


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
