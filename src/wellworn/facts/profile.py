"""The profile: the facts that belong in every prompt, best first.

A short true profile beats a long stale one. What a caller stated is trusted. What was read in a
message stays out if someone else said it, if it has ended or lapsed, or if it is in doubt.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from wellworn.base.times import from_micros
from wellworn.facts import doubt
from wellworn.facts.aliases import Aliases
from wellworn.facts.claim import USER
from wellworn.facts.extractor.patterns import usual_name
from wellworn.records import Fact
from wellworn.store import profile as stored
from wellworn.store.profile import Moment
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key

MAX_FACTS, MAX_TASTES = 40, 12
_CONSIDERED, _RECENT_TURNS = 80, 200

#: For how many days a statement holds if it is not made again, by a search of its text.
_LASTS = {
    re.compile(wording): timedelta(days=days)
    for wording, days in {
        r" is on call$": 14,
        r" takes (?:antibiotics|\w+(?:cillin|mycin))": 30,
        r"\b(?:broken|sprained|injury|bronchitis|tonsillitis|sinusitis)\b": 90,
        r" is training for | is (?:unemployed|between jobs)": 150,
        r"\b(?:pregnant|learning|newborn)\b": 270,
        r" years old$|\b(?:baby|toddler|engaged|intern)\b": 365,
        r" laid off|(?:quit|left|lost) their job": 365,
        r"\b(?:student|undergraduate|studying|pursuing|majoring)\b": 4 * 365,
    }.items()
}
#: A denial of one of these is worth knowing. Any other only says that something is over.
_STANDING_DENIALS = {"likes", "consumes", "smokes", "language"}
_PLAIN_TYPES = {"location", "work", "relation", "possession", "health", "preference", "identity"}
#: When the first changes, the others were said of another job or home.
_FOLLOWERS = {
    "employer": {"occupation", "manager", "workplace", "work arrangement", "responsibility"},
    "home": {"address", "household", "flatmate", "roommate", "landlord"},
}
#: Pairs of which only the later can hold.
_RIVALS = [{"employer", "workplace"}, {"partner", "single"}, {"partner", "divorced"}]
_ORDER = {
    "instruction": -1,
    "health": 0,
    "location": 1,
    "work": 1,
    "identity": 2,
    "relation": 2,
    "possession": 4,
}
_STATED, _TASTE, _OF_OTHERS = 3, 5, 6


def profile(tx: Transaction, now: datetime) -> list[tuple[Fact, date]]:
    """Each fact with the day on which it was last said.

    Pinned facts, lessons from episodes, and facts of a domain or an agent are not among them.
    """
    user, is_in_group = _names_of_user(tx)
    found = [*stored.facts_about(tx, user, _CONSIDERED), *stored.newest_facts(tx, MAX_FACTS)]
    facts = list({fact.id: fact for fact in found if isinstance(fact, Fact)}.values())
    heard = [fact for fact in facts if not _is_stated(fact)]
    sources = stored.said(tx, [fact.sources[-1] for fact in heard])
    heard = [fact for fact in heard if fact.sources[-1] in sources]
    said = {fact.id: sources[fact.sources[-1]][0] for fact in heard}
    theirs = {f.id for f in heard if entity_key(sources[f.sources[-1]][1] or USER) not in user}
    # If nobody in a group is known to be the user, everyone's facts stand under their names.
    out = theirs if not is_in_group or len(theirs) < len(heard) else set()
    out |= doubt.doubted(tx, heard, said)
    out |= {fact.id for fact in heard if _is_over(fact, said[fact.id], now)}
    out |= _overtaken(heard, said, out)
    kept = sorted((f for f in facts if f.id not in out), key=lambda fact: _place(fact, user))
    tastes = [fact.id for fact in kept if _place(fact, user)[0] == _TASTE]
    shown = [fact for fact in kept if fact.id not in tastes[MAX_TASTES:]][:MAX_FACTS]
    return [(fact, _last_said(fact, said.get(fact.id))) for fact in shown]


def _last_said(fact: Fact, said: Moment | None) -> date:
    when = from_micros(said.micros) if said else fact.at
    return when.astimezone(fact.at.tzinfo).date()


def _names_of_user(tx: Transaction) -> tuple[frozenset[str], bool]:
    """The user's names, and whether the latest talk is of a group in which none of them speaks.

    A speaker is the user if the scope has their name, or if they have had a session to themselves,
    with the assistant or as the only speaker who has a name.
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
    for session, present in speakers.items():
        if len(present) == 1 and (is_one_voice or session in answered):
            names |= present
    return frozenset(names), names.isdisjoint(everyone)


def _is_stated(fact: Fact) -> bool:
    """Whether a caller vouches for it, and not only messages."""
    return fact.support > len(fact.sources)


def _is_over(fact: Fact, said: Moment, now: datetime) -> bool:
    if fact.conflicts:
        return True
    is_jobless = fact.attribute == "employer" and fact.value is None  # "is retired"
    is_worth_denying = is_jobless or fact.attribute in _STANDING_DENIALS
    if fact.negated and fact.type in _PLAIN_TYPES and not is_worth_denying:
        return True
    age = timedelta(seconds=now.timestamp() - said.micros / 1e6)
    return any(age > lasts and wording.search(fact.text) for wording, lasts in _LASTS.items())


def _overtaken(facts: Sequence[Fact], said: dict[str, Moment], out: set[str]) -> set[str]:
    """The facts that another fact makes stale or needless."""
    by_subject: dict[tuple[str, str], list[Fact]] = defaultdict(list)
    for fact in facts:
        by_subject[entity_key(fact.entity), _subject(fact)].append(fact)
    gone = {entity_key(f.value or "") for f in facts if f.type == "relation" and f.id in out}
    overtaken = {fact.id for fact in facts if entity_key(fact.entity) in gone - {USER}}
    for (entity, subject), group in by_subject.items():
        for fact in group:
            has_changed = fact.change in ("updated", "contradicted") or fact.negated
            others = set(_FOLLOWERS.get(subject, ()) if has_changed else ())
            others = others.union(*(pair - {subject} for pair in _RIVALS if subject in pair))
            if fact.negated and subject == "partner":
                others = set()
            began = min(fact.at.timestamp() * 1e6, said[fact.id].micros)
            overtaken.update(
                other.id
                for name in others
                for other in by_subject.get((entity, name), ())
                if said[other.id] < said[fact.id] and said[other.id].micros <= began + 1
            )
            # "Has a dog" adds nothing to "their dog is Rex".
            kind = usual_name((fact.value or "").rpartition(" ")[2])
            if subject in ("owns", "family") and (entity, kind) in by_subject:
                overtaken.add(fact.id)
    return overtaken


def _subject(fact: Fact) -> str:
    name = fact.value if fact.attribute == "marital status" else fact.attribute
    return usual_name((name or "").lower())


def _place(fact: Fact, user: frozenset[str]) -> tuple[int, bool, int, float, str]:
    if entity_key(fact.entity) not in user:
        rank = _STATED if _is_stated(fact) or fact.type == "routine" else _OF_OTHERS
    elif fact.attribute in ("name", "alias"):
        rank = 0
    elif _is_stated(fact):
        rank = min(_ORDER.get(fact.type, 1), 1)
    else:
        rank = _TASTE if fact.type == "preference" else _ORDER.get(fact.type, _STATED)
    is_of_others = entity_key(fact.entity) not in user
    return rank, is_of_others, -min(fact.support, 3), -fact.at.timestamp(), fact.text
