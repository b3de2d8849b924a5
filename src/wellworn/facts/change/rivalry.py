"""Whether a later statement replaces an earlier one. In doubt it only may."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from wellworn.facts.change import languages
from wellworn.facts.change import vocabulary as words
from wellworn.facts.change.statements import Statement, Terms, statements
from wellworn.facts.extractor.sincerity import asserted_sentences
from wellworn.text.english import COMMON_WORDS, EVERYDAY_WORDS
from wellworn.text.filler import is_filler
from wellworn.text.spans import without_envelope
from wellworn.text.terms import terms

Verdict: TypeAlias = Literal["read", "doubt"] | None

_MAX_CORRECTION = 200
_SHORT_TURN, _MAX_HINTING = 120, 1000
_FEW_TERMS = 6
_DAYS = {"date", "weekday"}
_PLACES = ("in", "at", "under", "behind", "on")
_BOUNDS = ("later", "newer", "least", "onward")


def topics(statement: Statement) -> Iterator[str]:
    """Two statements that bear on each other have one of these in common."""
    core = _core(statement.subject)
    if statement.dropped:
        yield f"value {_joined(statement.dropped)}"
        yield f"subject {_joined(_core(statement.dropped))}"
        return
    if core and core <= words.PASSING:
        return
    if core and not _adds(statement):
        yield f"subject {_joined(core)}"
    if core and (_adds(statement) or statement.is_negated or not statement.is_amount):
        yield f"claim {_joined(core | statement.value)}"
    if _is_choice(statement):
        yield f"value {_joined(statement.value)}"


def judge(old: Statement, new: Statement, is_same_speaker: bool) -> Verdict:
    if not is_same_speaker and "i" in (old.person, new.person):
        return None
    if old.dropped:  # What was given up is taken up again.
        return "read" if new.value == old.dropped and _takes_back(new, old) else None
    if new.dropped:
        return _given_up(old, new)
    if not is_same_speaker and old.person and new.person:  # Their "we" may be two households.
        return None
    if not _has_same_subject(old, new):
        return None
    if old.is_negated or new.is_negated:
        is_same = (old.verb, old.value, old.unit) == (new.verb, new.value, new.unit)
        return "read" if is_same and old.is_negated != new.is_negated else None
    if _adds(old) or _adds(new) or old.value <= new.value or new.value <= old.value:
        return None
    is_same_slot = new.change and old.unit and old.unit == new.unit and old.kind == "number"
    if old.verb and new.verb and old.verb != new.verb and not is_same_slot:
        return None
    if old.is_amount and new.is_amount:
        return _amounts(old, new)
    if old.is_amount or new.is_amount:
        one, other = old.value | old.unit, new.value | new.unit  # "Four spaces", then "tabs".
        if _choices(one - other) & _choices(other - one) and old.preposition == new.preposition:
            return "read"
        return "doubt" if new.change else None
    return _things(old, new)


def is_correction(text: str) -> bool:
    """Whether a turn opens as "sorry, 45" and "no wait, Tuesday" do."""
    text = without_envelope(text)
    is_brief = len(text) <= _MAX_CORRECTION and "?" not in text
    return is_brief and bool(words.CORRECTION.match(text)) and not is_filler(text)


def corrects(correction: str, previous: str) -> bool:
    """One that has a subject of its own may be about something else."""
    earlier = set(terms(without_envelope(previous)))
    subjects = [each.subject for each in statements(correction) if each.subject]
    if subjects:
        return any(_core(subject) <= earlier for subject in subjects)
    own = terms(without_envelope(correction))
    return len(own) <= _FEW_TERMS or not earlier.isdisjoint(own)


def loose_signs(earlier: str, later: str) -> dict[str, bool]:
    """What the wording of two turns shows, where it is too loose for a verdict."""
    earlier, later = (without_envelope(text)[:_MAX_HINTING] for text in (earlier, later))
    asserted = " ".join(asserted_sentences(later))
    is_news = bool(words.HINT.search(asserted)) or languages.tells_of_change(asserted)
    owned = words.OWNED.match(later)
    first, second = map(languages.foreign_statement, (earlier, later))
    is_sibling = bool(first and second and first.is_sibling(second))
    is_hinted = not is_news and bool(words.FAINT_HINT.search(asserted))
    denies, known = bool(words.DENIAL.search(asserted)), set(terms(earlier))
    is_sibling |= any(
        _are_two_things(old, new, is_plain=not (is_news or is_hinted or denies))
        for old in statements(earlier)
        for new in statements(later)
    )
    return {
        "asserts_nothing": not asserted,
        "tells_of_change": is_news,
        "follows_news": not is_news and bool(words.HINT.search(earlier)),
        "hints_at_change": is_hinted,
        "denies": denies,
        "only_mentions": not (is_news or is_hinted or denies or known.isdisjoint(terms(later))),
        "explains": bool(words.SECOND_CLAUSE.search(later)),
        "opens_new_subject": owned is not None and known.isdisjoint(terms(owned[1])),
        "sibling": is_sibling,
        "long": len(later) > _SHORT_TURN,
    }


def names(text: str) -> set[str]:
    capitalised = re.findall(r"\b[A-Z][A-Za-z]{2,}", without_envelope(text))
    return {word.lower() for word in capitalised} - COMMON_WORDS - EVERYDAY_WORDS


def _are_two_things(old: Statement, new: Statement, is_plain: bool) -> bool:
    """Whether the subjects are different things, and not two words for one thing.

    Subjects with no word in common need statements of one shape to show that: "My sister is Bea"
    and "My brother is Tom". If the later tells of a change, both values must be names as well.
    """
    if not _differ(old.subject, new.subject):
        return False
    if old.subject & new.subject:
        return True
    has_names = old.kind == new.kind == "name"
    is_alike = old.is_definite == new.is_definite
    return (has_names and is_alike) or (is_plain and old.is_definite and new.is_definite)


def _differ(one: Terms, other: Terms) -> bool:
    """Like the cache TTL and the token TTL: each subject has a word that the other lacks."""
    return bool(_core(one) - other and _core(other) - one)


def _core(subject: Terms) -> Terms:
    return subject - words.PROPERTIES or subject


def _joined(stems: Terms) -> str:
    return " ".join(sorted(stems))


def _adds(statement: Statement) -> bool:
    is_bound = statement.is_amount and (
        statement.verb in words.COUNTS or not statement.unit.isdisjoint(_BOUNDS)
    )
    return statement.is_one_of_many or (statement.verb in words.ADDS and not is_bound)


def _has_same_subject(old: Statement, new: Statement) -> bool:
    if not old.subject or _core(old.subject) != _core(new.subject):
        return False
    if (old.person == "i") != (new.person == "i") and not new.change:
        return False
    if "take" in (old.verb, new.verb) and words.LIMITS & (old.subject ^ new.subject):
        return False  # How long it takes is not how long it may take.
    return old.subject <= new.subject or new.subject <= old.subject


def _is_choice(statement: Statement) -> bool:
    """Whether it says which of several things is in use."""
    if statement.is_negated or statement.is_amount or len(statement.value) > 3:
        return False
    is_named = statement.kind == "name" or (statement.is_definite and len(statement.value) == 1)
    return statement.verb == "use" or (is_named and not _adds(statement))


def _takes_back(choice: Statement, dropping: Statement) -> bool:
    return _given_up(choice, dropping) == "read"


def _given_up(old: Statement, new: Statement) -> Verdict:
    if old.subject and _core(old.subject) == _core(new.dropped) and not new.subject:
        return "doubt"  # "The demo is on Friday", "the demo is cancelled".
    if old.value != new.dropped or not _is_choice(old):
        return None
    if old.subject and new.subject:
        is_within = old.subject <= new.subject or new.subject <= old.subject
        return "read" if is_within else None
    # "We moved from Leeds" says nothing of a wedding there.
    is_place = old.preposition in ("in", "at", "to", "from") and old.verb not in words.SETTLES
    return None if is_place else "read"


def _amounts(old: Statement, new: Statement) -> Verdict:
    kinds = {old.kind, new.kind}
    is_loose = bool(new.change) and ("number" in kinds or kinds == _DAYS)
    if len(kinds) > 1 and not is_loose:
        return "doubt" if kinds == _DAYS else None
    only_old, only_new = old.unit - new.unit - new.subject, new.unit - old.unit - old.subject
    if only_old and only_new:
        return None
    if only_new or (only_old and not new.change):
        return "doubt"
    if new.change:
        is_unlike = len(kinds) > 1 and old.kind == "number" and only_old
        return None if is_unlike else "read"
    if {old.preposition, new.preposition} - {"", "at", "on", "in", "to"}:
        return "read" if old.preposition == new.preposition else None
    is_same_relation = old.verb == new.verb or old.subject != new.subject or not old.verb
    return "read" if is_same_relation or old.kind == "money" else "doubt"


def _things(old: Statement, new: Statement) -> Verdict:
    only_old, only_new = old.value - new.value, new.value - old.value
    before, after = _choices(only_old), _choices(only_new)
    if old.preposition in ("under", "behind") or max(len(old.value), len(new.value)) > 1:
        before = after = before & after  # The blue pot is no colour.
    is_same_relation = (old.verb, old.preposition) == (new.verb, new.preposition)
    if before & after and len(only_old) <= 2 >= len(only_new) and (is_same_relation or new.change):
        return "read"
    if new.change not in ("", "now"):
        if new.change == "renam":
            is_naming = old.verb in ("call", "name", "titl") or old.ends_in_slot
            return "read" if is_naming else "doubt"
        is_placed = bool(old.preposition) or old.kind == "name" or new.change == "chang"
        return "read" if _has_one_value(old) and is_placed and before == after else "doubt"
    is_same_place = old.preposition in _PLACES and new.preposition in _PLACES
    if not is_same_relation and not (is_same_place and old.verb == new.verb):
        return "doubt" if new.change else None
    is_alike = (
        (old.kind == new.kind and (is_same_relation or old.kind == "word"))
        or new.change
        or old.ends_in_slot
    )
    if _has_one_value(old) and _has_one_value(new) and is_alike and before == after:
        return "read"
    is_named = old.kind == new.kind == "name" and old.verb not in words.SOCIAL
    return "doubt" if new.change or is_named or (old.is_definite and old.preposition) else None


def _choices(value: Terms) -> set[int]:
    return {n for n, group in enumerate(words.CHOICES) if not group.isdisjoint(value)}


def _has_one_value(statement: Statement) -> bool:
    if statement.change not in ("", "now"):
        return True
    if statement.verb == "use":  # For one purpose: a service can use any number of things.
        return bool(statement.person) and (statement.kind == "name" or len(statement.value) == 1)
    if statement.verb:
        is_with_people = statement.preposition in ("with", "on") and statement.verb in words.SOCIAL
        return statement.verb in words.SETTLES and statement.kind == "name" and not is_with_people
    if statement.preposition:
        is_placed = statement.preposition in _PLACES
        return is_placed and (statement.is_definite or statement.kind == "name")
    return statement.kind == "name" or statement.ends_in_slot
