"""Which version of a skill is served. Every change of a skill's status goes through here.

An active skill's latest version is approved. A pending one's is not, and `approved_version` names
the earlier one that is served meanwhile. A retired or withdrawn skill keeps that field, so that
restoring it puts things back as they were.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from wellworn.engine.writer import R
from wellworn.records import Record, Skill, Status
from wellworn.store import records
from wellworn.store.transaction import Transaction

_NONE_APPROVED = 0
"""Out of service, `approved_version=None` would say that the latest version is approved."""


def is_approved(version: Skill) -> bool:
    """Whether this version may be served. It can be asked of any version in a history."""
    if version.status in ("retired", "withdrawn"):
        return version.approved_version is None
    return version.status == "active"


def version_in_service(skill: Skill) -> int | None:
    """The number of the version that is served: while one awaits approval, the last approved."""
    return last_approved(skill) if skill.status in ("active", "pending") else None


def in_service(tx: Transaction, record: Record) -> Record | None:
    """The version of an active or pending record to serve, with the standing of the latest."""
    if record.status == "active":
        return record
    if not isinstance(record, Skill) or not (number := version_in_service(record)):
        return None
    served = numbered(records.history(tx, record), number)
    standing = {name: getattr(record, name) for name in ("used", "helped", "utility", "pinned")}
    return served and replace(served, status="active", approved_version=None, **standing)


def last_approved(skill: Skill) -> int | None:
    """The number of the version that is served, or would be if the skill were restored."""
    if not skill.text:
        return None
    return skill.version if is_approved(skill) else skill.approved_version or None


def numbered(history: Iterable[Record], version: int | None) -> Skill | None:
    return next((s for s in history if isinstance(s, Skill) and s.version == version), None)


def with_status(record: R, status: Status) -> R:
    """For a record of any kind. `active` approves a pending skill, and only restores any other."""
    if isinstance(record, Skill):
        return cast(R, _skill_with_status(record, status))
    return replace(record, status=status)


def _skill_with_status(skill: Skill, status: Status) -> Skill:
    if status == skill.status:
        return skill
    if status == "active" and skill.status != "pending":
        if not skill.text:
            return replace(skill, status="withdrawn")
        status = "active" if is_approved(skill) else "pending"
    if status == "active" or is_approved(skill):
        return replace(skill, status=status, approved_version=None)
    return waiting(skill, status, last_approved(skill))


def successor(current: Skill, new: Skill, *, is_held: bool) -> Skill:
    """`new`, with the standing of the version after `current`. A retired skill stays retired."""
    is_retired = current.status == "retired"
    if not is_held:
        return replace(new, status="retired" if is_retired else "active", approved_version=None)
    served = None if current.status == "withdrawn" else last_approved(current)
    return waiting(new, "retired" if is_retired else "pending", served)


def waiting(skill: Skill, status: Status, served: int | None) -> Skill:
    """The skill as not yet approved, behind the version `served`."""
    approved = served if status == "pending" else served or _NONE_APPROVED
    return replace(skill, status=status, approved_version=approved)
