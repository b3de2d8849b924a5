"""A scope's rules: whose words make one, where a new one is filed, and which are in force."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeGuard

from wellworn.facts.claim import USER, Assertion, Claim
from wellworn.facts.graph import Aliases
from wellworn.facts.rules.grammar import read_rules
from wellworn.facts.rules.meaning import ends, relation, rule_meaning
from wellworn.facts.timeline import digest
from wellworn.records import IS_USER, Episode, Fact, Record, StoredMessage
from wellworn.store import records
from wellworn.store import rules as stored
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key
from wellworn.text.spans import without_envelope
from wellworn.text.terms import terms

RULE = "rule"
#: Only this many of a scope's latest rules are compared and served.
_MOST_RULES = 500

_FORMAT_1_RULE = "instruction"
_CONFIDENCE = {"stated": 1.0, "implied": 0.9, "revoked": 1.0}
_RECENT_TURNS = 500
_LONGEST_TYPED_TASK = 500  # A longer task is usually a ticket or a plan that someone else wrote.
_TO_THE_OTHERS = re.compile(
    r"(?:^|, |\byou )(?:guys|folks|everyone|everybody|y'all|lads)\b|(?<!\w)@\w", re.IGNORECASE
)
_HEALTH = re.compile(r"allerg|intoleran|c(?:o)?eliac|diabet", re.IGNORECASE)


def claims_in(record: Record) -> list[Claim]:
    """The rules in a user's turn or in the task of an episode. A `negated` claim ends a rule."""
    if isinstance(record, StoredMessage) and record.role == "user" and binds_an_agent(record):
        speaker = record.speaker
    elif isinstance(record, Episode) and record.event == "task":
        speaker = None
        if len(record.text) > _LONGEST_TYPED_TASK:
            return []
    else:
        return []
    return [
        as_rule(
            Claim(
                text=said.text[0].upper() + said.text[1:] if said.is_prose else said.text,
                entity=speaker or USER,
                at=record.at,
                source=record.id,
                negated=said.force == "revoked",
                confidence=_CONFIDENCE[said.force],
                session=record.session,
                domain=record.domain,
                metadata=record.metadata,
            )
        )
        for said in read_rules(without_envelope(record.text))
    ]


def binds_an_agent(source: Record) -> bool:
    """In a chat between people, an order that calls on the others is meant for them."""
    return source.metadata.get(IS_USER) is not True or not _TO_THE_OTHERS.search(source.text)


def as_rule(claim: Claim) -> Claim:
    """Its value is a hash of its meaning, so that the same rule in other words is a repeat."""
    value = digest(rule_meaning(claim.text).key or claim.text)
    return replace(claim, type=RULE, attribute=RULE, value=value, exclusive=False)


def is_from_the_user(tx: Transaction, source: Record) -> bool:
    """Someone with a name is the user if they are known as that, or if nobody else speaks here."""
    if isinstance(source, Episode):
        # A transcript's prompt is also stored as a message, which knows who said it.
        key = source.key or ""
        if key.startswith("otel:"):  # A trace's prompt may be any customer's, or a program's.
            return False
        return not (key.endswith(":work") and records.by_key(tx, key.removesuffix(":work")))
    speaker = getattr(source, "speaker", None)
    return is_user(tx, speaker or USER) or stored.voices(tx, _RECENT_TURNS) == {speaker}


def is_user(tx: Transaction, name: str) -> bool:
    """Whether the scope or the user goes by this name."""
    key = entity_key(name)
    own = (USER, entity_key(re.split(r"[/:]", tx.name)[-1]))
    return key in own or key in Aliases(tx).family(USER)


def place_for(tx: Transaction, assertion: Assertion) -> tuple[Fact | None, Assertion]:
    """The rule that an assertion repeats, replaces or ends, and the assertion as it goes there."""
    claim = assertion.claim
    held = [rule for rule in in_force(tx) if rule.domain == claim.domain]
    new = rule_meaning(claim.text)
    if claim.negated:
        fits = [(ends(new, rule_meaning(rule.text)), rule) for rule in held if rule.at <= claim.at]
        fit, rule = max(fits, key=lambda pair: pair[0], default=(0, None))
        if rule is None or not fit:
            return None, assertion
        return rule, replace(assertion, claim=replace(claim, value=rule.value), is_implied=True)
    related = [(relation(new, rule_meaning(rule.text)), rule) for rule in held]
    for wanted in ("repeats", "replaces"):
        if rule := next((rule for how, rule in related if how == wanted), None):
            return rule, assertion
    return None, assertion


def is_rule(record: Record) -> TypeGuard[Fact]:
    """Whether it is a rule that has not been revoked."""
    if not isinstance(record, Fact):
        return False
    if record.type == _FORMAT_1_RULE:  # There, "never do it" was the denial of "do it".
        return not (record.negated and record.attribute == "reply language")
    return record.type == RULE and not record.negated


def in_force(tx: Transaction) -> list[Fact]:
    """The scope's rules, the latest first."""
    return list(by_seq(tx).values())


def by_seq(tx: Transaction) -> dict[int, Fact]:
    """The rules in force by `seq`, less those of other people in a group chat."""
    rules = {seq: found for seq, found in stored.active(tx, _MOST_RULES).items() if is_rule(found)}
    # Whoever speaks first in a group chat seems to be alone, until the others speak.
    heard = {(rule.entity, rule.session) for rule in rules.values() if rule.sources}
    strangers = {(name, session) for name, session in heard if not is_user(tx, name)}
    if strangers and not _speaks_under_a_name(tx):
        strangers = {
            (name, session)
            for name, session in strangers
            if stored.voices_in(tx, session, _RECENT_TURNS) - {name}
        }
    return {
        seq: rule
        for seq, rule in rules.items()
        if not (rule.sources and (rule.entity, rule.session) in strangers)
    }


def _speaks_under_a_name(tx: Transaction) -> bool:
    """Whether the user does. Any other name is then someone else's, even alone in a session."""
    return any(name and is_user(tx, name) for name in stored.voices(tx, _RECENT_TURNS))


def leading(tx: Transaction) -> list[Fact]:
    """The rules for every prompt: health first, then those that say that they stand."""
    general = [rule for rule in in_force(tx) if rule.domain is None and rule.agent is None]
    return sorted(general, key=_weight, reverse=True)


def is_vital(rule: Fact) -> bool:
    """Whether to overlook it may do harm."""
    return bool(_HEALTH.search(f"{rule.attribute} {rule.text}"))


def _weight(rule: Fact) -> tuple[bool, bool, bool, int, float]:
    is_exact = bool(rule_meaning(rule.text).values)
    return is_vital(rule), rule.confidence == 1, is_exact, min(rule.support, 3), rule.at.timestamp()


def restates(record: Record, rules: Iterable[Fact]) -> bool:
    """Whether it is one of the rules, or a fact such as "The user is vegan" that one states."""
    return any(record.id == rule.id or _is_drawn_from(record, rule) for rule in rules)


def _is_drawn_from(record: Record, rule: Fact) -> bool:
    if not isinstance(record, Fact) or is_rule(record) or not record.value:
        return False
    is_same_turn = not set(record.sources).isdisjoint(rule.sources)
    return is_same_turn and set(terms(rule.text)).issuperset(terms(record.value))
