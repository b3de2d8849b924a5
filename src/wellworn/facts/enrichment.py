"""Enrichment: the job in which a language model reads stored messages and episodes for facts."""

import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from wellworn.api.results import Change, Entry
from wellworn.engine import jobs
from wellworn.engine.jobs import Lease, queue_time
from wellworn.engine.scope import Scope, consult
from wellworn.errors import ModelError
from wellworn.facts import filing, grounding
from wellworn.facts.claim import USER, Claim
from wellworn.facts.extractor.patterns import attributes, patterns_with
from wellworn.facts.extractor.reader import read_claims
from wellworn.facts.extractor.sincerity import MAX_CHARACTERS
from wellworn.models.protocols import UnusableReply
from wellworn.records import Episode, Record, StoredMessage
from wellworn.store import jobs as job_rows
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction
from wellworn.text.entities import MAX_NAME_LENGTH, entity_key
from wellworn.text.markers import neutralise
from wellworn.text.terms import stop_words

# At temperature 0, a second attempt would only repeat an unusable reply.
_RETRY_TEMPERATURE = 0.4
_WAIT_SECONDS = 0.05
# Below a clear statement's, so that a model's reading alone does not overturn a settled fact.
_CONFIDENCE = 0.7
# With the instructions and the reply, one call fits a context of 4,096 tokens.
_CALL_CHARACTERS = 4_000

_MAX_FACT_CHARACTERS = 300
_MAX_STEPS, _STEP_CHARACTERS = 16, 250
_SELF = frozenset({USER, "i", "me", "用户", "ユーザー", "nutzer", "der nutzer"})
_NOT_ONLY_ENGLISH = frozenset({"a", "am", "an", "as", "do", "in", "me", "no", "on", "so", "was"})


def enrich(lease: Lease) -> list[Entry]:
    """Commits the leased records' facts and the end of their jobs together, so it happens once."""
    scope = lease.scope
    with scope.read() as tx:
        sources = _readable(tx, lease.names)
    proposals = _propose(scope, sources, _RETRY_TEMPERATURE if lease.attempt > 1 else 0.0)
    with scope.write(prepare=filing.drafts(scope, proposals.claims)) as w:
        done = lease.finish(w)
        # The call was slow: a source may since have been erased, shortened or corrected.
        now = {source.id: source.text for source in _readable(w.tx, lease.names)}
        intact = done & {source.id for source in sources if now.get(source.id) == source.text}
        scopes.add_model_usage(w.tx, {"dropped_claims": proposals.dropped})
        return filing.assert_claims(w, [c for c in proposals.claims if c.source in intact])


def drain(scope: Scope) -> list[Change]:
    """Tries every job that is queued now, and waits for those that other workers hold."""
    if scope.llm is None or (last := _make_due(scope)) is None:
        return []
    changes: list[Change] = []
    while lease := _next_lease(scope, last):
        try:
            with lease:
                changes += _changes(enrich(lease))
        except ModelError as error:
            changes.append(Change("failed", None, f"Enrichment: {error}", None, tuple(lease.names)))
            if not isinstance(error, UnusableReply):
                break  # The model is unreachable, so the rest would only wait for their time-outs.
    return changes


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


def _changes(entries: Sequence[Entry]) -> list[Change]:
    return [
        Change("learned" if e.status == "stored" else e.status, e.id, "The model read it.", "fact")
        for e in entries
        if e.status in ("stored", "merged", "revised")
    ]


# Asking the model, and keeping the facts that their source supports


@dataclass(frozen=True)
class _MessageFact:
    message: int
    entity: str
    text: str
    attribute: Literal[
        "other", "home", "employer", "occupation", "language", "allergy", "diet", "likes", "owns"
    ] = "other"
    value: str | None = None


@dataclass(frozen=True)
class _MessageFacts:
    facts: Annotated[list[_MessageFact], Meta(max_length=40)]


@dataclass(frozen=True)
class _EpisodeFact:
    entity: str
    text: str
    type: Literal["location", "affordance", "other"] = "other"


@dataclass(frozen=True)
class _EpisodeFacts:
    facts: Annotated[list[_EpisodeFact], Meta(max_length=8)]


@dataclass
class _Proposals:
    claims: list[Claim] = field(default_factory=list)
    dropped: int = 0

    def add(self, claims: Sequence[Claim]) -> None:
        """Takes what one of the model's facts came to: nothing, if the guard refused it."""
        self.claims += [claim for claim in claims if claim not in self.claims]
        self.dropped += not claims


class _Excerpt(NamedTuple):
    message: StoredMessage
    text: str


def _propose(scope: Scope, sources: Sequence[Record], temperature: float) -> _Proposals:
    proposals = _Proposals()
    for batch in _batches([source for source in sources if isinstance(source, StoredMessage)]):
        shown = [(excerpt.message.speaker or USER, excerpt.text) for excerpt in batch]
        reply = consult(scope, "facts", _MessageFacts, temperature=temperature, messages=shown)
        for fact in reply.facts:
            proposals.add(_message_claims(fact, batch))
    for episode in (s for s in sources if isinstance(s, Episode) and scope.settings.episode_facts):
        seen = _observations(episode)
        shown_of_episode = {"task": episode.text[:_STEP_CHARACTERS], "observations": seen}
        lessons = consult(
            scope, "episode_facts", _EpisodeFacts, temperature=temperature, **shown_of_episode
        )
        for lesson in lessons.facts:
            proposals.add(_episode_claims(lesson, episode, seen))
    return proposals


def _batches(messages: Sequence[StoredMessage]) -> Iterator[list[_Excerpt]]:
    batch: list[_Excerpt] = []
    for message in messages:
        for text in textwrap.wrap(message.text[:MAX_CHARACTERS], _CALL_CHARACTERS):
            if batch and sum(len(e.text) for e in batch) + len(text) > _CALL_CHARACTERS:
                yield batch
                batch = []
            batch.append(_Excerpt(message, text))
    if batch:
        yield batch


def _message_claims(fact: _MessageFact, batch: Sequence[_Excerpt]) -> list[Claim]:
    if any(fact.text.startswith(f"{message.speaker or USER}:") for message, _ in batch):
        return []  # A small model copies the prompt's line, which its source does support.
    # Small models miscount, so after the message that they cite, the others are tried.
    cited = [excerpt for number, excerpt in enumerate(batch, 1) if number == fact.message]
    for message, _ in (*cited, *batch):
        is_self = entity_key(fact.entity) in _SELF
        claim = _claim(fact.text, (message.speaker or USER) if is_self else fact.entity, message)
        if claim and grounding.said_by(claim.text, claim.entity, message.text, message.speaker):
            return _with_attributes(claim, fact, message)
    return []


def _with_attributes(claim: Claim, fact: _MessageFact, message: StoredMessage) -> list[Claim]:
    """An attribute lets a claim supersede another, and small models often pick the wrong one.

    So the patterns read it off the claim's sentence, and the model's is used only in languages
    that they cannot read.
    """
    sentence = re.sub(rf"^(?:the )?{USER}\b", USER.title(), claim.text, flags=re.IGNORECASE)
    readings = [
        replace(
            claim,
            text=claim.text if len(found) == 1 else reading.text,
            attribute=reading.attribute,
            value=reading.value,
            exclusive=reading.exclusive,
            negated=reading.negated,
            change=reading.change,
            type=reading.type,
        )
        for found in [read_claims(sentence, None, claim.at, patterns_with(()))]
        for reading in found
        if entity_key(reading.entity) == entity_key(claim.entity)
    ]
    if readings or fact.attribute == "other" or _is_english(message.text):
        return readings or [claim]
    value = neutralise(fact.value or "")[:MAX_NAME_LENGTH]
    if not (grounding.mentions(claim.text, value) and grounding.mentions(message.text, value)):
        return [claim]
    exclusive, negated = attributes()[fact.attribute], grounding.is_negative(claim.text)
    return [
        replace(claim, attribute=fact.attribute, value=value, exclusive=exclusive, negated=negated)
    ]


def _is_english(text: str) -> bool:
    return any(word.isascii() and word not in _NOT_ONLY_ENGLISH for word in stop_words(text))


def _observations(episode: Episode) -> list[str]:
    """What an episode saw: its last steps and its lesson. A task's wording is only a request."""
    lines = [episode.text] if episode.event == "observation" else []
    for step in [step for step in episode.steps if step.observation][-_MAX_STEPS:]:
        arguments = " ".join(f"{name}={value}" for name, value in (step.arguments or {}).items())
        action = f"{step.action} {arguments}".strip()[: _STEP_CHARACTERS // 2]
        lines.append(f"{action} -> {step.observation}")
    lines += [episode.lesson] if episode.lesson else []
    return [line[: max(_STEP_CHARACTERS, _CALL_CHARACTERS // len(lines))] for line in lines]


def _episode_claims(fact: _EpisodeFact, episode: Episode, seen: Sequence[str]) -> list[Claim]:
    claim = _claim(fact.text, fact.entity, episode)
    if claim and grounding.shown_by(claim.text, claim.entity, seen):
        return [replace(claim, type=fact.type)]
    return []


def _claim(text: str, entity: str, source: Record) -> Claim | None:
    text, entity = neutralise(text).rstrip(".。"), neutralise(entity)
    if not (0 < len(text) <= _MAX_FACT_CHARACTERS and 0 < len(entity) <= MAX_NAME_LENGTH):
        return None
    return Claim(
        text=text,
        entity=entity,
        at=source.at,
        source=source.id,
        confidence=_CONFIDENCE,
        session=source.session,
        domain=source.domain,
        metadata=source.metadata,
    )
