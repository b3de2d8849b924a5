"""Facts that an episode's steps show: where a thing was found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.facts import intake as facts
from wellworn.facts.claim import Claim
from wellworn.learn.skills.traces import Call, Trace, noun_of
from wellworn.learn.skills.wording import find, is_filler, is_serial
from wellworn.results import Change
from wellworn.store import skills as store
from wellworn.store.skills import Evidence

MAX_CLAIMS = 400
"""For one batch of episodes. What recurs most comes first."""

_WITNESSES = 6
"""Ranking counts no more support than this, so a batch files no more for one fact."""
_WRITE_BATCH = 100


def file_facts(scope: Scope, traces: Sequence[Trace], rows: Sequence[Evidence]) -> list[Change]:
    """`rows` are as they were read: an episode that has changed since then gives nothing."""
    claims, changes = _selected(traces), []
    for batch in batches(claims, _WRITE_BATCH):
        with scope.write(prepare=facts.drafts(scope, batch)) as w:
            now = store.evidence(w.tx, {claim.source for claim in batch if claim.source})
            intact = {row.record for row in set(rows).intersection(now)}
            entries = facts.assert_claims(w, [c for c in batch if c.source in intact])
        new = (entry for entry in entries if entry.status == "stored")
        changes += [Change("noted", e.id, "an episode's steps show it", "fact") for e in new]
    return changes


def _selected(traces: Sequence[Trace]) -> list[Claim]:
    """Every fact gets one witness before any gets two."""
    witnesses: dict[tuple[str | None, str], dict[str, Claim]] = defaultdict(dict)
    for trace in traces:
        for claim in _locations(trace):
            witnesses[claim.domain, claim.text][trace.id] = claim
    ranked = sorted((list(own.values()) for own in witnesses.values()), key=len, reverse=True)
    rounds = (own[-turn] for turn in range(1, _WITNESSES + 1) for own in ranked if len(own) >= turn)
    return sorted(list(rounds)[:MAX_CLAIMS], key=lambda claim: claim.at)


def _locations(trace: Trace) -> Iterator[Claim]:
    """A thing that the task names, that one step showed, and that a later step then used."""
    things = {value.key for value in trace.values if _is_lasting(value.text)}
    used: set[str] = set()
    for index, call in enumerate(trace.calls):
        for word in () if call.failed else call.words:
            thing = noun_of(word)
            if thing in things and word not in used:
                earlier = (c for c in reversed(trace.calls[:index]) if not c.failed)
                source = next((c for c in earlier if find(word, c.observation)), None)
                if source and (place := _place(source)) and place != thing:
                    text = f"{thing} was found at {place}"
                    yield _claim(trace, text, thing, "found at", place, "location")
        used.update(call.words)


def _place(call: Call) -> str | None:
    """The one value that a step looked at."""
    values = [noun_of(word) for word in call.words if not word.startswith("-")]
    return values[0] if len(values) == 1 and _is_lasting(values[0]) else None


def _is_lasting(word: str) -> bool:
    """Whether it could matter to another task, which an order's number does not."""
    return not (is_serial(word) or is_filler(word) or any(map(str.isdigit, word)))


def _claim(trace: Trace, text: str, entity: str, attribute: str, value: str, type: str) -> Claim:
    episode = trace.episode
    return Claim(
        text=text,
        entity=entity,
        attribute=attribute,
        value=value,
        type=type,
        at=episode.at,
        source=episode.id,
        session=episode.session,
        domain=episode.domain,
        metadata=episode.metadata,
    )
