"""Files the claims that messages, callers and corrections make, and withdraws them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from wellworn.api.results import Entry, Receipt
from wellworn.api.writes import AddFact
from wellworn.base.checks import checked_name, checked_text
from wellworn.engine.admission import REMOVED, key_holder
from wellworn.engine.maintenance import record_batches
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, WellwornError
from wellworn.facts import doubt, supersession, timeline
from wellworn.facts.claim import USER, Assertion, Claim, text_key
from wellworn.facts.endings import denials_of
from wellworn.facts.extractor.patterns import patterns_with
from wellworn.facts.extractor.reader import read_claims
from wellworn.facts.graph import Aliases, alias_in
from wellworn.facts.ledger import Ledger
from wellworn.facts.projection import draft
from wellworn.facts.rules import book
from wellworn.facts.timeline import digest, from_row
from wellworn.records import PARTICIPANT, Fact, Record, StoredMessage
from wellworn.settings import Settings
from wellworn.store import facts as stored
from wellworn.store import records, rules, tombstones
from wellworn.store.facts import AssertionRow
from wellworn.text.cleaning import clean_text, label_fields
from wellworn.text.entities import entity_key
from wellworn.text.secrets import MASK, mask, mask_data
from wellworn.text.spans import without_envelope

MAX_FACT_CHARS = 10_000

#: The thread of everything said without a time of its own: it happened in the order it arrived.
_LIVE = ""


def extract(settings: Settings, said: Iterable[Record]) -> list[Claim]:
    """What people's messages plainly state, and the rules in the user's and in episodes' tasks.

    Assistants, tools and prompts give no facts.
    """
    if not settings.extract_facts:
        return []
    patterns = patterns_with(settings.fact_patterns)
    claims: list[Claim] = []
    for record in said:
        if isinstance(record, StoredMessage) and record.role in ("user", PARTICIPANT):
            stated = read_claims(without_envelope(record.text), record.speaker, record.at, patterns)
            labels = {name: getattr(record, name) for name in ("session", "domain", "metadata")}
            claims += [replace(claim, source=record.id, **labels) for claim in stated]
        claims += book.claims_in(record)
    return claims


def drafts(scope: Scope, claims: Iterable[Claim]) -> list[Fact]:
    """The records to embed before the write that asserts these claims."""
    return [draft(claim, "", scope.name, claim.at) for claim in claims]


def can_assert(record: Record) -> bool:
    """A record that is out of service asserts nothing."""
    return record.status not in ("retired", "pending", "forgotten")


def assert_claims(w: Writer, claims: Sequence[Claim]) -> list[Entry]:
    """Files claims made by stored records. One whose source has left service is dropped."""
    if not claims:
        return []
    sources = records.by_id(w.tx, {claim.source for claim in claims if claim.source})
    ledger = Ledger(w)
    return [
        entry
        for claim in claims
        if (source := sources.get(claim.source or "")) and can_assert(source)
        for entry in _file(w, ledger, claim, source)
    ]


def _file(w: Writer, ledger: Ledger, claim: Claim, source: Record) -> list[Entry]:
    """Files one extracted claim: as a rule, as a fact, or as an ending of other facts."""
    assertion, is_undated = _from_source(w, claim, source), source.id in w.clock.dated
    if _stays_erased(claim) and tombstones.is_buried(w.tx, assertion.id.encode()):
        return []
    if getattr(source, "role", None) == PARTICIPANT and _bears_on_the_user(w, claim, source):
        return []
    if claim.type == book.RULE:
        if not book.is_from_the_user(w.tx, source):
            return []
        entries = _file_rule(w, ledger, assertion, is_undated)
        if claim.negated:
            rules.note_revocation(w.tx, source.id, assertion.claim.at.timestamp())
        elif entries and not is_undated:
            _revoke_late_arrival(w, ledger, entries[0].id, claim)
        return entries
    if not claim.is_ending:
        return [ledger.add(assertion, is_undated=is_undated)]
    denials = denials_of(w, assertion, getattr(source, "speaker", None) or USER)
    return [ledger.add_to(fact_id, denial, is_undated=is_undated) for fact_id, denial in denials]


def _bears_on_the_user(w: Writer, claim: Claim, source: Record) -> bool:
    """Whether someone else's claim is hearsay about the user, or would pass for the user's own."""
    speaker = getattr(source, "speaker", None) or USER
    names = [claim.entity, speaker, *(alias_in(claim) or ())[:1]]
    if any(book.is_user(w.tx, name) for name in names):
        return True
    first_names = {name.partition(" ")[0] for name in Aliases(w.tx).family(USER)}
    return entity_key(claim.entity) in first_names - {entity_key(speaker)}


def name_the_user(scope: Scope, name: str) -> Entry:
    """Files one more name that the user goes by. Once it is erased, it is not filed again."""
    name = mask(name)
    claim = Claim(
        text=f"The {USER} goes by {name}",
        entity=USER,
        attribute="alias",
        value=name,
        type="identity",
        at=scope.now(),
        key=f"user-name:{digest(entity_key(name))}",
    )
    with scope.write(prepare=drafts(scope, [claim])) as w:
        # What others said of that name would now pass for the user's own word.
        first_name = entity_key(name).partition(" ")[0]
        rows = stored.about(w.tx, list({entity_key(name), first_name}))
        sources = stored.said(w.tx, {row.source for row in rows if row.source})
        others = {id_ for id_, said in sources.items() if said.role == PARTICIPANT}
        if first_name != entity_key(name):  # Someone else may go by it, and speak of themselves.
            others = {id_ for id_ in others if entity_key(sources[id_].speaker or "") != first_name}
        if hearsay := [row for row in rows if row.source in others]:
            Ledger(w).remove(hearsay)
        return _file_statement(w, claim, is_dated=False)


def assert_verdict(w: Writer, fact_id: str, verdict: Claim, source: Record) -> Entry:
    """Files a model's word that a fact has ended, or still holds. It goes if that fact's does."""
    assertion = _from_source(w, verdict, source)
    assertion = replace(assertion, id=digest(assertion.id, fact_id), is_implied=True)
    return Ledger(w).add_to(fact_id, assertion, is_undated=False)


def _stays_erased(claim: Claim) -> bool:
    """Whether reading its source again, as after a sync, must not bring an erased claim back."""
    return claim.type == book.RULE or claim.model_quote is not None


def _file_rule(w: Writer, ledger: Ledger, assertion: Assertion, is_undated: bool) -> list[Entry]:
    """Files a rule under one that it repeats, replaces or ends, or else as a new one.

    A revocation that names no rule is dropped.
    """
    rule, assertion = book.place_for(w.tx, assertion)
    if rule is None:
        return [] if assertion.claim.negated else [ledger.add(assertion, is_undated=is_undated)]
    if rule.type != book.RULE and assertion.claim.source in rule.sources:
        return []  # Format 1 drew it from the same words.
    return [ledger.add_to(rule.id, assertion, is_undated=is_undated)]


def _revoke_late_arrival(w: Writer, ledger: Ledger, rule_id: str | None, claim: Claim) -> None:
    """A history that is read newest first brings a rule after the turn that revoked it."""
    later = records.by_id(w.tx, rules.revocations_after(w.tx, claim.at.timestamp()))
    for turn in filter(can_assert, later.values()):
        for revocation in (each for each in book.claims_in(turn) if each.negated):
            rule, denial = book.place_for(w.tx, _from_source(w, revocation, turn))
            if rule and rule.id == rule_id:
                denial = replace(denial, id=digest(denial.id, rule.id))
                ledger.add_to(rule.id, denial, is_undated=False)


def catch_up_on_rules(scope: Scope, most: int = 2**31) -> None:
    """Reads the turns and tasks that were stored in format 1, oldest first."""
    with scope.read() as tx:
        unread = rules.unread(tx, most) if scope.settings_in(tx).extract_facts else []
    for seqs in record_batches(scope, unread):
        with scope.read() as tx:
            read = [record for _, record in sorted(records.by_seq(tx, seqs).items())]
        claims = [claim for record in read for claim in book.claims_in(record)]
        with scope.write(prepare=drafts(scope, claims)) as w:
            rules.begin_reading(w.tx, w.tx.last_seq + 1)
            rules.mark_read(w.tx, seqs[-1])
            texts = {record.id: record.text for record in records.by_seq(w.tx, seqs).values()}
            intact = {record.id for record in read if record.text == texts.get(record.id)}
            assert_claims(w, [claim for claim in claims if claim.source in intact])
            doubt.store_signs(w, [record for record in read if record.id in intact])


def begin_catching_up_on_rules(scope: Scope) -> None:
    """Gives an upgraded store some rules at once. Sleep does the rest, or all if this fails."""
    with suppress(WellwornError):
        catch_up_on_rules(scope, most=500)


def add_fact(scope: Scope, request: AddFact) -> Receipt:
    """Checks a caller's statement, files it, and marks what it supersedes."""
    text, attribute = request.text, request.attribute
    cleaned = clean_text(checked_text(text, "The fact", MAX_FACT_CHARS), "The fact").strip()
    if not text.strip():
        raise InvalidInput("The fact is empty. State it as a sentence.")
    fields = label_fields(request, scope.name, scope.now(), scope.settings.zone)
    given = _checked_value(request.value)
    if (
        given
        and attribute
        and MASK in mask_data({_checked_label(attribute, "attribute"): given}).values()
    ):
        cleaned, given = cleaned.replace(given, MASK), MASK
    claim = Claim(
        text=cleaned,
        entity=_checked_label(request.entity, "entity"),
        attribute=None if attribute is None else _checked_label(attribute, "attribute"),
        value=given or (cleaned if attribute else None),
        exclusive=True,
        type="other" if request.type is None else _checked_label(request.type, "type"),
        **{name: fields[name] for name in ("at", "session", "key", "domain", "metadata")},
    )
    if not cleaned:
        return Receipt.of([Entry("skipped", reason="it is only a recalled context")])
    if claim.type == book.RULE and attribute is None:
        claim = book.as_rule(claim)
    with scope.write(prepare=drafts(scope, [claim])) as w:
        old = None if request.replaces is None else supersession.replaceable(w.tx, request.replaces)
        entry = _file_statement(w, claim, is_dated=request.at is not None)
        entry = entry if claim.key else _revived(w, entry)
        is_said_now = request.at is None
        if entry.id and (entry.status != "unchanged" or (is_said_now and not claim.key)):
            at = w.now if is_said_now else claim.at
            supersession.follow(w, [entry.id], restated=[entry.id], at=at)
        if old:
            supersession.declare(w, old, entry.id)
        return Receipt.of([entry])


def _revived(w: Writer, entry: Entry) -> Entry:
    """Stating a retired fact again puts it back in service. A keyed rerun changes nothing."""
    fact = records.get(w.tx, entry.id) if entry.id else None
    if fact is None or fact.status != "retired":
        return entry
    w.amend(replace(fact, status="active"))
    return Entry("revised", fact.id, "it had been retired")


def correct(w: Writer, fact: Fact, text: str) -> Fact:
    """Makes `text` the current version. It stands even if the fact's sources are erased."""
    checked_text(text, "The fact", MAX_FACT_CHARS)
    past = [from_row(row) for row in stored.of_facts(w.tx, [fact.id])]
    reading = _reread(w, fact, [each.claim for each in past], text)
    claim = replace(reading, text=text, at=w.now, since=None, source=None, confidence=1.0)
    claim = replace(claim, model_quote=None, borrows=(), tentative=False)
    claim = timeline.not_before(claim, past, is_undated=True)
    claim = replace(claim, session=None, key=fact.key, domain=fact.domain, metadata=fact.metadata)
    identity = digest(fact.id, len(past), claim.at, text)
    correction = Assertion(
        id=identity, claim=claim, recorded=w.now, witness=identity, corrects=True, is_manual=True
    )
    entry = Ledger(w).correct(correction, fact.id, is_undated=True)
    return cast(Fact, records.get(w.tx, entry.id or fact.id))


def withdraw(w: Writer, ids: Collection[str]) -> None:
    """Takes back what these records asserted. Those that are facts go altogether."""
    erased = stored.of_facts(w.tx, ids)
    _bury(w, erased)
    if lasting := [row.id.encode() for row in erased if _stays_erased(from_row(row).claim)]:
        tombstones.bury(w.tx, lasting)
    taken = (*erased, *stored.from_sources(w.tx, ids), *_borrowing_from(w, ids))
    if rows := {row.id: row for row in taken}:
        Ledger(w).remove(list(rows.values()))


def _borrowing_from(w: Writer, ids: Collection[str]) -> list[AssertionRow]:
    rows = stored.borrowers(w.tx, ids)
    lenders = set(ids)
    return [row for row in rows if not lenders.isdisjoint(from_row(row).claim.borrows)]


def withdraw_stated(w: Writer, rows: Sequence[AssertionRow]) -> set[str]:
    """Takes back callers' statements. Returns the facts that rest on no others, to be erased."""
    taken, fed = {row.id for row in rows}, {row.record for row in rows}
    surviving = {row.record for row in stored.of_facts(w.tx, fed) if row.id not in taken}
    _bury(w, rows)
    Ledger(w).remove([row for row in rows if row.record in surviving])
    return fed - surviving


def _from_source(w: Writer, claim: Claim, source: Record) -> Assertion:
    if source.id in w.clock.dated:  # It was read before the write gave its source a date.
        claim = replace(claim, at=source.at)
    return Assertion(
        id=digest(source.id, claim.entity, claim.attribute, claim.text),
        claim=replace(claim, key=None),
        recorded=w.now,
        witness=source.id,
        thread=_LIVE if source.at == source.recorded else source.session,
    )


def _file_statement(w: Writer, claim: Claim, is_dated: bool) -> Entry:
    """Files a caller's claim. A rerun changes nothing, and restores nothing that was erased."""
    if not is_dated:
        claim = replace(claim, at=w.now.astimezone(claim.at.tzinfo))
    when = claim.at.timestamp() if is_dated else None
    content = (entity_key(claim.entity), claim.attribute, claim.value, claim.domain)
    witness = digest(claim.key, claim.session, when, text_key(claim.text))
    identity = digest(witness, content, claim.metadata)
    assertion = Assertion(id=identity, claim=claim, recorded=w.now, witness=witness)
    if (is_dated or claim.key) and tombstones.is_buried(w.tx, identity.encode()):
        return REMOVED
    if (
        claim.key
        and key_holder(w.tx, claim.key, "fact")[0]
        and (last := stored.last_with_key(w.tx, claim.key))
    ):
        return _restate(w, assertion, last, is_undated=not is_dated)
    if not is_dated and not claim.key:
        # Without a time, it is said now, and may bring back a value that held before.
        assertion = replace(assertion, id=digest(identity, w.tx.revision))
    thread = claim.session if is_dated else _LIVE
    assertion = replace(assertion, thread=thread)
    if claim.attribute == claim.type == book.RULE and not claim.key:
        return _file_rule(w, Ledger(w), assertion, not is_dated)[0]
    return Ledger(w).add(assertion, is_undated=not is_dated)


def _restate(w: Writer, assertion: Assertion, last: AssertionRow, is_undated: bool) -> Entry:
    """The same key again: nothing if the content is the same, else a new version."""
    claim = assertion.claim
    if given := _last_given(w, last):
        if given.id.startswith(assertion.id):
            return Entry("unchanged", last.record)
        if claim.attribute is None:
            claim = timeline.not_before(claim, [given], is_undated)
    revision = replace(assertion, id=f"{assertion.id}.{last.turn + 1}", claim=claim, corrects=True)
    return Ledger(w).restate(revision, last, is_undated=is_undated)


def _last_given(w: Writer, last: AssertionRow) -> Assertion | None:
    """The latest statement under this row's key that was not an edit made with `update`."""
    if not (assertion := from_row(last)).is_manual:
        return assertion
    latest_first = map(from_row, reversed(stored.with_key(w.tx, last.key or "")))
    return next((each for each in latest_first if not each.is_manual), None)


def _reread(w: Writer, fact: Fact, past: list[Claim], text: str) -> Claim:
    """The value that a corrected text gives: an earlier version's, a pattern's, or the text."""
    if same := [claim for claim in past if claim.text == text]:
        return same[-1]
    current = next(claim for claim in reversed(past) if claim.text == fact.text)
    if current.attribute == current.type == book.RULE:
        return book.as_rule(replace(current, text=text, negated=False))
    spoken = text.replace(f"The {USER}", "Someone-Named", 1)
    for claim in read_claims(spoken, fact.entity, w.now, patterns_with(w.settings.fact_patterns)):
        if claim.attribute == fact.attribute:
            return replace(current, value=claim.value, negated=claim.negated)
    return replace(current, value=_substituted(fact, text), negated=False)


def _substituted(fact: Fact, text: str) -> str | None:
    """What stands where the value stood, if the rest of the sentence is the same."""
    if fact.attribute is None or fact.value is None:
        return text if fact.attribute else None
    before, found, after = fact.text.partition(fact.value)
    if found and text.startswith(before) and text.endswith(after):
        return text.removeprefix(before).removesuffix(after) or text
    return text


def _bury(w: Writer, rows: Sequence[AssertionRow]) -> None:
    """Leaves tombstones for callers' statements, so that a rerun does not restore them."""
    if identities := [row.id.partition(".")[0].encode() for row in rows if row.source is None]:
        tombstones.bury(w.tx, identities)


def _checked_label(given: object, what: str) -> str:
    return mask(" ".join(checked_name(given, what).split()))


def _checked_value(given: object) -> str | None:
    if isinstance(given, int | float):
        return str(given)
    return None if given is None else mask(checked_text(given, "value", MAX_FACT_CHARS)).strip()
