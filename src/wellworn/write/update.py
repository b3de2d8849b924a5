"""`update`: corrects, approves, rejects, retires, pins or rolls back one record."""

import hashlib
from dataclasses import replace

from wellworn.api.internal import UpdateAsShown
from wellworn.api.writes import Update
from wellworn.base.checks import checked_count, checked_name
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import Conflict, InvalidInput, NotFound
from wellworn.facts import filing as facts
from wellworn.facts import supersession
from wellworn.facts.claim import Claim
from wellworn.learn import lessons
from wellworn.learn.skills import approval
from wellworn.learn.skills.written import edited
from wellworn.records import Fact, Record, Skill
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_labels, clean_text
from wellworn.write.aftermath import Written, follow

_SETTABLE_STATUSES = ("active", "pending", "rejected", "retired")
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
        before = _as_expected(_own_record(tx, record_id), change)
        wanted = _wanted(tx, before, change)
    with scope.write(prepare=_to_embed(scope, before, wanted, change)) as w:
        record = before = _as_expected(_own_record(w.tx, record_id), change)
        if (wanted := _wanted(w.tx, before, change)) != before:
            record = _correct(w, before, wanted, change)
        flagged = _with_standing(record, change)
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
            "'pending' to hold for approval, 'rejected' to refuse it, or 'retired'."
        )
    if change.status == "rejected" and (change.text, change.version) != (None, None):
        raise InvalidInput("A rejection takes no text or version. Use if_version to name one.")
    if change.if_version is not None:
        checked_count(change.if_version, "if_version")
    if not isinstance(change.pinned, bool | None):
        raise InvalidInput(f"pinned must be True or False, not {change.pinned!r:.40}.")


def fingerprint(record: Record) -> str:
    """Changes with all that a reviewer goes by, and not with outcomes."""
    served = approval.last_approved(record) if isinstance(record, Skill) else None
    shown = (record.version, record.status, record.pinned, served, record.text)
    return hashlib.blake2b(repr(shown).encode(), digest_size=8).hexdigest()


def _as_expected(record: Record, change: Update) -> Record:
    """Refuses a change by someone who had read the record as it no longer is."""
    if change.if_version not in (None, record.version):
        raise Conflict(
            f"You read version {change.if_version} of this {record.kind}, but it is now at version "
            f"{record.version}. Nothing was done. Read it again first."
        )
    if isinstance(change, UpdateAsShown) and change.shown != fingerprint(record):
        raise Conflict(
            f"This {record.kind} has changed since you read it, so nothing was done. "
            "Read it again first."
        )
    if change.status == "rejected":
        waits = not approval.is_approved(record) if isinstance(record, Skill) else False
        if not waits and record.status != "pending":
            raise InvalidInput(
                f"Version {record.version} of this {record.kind} does not await approval. "
                "Retire it, or roll it back."
            )
    return record


def _with_standing(record: Record, change: Update) -> Record:
    """The record with the status and the pin that were asked for."""
    if change.pinned is not None:
        record = replace(record, pinned=change.pinned)
    if change.status != "rejected":
        return approval.with_status(record, change.status or record.status)
    # A skill has by now gone back to its approved version, if it has one.
    is_back = isinstance(record, Skill) and approval.is_approved(record)
    return record if is_back else approval.with_status(record, "retired")


def _wanted(tx: Transaction, record: Record, change: Update) -> Record:
    """The record's content once the change is applied. Status and pin are set separately."""
    version = change.version
    if change.status == "rejected" and isinstance(record, Skill):
        version = approval.last_approved(record)
    wanted = record if version is None else _rolled_back(tx, record, version)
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


def _correct(w: Writer, record: Record, wanted: Record, change: Update) -> Record:
    """Stores the new content in the way that the record's kind calls for."""
    if isinstance(record, Fact):
        reword = lessons.reword if record.lesson else facts.correct
        # Rolling back to before a dispute keeps the text, and settles the dispute.
        is_settled = record.conflicts and wanted.version != record.version
        is_same = wanted.text == record.text and not is_settled
        fact = record if is_same else reword(w, record, wanted.text)
        is_relabelled = wanted.metadata != record.metadata
        return w.amend(replace(fact, metadata=wanted.metadata)) if is_relabelled else fact
    if isinstance(record, Skill) and isinstance(wanted, Skill):
        return _revise_skill(w, record, wanted, change)
    return w.revise(wanted)


def _revise_skill(w: Writer, skill: Skill, wanted: Skill, change: Update) -> Skill:
    """The new version is as approved as the one that it is made from."""
    base = approval.numbered(records.history(w.tx, skill), wanted.version) or skill
    is_held = not approval.is_approved(base)
    if change.text not in (None, skill.text):
        wanted = edited(replace(skill, metadata=wanted.metadata), wanted.text)
        wanted = replace(wanted, at=max(skill.at, w.now))
    if base != skill and not is_held and not approval.is_approved(skill):
        w.amend(replace(skill, status="rejected"))  # So the history says, and learning reads.
    if skill.status == "withdrawn" and base == skill and change.text is None:
        return w.revise(wanted)
    return w.revise(approval.successor(skill, wanted, is_held=is_held))
