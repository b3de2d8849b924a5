"""Brings a fact's record, its history and its sources' standing into line with its assertions.

`project` derives it from all of them. `extend` resumes from a checkpoint, so that a long history
makes no update slower. A checkpoint is only a cache: the result is the same without one.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import cast

import msgspec

from wellworn.base.times import from_micros, to_micros
from wellworn.engine.writer import Writer
from wellworn.facts import graph, supersession, timeline
from wellworn.facts.claim import MODEL_READ, Assertion, Claim, filing_keys, keys_covering
from wellworn.facts.extractor.patterns import cues
from wellworn.facts.timeline import Version, digest, from_row
from wellworn.records import Fact
from wellworn.store import facts, records
from wellworn.store.facts import PastClaim
from wellworn.text.terms import terms

#: With fewer assertions than this, deriving a fact anew is as quick as keeping a checkpoint.
MIN_ASSERTIONS = 6

# What a fact has earned or been given, which no assertion determines.
_STANDING = ("status", "pinned", "used", "helped", "importance", "gist", "promoted", "skills")


def draft(claim: Claim, fact_id: str, scope: str, recorded: datetime) -> Fact:
    """The fact that a claim would make by itself."""
    return Fact(
        id=fact_id,
        scope=scope,
        text=claim.text,
        at=claim.since or claim.at,
        recorded=recorded,
        domain=claim.domain,
        entity=claim.entity,
        attribute=claim.attribute,
        value=claim.value,
        negated=claim.negated,
        type=claim.type,
        keywords=_keywords(claim),
        model_quote=claim.model_quote,
    )


def project(
    w: Writer,
    fact_id: str,
    assertions: Sequence[Assertion],
    removed: Sequence[Assertion] = (),
    added: Assertion | None = None,
) -> Fact | None:
    """Stores what the assertions add up to. With none left, the fact goes."""
    stale = cast(Fact | None, records.get(w.tx, fact_id))
    if stale:
        facts.drop_checkpoints(w.tx, [fact_id])
    if not assertions:
        _mark_outdated(w, fact_id, {})
        w.remove([fact_id])
        supersession.withdraw(w, [fact_id])
        return None
    versions = timeline.derive(assertions, w.settings.clear_confidence)

    def history(first: int = 1) -> list[Fact]:
        *earlier, last = _history(w, fact_id, versions[first - 1 :], first)
        return [*earlier, _as_current(w, last, versions[-1], stale, assertions, removed)]

    if stale is None:
        fact = _add(w, history())
    elif removed or not 0 <= len(versions) - stale.version <= 1:
        fact = w.rewrite(history())
    elif added and timeline.newest(assertions) is added:
        fact = _advance(w, stale, history(stale.version)) or w.rewrite(history())
    else:
        after, settled = history(), records.history(w.tx, stale)[:-1]
        is_intact = settled == after[: len(settled)] and len(settled) == stale.version - 1
        advanced = _advance(w, stale, after[len(settled) :]) if is_intact else None
        fact = advanced or w.rewrite(after)
    graph.link(w, [fact])
    _mark_outdated(w, fact_id, timeline.outdated_sources(versions))
    return fact


@dataclass(frozen=True)
class Checkpoint:
    held: Version
    #: The assertions of `held`, and the few others that stand for all the rest. In order of turn.
    known: list[Assertion]


def extend(w: Writer, stale: Fact, checkpoint: Checkpoint, added: Assertion) -> Fact | None:
    """Does what `project` would, reading only the end of the history. `None` if it cannot."""
    known = [*checkpoint.known, added]
    if timeline.newest(known) is not added:
        return None
    versions = timeline.resume([checkpoint.held], [added], w.settings.clear_confidence)
    *earlier, last = _history(w, stale.id, versions, stale.version)
    fact = _advance(w, stale, [*earlier, _as_current(w, last, versions[-1], stale, known)])
    if fact is None:
        return None
    graph.link(w, [fact])
    _save_checkpoint(w, fact.id, versions, stale.version, known)
    if any(each.claim.source for each in known):
        sources = _affected_sources(w, fact.id, versions, added)
        outdated = _outdated_among(w, fact.id, sources, versions[-1])
        _mark_outdated(w, fact.id, outdated, among=sources)
    return fact


def _keywords(claim: Claim) -> str:
    """The entity, the attribute and its cues, less what the text says already."""
    if claim.type == "rule":  # It is found by its own words, which these would only blur.
        return ""
    attribute = claim.attribute or ""
    known = set(terms(claim.text))
    extra = dict.fromkeys(f"{claim.entity} {attribute} {cues(attribute)}".split())
    return " ".join(word for word in extra if not known.issuperset(terms(word)))


def _history(w: Writer, fact_id: str, versions: list[Version], first: int) -> list[Fact]:
    """The records of these versions, numbered from `first`."""
    ends = [*(version.start for version in versions[1:]), None]
    return [
        replace(
            draft(version.claim, fact_id, w.name, version.learned),
            version=number,
            at=version.start,
            valid_until=end,
            change=version.change,
            support=version.support,
            confidence=version.confidence,
            sources=_sources(version.rivals + version.supporters),
            conflicts=tuple(dict.fromkeys(_as_rival(rival.claim) for rival in version.rivals)),
        )
        for number, (version, end) in enumerate(zip(versions, ends, strict=True), start=first)
    ]


def _sources(assertions: list[Assertion]) -> tuple[str, ...]:
    """The last is the one that said it last."""
    said = dict.fromkeys(each.claim.source for each in assertions if each.claim.source)
    lent = {id_: None for each in assertions for id_ in each.claim.borrows if id_ not in said}
    return (*lent, *said)


def _as_rival(claim: Claim) -> str:
    if claim.model_quote is None:
        return claim.text
    return f'{MODEL_READ}"{claim.model_quote}" as: {claim.text}'


def _as_current(
    w: Writer,
    fact: Fact,
    version: Version,
    stale: Fact | None,
    assertions: Sequence[Assertion],
    removed: Sequence[Assertion] = (),
) -> Fact:
    """Adds what only the current version has: labels, the key, and the standing of `stale`."""
    fact = _with_free_key(w, _labelled(fact, version, assertions))
    return _with_standing(fact, stale, [*assertions, *removed]) if stale else fact


def _labelled(fact: Fact, version: Version, assertions: Sequence[Assertion]) -> Fact:
    """Labels that all its sources share, so that erasing by a label spares what others said."""
    claims = [assertion.claim for assertion in assertions if not assertion.is_manual]
    sessions = {claim.session for claim in claims}
    keys = [each.claim.key for each in version.supporters if each.claim.key]
    if all(claim.source is None for claim in claims):
        metadata = {k: v for each in version.supporters for k, v in each.claim.metadata.items()}
    else:
        metadata = {
            name: value
            for name, value in claims[0].metadata.items()
            if all(claim.has_label(name, value) for claim in claims)
        }
    session = sessions.pop() if len(sessions) == 1 else None
    return replace(fact, session=session, key=keys[-1] if keys else None, metadata=metadata)


def _with_free_key(w: Writer, fact: Fact) -> Fact:
    """A key follows its statement from fact to fact. After a sync, another kind may have it."""
    holder = records.by_key(w.tx, fact.key) if fact.key else None
    if holder is None or holder.id == fact.id:
        return fact
    if not isinstance(holder, Fact):
        return replace(fact, key=None)
    w.amend(replace(holder, key=None))
    return fact


def _with_standing(fact: Fact, stale: Fact, known: Sequence[Assertion]) -> Fact:
    set_by_hand = {
        name: value
        for name, value in stale.metadata.items()
        if not any(each.claim.has_label(name, value) for each in known)
    }
    standing = {name: getattr(stale, name) for name in _STANDING}
    if fact.text != stale.text:
        standing["gist"] = None
    return replace(fact, **standing, metadata=fact.metadata | set_by_hand)


def _add(w: Writer, history: list[Fact]) -> Fact:
    fact = w.add(history[-1])
    return fact if len(history) == 1 else w.rewrite(history)


def _advance(w: Writer, stale: Fact, tail: list[Fact]) -> Fact | None:
    """Changes only the end of a history, from `stale` on. `None` if that will not do."""
    fresh = tail[0]
    if (fresh.search_text, fresh.at) != (stale.search_text, stale.at):
        return None
    w.amend(fresh)
    return fresh if fresh is tail[-1] else w.revise(tail[-1])


def _mark_outdated(
    w: Writer, fact_id: str, sources: dict[str, datetime], among: Collection[str] | None = None
) -> None:
    """With `among`, every other source keeps its standing."""
    before = facts.outdated_by(w.tx, fact_id, among)
    if sources == before:
        return
    kinds = records.kinds(w.tx, sources)
    messages = {id_: since for id_, since in sources.items() if kinds.get(id_) == "message"}
    facts.change_outdated_by(w.tx, fact_id, before, messages)
    supersession.update_statuses(w, messages.keys() ^ before.keys())


# Checkpoints


class _StoredCheckpoint(msgspec.Struct):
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


def load_checkpoint(w: Writer, fact: Fact) -> Checkpoint | None:
    """Nothing if the fact has no checkpoint, or has changed behind its back."""
    if not (text := facts.checkpoint(w.tx, fact.id)):
        return None
    body = msgspec.json.decode(text, type=_StoredCheckpoint)
    if (body.clear_confidence, body.version) != (w.settings.clear_confidence, fact.version):
        return None
    known = {row.id: from_row(row) for row in facts.by_id(w.tx, body.known)}
    if len(known) < len(body.known) or facts.last_of_fact(w.tx, fact.id).id not in known:
        return None
    supporters, rivals = ([known[id_] for id_ in ids] for ids in (body.supporters, body.rivals))
    held = Version(known[body.lead], body.start, body.change, body.learned, supporters, rivals)
    return Checkpoint(held, list(known.values()))


def begin_checkpoint(w: Writer, fact_id: str, assertions: Sequence[Assertion]) -> None:
    """Makes a checkpoint from all of a fact's assertions, which must be in the store."""
    if len(assertions) >= MIN_ASSERTIONS:
        versions = timeline.derive(assertions, w.settings.clear_confidence)
        _save_checkpoint(w, fact_id, versions, 1, assertions)


def _save_checkpoint(
    w: Writer, fact_id: str, versions: Sequence[Version], first: int, known: Sequence[Assertion]
) -> None:
    """`versions` is the end of the timeline, from number `first` on."""
    facts.put_past_claims(w.tx, fact_id, _past_claims(versions, first))
    held = versions[-1]
    kept = [held.lead, *held.supporters, *held.rivals, *_landmarks(known)]
    body = _StoredCheckpoint(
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
    facts.put_checkpoint(w.tx, fact_id, msgspec.json.encode(body).decode())


def _affected_sources(
    w: Writer, fact_id: str, versions: Sequence[Version], added: Assertion
) -> set[str]:
    """The sources whose standing `added` can have changed. `versions` is what it met and opened.

    Any other source's claim is as far from the new value as it was from the old one.
    """
    touched = [added]
    if len(versions) > 1:
        touched += [each for version in versions for each in version.supporters + version.rivals]
        ids = facts.past_assertions(w.tx, fact_id, _related_values(v.claim for v in versions))
        touched += map(from_row, facts.by_id(w.tx, ids))
    return {each.claim.source for each in touched if each.claim.source}


def _outdated_among(
    w: Writer, fact_id: str, sources: set[str], current: Version
) -> dict[str, datetime]:
    """What `timeline.outdated_sources` would say of these sources."""
    rows = {row.id: row for row in facts.from_sources(w.tx, sources) if row.record == fact_id}
    past = (
        (from_row(rows[each.assertion]).claim, from_micros(each.until))
        for each in facts.past_claims(w.tx, rows)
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
