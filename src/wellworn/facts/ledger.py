"""The one pipeline: file each claim under its fact, and derive that fact again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from wellworn.api.results import Entry
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.facts import projection, timeline
from wellworn.facts.claim import NO_LONGER, USER, Assertion, Claim, restates, value_key
from wellworn.facts.graph import Aliases, relation_kind
from wellworn.facts.projection import draft, extend, project
from wellworn.facts.timeline import digest, from_row, to_row, topic_of
from wellworn.records import Fact
from wellworn.store import facts as stored
from wellworn.store import records
from wellworn.store.facts import AssertionRow
from wellworn.text.entities import entity_key

#: A paraphrase is looked for among this many of an entity's latest assertions.
_PARAPHRASE_WINDOW = 200


class Ledger:
    """Adds and removes assertions within one write.

    An assertion that `is_undated` is said now, so it is ordered after all that were said before.
    """

    def __init__(self, w: Writer) -> None:
        self._w, self._tx = w, w.tx
        self._aliases = Aliases(w.tx)

    def add(self, assertion: Assertion, *, is_undated: bool) -> Entry:
        """Files an assertion under the fact on its entity and topic, a paraphrase, or a new one."""
        if holder := stored.fact_with_assertion(self._tx, assertion.id):
            return Entry("unchanged", holder)
        claim, topic = assertion.claim, self._topic(assertion.claim)
        names = self._names(claim)
        fact_id = stored.fact_on(self._tx, names, topic)
        while fact_id and self._succeeds_retired(claim, fact_id):
            stored.refile(self._tx, fact_id, topic=fact_id)  # No claim has that topic.
            fact_id = stored.fact_on(self._tx, names, topic)
        if fact_id is None and (match := self._paraphrased(claim, names)):
            fact_id, topic = match.id, stored.filing(self._tx, match.id)[1]
            assertion = replace(assertion, claim=_in_terms_of(claim, match))
        if fact_id and claim.confidence < self._w.settings.clear_confidence:
            assertion = replace(assertion, labile=fact_id in self._just_served)
        return self._file(assertion, fact_id or new_id("fct"), topic, is_undated)

    def add_to(self, fact_id: str, assertion: Assertion, *, is_undated: bool) -> Entry:
        """Files an assertion under a fact that the caller has found."""
        if holder := stored.fact_with_assertion(self._tx, assertion.id):
            return Entry("unchanged", holder)
        return self._file(assertion, fact_id, stored.filing(self._tx, fact_id)[1], is_undated)

    def correct(self, assertion: Assertion, fact_id: str, *, is_undated: bool) -> Entry:
        """Files a correction under the given fact, which then answers to its new wording."""
        self._refile(fact_id, assertion.claim)
        entity, topic = stored.filing(self._tx, fact_id)
        is_own = entity in self._names(assertion.claim)
        return self._file(assertion, fact_id, topic, is_undated, None if is_own else entity)

    def restate(self, assertion: Assertion, last: AssertionRow, *, is_undated: bool) -> Entry:
        """Files new content for a key, which may now speak of another entity or attribute."""
        fact_id, claim = last.record, assertion.claim
        holder = self._fact_on(claim)
        if holder == fact_id:
            return self.correct(assertion, fact_id, is_undated=is_undated)
        earlier = stored.with_key(self._tx, last.key or "")
        if holder is None and len(stored.of_facts(self._tx, [fact_id])) == len(earlier):
            claim = timeline.not_before(claim, map(from_row, earlier), is_undated)
            return self.correct(replace(assertion, claim=claim), fact_id, is_undated=is_undated)
        # Others have spoken of the old subject or of the new, and their facts must stay apart.
        self.remove(earlier)
        entry = self.add(replace(assertion, corrects=False), is_undated=is_undated)
        return replace(entry, status="revised")

    def remove(self, rows: Sequence[AssertionRow]) -> None:
        """Each fact that loses an assertion is rebuilt from the rest, history and all."""
        families = self._families(rows)
        stored.delete(self._tx, [row.id for row in rows])
        self._rebuild(rows)
        self._regroup(families)
        self._follow_reverted({row.record for row in rows if row.key})

    def _succeeds_retired(self, claim: Claim, fact_id: str) -> bool:
        """Whether a message gives a retired fact a new value, which must not be retired with it."""
        if not (claim.source and claim.exclusive) or claim.negated:
            return False
        fact = records.get(self._tx, fact_id)
        if not isinstance(fact, Fact) or fact.status != "retired" or claim.at < fact.at:
            return False
        return fact.negated or value_key(claim.value or "") != value_key(fact.value or "")

    def _names(self, claim: Claim) -> frozenset[str]:
        return self._aliases.family(entity_key(claim.entity))

    def _topic(self, claim: Claim) -> str:
        """The first person of a name has the plain topics, and each namesake has their own."""
        topic = topic_of(claim)
        if claim.source is None or claim.entity == USER:
            return topic
        relation = relation_kind(claim.relation) if claim.relation else None
        own = digest(topic, relation)
        if relation and stored.fact_on(self._tx, self._names(claim), own):
            return own
        namesakes = self._aliases.namesakes(entity_key(claim.entity))
        return own if namesakes and relation != namesakes[0] else topic

    def _fact_on(self, claim: Claim) -> str | None:
        return stored.fact_on(self._tx, self._names(claim), topic_of(claim))

    def _refile(self, fact_id: str, claim: Claim) -> None:
        """Has a fact answer to what `claim` is about, unless a fact already does."""
        if self._fact_on(claim) is None:
            is_own = stored.filing(self._tx, fact_id)[0] in self._names(claim)
            entity = None if is_own else entity_key(claim.entity)
            stored.refile(self._tx, fact_id, topic_of(claim), entity)

    def _follow_reverted(self, fact_ids: set[str]) -> None:
        """A keyed fact that lost its latest statement may be about its former entity again."""
        for row in stored.of_facts(self._tx, fact_ids):
            fact, claim = records.get(self._tx, row.record), from_row(row).claim
            if fact and fact.text == claim.text and row.entity not in self._names(claim):
                stored.refile(self._tx, fact.id, fact.id, entity_key(claim.entity))
                self._refile(fact.id, claim)

    def _file(
        self,
        assertion: Assertion,
        fact_id: str,
        topic: str,
        is_undated: bool,
        entity: str | None = None,
    ) -> Entry:
        """Stores the assertion and derives the fact again, from its checkpoint if possible."""
        w = self._w
        before = cast(Fact | None, records.get(self._tx, fact_id))
        checkpoint = projection.load_checkpoint(w, before) if before else None
        known: list[Assertion] = []
        if checkpoint:
            known = checkpoint.known
        elif before:
            known = self._assertions(fact_id)
        turn = max(self._tx.last_seq, known[-1].turn + 1 if known else 0)
        order = timeline.after_all if is_undated else timeline.by_date
        assertion = order(replace(assertion, turn=turn), known)
        row = to_row(assertion, fact_id, topic)
        row = row._replace(entity=entity or row.entity)
        families = self._families([row])
        if before and checkpoint and (after := extend(w, before, checkpoint, assertion)):
            stored.insert(self._tx, row)
        else:
            assertions = [*(self._assertions(fact_id) if checkpoint else known), assertion]
            after = cast(Fact, project(w, fact_id, assertions, added=assertion))
            stored.insert(self._tx, row)
            projection.begin_checkpoint(w, fact_id, assertions)
        self._regroup(families)
        return _entry(before, after, stored.fact_with_assertion(self._tx, row.id))

    def _assertions(self, fact_id: str) -> list[Assertion]:
        return [from_row(row) for row in stored.of_facts(self._tx, [fact_id])]

    def _rebuild(self, taken: Sequence[AssertionRow]) -> None:
        by_fact = defaultdict(list)
        for row in taken:
            by_fact[row.record].append(from_row(row))
        for fact_id, removed in by_fact.items():
            left = self._assertions(fact_id)
            orphans = _orphans(left)
            gone = {each.id for each in orphans}
            if gone:
                stored.delete(self._tx, gone)
            kept = [each for each in left if each.id not in gone]
            project(self._w, fact_id, kept, removed + orphans)

    def _families(self, rows: Sequence[AssertionRow]) -> dict[str, frozenset[str]]:
        """For each alias that these rows give, the names that it now belongs with."""
        return {row.alias: self._aliases.family(row.alias) for row in rows if row.alias}

    def _regroup(self, before: dict[str, frozenset[str]]) -> None:
        """Joins the facts of names that turn out to be one entity's, and parts those that don't."""
        if not before:
            return
        self._aliases = Aliases(self._tx)
        pairs = ((was, self._aliases.family(alias)) for alias, was in before.items())
        affected = {name for was, now in pairs if was != now for name in was | now}
        groups: dict[tuple[str, str], list[AssertionRow]] = defaultdict(list)
        for row in stored.about(self._tx, affected):
            groups[self._aliases.canonical(row.entity), row.topic].append(row)
        claimed: set[str] = set()
        moved: list[AssertionRow] = []
        for rows in groups.values():
            fact_id = next((r.record for r in rows if r.record not in claimed), new_id("fct"))
            claimed.add(fact_id)
            if strays := [row for row in rows if row.record != fact_id]:
                project(self._w, fact_id, [from_row(row) for row in rows])
                stored.move(self._tx, [row.id for row in strays], fact_id)
                moved += strays
        self._rebuild(moved)

    def _paraphrased(self, claim: Claim, names: frozenset[str]) -> Fact | None:
        """The closest current fact that says the same as a claim without an attribute."""
        if claim.attribute or claim.key:
            return None
        candidates = stored.candidates(self._tx, names, claim.domain, _PARAPHRASE_WINDOW)
        if not candidates:
            return None
        own = self._w.passages(draft(claim, "", self._w.name, claim.at))[0].vector
        threshold = self._w.settings.fact_similarity
        scored = ((_cosine(own, each.vector), each.text, each.id) for each in candidates)
        for cosine, text, fact_id in sorted(scored, reverse=True):
            if restates(claim.text, text, similar=cosine >= threshold):
                fact = cast(Fact, records.get(self._tx, fact_id))
                if claim.value in (None, fact.value):
                    return fact
        return None

    @cached_property
    def _just_served(self) -> set[str]:
        w = self._w
        return Scope(w.engine, w.name).served.ids_since(w.now - w.settings.lability)


def _orphans(assertions: Sequence[Assertion]) -> list[Assertion]:
    """The implied ones that have lost the claim that they spoke of. A model's repeats its text."""
    claims = [each.claim for each in assertions if not each.is_implied]
    values, texts = {claim.value for claim in claims}, {claim.text for claim in claims}

    def is_orphan(claim: Claim) -> bool:
        if claim.model_quote is None:
            return claim.value not in values
        return claim.text.removeprefix(NO_LONGER) not in texts

    return [each for each in assertions if each.is_implied and is_orphan(each.claim)]


def _in_terms_of(claim: Claim, fact: Fact) -> Claim:
    return replace(claim, attribute=fact.attribute, value=fact.value, negated=fact.negated)


def _cosine(first: bytes | None, second: bytes | None) -> float:
    if first is None or second is None:
        return -1
    a, b = (np.frombuffer(vector, np.int8).astype(np.float32) for vector in (first, second))
    return float(a @ b / max(float(np.sqrt((a @ a) * (b @ b))), 1))


def _entry(before: Fact | None, after: Fact, fact_id: str | None) -> Entry:
    if before is None:
        return Entry("stored", fact_id)
    if (after.version, after.text) == (before.version, before.text):
        gained = (after.support, after.sources) != (before.support, before.sources)
        return Entry("merged" if gained else "unchanged", fact_id)
    if after.conflicts != before.conflicts and after.conflicts:
        return Entry("revised", fact_id, "it conflicts with what is believed")
    is_news = (after.text, after.conflicts) != (before.text, before.conflicts)
    return Entry("revised", fact_id, None if is_news else "it belongs to the fact's past")
