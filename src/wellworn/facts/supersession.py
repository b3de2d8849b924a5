"""Marks a message or a fact as outdated once a later one replaces it, and frees it again."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import blake2b

from wellworn.base.checks import checked_name
from wellworn.base.times import to_micros
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts.change.languages import foreign_statement, language_of
from wellworn.facts.change.loose import loose_statement
from wellworn.facts.change.rivalry import Verdict, corrects, is_correction, judge, topics
from wellworn.facts.change.statements import statements
from wellworn.records import PARTICIPANT, SERVED_STATUSES, Fact, Record, StoredMessage
from wellworn.store import records, replacements
from wellworn.store.records import Position
from wellworn.store.replacements import Link, Origin, Said
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key
from wellworn.text.terms import bare_wording, terms

_DERIVED = ("read", "doubt", "corrected")
_BATCH = 256

#: A statement is compared with this many on its subject, on either side.
_NEIGHBOURS = 16
_MAX_ASSISTANT_CHARACTERS = 200  # A finding that it notes, as opposed to a reply.
_CORRECTIONS = 0  # The subject under which corrections of the turn before are filed.
_PAUSE = 30 * 60 * 10**6  # After this many microseconds, "sorry, 45" corrects nothing.
_TURNS_BACK = 16
_IN_FORCE = ("active", "outdated", "archived")


def replaceable(tx: Transaction, record_id: object) -> Record:
    """The record that a caller's `replaces` names."""
    record = records.get(tx, checked_name(record_id, "replaces"))
    if record is None or record.status == "forgotten":
        raise NotFound(
            f"This scope has no record {record_id!r} to replace, so nothing was stored. "
            "A shared record is replaced in its own scope."
        )
    if record.kind not in ("message", "fact"):
        raise InvalidInput(
            f"Only a message or a fact can be replaced, and {record.id} is of kind "
            f"{record.kind!r}. Nothing was stored. Correct or retire it with `update`."
        )
    return record


def declare(w: Writer, old: Record, new_id: str | None) -> None:
    """Has one record replace another on the caller's word, whatever their wording and dates."""
    new = records.get(w.tx, new_id) if new_id else None
    if new is None or new.id == old.id:  # The same key or attribute gave it a new version.
        return
    if new.status == "outdated":  # An earlier statement has come back.
        undo(w, new)
    ids = [
        each.id for each in _with_equivalents(w.tx, old) if new.id not in (each.id, *each.sources)
    ]
    replacements.add(w.tx, (Link(id_, "given", new.id, to_micros(new.at)) for id_ in ids))
    update_statuses(w, ids)


def undo(w: Writer, record: Record) -> None:
    """Nothing that has been said so far will mark this record again."""
    marks = replacements.marks(w.tx, [each.id for each in _with_equivalents(w.tx, record)])
    if record.id not in marks:
        return
    successor, now = marks[record.id][0], replacements.latest_time(w.tx)
    ids = [id_ for id_, mark in marks.items() if mark[0] == successor]
    replacements.delete(w.tx, replacements.of(w.tx, ids))
    replacements.add(w.tx, (Link(id_, "undone", successor, now) for id_ in ids))
    update_statuses(w, ids)


def follow(
    w: Writer, changed: Collection[str], restated: Collection[str] = (), at: datetime | None = None
) -> None:
    """Brings the marks into line with records that were written, retired or restored.

    Those that are `restated` say something anew, so what replaced them no longer does. A fact
    keeps its date when it is stated again, so `at` says when that was.
    """
    if not (changed or restated):
        return
    found = replacements.with_seqs(w.tx, changed)
    drawn = {each.id for each in found.values() if each.kind == "fact" and each.sources}
    lapsed = [
        link
        for link in replacements.of(w.tx, {*changed, *restated})
        if link.origin != "undone"
        # A fact that was drawn from a message has its link from that message, not from its words.
        if link.record in restated or not (link.origin == "given" or link.record in drawn)
    ]
    inbound = replacements.to(w.tx, changed)
    replacements.delete(w.tx, [*lapsed, *(k for k in inbound if k.origin in _DERIVED)])
    times = replacements.filed_times(w.tx, found)
    replacements.unfile(w.tx, times)
    times = {seq: t for seq, t in times.items() if at or found[seq].id not in restated}
    if at:
        times = {seq: max(to_micros(at), times.get(seq, to_micros(at))) for seq in found}
    linker = _Linker(w)
    linker.file(found, times)
    linker.relink({link.record for link in inbound}.difference(changed))
    update_statuses(w, {*changed, *linker.touched, *(link.record for link in (*lapsed, *inbound))})


def note_new(w: Writer, new: Sequence[Record]) -> None:
    """As `follow`, for records that this write has just added, which have no links yet."""
    seqs = records.seqs(w.tx, [record.id for record in new]) if new else {}
    if seqs:
        replacements.begin_reading(w.tx, min(seqs.values()))
        linker = _Linker(w)
        linker.file({seqs[record.id]: record for record in new}, {})
        update_statuses(w, linker.touched)


def withdraw(w: Writer, ids: Collection[str]) -> None:
    """Frees what these records replaced. They have just been removed."""
    links = replacements.to(w.tx, ids)
    replacements.delete(w.tx, links)
    replacements.add(w.tx, (k._replace(successor="") for k in links if k.origin == "undone"))
    linker = _Linker(w)
    linker.relink({link.record for link in links})
    update_statuses(w, {*linker.touched, *(link.record for link in links)})


def catch_up(scope: Scope) -> None:
    """Reads the messages and facts that were stored in format 1."""
    with scope.read() as tx:
        unread = replacements.unread(tx)
    for start in unread[::_BATCH]:
        with scope.write() as w:
            seqs = range(start, min(start + _BATCH, unread.stop))
            follow(w, replacements.statement_ids(w.tx, seqs))
            replacements.leave_unread(w.tx, range(start + _BATCH, unread.stop))


def update_statuses(w: Writer, ids: Collection[str]) -> None:
    """Gives each record in service the status that its marks call for."""
    if not ids:
        return
    marks = replacements.marks(w.tx, ids)
    for record in records.by_id(w.tx, ids).values():
        if record.status in SERVED_STATUSES and (record.id in marks) == (record.status == "active"):
            w.amend(replace(record, status="outdated" if record.id in marks else "active"))


def _with_equivalents(tx: Transaction, record: Record) -> list[Record]:
    """The record and those that say the same: a fact's messages, or a message's facts."""
    if isinstance(record, Fact):
        sources = records.by_id(tx, record.sources).values()
        return [record, *(source for source in sources if source.kind == "message")]
    drawn = records.derived_from(tx, [record.id])
    return [record, *(f for f in drawn if isinstance(f, Fact) and f.sources[-1:] == (record.id,))]


class _Linker:
    """Finds, for each statement, the first later one that replaces it or may do so.

    Statements are filed by subject and time, so a write compares a few neighbours however large the
    scope is, and the links come out the same in any order of writing. The caller then updates the
    statuses of the records that were `touched`.
    """

    def __init__(self, w: Writer) -> None:
        self._tx = w.tx
        self._undated, self._now = w.clock.dated, to_micros(w.now)
        self._is_on = w.settings.extract_facts
        self.touched: set[str] = set()

    def file(self, found: Mapping[int, Record], times: Mapping[int, int]) -> None:
        """Takes in records by `seq`. `times` has those that count as later than their date."""
        readable = sorted(self._readable(found, times), key=lambda pair: pair[0])
        for said, record in readable:
            subjects = _subjects(record)
            # An undated statement is the latest, whatever clocks have said.
            if subjects and said.id in self._undated:
                ahead = replacements.latest_misdated(self._tx, subjects, self._now)
                said = said._replace(at=ahead or said.at)
            for subject in subjects:
                self._look_ahead(subject, said)
                self._look_back(subject, said)
            if isinstance(record, StoredMessage) and is_correction(record.text):
                subjects.add(_CORRECTIONS)
            replacements.file_under(self._tx, said, subjects)
        if turns := [Position(said.at, said.seq) for said, _ in readable if said.role]:
            self._link_corrections(turns)

    def relink(self, ids: Collection[str]) -> None:
        """For records that have lost their successor."""
        if not ids:
            return
        found = replacements.with_seqs(self._tx, ids)
        for said, record in self._readable(found, replacements.filed_times(self._tx, found)):
            for subject in _subjects(record):
                self._look_ahead(subject, said)

    def _readable(
        self, found: Mapping[int, Record], times: Mapping[int, int]
    ) -> Iterator[tuple[Said, Record]]:
        for seq, record in found.items():
            if not self._is_on or record.status not in _IN_FORCE:
                continue
            at = to_micros(record.at)
            at = max(at, times.get(seq, at))
            if isinstance(record, StoredMessage) and _is_own_word(record):
                yield Said(at, seq, record.id, record.text, record.role, record.speaker), record
            # A fact that was drawn from a message shares that message's fate.
            elif isinstance(record, Fact) and not (record.sources or record.lesson):
                yield Said(at, seq, record.id, record.text, None, None), record

    def _look_ahead(self, subject: int, said: Said) -> None:
        """Links a statement to the first later one on the subject that replaces it."""
        for later in replacements.beside(self._tx, subject, said, _NEIGHBOURS, later=True):
            if later[3:] == said[3:] and said.role:  # A repeat: what replaces it replaces this.
                for link in replacements.of(self._tx, [later.id]):
                    if link.origin in ("read", "doubt"):
                        self._link(said, link.origin, link.successor, link.since)
                return
            verdict = _judge(self._tx, said, later)
            if verdict and self._link(said, verdict, later.id, later.at) and verdict == "read":
                return

    def _look_back(self, subject: int, said: Said) -> None:
        """Links earlier statements to this one, for as long as it finds more to replace."""
        start, goes_on = said, True
        while goes_on:
            page = replacements.beside(self._tx, subject, start, _NEIGHBOURS, later=False)
            links = replacements.of(self._tx, [earlier.id for earlier in page]) if page else []
            settled = {k.record for k in links if k.origin == "read" and k.since <= said.at}
            for start in page:
                verdict = None if start.id in settled else _judge(self._tx, start, said)
                goes_on = bool(verdict and self._link(start, verdict, said.id, said.at))
                goes_on &= verdict == "read"
            goes_on &= len(page) == _NEIGHBOURS

    def _link(self, old: Said, origin: Origin, successor: str, since: int) -> bool:
        """False if the record has an earlier successor, or the user has ruled this one out."""
        links = replacements.of(self._tx, [old.id])
        if any(link.origin == origin and link.since <= since for link in links):
            return False
        if any(self._rules_out(k, successor, since) for k in links if k.origin == "undone"):
            return False
        ids = [old.id, *(self._facts_in(old) if origin == "read" and old.role else ())]
        links += replacements.of(self._tx, ids[1:]) if ids[1:] else []
        replacements.delete(self._tx, (link for link in links if link.origin == origin))
        replacements.add(self._tx, (Link(id_, origin, successor, since) for id_ in ids))
        if origin == "read":
            self.touched.update(ids)
        return True

    def _rules_out(self, undone: Link, successor: str, since: int) -> bool:
        """Saying the same again does not bring a mark back."""
        if since <= undone.since or successor == undone.successor:
            return True
        pair = records.by_id(self._tx, [successor, undone.successor]).values()
        return len(pair) == 2 and len({bare_wording(record.text) for record in pair}) == 1

    def _facts_in(self, message: Said) -> Iterator[str]:
        """Those that rest on the message, if it makes just one statement and they repeat that."""
        said = statements(message.text)
        if len(said) != 1:
            return
        for fact in records.derived_from(self._tx, [message.id]):
            is_own = isinstance(fact, Fact) and fact.sources[-1:] == (message.id,)
            if is_own and not said[0].value.isdisjoint(terms(fact.text)):
                yield fact.id

    def _link_corrections(self, turns: list[Position]) -> None:
        """Links each correction soon after one of these turns to its speaker's turn before it."""
        first, last = turns[0], turns[-1]
        for place in replacements.filed_from(self._tx, _CORRECTIONS, first, last.at + _PAUSE):
            if place.at - turns[bisect_right(turns, place) - 1].at <= _PAUSE:
                self._link_correction(place)

    def _link_correction(self, place: Position) -> None:
        (turn,) = records.by_seq(self._tx, [place.seq]).values()
        before = replacements.messages_before(self._tx, place, place.at - _PAUSE, _TURNS_BACK)
        previous = next((m for m in before if _voice(m) == _voice(turn)), None)
        links = replacements.to(self._tx, [turn.id])
        replacements.delete(self._tx, (link for link in links if link.origin == "corrected"))
        if previous and corrects(turn.text, previous.text):
            replacements.add(self._tx, [Link(previous.id, "corrected", turn.id, place.at)])


def shortcuts(tx: Transaction, ids: Collection[str], until: int) -> list[Link]:
    """For each of these that is outdated, a link to one of the last statements that replace it.

    That spares a reader the thousands of changes that may lie between the two.
    """
    last: dict[int, list[Said]] = {}
    end, found = Said(until, tx.last_seq + 1, "", "", None, None), []
    for seq, record in replacements.with_seqs(tx, ids).items():
        role, speaker = getattr(record, "role", None), getattr(record, "speaker", None)
        old = Said(to_micros(record.at), seq, record.id, record.text, role, speaker)
        subjects = _subjects(record) if record.status == "outdated" else set()
        for subject in subjects - last.keys():
            last[subject] = replacements.beside(tx, subject, end, _NEIGHBOURS, later=False)
        later = sorted((s for subject in subjects for s in last[subject] if s > old), reverse=True)
        if new := next((said for said in later if _judge(tx, old, said) == "read"), None):
            found.append(Link(old.id, "read", new.id, new.at))
    return found


def _judge(tx: Transaction, old: Said, new: Said) -> Verdict:
    """Gives "read" if `new` replaces `old`, "doubt" if it may, and otherwise `None`."""
    # The assistant may only be repeating what it was once told.
    if new.role == "assistant" and old.role != "assistant":
        return None
    if new.role == PARTICIPANT and old.role != PARTICIPANT:
        return None
    is_same_speaker = (old.speaker, old.role or "user") == (new.speaker, new.role or "user")
    verdicts = {
        judge(before, after, is_same_speaker)
        for before in statements(old.text)
        for after in statements(new.text)
    }
    earlier, later = loose_statement(old.text), loose_statement(new.text)
    if earlier and later and earlier.is_replaced_by(later, is_same_speaker):
        verdicts.add("read")
    if any(verdicts) and language_of(old.text) == language_of(new.text) == "de":
        verdicts.clear()  # The German "am" was read as an English verb.
    first, second = foreign_statement(old.text), foreign_statement(new.text)
    if first and second and is_same_speaker:
        verdicts.add(first.verdict(second))
    are_facts = old.role is None and new.role is None
    if not any(verdicts) or (are_facts and _are_apart(tx, old, new)):
        return None
    return "read" if "read" in verdicts else "doubt"


def _are_apart(tx: Transaction, old: Said, new: Said) -> bool:
    """Whether the caller has said that two facts are about different things."""
    one, other = records.by_seq(tx, [old.seq, new.seq]).values()
    assert isinstance(one, Fact) and isinstance(other, Fact)
    if one.attribute and other.attribute:  # Their timelines judge these.
        return True
    named = set(terms(f"{one.entity} {other.entity}"))
    is_named_in_both = named <= set(terms(one.text)) & set(terms(other.text))
    return entity_key(one.entity) != entity_key(other.entity) and not is_named_in_both


def _is_own_word(message: StoredMessage) -> bool:
    """Tools, prompts and documents replace nothing."""
    is_finding = message.role == "assistant" and len(message.text) <= _MAX_ASSISTANT_CHARACTERS
    return message.role in ("user", PARTICIPANT) or is_finding


def _voice(record: Record) -> tuple[str | None, ...]:
    return record.session, getattr(record, "role", None), getattr(record, "speaker", None)


def _subjects(record: Record) -> set[int]:
    """Each domain and agent has subjects of its own."""
    named = {topic for statement in statements(record.text) for topic in topics(statement)}
    if whole := loose_statement(record.text):
        named.update(whole.topics())
    if foreign := foreign_statement(record.text):
        named.add(foreign.topic)
    keys = (repr((record.domain, record.agent, topic)).encode() for topic in named)
    return {int.from_bytes(blake2b(key, digest_size=7).digest()) + 1 for key in keys}
