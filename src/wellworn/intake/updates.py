"""`update`: corrects, approves, retires, pins or rolls back one record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from wellworn import duplicates, jobs
from wellworn.agents import experience
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts import graph
from wellworn.facts import intake as facts
from wellworn.intake import credit
from wellworn.intake.messages import reread
from wellworn.labels import clean_data, clean_text
from wellworn.limits import checked_name
from wellworn.records import Episode, Fact, Record, Skill, Status, StoredMessage
from wellworn.scope import Scope
from wellworn.skills import intake as skills
from wellworn.store import records
from wellworn.writer import Writer

_SETTABLE_STATUSES = ("active", "pending", "retired")
_KEPT_ON_ROLLBACK = (
    *("at", "status", "pinned", "sources", "support"),
    *("used", "helped", "utility", "initial_utility"),
)


@dataclass(frozen=True)
class Update:
    """The arguments of `update`. `None` leaves a thing as it is."""

    text: str | None = None
    metadata: Mapping[str, Any] | None = None
    status: Status | None = None
    pinned: bool | None = None
    version: int | None = None

    def __post_init__(self) -> None:
        if all(value is None for value in vars(self).values()):
            raise InvalidInput("Nothing to update. Give text, metadata, status, pinned or version.")
        if self.version is not None and self.text is not None:
            raise InvalidInput("Give new text or a version to roll back to, not both.")
        if self.status not in (None, *_SETTABLE_STATUSES):
            raise InvalidInput(
                f"status cannot be {self.status!r:.40}. Use 'active' to approve or restore, "
                "'pending' to hold for approval, or 'retired'."
            )
        if not isinstance(self.pinned, bool | None):
            raise InvalidInput(f"pinned must be True or False, not {self.pinned!r:.40}.")


def update(scope: Scope, record_id: str, change: Update) -> Record:
    text = None if change.text is None else clean_text(change.text, "text")
    if text is not None and not text.strip():
        raise InvalidInput("text is empty. To remove a record, retire or erase it.")
    metadata = None if change.metadata is None else clean_data(change.metadata, "metadata")
    with scope.write() as w:
        record = _own_record(w, checked_name(record_id, "id"))
        wanted = record if change.version is None else _rolled_back(w, record, change.version)
        if text not in (None, record.text):
            wanted = replace(wanted, text=text or "", gist=None, promoted=None, fidelity=0)
        wanted = wanted if metadata is None else replace(wanted, metadata=metadata)
        if wanted != record:
            record = _correct(scope, w, record, wanted, is_edit=text not in (None, record.text))
        pinned = record.pinned if change.pinned is None else change.pinned
        flagged = replace(record, status=change.status or record.status, pinned=pinned)
        if flagged != record:
            w.amend(flagged)
        if isinstance(flagged, StoredMessage) and flagged.status != record.status:
            _follow_status(scope, w, flagged, record.status)
        return _own_record(w, record.id)


def _follow_status(scope: Scope, w: Writer, message: StoredMessage, before: Status) -> None:
    """A message that is out of service asserts nothing."""
    if message.status != "active":
        facts.withdraw(w, [message.id])
    elif before in ("retired", "pending"):
        reread(scope, w, [message])
        jobs.enqueue_enrichment(w, [message])


def _own_record(w: Writer, record_id: str) -> Record:
    record = records.get(w.tx, record_id)
    if record is None or record.status == "forgotten":
        raise NotFound(
            f"This scope has no record {record_id!r}. A shared record is updated in its own scope."
        )
    return record


def _rolled_back(w: Writer, record: Record, version: int) -> Record:
    """The content of an earlier version, with the record's present standing."""
    for earlier in records.history(w.tx, record):
        if earlier.version == version:
            kept = {
                name: value for name, value in vars(record).items() if name in _KEPT_ON_ROLLBACK
            }
            return replace(earlier, **kept)
    raise NotFound(f"{record.id} has no version {version!r:.40}. `history` lists its versions.")


def _correct(scope: Scope, w: Writer, record: Record, wanted: Record, is_edit: bool) -> Record:
    if isinstance(record, Fact):
        fact = record if wanted.text == record.text else facts.correct(w, record, wanted.text)
        is_relabelled = wanted.metadata != record.metadata
        return w.amend(replace(fact, metadata=wanted.metadata)) if is_relabelled else fact
    if isinstance(record, Skill) and is_edit:
        wanted = skills.correct(w, replace(record, metadata=wanted.metadata), wanted.text)
    duplicates.release(w, [record.id])
    revised = w.revise(wanted)
    if isinstance(revised, StoredMessage) and revised.text != record.text:
        reread(scope, w, [revised])
        jobs.enqueue_enrichment(w, [revised])
    if isinstance(revised, Episode) and isinstance(record, Episode):
        graph.link(w, [revised])
        credit.settle_episode(w, revised)
        experience.on_episode(w, revised, record)
        skills.on_episodes(w, [revised])
    return _own_record(w, record.id)
