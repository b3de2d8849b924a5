"""Doubt: later talk that may have overtaken a fact, in words that the extractor cannot read.

A fact is in doubt if a sign of change that bears on it is later than it was last said. No list has
every way to say that something is over, so it also is if the last word on its subject told of the
past or denied something, and the subject has not come up since.

Doubt is worked out on reading: the order of writing does not matter, and a doubt goes when its
message does. It keeps a fact out of the profile, and changes nothing else.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from wellworn.base.times import from_micros
from wellworn.facts.claim import USER
from wellworn.facts.extractor.patterns import usual_name, word_list
from wellworn.facts.extractor.sincerity import own_sentences
from wellworn.facts.signs import lexicon, plain_terms, plain_text, sign
from wellworn.records import Fact
from wellworn.store import facts as stored
from wellworn.store.facts import Moment
from wellworn.store.transaction import Transaction
from wellworn.text.calendar import NUMBER_WORDS
from wellworn.text.english import IRREGULAR_PAST, STOP_WORDS
from wellworn.text.entities import entity_key

#: For this long after a change, more talk of such an event is taken to be about the same one.
ECHO = timedelta(days=45)
#: How long a subject must have gone unmentioned: a thing or a taste, and a person, pet or job.
SHORT_SILENCE, LONG_SILENCE = timedelta(days=14), timedelta(days=90)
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
        signs = _bearing_on(fact)
        latest = max(stored.latest_signs(tx, signs.against | signs.events | signs.deaths).values())
        if latest > said[fact.id]:
            turns[fact.id] = latest.seq
    return turns


def _by_last_word(
    tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]
) -> Iterator[tuple[Fact, Moment]]:
    turns = stored.short_turns(tx, _RECENT_TURNS, _LONGEST_TURN)
    lowered = [text.lower() for _, text in turns]
    for fact in facts:
        if (silence := _silence_needed(fact)) is None or not (word := _key_word(fact)):
            continue
        mention = re.compile(rf"\b{re.escape(word)}\b")
        places = (n for n, text in enumerate(lowered) if word in text and mention.search(text))
        if (place := next(places, None)) is None or turns[place][0] <= said[fact.id]:
            continue
        is_silent = from_micros(turns[0][0].micros) - from_micros(turns[place][0].micros) >= silence
        about = (each for each in own_sentences(lowered[place]) if mention.search(each))
        if is_silent and any(map(_is_past_or_denied, about)):
            yield fact, turns[place][0]


def _silence_needed(fact: Fact) -> timedelta | None:
    """`None` for what does not end unannounced: a home, a sister, an allergy."""
    attribute = usual_name(fact.attribute or "")
    if fact.negated or attribute in _FAMILY - word_list("pet"):
        return None
    if attribute in ("likes", "medication", "diet"):
        return LONG_SILENCE
    if fact.type in ("possession", "preference") or attribute in ("consumes", "regimen", "studies"):
        return SHORT_SILENCE
    return LONG_SILENCE if fact.type in ("relation", "work") else None


def _key_word(fact: Fact) -> str:
    """The word by which its value would be mentioned: its first name, or else its last word."""
    words = [word for word in re.findall(r"\w+", fact.value or "") if word.isalpha()]
    names = [word for word in words if not word.islower() and len(word) > 2]
    word = (names[0] if names else words[-1] if words else "").lower()
    return "" if word in STOP_WORDS or word in NUMBER_WORDS else word


def _is_past_or_denied(sentence: str) -> bool:
    plain = plain_text(sentence)
    words, unhedged = lexicon().words, plain.replace("wont", "")
    if "?" in sentence or words["hedge"].search(unhedged) or words["ongoing"].search(plain):
        return False
    return not IRREGULAR_PAST.isdisjoint(plain.split()) or bool(_PAST_OR_DENIAL.search(plain))


def _by_signs(tx: Transaction, facts: Sequence[Fact], said: Mapping[str, Moment]) -> set[str]:
    bearing = {fact.id: _bearing_on(fact) for fact in facts}
    wanted = {one for each in bearing.values() for some in each for one in some}
    if not (latest := stored.latest_signs(tx, wanted) if wanted else {}):
        return set()
    in_sources = stored.signs_of(tx, [fact.sources[0] for fact in facts])

    def is_doubted(fact: Fact, signs: _Bearing) -> bool:
        def last(some: set[int]) -> Moment:
            return max([said[fact.id], *(latest[one] for one in some if one in latest)])

        if not signs.deaths.isdisjoint(latest):
            return True  # Whoever has died is still spoken of.
        against, restated, event = last(signs.against), last(signs.restating), last(signs.events)
        if against > said[fact.id] and against >= restated:
            return True
        was_news = fact.version > 1 or any((fact.sources[0], s) in in_sources for s in signs.events)
        is_echo = was_news and from_micros(event.micros) - fact.at < ECHO
        return event > restated and not is_echo

    return {fact.id for fact in facts if is_doubted(fact, bearing[fact.id])}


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
    attribute, value = usual_name((fact.attribute or "").lower()), plain_text(fact.value or "")
    # A value is known by its names and by its last word, the noun in "a red road bike".
    names = plain_terms(
        plain_text(" ".join(w for w in (fact.value or "").split() if not w.islower()))
    )
    words = set(names if names and len(plain_terms(value)) > 2 else names + plain_terms(value)[-1:])
    # "The car died" and "my new boss" name the attribute instead.
    is_noun = fact.type in ("relation", "possession") and attribute != "owns"
    nouns = set(plain_terms(attribute)[-1:]) if is_noun else set()

    events = {sign(who, "event", area) for area in _areas(fact)}
    if fact.attribute in word_list("only_relative") | word_list("device"):
        events |= {sign(who, "started", noun) for noun in nouns}
    started = {sign(who, "started", word) for word in words}
    against = {sign("joke", fact.sources[-1])}
    against |= {sign("dead", term) for term in plain_terms(who) if who != USER}
    if fact.negated:
        return _Bearing(against | started, events, set(), set())
    if fact.type == "relation":
        against |= {sign("dead", noun) for noun in nouns}
        if attribute not in _FAMILY:
            effects = ["parted"] if attribute == "partner" else ["parted", "departed"]
            subjects = [who, attribute, *value.split()]
            against |= {sign(s, e, name) for s in subjects for e in effects for name in names}
        deaths = {sign("dead", *kind, name) for name in names for kind in ([], [attribute])}
        return _Bearing(against, events, set(), deaths)
    if attribute in ("allergy", "condition"):
        against |= {sign(who, "cured", word) for word in words}
    elif attribute not in _FOR_LIFE:
        effects = ["ended"] if attribute in _OFTEN_NEGATED else ["ended", "negated"]
        against |= {sign(who, effect, word) for effect in effects for word in words | nouns}
        # The thing itself can be the subject: "Acme went bust".
        against |= {sign(s, "ended", name) for s in value.split() for name in names}
    return _Bearing(against, events, started, set())


def _areas(fact: Fact) -> list[str]:
    keys = (usual_name((fact.attribute or "").lower()), plain_text(fact.value or ""))
    return [area for key in keys for area in lexicon().areas.get(key, ())]
