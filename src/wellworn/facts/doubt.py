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
_MICROSECOND = timedelta(microseconds=1)

#: How many terms before and after each kind of word it bears on, and the sign that it gives them.
_REACH = {
    "end": (3, 3, "ended"),
    "leave": (0, 1, "ended"),
    "lapse": (0, 0, "ended"),
    "negation": (0, 1, "negated"),
    "start": (0, 3, "started"),
    "cure": (3, 3, "cured"),
    "death": (2, 2, "dead"),
    "parting": (3, 3, "parted"),
    "departure": (1, 1, "departed"),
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
_NEVER_AFTER_A_NAME = word_set("a an the my our up out off to of with in on for")
_FAMILY = frozenset(map(usual_name, word_list("relative") | word_list("pet") | {"mum", "dad"}))
_HOUSEMATES = frozenset({"flatmate", "roommate"})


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
    questions = {fact.id: _Question(fact) for fact in facts}
    wanted = {sign for question in questions.values() for sign in question.signs}
    if not (latest := stored.latest_signs(tx, wanted) if wanted else {}):
        return set()
    in_sources = stored.signs_of(tx, [fact.sources[0] for fact in facts])
    return {
        id_ for id_, each in questions.items() if each.is_doubted(said[id_], latest, in_sources)
    }


def sign(*parts: str) -> int:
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
        own = isinstance(turn, StoredMessage) and (turn.role, turn.speaker) == (
            "user",
            joke.speaker,
        )
        if own and turn.session == joke.session:
            if abs(joke.at - turn.at) < timedelta(hours=1):
                yield sign("joke", turn.id)
            return


def _subjects(clause: str, speaker: str) -> list[str]:
    """Whom a clause is about, by each word for them. Nobody, if it names no one."""
    first, *rest = clause.removeprefix("and ").split()[:4] or [""]
    words, plain = [first, *rest], _plain(clause)
    if first.lower() in (
        "he",
        "she",
        "they",
        "he's",
        "she's",
        "his",
        "her",
        "you",
        "your",
        "you're",
    ):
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
    lexicon, plain = _lexicon(), _plain(_OWNER.sub("", clause))
    if lexicon.words["hedge"].search(plain):
        return
    is_negative = lexicon.words["negation"].search(plain)
    marked = _plain(re.sub(r"(?<=[a-z] )(?!I\b)[A-Z]\w+", "_", clause))
    for area, events in lexicon.events.items():
        event = events.search(plain) or events.search(marked)
        if event and not (is_negative and is_negative.start() < event.start()):
            yield from (sign(subject, "event", area) for subject in subjects)
    for kind, (before, after, effect) in _REACH.items():
        if kind == "negation" and lexicon.words["passing"].search(plain):
            continue
        for word in lexicon.words[kind].finditer(plain):
            earlier, later = plain[: word.start()], plain[word.end() :]
            if kind == "start":
                later = later.partition(" from ")[0]
            elif kind != "negation" and re.search(r"\b(?:not|never|[a-z]+nt) $", earlier):
                continue  # "I haven't quit"
            elif kind == "end" and word[0].endswith(" from"):
                earlier, later = "", later.partition(" to ")[0]
            near = [*_terms(earlier)[::-1][:before], *_terms(later)[:after]]
            if kind == "end" and (not near or _POINTS_BACK.search(plain)):
                near += _terms(_plain(previous))[-4:]
            near += _terms(word[0])[1:] if " " in word[0] else []
            yield from (sign(effect, term) for term in near)
            yield from (sign(subject, effect, term) for subject in subjects for term in near)


def _terms(text: str) -> list[str]:
    return [term for word in text.split() for term in terms(usual_name(word)) if term != "realli"]


def _plain(text: str) -> str:
    """In lower case, without apostrophes or other signs."""
    bare = re.sub(r"(?<!\bit)'s\b|'", "", text.lower())
    return " ".join(re.findall(r"\w+", bare))


# Judging a fact


class _Question:
    """The signs that bear on one fact."""

    def __init__(self, fact: Fact) -> None:
        self._fact = fact
        who = usual_name(entity_key(fact.entity).rpartition("'s ")[2])
        attribute, value = usual_name((fact.attribute or "").lower()), _plain(fact.value or "")
        named = _terms(value)
        names = _terms(_plain(" ".join(w for w in (fact.value or "").split() if not w.islower())))
        words = set(names or named[-1:] if len(named) > 2 else named[-1:] + names)
        is_noun = fact.type in ("relation", "possession") and attribute != "owns"
        nouns = set(_terms(attribute)[-1:]) if is_noun else set()

        areas = _lexicon().areas
        self._events = {sign(who, "event", a) for k in (attribute, value) for a in areas.get(k, ())}
        self._restated = {sign(who, "started", word) for word in words}
        self._against = {sign("joke", fact.sources[-1])}
        self._against |= {sign("dead", term) for term in _terms(who) if who != USER}
        self._deaths: set[int] = set()
        if fact.negated:
            self._against |= self._restated
            self._restated = set()
        elif fact.type == "relation":
            self._restated = set()
            self._deaths = {sign("dead", name) for name in names}
            self._against |= {sign("dead", noun) for noun in nouns}
            if attribute not in _FAMILY - _HOUSEMATES:
                effects = ["parted"] if attribute == "partner" else ["parted", "departed"]
                self._against |= {sign(effect, name) for effect in effects for name in names}
        elif attribute in ("allergy", "condition"):
            self._against |= {sign(who, "cured", word) for word in words}
        elif attribute not in _FOR_LIFE:
            effects = ["ended"] if attribute in _OFTEN_NEGATED else ["ended", "negated"]
            self._against |= {sign(who, e, word) for e in effects for word in words | nouns}
            # The thing itself can be the subject: "Acme went bust".
            self._against |= {sign(name, "ended", name) for name in names}
        if fact.attribute in word_list("only_relative") | word_list("device"):
            self._events |= {sign(who, "started", noun) for noun in nouns}  # "my new boss"
        self.signs = self._events | self._restated | self._against | self._deaths

    def is_doubted(
        self, said: Moment, latest: Mapping[int, Moment], in_sources: set[tuple[str, int]]
    ) -> bool:
        def last(signs: set[int]) -> Moment:
            return max([said, *(latest[sign] for sign in signs if sign in latest)])

        if not self._deaths.isdisjoint(latest):
            return True  # Whoever has died is still spoken of.
        against, restated, event = last(self._against), last(self._restated), last(self._events)
        if against > said and against >= restated:
            return True
        fact = self._fact
        was_news = fact.version > 1 or any((fact.sources[0], s) in in_sources for s in self._events)
        is_echo = was_news and event.micros - fact.at.timestamp() * 1e6 < ECHO / _MICROSECOND
        return event > restated and not is_echo


_FOR_LIFE = frozenset({"origin", "birthplace", "childhood home", "date of birth", "nationality"})
#: "Not Oslo, somewhere warm" is no reason to doubt the home.
_OFTEN_NEGATED = frozenset({"home", "language"})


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
        anything=compiled(",".join(telling).replace(" _", "").replace(" $", "")),
    )
