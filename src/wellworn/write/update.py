"""`update`: corrects, approves, retires, pins or rolls back one record."""

from dataclasses import replace

from wellworn.api.writes import Update
from wellworn.base.checks import checked_name
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts import filing as facts
from wellworn.facts import supersession
from wellworn.facts.claim import Claim
from wellworn.learn import lessons
from wellworn.learn.skills import on_write as skills
from wellworn.learn.skills.written import edited
from wellworn.records import Fact, Record, Skill
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_labels, clean_text
from wellworn.write.aftermath import Written, follow

_SETTABLE_STATUSES = ("active", "pending", "retired")
_KEPT_ON_ROLLBACK = (
    *("at", "status", "pinned", "sources", "support"),
    *("used", "helped", "utility", "initial_utility"),
)


def update(scope: Scope, change: Update) -> Record:
    """Applies the change. It is worked out twice: to embed its text, then under the lock."""
    _check(change)
    text = None if change.text is None else clean_text(change.text, "text")
    if text is not None and not text.strip():
        raise InvalidInput("text is empty. To remove a record, retire or erase it.")
    metadata = None if change.metadata is None else clean_labels(change.metadata, "metadata")
    change = replace(change, text=text, metadata=metadata)
    record_id = checked_name(change.id, "id")
    with scope.read() as tx:
        before = _own_record(tx, record_id)
        wanted = _wanted(tx, before, change)
    with scope.write(prepare=_to_embed(scope, before, wanted, change)) as w:
        record = before = _own_record(w.tx, record_id)
        if (wanted := _wanted(w.tx, before, change)) != before:
            record = _correct(w, before, wanted, is_edit=text not in (None, before.text))
        pinned = record.pinned if change.pinned is None else change.pinned
        flagged = replace(record, status=change.status or record.status, pinned=pinned)
        if flagged != record:
            w.amend(flagged)
        if (before.status, change.status) == ("outdated", "active"):
            supersession.undo(w, flagged)
        follow(w, [Written(flagged, before, _says_the_same(wanted, before))])
        return _own_record(w.tx, record_id)


def _check(change: Update) -> None:
    given = (change.text, change.metadata, change.status, change.pinned, change.version)
    if all(value is None for value in given):
        raise InvalidInput("Nothing to update. Give text, metadata, status, pinned or version.")
    if change.version is not None and change.text is not None:
        raise InvalidInput("Give new text or a version to roll back to, not both.")
    if change.status not in (None, *_SETTABLE_STATUSES):
        raise InvalidInput(
            f"status cannot be {change.status!r:.40}. Use 'active' to approve or restore, "
            "'pending' to hold for approval, or 'retired'."
        )
    if not isinstance(change.pinned, bool | None):
        raise InvalidInput(f"pinned must be True or False, not {change.pinned!r:.40}.")


def _wanted(tx: Transaction, record: Record, change: Update) -> Record:
    """The record's content once the change is applied. Status and pin are set separately."""
    wanted = record if change.version is None else _rolled_back(tx, record, change.version)
    if change.text is not None and change.text != record.text:
        wanted = replace(wanted, text=change.text, gist=None, promoted=None, fidelity=0)
    return wanted if change.metadata is None else replace(wanted, metadata=dict(change.metadata))


def _says_the_same(wanted: Record, record: Record) -> bool:
    return replace(wanted, metadata=record.metadata) == record


def _to_embed(scope: Scope, record: Record, wanted: Record, change: Update) -> list[Record]:
    """The new text and the facts in it, so that no embedder runs under the write lock."""
    is_reworded = not _says_the_same(wanted, record)
    if wanted.kind in ("message", "episode") and (is_reworded or change.status == "active"):
        stated = facts.drafts(scope, facts.extract(scope.settings, [wanted]))
        return [wanted, *stated] if is_reworded else [*stated]
    if not is_reworded:
        return []
    if isinstance(wanted, Fact) and not wanted.lesson:
        claim = Claim(
            text=wanted.text, entity=wanted.entity, attribute=wanted.attribute, at=wanted.at
        )
        return [*facts.drafts(scope, [claim])]
    if isinstance(record, Skill) and change.text not in (None, record.text):
        return [edited(record, wanted.text)]
    return [wanted]


def _own_record(tx: Transaction, record_id: str) -> Record:
    record = records.get(tx, record_id)
    if record is None or record.status == "forgotten":
        raise NotFound(
            f"This scope has no record {record_id!r}. A shared record is updated in its own scope."
        )
    return record


def _rolled_back(tx: Transaction, record: Record, version: int) -> Record:
    """The content of an earlier version, with the record's present standing."""
    for earlier in records.history(tx, record):
        if earlier.version == version:
            kept = {
                name: value for name, value in vars(record).items() if name in _KEPT_ON_ROLLBACK
            }
            return replace(earlier, **kept)
    raise NotFound(f"{record.id} has no version {version!r:.40}. `history` lists its versions.")


def _correct(w: Writer, record: Record, wanted: Record, is_edit: bool) -> Record:
    """Stores the new content in the way that the record's kind calls for."""
    if isinstance(record, Fact):
        reword = lessons.reword if record.lesson else facts.correct
        # Rolling back to before a dispute keeps the text, and settles the dispute.
        is_settled = record.conflicts and isinstance(wanted, Fact) and not wanted.conflicts
        is_same = wanted.text == record.text and not is_settled
        fact = record if is_same else reword(w, record, wanted.text)
        is_relabelled = wanted.metadata != record.metadata
        return w.amend(replace(fact, metadata=wanted.metadata)) if is_relabelled else fact
    if isinstance(record, Skill) and is_edit:
        wanted = skills.correct(w, replace(record, metadata=wanted.metadata), wanted.text)
    return w.revise(wanted)
