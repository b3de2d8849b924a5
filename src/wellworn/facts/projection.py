"""Bring a fact's record, its history and its sources' standing into line with its assertions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from wellworn.core.writer import Writer
from wellworn.facts import checkpoints, graph, supersession, timeline
from wellworn.facts.checkpoints import Checkpoint
from wellworn.facts.claim import Assertion, Claim
from wellworn.facts.extractor.patterns import cues
from wellworn.facts.timeline import Version
from wellworn.records import Fact
from wellworn.store import checkpoints as saved
from wellworn.store import facts as stored
from wellworn.store import lookups, records
from wellworn.text.terms import terms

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
        saved.drop(w.tx, [fact_id])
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
        fact = (is_intact and _advance(w, stale, after[len(settled) :])) or w.rewrite(after)
    graph.link(w, [fact])
    _mark_outdated(w, fact_id, timeline.outdated_sources(versions))
    return fact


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
    checkpoints.save(w, fact.id, versions, stale.version, known)
    if any(each.claim.source for each in known):
        sources = checkpoints.affected_sources(w, fact.id, versions, added)
        outdated = checkpoints.outdated_among(w, fact.id, sources, versions[-1])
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
            conflicts=tuple(dict.fromkeys(rival.claim.text for rival in version.rivals)),
        )
        for number, (version, end) in enumerate(zip(versions, ends, strict=True), start=first)
    ]


def _sources(assertions: list[Assertion]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.claim.source for each in assertions if each.claim.source))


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
    before = stored.outdated_by(w.tx, fact_id, among)
    if sources == before:
        return
    kinds = lookups.kinds(w.tx, sources)
    messages = {id_: since for id_, since in sources.items() if kinds.get(id_) == "message"}
    stored.change_outdated_by(w.tx, fact_id, before, messages)
    supersession.settle(w, messages.keys() ^ before.keys())
