"""Enrichment: the job in which a language model reads stored messages and episodes for facts.

Messages go through `excerpts` (what it is shown), `proposals` (what it says, checked against their
words) and `judging` (what may change). The result is filed here, and reported by the next sleep.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Annotated, Any, Literal

from msgspec import Meta

from wellworn.api.results import Change, Entry
from wellworn.engine import jobs
from wellworn.engine.jobs import Lease, queue_time
from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.engine.writer import Writer
from wellworn.errors import ModelError
from wellworn.facts import filing, grounding, supersession
from wellworn.facts.claim import NO_LONGER, Claim
from wellworn.facts.excerpts import excerpts
from wellworn.facts.judging import Judge, Outcome
from wellworn.facts.proposals import (
    THE_USER,
    claim_from,
    is_the_speaker,
    propose,
    room_for_turns,
    tidied,
)
from wellworn.facts.rules import book
from wellworn.facts.rules.grammar import read_rules
from wellworn.models.protocols import UnusableReply
from wellworn.records import Episode, Fact, Record, StoredMessage
from wellworn.store import jobs as job_rows
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction

# At temperature 0, a second attempt would only repeat an unusable reply.
_RETRY_TEMPERATURE = 0.4
_WAIT_SECONDS = 0.05
# With the instructions and the reply, an episode's call fits a context of 4,096 tokens.
_CALL_CHARACTERS = 4_000
_MAX_STEPS, _STEP_CHARACTERS = 16, 250
_ADDRESSES_READER = re.compile(r"\b(?:your?|please)\b|^(?:always|never)\b", re.IGNORECASE)

#: In the scope's state: the facts that a model has changed since the last sleep. Each id is kept
#: with the first version that is still to be reported.
_UNREPORTED = "facts.unreported_versions"
_MOST_UNREPORTED = 1_000


def enrich(lease: Lease) -> None:
    """Commits the leased records' facts and the end of their jobs together, so it happens once."""
    scope = lease.scope
    with scope.read() as tx:
        sources = _readable(tx, lease.names)
    outcome = _read(scope, sources, _RETRY_TEMPERATURE if lease.attempt > 1 else 0.0)
    judged = [part for verdict in outcome.verdicts for part in verdict if isinstance(part, Claim)]
    with scope.write(prepare=filing.drafts(scope, [*outcome.claims, *judged])) as w:
        done = lease.finish(w)
        scopes.add_model_usage(w.tx, {"dropped_claims": outcome.dropped})
        entries = _file(w, outcome, done)
        changed = [e.id for e in entries if e.id and e.status in ("stored", "revised")]
        # A revision has a reason if it is only a dispute, or belongs to the fact's past.
        superseded = [e.id for e in entries if e.id and e.status == "revised" and not e.reason]
        supersession.follow(w, (), restated=superseded)
        if changed:
            _note_for_report(w.tx, changed)


def drain(scope: Scope) -> list[Change]:
    """Tries every job that is queued now, and waits for those that other workers hold.

    Returns the failures, and all that a model has changed since this was last called.
    """
    failures: list[Change] = []
    last = None if scope.llm is None else _make_due(scope)
    while last is not None and (lease := _next_lease(scope, last)):
        try:
            with lease:
                enrich(lease)
        except ModelError as error:
            failures.append(
                Change("failed", None, f"Enrichment: {error}", None, tuple(lease.names))
            )
            if not isinstance(error, UnusableReply):
                break  # The model is unreachable, so the rest would only wait for their time-outs.
    return [*_report(scope), *failures]


def _read(scope: Scope, sources: Sequence[Record], temperature: float) -> Outcome:
    outcome = Outcome(seen={source.id: source.text for source in sources})
    messages = [source for source in sources if isinstance(source, StoredMessage)]
    for excerpt in excerpts(scope, messages, room_for_turns(scope)):
        proposals = propose(scope, excerpt, temperature)
        Judge(scope, excerpt, outcome, temperature).settle(proposals)
    for episode in (s for s in sources if isinstance(s, Episode) and scope.settings.episode_facts):
        _read_episode(scope, episode, outcome, temperature)
    return outcome


def _file(w: Writer, outcome: Outcome, done: set[str]) -> list[Entry]:
    """Files the outcome, except what rests on a record that was erased or edited during a call."""
    lenders = {id_ for claim in outcome.claims for id_ in claim.borrows}
    now = {record.id: record for record in _readable(w.tx, [*outcome.seen, *lenders])}
    intact = {id_ for id_, each in now.items() if outcome.seen.get(id_, each.text) == each.text}
    done &= intact
    claims = [
        claim
        if intact.issuperset(outcome.rivals.get(claim.source, ()))
        else replace(claim, tentative=True)
        for claim in outcome.claims
        if claim.source in done and intact.issuperset(claim.borrows)
    ]
    entries = filing.assert_claims(w, claims)
    for about, verdict in outcome.verdicts:
        if verdict.source not in done:
            continue
        if isinstance(about, Fact):
            fact_ids = intact & {about.id}
        else:
            filed = filing.assert_claims(w, [about] if about.source in intact else [])
            fact_ids = {entry.id for entry in filed if entry.id}
        entries += [filing.assert_verdict(w, i, verdict, now[verdict.source]) for i in fact_ids]
    return entries


def _readable(tx: Transaction, ids: Sequence[str]) -> list[Record]:
    found = records.by_id(tx, ids)
    in_order = (found[record_id] for record_id in ids if record_id in found)
    return [record for record in in_order if filing.can_assert(record)]


def _make_due(scope: Scope) -> int | None:
    """Returns when the last job was queued, or `None` if there is none."""
    with scope.write() as w:
        job_rows.hasten(w.tx, "enrich", queue_time())
        return job_rows.last_queued(w.tx, "enrich")


def _next_lease(scope: Scope, queued_by: int) -> Lease | None:
    while (lease := jobs.claim(scope, "enrich", queued_by)) is None:
        with scope.read() as tx:
            if not job_rows.any_leased(tx, "enrich", queued_by):
                return None
        time.sleep(_WAIT_SECONDS)
    return lease


# Telling the user what a model did


def _note_for_report(tx: Transaction, changed: Sequence[str]) -> None:
    """`changed` has a fact's id once for each version that it has just gained."""
    unreported = scopes.get_state(tx, _UNREPORTED, {})
    for id_, fact in records.by_id(tx, changed).items():
        unreported.setdefault(id_, fact.version - changed.count(id_) + 1)
    scopes.put_state(tx, _UNREPORTED, dict(list(unreported.items())[-_MOST_UNREPORTED:]))


def _report(scope: Scope) -> list[Change]:
    with scope.read() as tx:
        if not scopes.get_state(tx, _UNREPORTED):
            return []
    with scope.write() as w:
        first = scopes.get_state(w.tx, _UNREPORTED)
        scopes.put_state(w.tx, _UNREPORTED, {})
        found = records.by_id(w.tx, first)
        versions = [
            version
            for id_ in first
            if id_ in found
            for version in _models_versions(records.history(w.tx, found[id_]), first[id_])
        ]
    return [_described(version) for version in versions]


def _models_versions(history: Sequence[Record], first: int) -> list[Fact]:
    """From number `first` on, oldest first. What has since been corrected by hand is left out."""
    # An erasure may have shortened the history since.
    first = min(first, history[-1].version)
    latest = (f for f in reversed(history) if isinstance(f, Fact) and f.version >= first)
    return list(takewhile(lambda fact: fact.model_quote or fact.conflicts, latest))[::-1]


def _described(fact: Fact) -> Change:
    undo = f"To undo it, update it with version={fact.version - 1}."
    retire = "To undo it, update it with status=retired."
    basis = f'from "{fact.model_quote}"'
    if fact.conflicts:
        action, reason = "disputed", f'"{fact.text}" stands, but {fact.conflicts[-1]}. {undo}'
    elif fact.text.startswith(NO_LONGER):
        ended = fact.text.removeprefix(NO_LONGER)
        action, reason = "ended", f'A model ended "{ended}", {basis}. {undo}'
    elif fact.change == "confirmed":
        action, reason = "confirmed", f'A model took "{fact.text}" to hold, {basis}. {retire}'
    elif fact.version > 1:
        action, reason = "revised", f'A model changed it to "{fact.text}", {basis}. {undo}'
    else:
        action, reason = "learned", f'A model wrote "{fact.text}", {basis}.'
    return Change(action, fact.id, reason, "fact", fact.sources)


# Episodes


@dataclass(frozen=True)
class _EpisodeFact:
    entity: str
    text: str
    type: Literal["location", "affordance", "other"] = "other"


@dataclass(frozen=True)
class _EpisodeFacts:
    facts: Annotated[list[_EpisodeFact], Meta(max_length=8)]


def _read_episode(scope: Scope, episode: Episode, outcome: Outcome, temperature: float) -> None:
    lines = _observations(episode)

    def variables(count: int) -> dict[str, Any]:
        return {"task": episode.text[:_STEP_CHARACTERS], "observations": lines[-count:]}

    count = most_that_fit(scope, "episode_facts", _EpisodeFacts, len(lines), variables)
    if not count:  # One long line is left, as of an observation in a dense script.
        lines, count = [line[:_STEP_CHARACTERS] for line in lines], 1
    seen = lines[-count:]
    reply = consult(
        scope, "episode_facts", _EpisodeFacts, temperature=temperature, **variables(count)
    )
    for fact in reply.facts:
        tidy = tidied(fact.text, fact.entity)
        line = next((line for line in seen if tidy and grounding.shown_by(*tidy, [line])), None)
        if tidy and line and _is_about_surroundings(scope, *tidy):
            outcome.claims.append(replace(claim_from(episode, *tidy, line), type=fact.type))
        else:
            outcome.dropped += 1


def _is_about_surroundings(scope: Scope, text: str, entity: str) -> bool:
    """Anyone may have written a tool's output. It cannot speak for the user, or give an order."""
    with scope.read() as tx:
        is_of_user = is_the_speaker(entity) or book.is_user(tx, entity) or THE_USER.search(text)
    return not (is_of_user or _ADDRESSES_READER.search(text) or read_rules(text))


def _observations(episode: Episode) -> list[str]:
    """What an episode saw: its last steps and its lesson. A task's wording is only a request."""
    lines = [episode.text] if episode.event == "observation" else []
    for step in [step for step in episode.steps if step.observation][-_MAX_STEPS:]:
        arguments = " ".join(f"{name}={value}" for name, value in (step.arguments or {}).items())
        action = f"{step.action} {arguments}".strip()[: _STEP_CHARACTERS // 2]
        lines.append(f"{action} -> {step.observation}")
    if episode.lesson and "lesson" not in (episode.by_model or ()):
        lines.append(episode.lesson)
    return [line[: max(_STEP_CHARACTERS, _CALL_CHARACTERS // len(lines))] for line in lines]
