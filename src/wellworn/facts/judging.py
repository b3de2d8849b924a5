"""Decides which held facts a model may change, and which words are rules.

Each case is put to the model as one of the `questions`. Its answer alone can only dispute a held
fact. To end one, the turn must give a new value, or say so in its wording or its signs of change.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from wellworn.engine.scope import Scope
from wellworn.facts import doubt, grounding
from wellworn.facts.claim import EVENT, NO_LONGER, USER, Claim, value_key
from wellworn.facts.excerpts import Excerpt, Turn
from wellworn.facts.extractor.patterns import pattern_for, usual_name
from wellworn.facts.graph import Aliases
from wellworn.facts.profile import is_stated
from wellworn.facts.proposals import THE_USER, Cited, Proposals, as_event, claim_from, rule_in
from wellworn.facts.questions import Questions, is_borne_out
from wellworn.facts.rules import book
from wellworn.facts.timeline import topic_of
from wellworn.records import Fact, StoredMessage
from wellworn.store import facts as stored
from wellworn.store import records, replacements
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key
from wellworn.text.filler import is_filler
from wellworn.text.terms import terms

#: A turn of up to so many characters is checked against so many facts whose value it names.
_LONGEST_REMARK, _MOST_MENTIONS = 400, 2
#: A turn up to this long can be a rule as a whole.
_LONGEST_RULE = 160
_QUESTION_AT_END = re.compile(r"[,.!，。][^,.!，。]*[?？]$")


class Verdict(NamedTuple):
    """A claim that a fact has ended or still holds. A `Claim` stands for a fact yet to be filed."""

    about: Fact | Claim
    claim: Claim


@dataclass
class Outcome:
    """What is to be filed."""

    claims: list[Claim] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    dropped: int = 0
    seen: dict[str, str] = field(default_factory=dict)
    """By id, the text of each record that was read. What rests on one that changes is not filed."""
    rivals: dict[str, set[str]] = field(default_factory=dict)
    """By a message's id, the facts that its claims were judged to supersede."""


class Judge:
    """Turns one excerpt's proposals into additions to an `Outcome`."""

    def __init__(
        self, scope: Scope, excerpt: Excerpt, outcome: Outcome, temperature: float
    ) -> None:
        self._scope, self._excerpt, self._outcome = scope, excerpt, outcome
        self._temperature = temperature
        self._ask = Questions(scope, excerpt, temperature)
        #: Pairs of a turn's `seq` and the id of a fact that has been judged against it.
        self._judged: set[tuple[int, str]] = set()
        with scope.read() as tx:
            self._doubts = list(_doubts(tx, excerpt))
            self._by_user = {t.seq for t in excerpt.new if book.is_from_the_user(tx, t.message)}
            self._user = Aliases(tx).family(USER)
            drawn = records.derived_from(tx, [turn.message.id for turn in excerpt.new])
        #: The facts and rules that have been read in the new turns so far.
        self._already_read = [fact for fact in drawn if isinstance(fact, Fact)]
        shown = [*excerpt.held, *(turn.message for turn in excerpt.turns(with_context=True))]
        outcome.seen |= {record.id: record.text for record in shown}

    def settle(self, proposals: Proposals) -> None:
        self._outcome.dropped += proposals.dropped
        for claim, cited in sorted(proposals.facts, key=lambda pair: pair[0].at):
            self._add(claim, cited)
        for fact, cited in proposals.endings:
            self._end(fact, cited)
        for earlier, turn in self._doubts:
            self._resolve(earlier, turn)
        for turn in self._excerpt.new:
            for fact in self._mentioned_in(turn):
                self._check_mention(fact, turn)
        for claim, cited in proposals.rules:
            self._add_rule(claim, cited)
        for rule in self._already_read:
            self._review_rule(rule, proposals)
        for turn in self._unexplained(proposals):
            self._check_for_limit(turn)

    # Facts

    def _add(self, claim: Claim, cited: Cited) -> None:
        if cited.turn.seq not in self._by_user:  # A model may call any speaker "the user".
            claim = replace(claim, text=cited.turn.speaker.join(THE_USER.split(claim.text)))
        if claim in self._outcome.claims:
            return
        with self._scope.read() as tx:
            names = Aliases(tx).family(entity_key(claim.entity))
            rival_id = stored.fact_on(tx, names, topic_of(claim)) if claim.attribute else None
            rival = records.get(tx, rival_id) if rival_id else None
        rival = rival if isinstance(rival, Fact) else None
        known = [*self._already_read, *([rival] if rival else []), *self._excerpt.held]
        if repeated := next((fact for fact in known if _repeats(claim, fact, names)), None):
            self._add_support(claim, repeated)
        elif not self._is_borne_out(claim, cited.turn):
            self._outcome.dropped += 1
        elif earlier := self._pending_rival(claim, names):
            self._update(claim, earlier, cited)
        elif rival and rival.status != "retired" and _conflict(claim, rival):
            self._update(claim, rival, cited)
        else:
            self._outcome.claims.append(claim)

    def _is_borne_out(self, claim: Claim, turn: Turn) -> bool:
        lent = set(claim.borrows)
        known = [fact.text for fact in self._excerpt.held if lent & {fact.id, *fact.sources}]
        turns = [*self._excerpt.before(turn), turn]
        return is_borne_out(self._scope, claim.text, turns, known, self._temperature)

    def _add_support(self, claim: Claim, fact: Fact) -> None:
        """Only a model's own fact gains support: a mere mention must not make a plain one fresh."""
        if not fact.model_quote or claim.source in fact.sources or claim.borrows:
            return
        with self._scope.read() as tx:
            topic = stored.topic_of_fact(tx, fact.id)
        for exclusive in (True, False):
            same = replace(claim, attribute=fact.attribute, value=fact.value, exclusive=exclusive)
            if topic_of(same) == topic:
                self._outcome.claims.append(same)
                return

    def _pending_rival(self, claim: Claim, names: frozenset[str]) -> Claim | None:
        """The latest claim on the same topic among those that are about to be filed."""
        for other in reversed(self._outcome.claims):
            if entity_key(other.entity) in names and topic_of(other) == topic_of(claim):
                return other if _conflict(claim, other) else None
        return None

    def _update(self, claim: Claim, rival: Fact | Claim, cited: Cited) -> None:
        """A second value for an attribute: it supersedes the first, or stands beside it."""
        turn, outcome = cited.turn, self._outcome
        if rival.at > claim.at:  # It belongs to the fact's past.
            outcome.claims.append(claim)
            return
        if isinstance(rival, Fact) and rival.status == "outdated":  # It was replaced already.
            outcome.claims.append(replace(claim, tentative=False))
            return
        said_in = rival.sources if isinstance(rival, Fact) else [rival.source]
        if isinstance(rival, Fact):
            self._judged.add((turn.seq, rival.id))
            outcome.seen[rival.id] = rival.text
            outcome.rivals.setdefault(turn.message.id, set()).add(rival.id)
        is_news = claim.source not in said_in and self._may_speak_of(rival, turn)
        verdict = self._ask.about_change(rival, turn) if is_news else "holds"
        if verdict in ("changed", "unclear"):
            # A denial gives no new value. It is an ending, and needs the evidence of one.
            is_unproven = (
                claim.negated and isinstance(rival, Fact) and not self._shows_ending(rival, cited)
            )
            is_tentative = verdict == "unclear" or is_unproven or self._is_protected(rival)
            outcome.claims.append(replace(claim, tentative=is_tentative))
        elif claim.negated == rival.negated and not pattern_for(usual_name(claim.attribute or "")):
            outcome.claims.append(replace(claim, exclusive=False))
        else:
            outcome.dropped += 1

    def _end(self, fact: Fact, cited: Cited) -> None:
        """An ending that the model proposed. On its word alone, the fact is only disputed."""
        turn = cited.turn
        if (turn.seq, fact.id) in self._judged:
            return
        self._judged.add((turn.seq, fact.id))
        if self._can_end(fact, turn) and self._ask.about_change(fact, turn) == "changed":
            self._file_ending(fact, cited, is_sure=self._shows_ending(fact, cited))
        else:
            self._outcome.dropped += 1

    def _resolve(self, earlier: Fact | StoredMessage, turn: Turn) -> None:
        """Asks whether the turn changed a record that its wording alone had only put in doubt."""
        if (turn.seq, earlier.id) in self._judged:
            return
        self._judged.add((turn.seq, earlier.id))
        self._outcome.seen[earlier.id] = earlier.text
        cited = Cited(turn, turn.text)
        if isinstance(earlier, StoredMessage):
            has_claims = any(claim.source == earlier.id for claim in self._outcome.claims)
            if has_claims or earlier.pinned or earlier.role == "assistant":
                return
            # It becomes a fact, so that its end is shown and undone as any other is.
            speaker = earlier.speaker or USER
            said = as_event(claim_from(earlier, earlier.text, speaker, quote=earlier.text))
            if self._may_speak_of(said, turn) and self._ask.about_change(said, turn) == "changed":
                self._file_ending(said, cited)
        elif self._can_end(earlier, turn):
            verdict = self._ask.about_change(earlier, turn)
            if verdict == "changed":
                self._file_ending(earlier, cited)
            elif (
                verdict == "unrelated" and earlier.sources and not self._says_ended(earlier, cited)
            ):
                self._outcome.verdicts.append(Verdict(earlier, _said_of(earlier, cited)))

    def _mentioned_in(self, turn: Turn) -> list[Fact]:
        """The closest facts whose value a short turn names.

        That is how most changes are told, and a small model overlooks them while it reads.
        """
        said = set(terms(turn.text)) if len(turn.message.text) <= _LONGEST_REMARK else set()
        named = (
            fact
            for fact in self._excerpt.held
            if doubt.may_end_quietly(fact) and not fact.conflicts and self._can_end(fact, turn)
            if (word := terms(doubt.key_word(fact))) and said.issuperset(word)
        )
        return list(islice(named, _MOST_MENTIONS))

    def _check_mention(self, fact: Fact, turn: Turn) -> None:
        is_ended = any(verdict.about is fact for verdict in self._outcome.verdicts)
        if (turn.seq, fact.id) in self._judged or is_ended:
            return
        if self._ask.about_change(fact, turn) == "changed":
            cited = Cited(turn, turn.text)
            self._file_ending(fact, cited, is_sure=self._says_ended(fact, cited))

    def _can_end(self, fact: Fact, turn: Turn) -> bool:
        is_earlier = fact.at <= turn.message.at and turn.message.id not in fact.sources
        is_same_domain = fact.domain == turn.message.domain
        return is_earlier and is_same_domain and not fact.negated and self._may_speak_of(fact, turn)

    def _may_speak_of(self, fact: Fact | Claim, turn: Turn) -> bool:
        """Someone else in a group chat changes neither the user's facts nor the rules."""
        is_users = fact.type == book.RULE or entity_key(fact.entity) in self._user
        return turn.seq in self._by_user or not is_users

    def _is_protected(self, fact: Fact | Claim) -> bool:
        """A model can dispute these, but not end them."""
        if isinstance(fact, Claim):
            return False
        with self._scope.read() as tx:
            is_pinned = any(r.pinned for r in (fact, *records.by_id(tx, fact.sources).values()))
            return is_pinned or book.is_vital(fact) or is_stated(tx, fact)

    def _shows_ending(self, fact: Fact, cited: Cited) -> bool:
        """Whether the turn points to the fact's end, without the model's word for it."""
        is_doubted = any(each.id == fact.id and by is cited.turn for each, by in self._doubts)
        return is_doubted or self._says_ended(fact, cited)

    def _says_ended(self, fact: Fact, cited: Cited) -> bool:
        message = cited.turn.message
        return grounding.supports_ending(
            fact.text,
            cited.quote,
            message.text,
            message.speaker,
            context=[turn.text for turn in self._excerpt.before(cited.turn)],
        )

    def _file_ending(self, fact: Fact | Claim, cited: Cited, is_sure: bool = True) -> None:
        ending = replace(_said_of(fact, cited), text=NO_LONGER + fact.text, negated=True)
        is_tentative = not is_sure or self._is_protected(fact)
        self._outcome.verdicts.append(Verdict(fact, replace(ending, tentative=is_tentative)))

    # Rules

    def _add_rule(self, claim: Claim, cited: Cited) -> None:
        own = set(terms(claim.text))
        drawn = (f for f in self._already_read if f.type == book.RULE and claim.source in f.sources)
        is_read = any(own >= (read := set(terms(rule.text))) or own <= read for rule in drawn)
        if is_read or claim in self._outcome.claims:
            return
        is_users = cited.turn.seq in self._by_user
        if is_users and self._ask.kind_of(claim.text, cited.turn) in ("limit", "instruction"):
            self._outcome.claims.append(claim)
        else:
            self._outcome.dropped += 1

    def _unexplained(self, proposals: Proposals) -> Iterator[Turn]:
        """The user's short turns of which nothing has been made so far.

        A small model passes over a loosely worded limit while it reads, yet knows one when asked.
        """
        outcome = self._outcome
        used = {claim.source for claim in (*outcome.claims, *(v.claim for v in outcome.verdicts))}
        used.update(cited.turn.message.id for _, cited in proposals.rules)
        used.update(id_ for fact in self._already_read for id_ in fact.sources)
        for turn in self._excerpt.new:
            is_short = len(turn.message.text) <= _LONGEST_RULE and not is_filler(turn.text)
            if is_short and turn.seq in self._by_user and turn.message.id not in used:
                yield turn

    def _check_for_limit(self, turn: Turn) -> None:
        """One answer is not enough for an instruction: a small model calls most orders that."""
        rule = rule_in(Cited(turn, _QUESTION_AT_END.sub("", turn.text)))
        if rule and self._ask.kind_of(rule.text, turn) == "limit":
            self._outcome.claims.append(rule)

    def _review_rule(self, rule: Fact, proposals: Proposals) -> None:
        """Ends a rule that only read like one, if the model twice says that it is none."""
        turn = next((t for t in self._excerpt.new if rule.sources == (t.message.id,)), None)
        is_unsure = book.is_rule(rule) and rule.confidence < 1 and rule.version == 1
        if not (turn and is_unsure) or rule.model_quote or self._is_protected(rule):
            return
        is_proposed = any(cited.turn.seq == turn.seq for _, cited in proposals.rules)
        if not is_proposed and self._ask.kind_of(rule.text, turn) == "request":
            self._outcome.seen[rule.id] = rule.text
            self._file_ending(rule, Cited(turn, turn.text))


def _doubts(tx: Transaction, excerpt: Excerpt) -> Iterator[tuple[Fact | StoredMessage, Turn]]:
    """What the new turns may have changed, by the signs and links that were read in them."""
    by_seq = {turn.seq: turn for turn in excerpt.new}
    by_id = {turn.message.id: turn for turn in excerpt.new}
    heard = {fact.id: fact for fact in excerpt.held if fact.sources and fact.type != book.RULE}
    for fact_id, seq in doubt.doubting_turns(tx, list(heard.values())).items():
        if seq in by_seq:
            yield heard[fact_id], by_seq[seq]
    links = [k for k in replacements.to(tx, by_id) if k.origin in ("doubt", "corrected")]
    earlier = records.by_id(tx, [link.record for link in links])
    for link in sorted(links, key=lambda link: earlier[link.record].at):
        old, turn = earlier[link.record], by_id[link.successor]
        drawn = [fact for fact in records.derived_from(tx, [old.id]) if isinstance(fact, Fact)]
        yield from ((fact, turn) for fact in drawn if fact.id in heard)
        if old.status == "active" and not drawn and isinstance(old, Fact | StoredMessage):
            yield old, turn


def _repeats(claim: Claim, fact: Fact, names: frozenset[str]) -> bool:
    """Whether the claim would be a second line that says what `fact` says."""
    is_same_turn = claim.source in fact.sources
    if fact.type == book.RULE or (claim.negated != fact.negated and not is_same_turn):
        return False
    own = set(terms(claim.text))
    if own <= set(terms(fact.text)) and (fact.type != EVENT or not claim.attribute):
        return True
    value = set(terms(fact.value or ""))
    if entity_key(fact.entity) not in names:
        return False
    if is_same_turn and value and value <= own and not fact.model_quote:
        return True
    if not _has_value(claim, fact):
        return False
    mine, theirs = (usual_name(each.attribute or "") for each in (claim, fact))
    # To live in Pune and to be from Pune are two facts. "Editor" and "uses" are one.
    return mine == theirs or not (pattern_for(mine) and pattern_for(theirs))


def _has_value(claim: Claim, fact: Fact | Claim) -> bool:
    if not (claim.value and fact.value):
        return False
    return value_key(claim.value) == value_key(fact.value)


def _conflict(claim: Claim, rival: Fact | Claim) -> bool:
    """Whether the two, which are on one topic, cannot both hold."""
    if claim.negated or rival.negated:
        return claim.negated != rival.negated and _has_value(claim, rival)
    return not _has_value(claim, rival)


def _said_of(fact: Fact | Claim, cited: Cited) -> Claim:
    """The fact as the cited turn's claim."""
    claim = claim_from(cited.turn.message, fact.text, fact.entity, cited.quote)
    return replace(claim, attribute=fact.attribute, value=fact.value, type=fact.type, change=True)
