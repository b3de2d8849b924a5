"""Records: the frozen, typed values that a scope holds."""

from wellworn.records.base import KINDS, SERVED_STATUSES, Kind, Record, Status, checked_kind
from wellworn.records.episode import Episode, Outcome, Result, Step, read_outcome
from wellworn.records.fact import Fact
from wellworn.records.message import Message, StoredMessage
from wellworn.records.note import Note
from wellworn.records.reflection import Reflection
from wellworn.records.skill import Skill

__all__ = [
    "KINDS",
    "SERVED_STATUSES",
    "Episode",
    "Fact",
    "Kind",
    "Message",
    "Note",
    "Outcome",
    "Record",
    "Reflection",
    "Result",
    "Skill",
    "Status",
    "Step",
    "StoredMessage",
    "checked_kind",
    "read_outcome",
]
