"""Has a language model read new turns, and keeps the claims that their words support.

Nothing that it proposes here changes a held fact or becomes a rule until `judging` has passed it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from wellworn.engine.scope import Scope, consult, most_that_fit, room_left
from wellworn.facts import grounding
from wellworn.facts.claim import ENDS_BY, EVENT, USER, Claim
from wellworn.facts.excerpts import Excerpt, Turn
from wellworn.facts.extractor.patterns import pattern_for, patterns_with, usual_name
from wellworn.facts.extractor.reader import read_claims
from wellworn.facts.rules import book
from wellworn.facts.rules.grammar import possible_rule
from wellworn.records import Fact, Record
from wellworn.text.entities import MAX_NAME_LENGTH, entity_key
from wellworn.text.markers import neutralise
from wellworn.text.secrets import MASK, mask_data
from wellworn.text.spans import clip, sentences
from wellworn.text.terms import fold, terms

#: Below a clear statement's, so that the user's own plain words outweigh it.
_CONFIDENCE = 0.7
_MAX_FACT_CHARACTERS = 300
_MAX_ATTRIBUTE_CHARACTERS = 40
#: What a model calls the speaker.
THE_USER = re.compile(rf"\bthe {USER}\b", re.IGNORECASE)
_SELF = frozenset({USER, "i", "me", "用户", "ユーザー", "nutzer", "der nutzer", "usuario"})
#: A small model may copy a turn with only its first "I" changed.
_FIRST_PERSON = re.compile(r"\b(?:I(?:'\w+| am| have)|me|my|we|our)\b")
_MAX_VALUE_WORDS = 5
_INABILITY = re.compile(r"\b(?:cannot|can not|can['’]t)\b", re.IGNORECASE)
_ALLERGY = re.compile("allerg|intoleran")
#: A fact with one of these would be taken for a rule or a lesson, or would merge two entities.
_RESERVED = frozenset({"", "other", EVENT, book.RULE, "lesson", "name", "alias", "nickname"})


@dataclass(frozen=True)
class _NewFact:
    quote: str
    text: str
    entity: str
    attribute: str = ""
    value: str = ""


@dataclass(frozen=True)
class _EndedFact:
    quote: str
    fact: int


@dataclass(frozen=True)
class _Rule:
    quote: str


@dataclass(frozen=True)
class _Reply:
    facts: Annotated[list[_NewFact], Meta(max_length=40)]
    ended: Annotated[list[_EndedFact], Meta(max_length=20)] = field(default_factory=list)
    rules: Annotated[list[_Rule], Meta(max_length=10)] = field(default_factory=list)


class Cited(NamedTuple):
    """A turn, and its own words for what the model quoted."""

    turn: Turn
    quote: str


@dataclass
class Proposals:
    facts: list[tuple[Claim, Cited]] = field(default_factory=list)
    endings: list[tuple[Fact, Cited]] = field(default_factory=list)
    rules: list[tuple[Claim, Cited]] = field(default_factory=list)
    dropped: int = 0


def propose(scope: Scope, excerpt: Excerpt, temperature: float) -> Proposals:
    shown, variables = _fitted(scope, excerpt)
    reply = consult(scope, "facts", _Reply, temperature=temperature, **variables)
    found = Proposals()
    for fact in reply.facts:
        if grounded := _grounded(fact, excerpt, shown):
            found.facts.append(grounded)
    for ended in reply.ended:
        cited = next(_cited(ended.quote, excerpt.new), None)
        if cited and 0 < ended.fact <= len(shown):
            found.endings.append((shown[ended.fact - 1], cited))
    for rule in reply.rules:
        cited = next(_cited(rule.quote, excerpt.new), None)
        if cited and (claim := rule_in(cited)):
            found.rules.append((claim, cited))
    kept = len(found.facts) + len(found.endings) + len(found.rules)
    found.dropped = len(reply.facts) + len(reply.ended) + len(reply.rules) - kept
    return found


def rule_in(cited: Cited) -> Claim | None:
    """Nothing, if the turn shows that the words are no rule."""
    turn = cited.turn
    text = possible_rule(turn.message.text, cited.quote)
    if text is None or not book.binds_an_agent(turn.message):
        return None
    return book.as_rule(claim_from(turn.message, text, turn.speaker, cited.quote))


def claim_from(source: Record, text: str, entity: str, quote: str) -> Claim:
    """A model's claim. It is tentative until it has been judged against what it would displace."""
    return Claim(
        text=text,
        entity=entity,
        at=source.at,
        source=source.id,
        confidence=_CONFIDENCE,
        session=source.session,
        domain=source.domain,
        metadata=source.metadata,
        model_quote=clip(" ".join(quote.split()), _MAX_FACT_CHARACTERS),
        tentative=True,
    )


def tidied(text: str, entity: str) -> tuple[str, str] | None:
    """A model's sentence and entity as they are stored, or `None` if they are no such things."""
    text, entity = neutralise(text).rstrip(".。"), neutralise(entity)
    is_sound = 0 < len(text) <= _MAX_FACT_CHARACTERS and 0 < len(entity) <= MAX_NAME_LENGTH
    return (text, entity) if is_sound else None


def is_the_speaker(entity: str) -> bool:
    return entity_key(entity) in _SELF


def room_for_turns(scope: Scope) -> int:
    """The tokens that are left after the prompt's instructions and the user's own."""
    instructions = scope.settings.fact_instructions
    return room_left(scope, "facts", _Reply, instructions=instructions, held=[], turns=[])


def _fitted(scope: Scope, excerpt: Excerpt) -> tuple[list[Fact], dict[str, Any]]:
    """The held facts that are shown, and the prompt's variables, within the model's context."""
    instructions = scope.settings.fact_instructions

    def variables(count: int, with_context: bool = True) -> dict[str, Any]:
        # Oldest first, so that one prompt begins as the last did, and a server's cache helps.
        held = sorted(excerpt.held[:count], key=lambda fact: (fact.at, fact.text))
        turns = excerpt.turns(with_context=with_context)
        return {"instructions": instructions, "held": held, "turns": turns}

    def without_context(count: int) -> dict[str, Any]:
        return variables(count, with_context=False)

    most = excerpt.most_shown
    # Counting from one tells "no fact fits" from "nothing fits".
    fitting = most_that_fit(scope, "facts", _Reply, most + 1, lambda n: variables(n - 1))
    if fitting > most // 2:
        chosen = variables(fitting - 1)
    else:
        chosen = without_context(most_that_fit(scope, "facts", _Reply, most, without_context))
    return chosen["held"], chosen


def _cited(quote: str, new: Sequence[Turn]) -> Iterator[Cited]:
    """Where a quote stands, the best place first. For a loose one, the sentence that it is of."""
    wanted = r"\s+".join(map(re.escape, quote.strip('"“”….。 ').split())).replace("'", "['’]")
    exact = ((turn, re.search(wanted, turn.text, re.IGNORECASE)) for turn in new if wanted)
    yield from (Cited(turn, found.group()) for turn, found in exact if found)
    if quoted := set(terms(quote)):
        shares = [
            (len(quoted.intersection(terms(part))) / len(quoted), Cited(turn, part))
            for turn in new
            for part in (*sentences(turn.text), turn.text)
        ]
        share, cited = max(shares, key=lambda pair: pair[0])
        if share > 0.5:
            yield cited


def _grounded(
    fact: _NewFact, excerpt: Excerpt, shown: Sequence[Fact]
) -> tuple[Claim, Cited] | None:
    if (tidy := tidied(fact.text, fact.entity)) is None:
        return None
    text, named = tidy
    text = re.sub(rf"^(?:the )?{USER}\b(?!:)", f"The {USER}", text, flags=re.IGNORECASE)
    if _holds_a_credential(fact) or _FIRST_PERSON.search(text):
        return None
    for cited in _cited(fact.quote, excerpt.new):
        turn, before = cited.turn, excerpt.before(cited.turn)
        if fold(text).startswith(fold(f"{turn.speaker}:")):
            continue  # A small model copies the prompt's line, which its source does support.
        entity = turn.speaker if is_the_speaker(named) else named
        if grounding.supports(
            text,
            entity,
            cited.quote,
            turn.message.text,
            turn.message.speaker,
            context=[each.text for each in before],
            known=[turn.heading, *(held.text for held in shown)],
        ):
            claim = _with_attribute(claim_from(turn.message, text, entity, cited.quote), fact)
            return replace(claim, borrows=_lenders(claim, turn, before, shown)), cited
    return None


def _holds_a_credential(fact: _NewFact) -> bool:
    return MASK in mask_data({fact.attribute: fact.value}).values()


def _with_attribute(claim: Claim, fact: _NewFact) -> Claim:
    """An attribute lets a claim supersede another, and small models often pick the wrong one.

    So the patterns read it off the claim's sentence where they can.
    """
    sentence = re.sub(rf"^The {USER}\b", USER.title(), claim.text)
    readings = read_claims(sentence, None, claim.at, patterns_with(()))
    own = [each for each in readings if entity_key(each.entity) == entity_key(claim.entity)]
    if len(own) == 1 and not own[0].is_ending:
        parts = ("attribute", "value", "exclusive", "negated", "type")
        return replace(claim, **{name: getattr(own[0], name) for name in parts})
    attribute = " ".join(neutralise(fact.attribute).lower().replace("_", " ").split())
    value = neutralise(fact.value)[:MAX_NAME_LENGTH]
    is_usable = (
        attribute not in _RESERVED
        and len(attribute) <= _MAX_ATTRIBUTE_CHARACTERS
        and not attribute.startswith(ENDS_BY)
        and not any(each.is_ending for each in readings)
    )
    is_brief = 0 < len(value.split()) <= _MAX_VALUE_WORDS
    if not (
        is_usable and is_brief and terms(value) and set(terms(value)) <= set(terms(claim.text))
    ):
        return as_event(claim)
    known = pattern_for(attribute) or pattern_for(usual_name(attribute))
    # "Cannot eat shellfish" states the allergy, though it has a "not".
    states_allergy = _ALLERGY.search(attribute) and _INABILITY.search(claim.text)
    return replace(
        claim,
        attribute=attribute,
        value=value,
        # If a second value of an unknown attribute turns out to hold too, `judging` keeps both.
        exclusive=known.exclusive if known else True,
        negated=grounding.is_negative(claim.text) and not states_allergy,
        type=known.type if known else "other",
    )


def as_event(claim: Claim) -> Claim:
    """The claim as one that can be recalled, but supersedes nothing and is in no profile."""
    return replace(claim, attribute=None, value=None, exclusive=False, negated=False, type=EVENT)


def _lenders(
    claim: Claim, turn: Turn, before: Sequence[Turn], shown: Sequence[Fact]
) -> tuple[str, ...]:
    """The other records that gave the claim words, so that erasing one of them reaches it."""
    lacking = set(terms(claim.text)).difference(terms(f"{turn.message.text} {turn.speaker} {USER}"))
    lenders = []
    offers = [
        *((other.message.id, other.text) for other in before),
        *((_origin(fact), _details(fact)) for fact in shown),
    ]
    for id_, text in offers:
        if taken := lacking.intersection(terms(text)):
            lenders.append(id_)
            lacking -= taken
    return tuple(dict.fromkeys(id_ for id_ in lenders if id_ != claim.source))


def _origin(fact: Fact) -> str:
    return fact.sources[-1] if fact.sources else fact.id


def _details(fact: Fact) -> str:
    """Its entity, value, names and numbers: the words that a claim could only have from it."""
    marked = (word for word in fact.text.split()[1:] if not word.islower())
    return " ".join((fact.entity, fact.value or "", *marked))
