"""Doubt: later talk that may have overtaken a fact, in words that the extractor cannot read.

A fact is in doubt if a sign of change that bears on it is later than it was last said. No list has
every way to say that something is over, so it also is if the last word on its subject told of the
past or denied something, and the subject has not come up since.

Doubt is worked out on reading: the order of writing does not matter, and a doubt goes when its
message does. It keeps a fact out of the profile, and changes nothing else.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wellworn.base.times import from_micros
from wellworn.engine.writer import Writer
from wellworn.facts.claim import USER
from wellworn.facts.extractor.patterns import usual_name, word_list
from wellworn.facts.extractor.sincerity import own_sentences
from wellworn.records import Fact, Record, StoredMessage
from wellworn.store import facts as stored
from wellworn.store.facts import Moment
from wellworn.store.transaction import Transaction
from wellworn.text.english import IRREGULAR_PAST, NUMBER_WORDS, STOP_WORDS, word_set
from wellworn.text.entities import entity_key, is_common
from wellworn.text.spans import without_envelope
from wellworn.text.terms import hash_term, terms

#: For this long after a change, more talk of such an event is taken to be about the same one.
_ECHO = timedelta(days=45)
#: How long a subject must have gone unmentioned: a thing or a taste, and a person, pet or job.
_SHORT_SILENCE, _LONG_SILENCE = timedelta(days=14), timedelta(days=90)
#: A last word is looked for in this many of the latest messages, if they are no longer than this.
_RECENT_TURNS, _LONGEST_TURN = 2_000, 400
_PAST_OR_DENIAL = re.compile(r"\b(?:\w{2,}[^e\W]ed|not|no|never|cant|dont|wont|isnt|havent)\b")
#: One does not part from these, or see them replaced.
_FAMILY = {*map(usual_name, word_list("relative") | word_list("pet")), "mother", "father"} - {
    "flatmate",
    "roommate",
}
_FOR_LIFE = frozenset({"origin", "birthplace", "childhood home", "date of birth", "nationality"})
#: "Not Oslo, somewhere warm" is no reason to doubt the home.
_OFTEN_NEGATED = frozenset({"home", "language"})


def doubted(tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]) -> set[str]:
    """The ids of the facts in doubt. `said` has, by a fact's id, when it was last said."""
    if not facts:
        return set()
    found = _by_signs(tx, facts, said)
    for fact, since in _by_last_word(tx, facts, said):
        found.add(fact.id)
        if fact.attribute == "employer":  # The boss and the title go with the job.
            at_work = (f for f in facts if "work" in _areas(f) and f.entity == fact.entity)
            found.update(other.id for other in at_work if said[other.id] < since)
    return found


def doubting_turns(tx: Transaction, facts: Sequence[Fact]) -> dict[str, int]:
    """By a fact's id, the `seq` of the later turn whose signs put it in doubt."""
    sources = stored.said(tx, [fact.sources[-1] for fact in facts])
    heard = [fact for fact in facts if fact.sources[-1] in sources]
    said = {fact.id: sources[fact.sources[-1]].moment for fact in heard}
    in_doubt, turns = _by_signs(tx, heard, said), {}
    for fact in (fact for fact in heard if fact.id in in_doubt):
        signs = _relevant_signs(fact)
        latest = max(stored.latest_signs(tx, signs.against | signs.events | signs.deaths).values())
        if latest > said[fact.id]:
            turns[fact.id] = latest.seq
    return turns


def _by_last_word(
    tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]
) -> Iterator[tuple[Fact, Moment]]:
    """Facts whose value was last mentioned in the past tense or denied, and not since."""
    turns = stored.short_turns(tx, _RECENT_TURNS, _LONGEST_TURN)
    lowered = [text.lower() for _, text in turns]
    for fact in facts:
        if (silence := _silence_needed(fact)) is None or not (word := key_word(fact)):
            continue
        mention = re.compile(rf"\b{re.escape(word)}\b")
        places = (n for n, text in enumerate(lowered) if word in text and mention.search(text))
        if (place := next(places, None)) is None or turns[place][0] <= said[fact.id]:
            continue
        is_silent = from_micros(turns[0][0].micros) - from_micros(turns[place][0].micros) >= silence
        about = (each for each in own_sentences(lowered[place]) if mention.search(each))
        if is_silent and any(map(_is_past_or_denied, about)):
            yield fact, turns[place][0]


def may_end_quietly(fact: Fact) -> bool:
    return _silence_needed(fact) is not None


def _silence_needed(fact: Fact) -> timedelta | None:
    """`None` for what does not end unannounced: a home, a sister, an allergy."""
    attribute = usual_name(fact.attribute or "")
    if fact.negated or attribute in _FAMILY - word_list("pet"):
        return None
    if attribute in ("likes", "medication", "diet"):
        return _LONG_SILENCE
    if fact.type in ("possession", "preference") or attribute in ("consumes", "regimen", "studies"):
        return _SHORT_SILENCE
    return _LONG_SILENCE if fact.type in ("relation", "work") else None


def key_word(fact: Fact) -> str:
    """The word by which its value would be mentioned: its first name, or else its last word."""
    words = [word for word in re.findall(r"\w+", fact.value or "") if word.isalpha()]
    names = [word for word in words if not word.islower() and len(word) > 2]
    if not words:
        return ""
    word = (names[0] if names else words[-1]).lower()
    return "" if word in STOP_WORDS or word in NUMBER_WORDS else word


def _is_past_or_denied(sentence: str) -> bool:
    plain = _plain_text(sentence)
    words, unhedged = lexicon().words, plain.replace("wont", "")
    if "?" in sentence or words["hedge"].search(unhedged) or words["ongoing"].search(plain):
        return False
    return not IRREGULAR_PAST.isdisjoint(plain.split()) or bool(_PAST_OR_DENIAL.search(plain))


def _by_signs(tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]) -> set[str]:
    """The ids of the facts against which a sign is later than they were last said."""
    bearing = {fact.id: _relevant_signs(fact) for fact in facts}
    wanted = {one for each in bearing.values() for some in each for one in some}
    if not (latest := stored.latest_signs(tx, wanted) if wanted else {}):
        return set()
    in_sources = stored.signs_of(tx, [fact.sources[0] for fact in facts])

    def is_doubted(fact: Fact, signs: _RelevantSigns) -> bool:
        def last(some: set[int]) -> Moment:
            return max([said[fact.id], *(latest[one] for one in some if one in latest)])

        if not signs.deaths.isdisjoint(latest):
            return True  # Whoever has died is still spoken of.
        against, restated, event = last(signs.against), last(signs.restating), last(signs.events)
        if against > said[fact.id] and against >= restated:
            return True
        was_news = fact.version > 1 or any((fact.sources[0], s) in in_sources for s in signs.events)
        is_echo = was_news and from_micros(event.micros) - fact.at < _ECHO
        return event > restated and not is_echo

    return {fact.id for fact in facts if is_doubted(fact, bearing[fact.id])}


class _RelevantSigns(NamedTuple):
    """The signs that bear on one fact."""

    against: set[int]
    events: set[int]
    """In its area of life. Soon after the fact changed, these are taken to be about that change."""
    restating: set[int]
    deaths: set[int]
    """Unlike the others, these count however early they are."""


def _relevant_signs(fact: Fact) -> _RelevantSigns:
    who = usual_name(entity_key(fact.entity).rpartition("'s ")[2])
    attribute, value = usual_name((fact.attribute or "").lower()), _plain_text(fact.value or "")
    # A value is known by its names and by its last word, the noun in "a red road bike".
    names = _plain_terms(
        _plain_text(" ".join(w for w in (fact.value or "").split() if not w.islower()))
    )
    words = set(
        names if names and len(_plain_terms(value)) > 2 else names + _plain_terms(value)[-1:]
    )
    # "The car died" and "my new boss" name the attribute instead.
    is_noun = fact.type in ("relation", "possession") and attribute != "owns"
    nouns = set(_plain_terms(attribute)[-1:]) if is_noun else set()

    events = {_sign(who, "event", area) for area in _areas(fact)}
    if fact.attribute in word_list("only_relative") | word_list("device"):
        events |= {_sign(who, "started", noun) for noun in nouns}
    started = {_sign(who, "started", word) for word in words}
    against = {_sign("joke", fact.sources[-1])}
    against |= {_sign("dead", term) for term in _plain_terms(who) if who != USER}
    if fact.negated:
        return _RelevantSigns(against | started, events, set(), set())
    if fact.type == "relation":
        against |= {_sign("dead", noun) for noun in nouns}
        if attribute not in _FAMILY:
            effects = ["parted"] if attribute == "partner" else ["parted", "departed"]
            subjects = [who, attribute, *value.split()]
            against |= {_sign(s, e, name) for s in subjects for e in effects for name in names}
        deaths = {_sign("dead", *kind, name) for name in names for kind in ([], [attribute])}
        return _RelevantSigns(against, events, set(), deaths)
    if attribute in ("allergy", "condition"):
        against |= {_sign(who, "cured", word) for word in words}
    elif attribute not in _FOR_LIFE:
        effects = ["ended"] if attribute in _OFTEN_NEGATED else ["ended", "negated"]
        against |= {_sign(who, effect, word) for effect in effects for word in words | nouns}
        # The thing itself can be the subject: "Acme went bust".
        against |= {_sign(s, "ended", name) for s in value.split() for name in names}
    return _RelevantSigns(against, events, started, set())


def _areas(fact: Fact) -> list[str]:
    keys = (usual_name((fact.attribute or "").lower()), _plain_text(fact.value or ""))
    return [area for key in keys for area in lexicon().areas.get(key, ())]


_READ_CHARACTERS = 4_000

# Signs of change in a user's message. A sign is a hash. It says that a term stood near a telling
# word ("sold the *bike*"), or that someone reported an event in an area of life. The telling words
# are in signs.toml.


class _Reach(NamedTuple):
    """How many terms before and after a telling word it bears on, and what it says of them."""

    before: int
    after: int
    effect: str


#: By the name of a word list in signs.toml.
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


@dataclass(frozen=True)
class _Lexicon:
    words: dict[str, re.Pattern[str]]
    events: dict[str, re.Pattern[str]]
    areas: dict[str, list[str]]
    """By attribute or value."""
    anything: re.Pattern[str]


def store_signs(w: Writer, written: Sequence[Record], changed: Collection[str] = ()) -> None:
    """Stores the signs in users' messages. Those that have `changed` lose their earlier ones."""
    if changed:
        stored.delete_signs(w.tx, changed)
    if not w.settings.extract_facts:
        return
    found = [
        (message.id, each)
        for message in written
        if isinstance(message, StoredMessage) and message.role == "user"
        if message.status in ("active", "outdated")
        for each in _signs_in(w.tx, message)
    ]
    if found:
        stored.add_signs(w.tx, found)


def _sign(*parts: str) -> int:
    return hash_term("|".join(parts))


def _signs_in(tx: Transaction, message: StoredMessage) -> set[int]:
    text = without_envelope(message.text)[:_READ_CHARACTERS]
    speaker, previous = entity_key(message.speaker or USER), ""
    found: set[int] = set()
    for place, sentence in enumerate(own_sentences(text)):
        plain = _plain_text(sentence)
        if not lexicon().anything.search(plain):
            previous = sentence
            continue
        if place == 0 and lexicon().words["joke"].search(" ".join(plain.split()[:6])):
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
    words, plain = [first, *rest], _plain_text(clause)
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
    return not is_verb and not lexicon().anything.match(word.lower())


def _signs_in_clause(clause: str, subjects: list[str], previous: str) -> Iterator[int]:
    plain = _plain_text(_OWNER.sub("", clause))
    if lexicon().words["hedge"].search(plain):
        return
    for area in _events(clause, plain):
        yield from (_sign(subject, "event", area) for subject in subjects)
    for effect, term in _affected(plain, previous):
        if effect != "dead":
            yield from (_sign(subject, effect, term) for subject in subjects)
        elif subjects[0] in word_list("kin") and term in _plain_terms(" ".join(subjects[1:2])):
            yield _sign("dead", subjects[0], term)  # "My colleague Sam" is not every Sam.
        else:
            yield _sign("dead", term)


def _events(clause: str, plain: str) -> Iterator[str]:
    """The areas of life in which a clause reports an event."""
    denial = lexicon().words["negation"].search(plain)
    blanked = _INNER_NAME.sub(
        lambda n: n[0] if n[0].lower() in word_list("software") else "_", clause
    )
    wordings = dict.fromkeys([plain, _plain_text(blanked)])
    for area, events in lexicon().events.items():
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
        if kind == "negation" and lexicon().words["passing"].search(plain):
            continue
        for word in lexicon().words[kind].finditer(plain):
            earlier, later = plain[: word.start()], plain[word.end() :]
            if kind == "start":
                later = later.partition(" from ")[0]
            elif kind != "negation" and _JUST_DENIED.search(earlier):
                continue  # "I haven't quit"
            elif kind == "end" and word[0].endswith(" from"):
                earlier, later = "", later.partition(" to ")[0]
            near = [
                *_plain_terms(earlier)[::-1][: reach.before],
                *_plain_terms(later)[: reach.after],
            ]
            if kind == "end" and (not near or _POINTS_BACK.search(plain)):
                near += _plain_terms(_plain_text(previous))[-4:]
            within = _plain_terms(word[0])[1:]  # "gave the guitar away"
            yield from ((reach.effect, term) for term in (*near, *within))


def _plain_terms(text: str) -> list[str]:
    return [term for word in text.split() if word != "really" for term in terms(usual_name(word))]


def _plain_text(text: str) -> str:
    """In lower case, without apostrophes or other signs."""
    bare = re.sub(r"(?<!\bit)'s\b|'", "", text.lower())
    return " ".join(re.findall(r"\w+", bare))


@cache
def lexicon() -> _Lexicon:
    book = tomllib.loads(Path(__file__).with_name("signs.toml").read_text(encoding="utf-8"))

    def entries(listing: str) -> list[str]:
        return [" ".join(entry.split()) for entry in listing.split(",")]

    def either(listing: str) -> str:
        source = "|".join(sorted(entries(listing), key=len, reverse=True))
        source = source.replace(" *", r"(?: \w+){0,2}").replace(" $", "$")
        return re.sub(r"<(\w+)>", lambda name: f"(?:{either(book['lists'][name[1]])})", source)

    def compiled(listing: str) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{either(listing)})\b")

    def by_initial(listing: str) -> re.Pattern[str]:
        """`re` tries alternatives in turn, so hundreds are quicker grouped by first letter."""
        rests = defaultdict(list)
        for source in map(either, entries(listing)):
            initial = source[0] if source[0].isalpha() else ""
            rests[initial].append(source.removeprefix(initial))
        groups = (f"{initial}(?:{'|'.join(own)})" for initial, own in rests.items())
        return re.compile(rf"\b(?=\w)(?:{'|'.join(groups)})\b")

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
        anything=by_initial(",".join(telling).replace("_", r"\w+").replace(" $", "")),
    )
