"""Assertions as the store keeps them."""

import hashlib
import re

import msgspec

from wellworn.facts.aliases import alias_in
from wellworn.facts.claim import Assertion, Claim
from wellworn.facts.comparison import text_key, value_key
from wellworn.facts.extractor.patterns import usual_name
from wellworn.store.facts import AssertionRow
from wellworn.text.entities import entity_key

_COMPARED = re.compile(" (?:to|over|rather than) ")
_decoder = msgspec.json.Decoder(Assertion)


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
