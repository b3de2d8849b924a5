"""Resume a fact's derivation where it stopped, so that a long history makes no update slower.

A checkpoint is only a cache. Without one, or for an assertion that belongs in the fact's past,
the timeline is derived from all the assertions, with the same result.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import msgspec

from wellworn.base.times import from_micros, to_micros
from wellworn.core.writer import Writer
from wellworn.facts import timeline
from wellworn.facts.claim import Assertion, Claim
from wellworn.facts.comparison import filing_keys, keys_covering
from wellworn.facts.rows import digest, from_row
from wellworn.facts.timeline import Version
from wellworn.records import Fact
from wellworn.store import checkpoints as saved
from wellworn.store import facts as stored
from wellworn.store.checkpoints import PastClaim

#: With fewer assertions than this, deriving a fact anew is as quick as keeping a checkpoint.
MIN_ASSERTIONS = 6


@dataclass(frozen=True)
class Checkpoint:
    held: Version
    #: The assertions of `held`, and the few others that stand for all the rest. In order of turn.
    known: list[Assertion]


class _Body(msgspec.Struct):
    """A checkpoint as stored. It names assertions by id, and so holds nothing to erase."""

    clear_confidence: float
    version: int
    lead: str
    start: datetime
    change: str
    learned: datetime
    supporters: list[str]
    rivals: list[str]
    known: list[str]


def load(w: Writer, fact: Fact) -> Checkpoint | None:
    """Nothing if the fact has no checkpoint, or has changed behind its back."""
    if not (text := saved.get(w.tx, fact.id)):
        return None
    body = msgspec.json.decode(text, type=_Body)
    if (body.clear_confidence, body.version) != (w.settings.clear_confidence, fact.version):
        return None
    known = {row.id: from_row(row) for row in stored.by_id(w.tx, body.known)}
    if len(known) < len(body.known) or stored.last_of_fact(w.tx, fact.id).id not in known:
        return None
    supporters, rivals = ([known[id_] for id_ in ids] for ids in (body.supporters, body.rivals))
    held = Version(known[body.lead], body.start, body.change, body.learned, supporters, rivals)
    return Checkpoint(held, list(known.values()))


def begin(w: Writer, fact_id: str, assertions: Sequence[Assertion]) -> None:
    """Makes a checkpoint from all of a fact's assertions, which must be in the store."""
    if len(assertions) >= MIN_ASSERTIONS:
        versions = timeline.derive(assertions, w.settings.clear_confidence)
        save(w, fact_id, versions, 1, assertions)


def save(
    w: Writer, fact_id: str, versions: Sequence[Version], first: int, known: Sequence[Assertion]
) -> None:
    """`versions` is the end of the timeline, from number `first` on."""
    saved.put_past(w.tx, fact_id, _past_claims(versions, first))
    held = versions[-1]
    kept = [held.lead, *held.supporters, *held.rivals, *_landmarks(known)]
    body = _Body(
        clear_confidence=w.settings.clear_confidence,
        version=first + len(versions) - 1,
        lead=held.lead.id,
        start=held.start,
        change=held.change,
        learned=held.learned,
        supporters=[each.id for each in held.supporters],
        rivals=[each.id for each in held.rivals],
        known=sorted({each.id for each in kept}),
    )
    saved.put(w.tx, fact_id, msgspec.json.encode(body).decode())


def affected_sources(
    w: Writer, fact_id: str, versions: Sequence[Version], added: Assertion
) -> set[str]:
    """The sources whose standing `added` can have changed. `versions` is what it met and opened.

    Any other source's claim is as far from the new value as it was from the old one.
    """
    touched = [added]
    if len(versions) > 1:
        touched += [each for version in versions for each in version.supporters + version.rivals]
        ids = saved.past_assertions(w.tx, fact_id, _related_values(v.claim for v in versions))
        touched += map(from_row, stored.by_id(w.tx, ids))
    return {each.claim.source for each in touched if each.claim.source}


def outdated_among(
    w: Writer, fact_id: str, sources: set[str], current: Version
) -> dict[str, datetime]:
    """What `timeline.outdated_sources` would say of these sources."""
    rows = {row.id: row for row in stored.from_sources(w.tx, sources) if row.record == fact_id}
    past = (
        (from_row(rows[each.assertion]).claim, from_micros(each.until))
        for each in saved.past(w.tx, rows)
    )
    return timeline.overtaken(past, current)


def _landmarks(assertions: Sequence[Assertion]) -> list[Assertion]:
    """A few assertions that order the next one, and label the fact, as all of them would."""
    found = [assertions[-1], timeline.newest(assertions), timeline.last_said(assertions)]
    if stated := [each for each in assertions if not each.is_manual]:
        first = stated[0].claim
        found.append(stated[0])
        found += [each for each in stated if each.claim.source][:1]
        found += [each for each in stated if each.claim.session != first.session][:1]
        for name, value in first.metadata.items():
            found += [each for each in stated if not each.claim.has_label(name, value)][:1]
    return found


def _past_claims(versions: Sequence[Version], first: int) -> Iterator[PastClaim]:
    for number, (version, following) in enumerate(pairwise(versions), start=first):
        for each in version.supporters + version.rivals:
            for key in filing_keys(each.claim.value) if each.claim.source else ():
                yield PastClaim(each.id, digest(key), number, to_micros(following.start))


def _related_values(claims: Iterable[Claim]) -> set[str] | None:
    """The hashes of the values that may agree with one of these claims. `None` if any may."""
    values: set[str] = set()
    for claim in claims:
        if claim.attribute is None and claim.value is not None:
            return None  # It can also elaborate a narrower value, and those cannot be listed.
        values.update(map(digest, keys_covering(claim.value)))
    return values
