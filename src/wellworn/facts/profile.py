"""The profile: the rules and facts that belong in every prompt, best first.

A short true profile beats a long stale one. What a caller stated is trusted. What was read in a
message stays out if someone else said it, or if it has ended, lapsed or been put in doubt.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import IntEnum, auto

from wellworn.base.times import from_micros, to_micros
from wellworn.facts import doubt
from wellworn.facts.claim import MODEL_READ, NO_LONGER, USER
from wellworn.facts.extractor.patterns import usual_name, word_list
from wellworn.facts.graph import Aliases
from wellworn.facts.rules import book
from wellworn.facts.timeline import from_row
from wellworn.records import PARTICIPANT, Fact
from wellworn.store import facts as stored
from wellworn.store import replacements
from wellworn.store.facts import Moment, Saying
from wellworn.store.transaction import Transaction
from wellworn.text.english import IRREGULAR_PAST
from wellworn.text.entities import entity_key
from wellworn.text.terms import terms

_MAX_RULES, _MAX_FACTS, _MAX_TASTES = 80, 40, 12
_CONSIDERED, _RECENT_TURNS = 120, 200
_LONGEST_REMARK = 200

#: For how many days a statement holds if it is not made again, by a search of its text.
_LASTS = {
    re.compile(wording): timedelta(days=days)
    for wording, days in {
        r" is on call$| is interested in ": 14,
        r" takes (?:antibiotics|\w+(?:cillin|mycin))": 30,
        r"\b(?:broken|sprained|injury|bronchitis|tonsillitis|sinusitis)\b": 90,
        r" is training for | is (?:unemployed|between jobs)": 150,
        r" has been (?:using|enjoying|loving) ": 180,
        r"\b(?:pregnant|learning|newborn)\b": 270,
        r" years old$|\b(?:baby|toddler|engaged|intern)\b": 365,
        r" laid off|(?:quit|left|lost) their job": 365,
        r"\b(?:student|undergraduate|studying|pursuing|majoring)\b": 4 * 365,
    }.items()
}
#: A denial of one of these is worth knowing. Any other only says that something is over.
_STANDING_DENIALS = {"likes", "consumes", "smokes", "language"}
_PLAIN_TYPES = {"location", "work", "relation", "possession", "health", "preference", "identity"}
_BEGUN_BY_AN_EVENT = {"location", "work", "relation", "identity"}
_REGULAR_PAST, _PRESENT = re.compile(r"[a-z]{2,}[^e]ed"), re.compile(r"[a-z]+s|are|have|can")
#: When the first changes, the others were said of another job or home.
_FOLLOWERS = {
    "employer": {"occupation", "manager", "workplace", "work arrangement", "responsibility"},
    "home": {"address", "household", "flatmate", "roommate", "landlord"},
}
#: Pairs of which only the later can hold.
_RIVALS = [{"employer", "workplace"}, {"partner", "single"}, {"partner", "divorced"}]


class _Rank(IntEnum):
    HEALTH = auto()
    HOME_AND_WORK = auto()
    IDENTITY = auto()
    OTHER = auto()
    POSSESSION = auto()
    TASTE = auto()
    ACQUAINTANCE = auto()
    ABOUT_OTHERS = auto()


_RANKS = {
    "health": _Rank.HEALTH,
    "location": _Rank.HOME_AND_WORK,
    "work": _Rank.HOME_AND_WORK,
    "identity": _Rank.IDENTITY,
    "relation": _Rank.IDENTITY,
    "possession": _Rank.POSSESSION,
    "preference": _Rank.TASTE,
}


@dataclass(frozen=True)
class UserProfile:
    """Without what is pinned, belongs to a domain or an agent, or is a lesson from episodes."""

    rules: list[Fact]
    facts: list[tuple[Fact, date]]
    """Each with the day on which it was last said."""


def profile(tx: Transaction, now: datetime) -> UserProfile:
    user, is_absent = _names_of_user(tx)
    found = [*stored.facts_about(tx, user, _CONSIDERED), *stored.newest_facts(tx, _MAX_FACTS)]
    facts = list({fact.id: fact for fact in found if isinstance(fact, Fact)}.values())
    stated = {fact.id for fact in facts if is_stated(tx, fact)}
    sources = stored.said(tx, [fact.sources[-1] for fact in facts if fact.id not in stated])
    heard = [fact for fact in facts if fact.id not in stated and fact.sources[-1] in sources]
    said = {fact.id: sources[fact.sources[-1]].moment for fact in heard}

    untrue = doubt.doubted(tx, heard, said) | _replaced(tx, heard)
    out = untrue | {fact.id for fact in heard if _is_over(fact, said[fact.id], now)}
    theirs = {f.id for f in heard if entity_key(sources[f.sources[-1]].speaker or USER) not in user}
    # If nobody in a group is known to be the user, everyone's facts stand under their names.
    if not is_absent or len(theirs) < len(heard):
        out |= theirs
    out |= {fact.id for fact in heard if sources[fact.sources[-1]].role == PARTICIPANT}
    # An episode has no role. What a model read in its tools' output may be anyone's words.
    out |= {f.id for f in heard if f.model_quote and sources[f.sources[-1]].role is None}
    out |= set(_about_strangers(heard, sources, user))
    out |= set(_overtaken(heard, said, out))

    # "I'm vegan" is both a rule and a fact. It is shown once, and not at all if the fact is untrue.
    shaken = [fact for fact in heard if fact.id in untrue or _has_changed(fact)]
    rules = [rule for rule in book.leading(tx) if not _is_undone(rule, shaken, untrue)][:_MAX_RULES]
    kept = [fact for fact in facts if fact.id not in out and not book.restates(fact, rules)]
    return UserProfile(
        rules=[rule for rule in rules if not rule.pinned],
        facts=[(fact, _last_said(fact, said.get(fact.id))) for fact in _best(kept, user, stated)],
    )


def _names_of_user(tx: Transaction) -> tuple[frozenset[str], bool]:
    """The user's names, and whether none of them speaks in the latest talk.

    A speaker is the user if the scope or the user goes by their name. Failing that, they are if
    they alone have had a session to themselves, with the assistant or as the only one with a name.
    """
    names = {*Aliases(tx).family(USER), entity_key(re.split(r"[/:]", tx.name)[-1])}
    speakers: dict[str | None, set[str]] = defaultdict(set)
    answered = set()
    for session, role, speaker in stored.recent_voices(tx, _RECENT_TURNS):
        if role == "user":
            speakers[session].add(entity_key(speaker or USER))
        elif role == "assistant":
            answered.add(session)
    everyone = set().union(*speakers.values())
    is_one_voice = len(everyone - {USER}) == 1
    alone = {
        name
        for session, present in speakers.items()
        if len(present) == 1 and (is_one_voice or session in answered)
        for name in present - {USER}
    }
    if len(alone) == 1 and names.isdisjoint(everyone - {USER}):
        names |= alone
    return frozenset(names), names.isdisjoint(everyone)


def is_stated(tx: Transaction, fact: Fact) -> bool:
    """Whether a caller vouches for it, and not only messages."""
    if fact.conflicts:  # Its sources then include those that dispute it.
        claims = (from_row(row).claim for row in stored.of_facts(tx, [fact.id]) if not row.source)
        return any(claim.text == fact.text for claim in claims)
    return not fact.sources or fact.support > len(fact.sources)


def _last_said(fact: Fact, said: Moment | None) -> date:
    when = from_micros(said.micros) if said else fact.at
    return when.astimezone(fact.at.tzinfo).date()


# What stays out


def _replaced(tx: Transaction, facts: Sequence[Fact]) -> set[str]:
    """Those whose last source was replaced as a whole, and not only in another of its facts."""
    links = replacements.of(tx, [fact.sources[-1] for fact in facts])
    linked = {link.record for link in links if link.origin == "read"}
    linked -= stored.outdated_by_facts(tx, linked) if linked else set()
    linked |= {link.record for link in links if link.origin == "given"}
    marked = replacements.marks(tx, linked) if linked else {}
    return {fact.id for fact in facts if fact.sources[-1] in marked}


def _is_over(fact: Fact, said: Moment, now: datetime) -> bool:
    is_jobless = fact.attribute == "employer" and fact.value is None  # "is retired"
    is_worth_denying = is_jobless or fact.attribute in _STANDING_DENIALS
    is_plain = fact.type in _PLAIN_TYPES or fact.model_quote is not None
    if fact.negated and (fact.text.startswith(NO_LONGER) or (is_plain and not is_worth_denying)):
        return True
    # A model alone takes nothing out of the profile. The line says that it is disputed.
    if not all(rival.startswith(MODEL_READ) for rival in fact.conflicts) or _is_bygone(fact):
        return True
    age = now - from_micros(said.micros)
    return any(age > lasts and wording.search(fact.text) for wording, lasts in _LASTS.items())


def _is_bygone(fact: Fact) -> bool:
    """Whether a model gave an attribute to an event: "sold the rackets", unlike "moved here"."""
    if fact.model_quote is None or fact.type in _BEGUN_BY_AN_EVENT or book.is_vital(fact):
        return False
    for word in fact.text.split()[1:]:
        if word in IRREGULAR_PAST or _REGULAR_PAST.fullmatch(word):
            return True
        if _PRESENT.fullmatch(word):
            break
    return False


def _about_strangers(
    facts: Sequence[Fact], sources: Mapping[str, Saying], user: frozenset[str]
) -> Iterator[str]:
    """What a long message says of someone who is nothing to the user was probably pasted."""
    known = user.union(entity_key(fact.value or "") for fact in facts if fact.type == "relation")
    for fact in facts:
        entity, source = entity_key(fact.entity), sources[fact.sources[-1]]
        is_known = entity.partition("'s ")[0] in {*known, entity_key(source.speaker or USER)}
        is_personal = fact.attribute is not None and fact.type in _PLAIN_TYPES
        if is_personal and not is_known and source.length > _LONGEST_REMARK:
            yield fact.id


def _has_changed(fact: Fact) -> bool:
    return fact.change in ("updated", "contradicted")


def _is_undone(rule: Fact, shaken: Sequence[Fact], untrue: set[str]) -> bool:
    """Whether the rule states a diet or a taste that is now in doubt, or has since changed."""
    own = set(terms(rule.text))
    for fact in shaken:
        if fact.type not in ("health", "preference") or not fact.value:
            continue
        if fact.id in untrue and book.restates(fact, [rule]):
            return True
        # A change of taste says nothing of an allergy.
        is_same_kind = "allerg" not in rule.text.lower() or fact.attribute == "allergy"
        is_later = _has_changed(fact) and fact.at > rule.at
        if is_later and is_same_kind and own.issuperset(terms(fact.value)):
            return True
    return False


def _overtaken(facts: Sequence[Fact], said: Mapping[str, Moment], out: set[str]) -> Iterator[str]:
    """The facts that another fact makes stale or needless."""
    by_subject: dict[tuple[str, str], list[Fact]] = defaultdict(list)
    for fact in facts:
        by_subject[entity_key(fact.entity), _subject(fact)].append(fact)
    relations = [(entity_key(f.value or ""), f.id in out) for f in facts if f.type == "relation"]
    gone = {name for name, _ in relations} - {name for name, is_out in relations if not is_out}
    for fact in facts:
        entity, subject = entity_key(fact.entity), _subject(fact)
        began = min(to_micros(fact.at), said[fact.id].micros)
        for displaced in _displaced_by(fact):
            for other in by_subject.get((entity, displaced), ()):
                if said[other.id] < said[fact.id] and said[other.id].micros <= began:
                    yield other.id
        # "Has a dog" adds nothing to "their dog is Rex", and an ex's job is no longer of interest.
        words = (fact.value or "").split()
        kinds = {(entity, usual_name(" ".join(words[-count:]))) for count in (1, 2)}
        is_named_elsewhere = subject in ("owns", "family") and not kinds.isdisjoint(by_subject)
        if is_named_elsewhere or (entity in gone and entity != USER):
            yield fact.id


def _displaced_by(fact: Fact) -> set[str]:
    """The subjects on which whatever was said before this fact no longer holds."""
    subject = _subject(fact)
    if fact.negated and subject == "partner":
        return set()
    followers = _FOLLOWERS.get(subject, set()) if _has_changed(fact) or fact.negated else set()
    return followers.union(*(pair - {subject} for pair in _RIVALS if subject in pair))


def _subject(fact: Fact) -> str:
    name = fact.value if fact.attribute == "marital status" else fact.attribute
    return usual_name((name or "").lower())


# The order


def _best(facts: Sequence[Fact], user: frozenset[str], stated: set[str]) -> list[Fact]:
    """By rank, then those said most often, then the latest. Tastes may not crowd out the rest."""
    ranks = {fact.id: _rank(fact, user, fact.id in stated) for fact in facts}
    ordered = sorted(
        facts, key=lambda f: (ranks[f.id], -min(f.support, 3), -to_micros(f.at), f.text)
    )
    surplus = [fact.id for fact in ordered if ranks[fact.id] == _Rank.TASTE][_MAX_TASTES:]
    return [fact for fact in ordered if fact.id not in surplus][:_MAX_FACTS]


def _rank(fact: Fact, user: frozenset[str], by_caller: bool) -> _Rank:
    if entity_key(fact.entity) not in user:
        return _Rank.OTHER if by_caller or fact.type == "routine" else _Rank.ABOUT_OTHERS
    if fact.attribute in ("name", "alias"):
        return _Rank.HEALTH
    rank = _RANKS.get(fact.type, _Rank.OTHER)
    if by_caller:
        return min(rank, _Rank.HOME_AND_WORK)
    if fact.attribute == "consumes" and not fact.negated:
        return _Rank.TASTE
    return _Rank.ACQUAINTANCE if fact.attribute in word_list("acquaintance") else rank
