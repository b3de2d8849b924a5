"""A fact's versions, derived from its assertions.

The derivation is a pure function of the *set* of assertions. That is why the order of writes
cannot matter, and why erasing a source only takes running it again on the rest.
"""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise

import msgspec

from wellworn.engine.writer import TICK
from wellworn.facts.claim import Assertion, Claim, adds_detail, narrows, text_key, value_key
from wellworn.facts.extractor.patterns import usual_name
from wellworn.facts.graph import alias_in
from wellworn.store.facts import AssertionRow
from wellworn.text.entities import entity_key

#: A belief that nothing has confirmed for this long is half as hard to displace.
_STALE_AFTER = timedelta(days=180)
#: The share of the usual evidence that displaces a fact while it is labile.
_LABILE_EASE = 0.6
#: The same for a new value, which is less severe than a flat denial.
_UPDATE_EASE = 0.9

_COMPARED = re.compile(" (?:to|over|rather than) ")
_decoder = msgspec.json.Decoder(Assertion)


@dataclass(frozen=True)
class Version:
    """What was believed from `start` until the next version."""

    lead: Assertion  # gives the text
    start: datetime
    change: str  # stated, updated, contradicted, elaborated, corrected, disputed or confirmed
    learned: datetime
    supporters: list[Assertion]
    rivals: list[Assertion] = field(default_factory=list)

    @property
    def claim(self) -> Claim:
        return self.lead.claim

    @property
    def support(self) -> int:
        return len({assertion.witness for assertion in self.supporters})

    @property
    def confidence(self) -> float:
        return _pooled_confidence(self.supporters)


def derive(assertions: Iterable[Assertion], clear_confidence: float) -> list[Version]:
    """The versions, oldest first."""
    first, *rest = sorted(assertions, key=_chronological)
    versions = [
        Version(first, first.claim.since or first.claim.at, "stated", first.recorded, [first])
    ]
    return resume(versions, rest, clear_confidence)


def resume(
    versions: list[Version], later: Iterable[Assertion], clear_confidence: float
) -> list[Version]:
    """Carries a derivation on, in place. Only its last version is needed."""
    for assertion in later:
        if following := _reconsolidate(versions[-1], assertion, clear_confidence):
            versions.append(following)
    return versions


def newest(assertions: Iterable[Assertion]) -> Assertion:
    """The last in the timeline. Adding it changes no version before the latest."""
    return max(assertions, key=_chronological)


def last_said(assertions: Iterable[Assertion]) -> Assertion:
    return max(assertions, key=_time_said)


def after_all(undated: Assertion, earlier: Sequence[Assertion]) -> Assertion:
    """Orders what is said now after all that was said before, whatever the clocks showed."""
    last = max(map(_time_said, earlier), default=None)
    if last and (undated.claim.at, undated.corrects) < last:
        return replace(undated, rank=last[0] + TICK)
    return undated


def by_date(dated: Assertion, earlier: Sequence[Assertion]) -> Assertion:
    """Keeps a claim after the newest one if its date is later, though that one's rank is not."""
    last = newest(earlier) if earlier else dated
    if last.rank and last.claim.at < dated.claim.at <= last.rank:
        return replace(dated, rank=last.rank + TICK)
    return dated


def not_before(claim: Claim, earlier: Iterable[Assertion], is_undated: bool) -> Claim:
    """Dates a claim that must replace the earlier ones, also those that are dated ahead."""
    # An undated claim need not take on a date that a clock gave: `after_all` orders it.
    dates = [each.claim.at for each in earlier if not is_undated or each.claim.at > each.recorded]
    return replace(claim, at=max([claim.at, *dates]))


def outdated_sources(versions: list[Version]) -> dict[str, datetime]:
    """The sources whose claim no longer holds, and since when."""
    past = (
        (assertion.claim, following.start)
        for version, following in pairwise(versions)
        for assertion in version.supporters + version.rivals
    )
    return overtaken(past, versions[-1])


def overtaken(past: Iterable[tuple[Claim, datetime]], current: Version) -> dict[str, datetime]:
    """The same, from the claims of earlier versions, each with its version's end, oldest first."""
    standing = {assertion.claim.source for assertion in current.supporters + current.rivals}
    return {
        claim.source: until
        for claim, until in past
        if claim.source and claim.source not in standing and _is_overtaken(claim, current.claim)
    }


def _time_said(assertion: Assertion) -> tuple[datetime, bool]:
    """When it was said. A claim dated ahead on purpose counts from when we learned it."""
    moment = assertion.rank or min(assertion.claim.at, assertion.recorded)
    return moment, assertion.corrects  # Within one instant, a correction comes last.


def _chronological(assertion: Assertion) -> tuple[object, ...]:
    """Within one instant, a conversation's turns keep their order; content orders the rest."""
    claim, thread = assertion.claim, assertion.thread
    turn = (1, thread, assertion.turn) if thread is not None else (0, "", 0)
    if assertion.corrects:
        turn = (2, "", assertion.turn)
    return (assertion.moment, turn, claim.change, -claim.confidence, claim.text, assertion.id)


def _reconsolidate(held: Version, new: Assertion, clear_confidence: float) -> Version | None:
    """Weigh one more assertion: the version that it opens, or None if `held` absorbs it."""
    claim = new.claim
    if new.corrects:
        return Version(new, claim.at, "corrected", new.recorded, [new])
    # Added detail replaces the text too, so an unjudged model may add it only to its own.
    may_reword = not claim.tentative or held.claim.model_quote is not None
    if may_reword and _elaborates(claim, held.claim):
        supporters = [*held.supporters, new]
        return Version(new, claim.at, "elaborated", new.recorded, supporters, list(held.rivals))
    if _agrees(claim, held.claim):
        if new.is_implied and not claim.negated:  # A model has cleared a doubt.
            return Version(new, claim.at, "confirmed", new.recorded, [*held.supporters, new])
        if held.rivals and _prevails([new], held.rivals, clear_confidence):
            return Version(held.lead, claim.at, "confirmed", new.recorded, [*held.supporters, new])
        held.supporters.append(new)
        return None
    if claim.negated and not _denies(claim, held.claim):
        return None  # "I left Acme" says nothing about the job that came after it.
    return _challenge(held, new, clear_confidence)


def _challenge(held: Version, new: Assertion, clear_confidence: float) -> Version | None:
    """A conflicting assertion replaces the held version, or else disputes it."""
    claim = new.claim
    allies = [rival for rival in held.rivals if _agrees(rival.claim, claim)]
    if _prevails([*allies, new], held.supporters, clear_confidence):
        change = "contradicted" if _is_denial(claim, held.claim) else "updated"
        start = max(claim.since or claim.at, held.supporters[-1].claim.at, held.start)
        if new.rank:  # The dates before it are a wrong clock's, and must not be handed on.
            start = claim.at
        return Version(new, start, change, new.recorded, [*allies, new])
    if allies:
        held.rivals.append(new)
        return None
    rivals = [*held.rivals, new]
    return Version(held.lead, claim.at, "disputed", new.recorded, list(held.supporters), rivals)


def _prevails(side: list[Assertion], other: list[Assertion], clear_confidence: float) -> bool:
    """Whether `side` displaces `other`, by confidence, recency and severity."""
    new, old = side[-1], other[-1]
    if not _is_later(new, old):
        return False
    # "I left Acme" is no reason to doubt "I joined Globex".
    is_vacant = old.claim.negated and not _is_denial(new.claim, old.claim)
    if is_vacant or new.claim.tentative:
        return is_vacant
    # A model's claim that is not tentative has been judged against what it displaces.
    if new.claim.confidence >= clear_confidence or new.claim.model_quote is not None:
        return True
    needed: float = _pooled_confidence(other) * 0.5 ** ((new.moment - old.moment) / _STALE_AFTER)
    if not _is_denial(new.claim, old.claim):
        needed *= _UPDATE_EASE
    if new.labile:
        needed *= _LABILE_EASE
    return _pooled_confidence(side) >= needed


def _is_later(new: Assertion, old: Assertion) -> bool:
    return (
        new.moment > old.moment
        or (new.thread is not None and new.thread == old.thread)
        or (new.claim.change and not old.claim.change)
    )


def _pooled_confidence(assertions: list[Assertion]) -> float:
    """The chance that at least one witness is right. A witness counts once, at its surest."""
    surest: dict[str, float] = {}
    for each in assertions:
        surest[each.witness] = max(each.claim.confidence, surest.get(each.witness, 0))
    return round(1 - math.prod(1 - confidence for confidence in sorted(surest.values())), 4)


def _same_value(new: Claim, held: Claim) -> bool:
    if new.value is None or held.value is None:
        return new.value == held.value
    if new.source is None and held.source is None:
        return new.value.casefold() == held.value.casefold()  # A caller's values are exact.
    # In speech, "Berlin" is still true of "Berlin, Germany".
    return value_key(new.value) == value_key(held.value) or narrows(held.value, new.value)


def _agrees(new: Claim, held: Claim) -> bool:
    return new.negated == held.negated and _same_value(new, held)


def _denies(new: Claim, held: Claim) -> bool:
    return not held.negated and (new.value is None or _same_value(new, held))


def _is_denial(new: Claim, held: Claim) -> bool:
    return _denies(new, held) if new.negated else held.negated and _denies(held, new)


def _elaborates(new: Claim, held: Claim) -> bool:
    if new.negated != held.negated:
        return False
    if new.attribute is None:
        return _same_value(new, held) and adds_detail(new.text, held.text)
    return bool(new.source and new.value and held.value and narrows(new.value, held.value))


def _is_overtaken(old: Claim, current: Claim) -> bool:
    if old.negated:
        return old.value is not None and _denies(old, current)
    return not (_agrees(old, current) or _elaborates(current, old))


# Assertions as the store keeps them


def digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=12).hexdigest()


def topic_of(claim: Claim) -> str:
    """With the entity, this names the fact that a claim bears on."""
    if claim.attribute is None:
        return digest(claim.domain, None, claim.key or text_key(claim.text), claim.value)
    attribute, value = usual_name(entity_key(claim.attribute)), value_key(claim.value or "")
    if attribute == "prefers":  # "Tea to coffee" and "coffee over tea" answer one question.
        value = " ".join(sorted(_COMPARED.split(value)))
    return digest(claim.domain, attribute, None if claim.exclusive else value)


def to_row(assertion: Assertion, fact: str, topic: str) -> AssertionRow:
    claim = assertion.claim
    alias, means = alias_in(claim) or (None, None)
    return AssertionRow(
        id=assertion.id,
        record=fact,
        entity=entity_key(claim.entity),
        topic=topic,
        turn=assertion.turn,
        source=claim.source,
        session=claim.session,
        key=claim.key,
        alias=alias,
        means=means,
        body=msgspec.json.encode(assertion).decode(),
    )


def from_row(row: AssertionRow) -> Assertion:
    return _decoder.decode(row.body)
