"""Doubt: later talk that may have overtaken a fact, in words that the extractor cannot read.

A write notes the signs of change in a user's message: which words stand near a word of ending, and
which areas of life it reports an event in. A read works out the signs that would bear on a fact,
and looks for one that is later than the fact was last said. So the order of writing does not
matter, and a doubt goes when its message does. A doubt keeps a fact out of the profile, and
changes nothing else.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wellworn.base.times import from_micros
from wellworn.core.writer import Writer
from wellworn.facts.claim import USER
from wellworn.facts.extractor.patterns import usual_name, word_list
from wellworn.facts.extractor.sincerity import own_sentences
from wellworn.records import Fact, Record, StoredMessage
from wellworn.store import facts as stored
from wellworn.store.facts import Moment
from wellworn.store.transaction import Transaction
from wellworn.text.english import word_set
from wellworn.text.entities import entity_key, is_common
from wellworn.text.envelopes import without_envelope
from wellworn.text.terms import hash_term, terms

#: For this long after a change, more talk of such an event is taken to be about the same one.
ECHO = timedelta(days=45)
_READ_CHARACTERS = 4_000


class _Reach(NamedTuple):
    """How many terms before and after a telling word it bears on, and what it says of them."""

    before: int
    after: int
    effect: str


#: By the name of a word list in doubt.toml.
_REACH = {
    "end": _Reach(3, 3, "ended"),
    "leave": _Reach(0, 1, "ended"),
    "lapse": _Reach(0, 0, "ended"),
    "negation": _Reach(0, 1, "negated"),
    "start": _Reach(0, 3, "started"),
    "cure": _Reach(3, 3, "cured"),
    "death": _Reach(2, 2, "dead"),
    "parting": _Reach(3, 3, "parted"),
    "departure": _Reach(1, 1, "departed"),
}
_CLAUSE_BREAK = re.compile(r"[,;:()!–—]| - |\.\.\.| (?:but|so|because|although|though|while) ")
_QUESTION = re.compile(
    r" ?(?:what|which|where|who|why|how|when|any|can|could|will|do|does|did|is|are|am|have|has)\b"
)
# "The laptop fell off the desk. It's dead" ends something from the clause before.
_POINTS_BACK = re.compile(r"\b(?:it|its|them|that thing)\b")
_SELF = re.compile(r"\b(?:i|im|ive|me|we|weve|us)\b")
# "Kim's phone died" says nothing of Kim, and "Dad's funeral" does.
_OWNER = re.compile(
    r"\b\w+'s (?!funeral|death|passing|ashes|memorial|last|replacement|\w+ing\b|gone)"
)
_INNER_NAME = re.compile(r"(?<=[a-z] )(?!I\b)[A-Z]\w+")
_JUST_DENIED = re.compile(r"\b(?:not|never|(?:have|has|did|do|does|is|are|was)nt) $")
_PASSIVE = re.compile(r"\b(?:is|are|was|were|be|been|gets) $")
_SOMEONE_ELSE = word_set("he she they he's she's his her you your you're")
_NEVER_AFTER_A_NAME = word_set("a an the my our up out off to of with in on for")
#: One does not part from these, or see them replaced.
_FAMILY = {*map(usual_name, word_list("relative") | word_list("pet")), "mother", "father"} - {
    "flatmate",
    "roommate",
}
_FOR_LIFE = frozenset({"origin", "birthplace", "childhood home", "date of birth", "nationality"})
#: "Not Oslo, somewhere warm" is no reason to doubt the home.
_OFTEN_NEGATED = frozenset({"home", "language"})


@dataclass(frozen=True)
class _Lexicon:
    words: dict[str, re.Pattern[str]]
    events: dict[str, re.Pattern[str]]
    areas: dict[str, list[str]]
    """By attribute or value."""
    anything: re.Pattern[str]


def note(w: Writer, written: Sequence[Record], changed: Collection[str] = ()) -> None:
    """Stores the signs in users' messages. Those that have `changed` lose their earlier ones."""
    if changed:
        stored.delete_signs(w.tx, changed)
    if not w.settings.extract_facts:
        return
    found = [
        (message.id, sign)
        for message in written
        if isinstance(message, StoredMessage) and message.role == "user"
        if message.status in ("active", "outdated")
        for sign in _signs_in(w.tx, message)
    ]
    if found:
        stored.add_signs(w.tx, found)


def doubted(tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]) -> set[str]:
    """The ids of the facts in doubt. `said` has, by a fact's id, when it was last said."""
    bearing = {fact.id: _bearing_on(fact) for fact in facts}
    wanted = {sign for each in bearing.values() for signs in each for sign in signs}
    if not (latest := stored.latest_signs(tx, wanted) if wanted else {}):
        return set()
    in_sources = stored.signs_of(tx, [fact.sources[0] for fact in facts])

    def is_doubted(fact: Fact, signs: _Bearing) -> bool:
        def last(some: set[int]) -> Moment:
            return max([said[fact.id], *(latest[sign] for sign in some if sign in latest)])

        if not signs.deaths.isdisjoint(latest):
            return True  # Whoever has died is still spoken of.
        against, restated, event = last(signs.against), last(signs.restating), last(signs.events)
        if against > said[fact.id] and against >= restated:
            return True
        was_news = fact.version > 1 or any((fact.sources[0], s) in in_sources for s in signs.events)
        is_echo = was_news and from_micros(event.micros) - fact.at < ECHO
        return event > restated and not is_echo

    return {fact.id for fact in facts if is_doubted(fact, bearing[fact.id])}


def _sign(*parts: str) -> int:
    return hash_term("|".join(parts))


# Reading a message


def _signs_in(tx: Transaction, message: StoredMessage) -> set[int]:
    text = without_envelope(message.text)[:_READ_CHARACTERS]
    speaker, previous = entity_key(message.speaker or USER), ""
    found: set[int] = set()
    for place, sentence in enumerate(own_sentences(text)):
        plain = _plain(sentence)
        if not _lexicon().anything.search(plain):
            previous = sentence
            continue
        if place == 0 and _lexicon().words["joke"].search(" ".join(plain.split()[:6])):
            found.update(_taken_back(tx, message))
        subjects = [speaker]
        for clause in filter(str.strip, _CLAUSE_BREAK.split(sentence)):
            if "?" in sentence and (clause == sentence or _QUESTION.match(clause.lower())):
                break
            subjects = _subjects(clause.strip(), speaker) or subjects
            found.update(_signs_in_clause(clause, subjects, previous))
            previous = clause
    return found


def _taken_back(tx: Transaction, joke: StoredMessage) -> Iterator[int]:
    """The sign on the speaker's turn before "just kidding"."""
    for turn in stored.turns_before(tx, joke.id, 4):
        is_users = isinstance(turn, StoredMessage) and turn.role == "user"
        if is_users and (turn.session, getattr(turn, "speaker", None)) == (
            joke.session,
            joke.speaker,
        ):
            if abs(joke.at - turn.at) < timedelta(hours=1):
                yield _sign("joke", turn.id)
            return


def _subjects(clause: str, speaker: str) -> list[str]:
    """Whom a clause is about, by each word for them. Nobody, if it names no one."""
    first, *rest = clause.removeprefix("and ").split()[:4] or [""]
    words, plain = [first, *rest], _plain(clause)
    if first.lower() in _SOMEONE_ELSE:
        return [speaker] if _SELF.search(plain) else ["someone"]
    if first.lower() in ("my", "our", "the"):
        words = [word for word in rest if word not in word_list("kin_adjective")] or [""]
    word = words[0].removesuffix("'s")
    if word.lower() in word_list("kin") | word_list("only_relative"):
        others = [usual_name(word.lower()), *(w.lower() for w in words[1:2] if w.istitle())]
    elif word == first.removesuffix("'s") and _is_name(word, following=rest[:1]):
        others = [word.lower()]
    else:
        return [speaker] if _SELF.search(plain) else []
    return [*others, speaker] if _SELF.search(plain) else others


def _is_name(word: str, following: list[str]) -> bool:
    """Whether a clause's first word is a name, as in "Kim quit" and not in "Hung up my boots"."""
    if not word.istitle() or "'" in word or is_common(word) or _NEVER_AFTER_A_NAME & {*following}:
        return False
    is_verb = len(word) > 5 and word.endswith(("ed", "ing"))
    return not is_verb and not _lexicon().anything.match(word.lower())


def _signs_in_clause(clause: str, subjects: list[str], previous: str) -> Iterator[int]:
    plain = _plain(_OWNER.sub("", clause))
    if _lexicon().words["hedge"].search(plain):
        return
    for area in _events(clause, plain):
        yield from (_sign(subject, "event", area) for subject in subjects)
    for effect, term in _affected(plain, previous):
        if effect != "dead":
            yield from (_sign(subject, effect, term) for subject in subjects)
        elif subjects[0] in word_list("kin") and term in _terms(" ".join(subjects[1:2])):
            yield _sign("dead", subjects[0], term)  # "My colleague Sam" is not every Sam.
        else:
            yield _sign("dead", term)


def _events(clause: str, plain: str) -> Iterator[str]:
    """The areas of life in which a clause reports an event."""
    denial = _lexicon().words["negation"].search(plain)
    blanked = _INNER_NAME.sub(
        lambda n: n[0] if n[0].lower() in word_list("software") else "_", clause
    )
    wordings = dict.fromkeys([plain, _plain(blanked)])
    for area, events in _lexicon().events.items():
        event = next(filter(None, map(events.search, wordings)), None)
        if event is None or (denial and denial.start() < event.start()):
            continue
        is_passive = event[0].startswith("moved") and _PASSIVE.search(
            event.string, 0, event.start()
        )
        if not is_passive:  # "The function was moved into utils"
            yield area


def _affected(plain: str, previous: str) -> Iterator[tuple[str, str]]:
    """Each term near a telling word, after what that word says of it."""
    for kind, reach in _REACH.items():
        if kind == "negation" and _lexicon().words["passing"].search(plain):
            continue
        for word in _lexicon().words[kind].finditer(plain):
            earlier, later = plain[: word.start()], plain[word.end() :]
            if kind == "start":
                later = later.partition(" from ")[0]
            elif kind != "negation" and _JUST_DENIED.search(earlier):
                continue  # "I haven't quit"
            elif kind == "end" and word[0].endswith(" from"):
                earlier, later = "", later.partition(" to ")[0]
            near = [*_terms(earlier)[::-1][: reach.before], *_terms(later)[: reach.after]]
            if kind == "end" and (not near or _POINTS_BACK.search(plain)):
                near += _terms(_plain(previous))[-4:]
            within = _terms(word[0])[1:]  # "gave the guitar away"
            yield from ((reach.effect, term) for term in (*near, *within))


def _terms(text: str) -> list[str]:
    return [term for word in text.split() if word != "really" for term in terms(usual_name(word))]


def _plain(text: str) -> str:
    """In lower case, without apostrophes or other signs."""
    bare = re.sub(r"(?<!\bit)'s\b|'", "", text.lower())
    return " ".join(re.findall(r"\w+", bare))


# Judging a fact


class _Bearing(NamedTuple):
    """The signs that bear on one fact."""

    against: set[int]
    events: set[int]
    """In its area of life. Soon after the fact changed, these are taken to be about that change."""
    restating: set[int]
    deaths: set[int]
    """Unlike the others, these count however early they are."""


def _bearing_on(fact: Fact) -> _Bearing:
    who = usual_name(entity_key(fact.entity).rpartition("'s ")[2])
    attribute, value = usual_name((fact.attribute or "").lower()), _plain(fact.value or "")
    # A value is known by its names and by its last word, the noun in "a red road bike".
    names = _terms(_plain(" ".join(w for w in (fact.value or "").split() if not w.islower())))
    words = set(names if names and len(_terms(value)) > 2 else names + _terms(value)[-1:])
    # "The car died" and "my new boss" name the attribute instead.
    is_noun = fact.type in ("relation", "possession") and attribute != "owns"
    nouns = set(_terms(attribute)[-1:]) if is_noun else set()

    areas = (area for key in (attribute, value) for area in _lexicon().areas.get(key, ()))
    events = {_sign(who, "event", area) for area in areas}
    if fact.attribute in word_list("only_relative") | word_list("device"):
        events |= {_sign(who, "started", noun) for noun in nouns}
    started = {_sign(who, "started", word) for word in words}
    against = {_sign("joke", fact.sources[-1])}
    against |= {_sign("dead", term) for term in _terms(who) if who != USER}
    if fact.negated:
        return _Bearing(against | started, events, set(), set())
    if fact.type == "relation":
        against |= {_sign("dead", noun) for noun in nouns}
        if attribute not in _FAMILY:
            effects = ["parted"] if attribute == "partner" else ["parted", "departed"]
            subjects = [who, attribute, *value.split()]
            against |= {_sign(s, e, name) for s in subjects for e in effects for name in names}
        deaths = {_sign("dead", *kind, name) for name in names for kind in ([], [attribute])}
        return _Bearing(against, events, set(), deaths)
    if attribute in ("allergy", "condition"):
        against |= {_sign(who, "cured", word) for word in words}
    elif attribute not in _FOR_LIFE:
        effects = ["ended"] if attribute in _OFTEN_NEGATED else ["ended", "negated"]
        against |= {_sign(who, effect, word) for effect in effects for word in words | nouns}
        # The thing itself can be the subject: "Acme went bust".
        against |= {_sign(s, "ended", name) for s in value.split() for name in names}
    return _Bearing(against, events, started, set())


@cache
def _lexicon() -> _Lexicon:
    book = tomllib.loads(Path(__file__).with_name("doubt.toml").read_text(encoding="utf-8"))

    def entries(listing: str) -> list[str]:
        return [" ".join(entry.split()) for entry in listing.split(",")]

    def either(listing: str) -> str:
        source = "|".join(sorted(entries(listing), key=len, reverse=True))
        source = source.replace(" *", r"(?: \w+){0,2}").replace(" $", "$")
        return re.sub(r"<(\w+)>", lambda name: f"(?:{either(book['lists'][name[1]])})", source)

    def compiled(listing: str) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{either(listing)})\b")

    areas: dict[str, list[str]] = {}
    for name, area in book["areas"].items():
        for attribute in entries(area["attributes"]):
            areas.setdefault(attribute, []).append(name)
    events = {name: area["events"] for name, area in book["areas"].items()}
    telling = [book["words"][kind] for kind in (*_REACH, "joke")] + list(events.values())
    return _Lexicon(
        words={kind: compiled(listing) for kind, listing in book["words"].items()},
        events={name: compiled(listing) for name, listing in events.items()},
        areas=areas,
        anything=compiled(",".join(telling).replace("_", r"\w+").replace(" $", "")),
    )
