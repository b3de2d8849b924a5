"""Asking the language model for facts, and keeping those that their source supports."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from wellworn.core.consult import consult
from wellworn.core.scope import Scope
from wellworn.facts import grounding
from wellworn.facts.claim import USER, Claim
from wellworn.facts.extractor.patterns import attributes, patterns_with
from wellworn.facts.extractor.reader import read_claims
from wellworn.facts.extractor.sentences import MAX_CHARACTERS
from wellworn.records import Episode, Record, StoredMessage
from wellworn.text.entities import MAX_NAME_LENGTH, entity_key
from wellworn.text.markers import neutralise
from wellworn.text.terms import stop_words

# Below a clear statement's, so that a model's reading alone does not overturn a settled fact.
CONFIDENCE = 0.7
# With the instructions and the reply, one call fits a context of 4,096 tokens.
CALL_CHARACTERS = 4_000

_MAX_FACT_CHARACTERS = 300
_MAX_STEPS, _STEP_CHARACTERS = 16, 250
_SELF = frozenset({USER, "i", "me", "用户", "ユーザー", "nutzer", "der nutzer"})
_NOT_ONLY_ENGLISH = frozenset({"a", "am", "an", "as", "do", "in", "me", "no", "on", "so", "was"})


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
class Proposals:
    claims: list[Claim] = field(default_factory=list)
    dropped: int = 0

    def add(self, claims: Sequence[Claim]) -> None:
        """Takes what one of the model's facts came to: nothing, if the guard refused it."""
        self.claims += [claim for claim in claims if claim not in self.claims]
        self.dropped += not claims


class _Excerpt(NamedTuple):
    message: StoredMessage
    text: str


def propose(scope: Scope, sources: Sequence[Record], temperature: float) -> Proposals:
    proposals = Proposals()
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
        for text in textwrap.wrap(message.text[:MAX_CHARACTERS], CALL_CHARACTERS):
            if batch and sum(len(e.text) for e in batch) + len(text) > CALL_CHARACTERS:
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
    return [line[: max(_STEP_CHARACTERS, CALL_CHARACTERS // len(lines))] for line in lines]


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
        confidence=CONFIDENCE,
        session=source.session,
        domain=source.domain,
        metadata=source.metadata,
    )
