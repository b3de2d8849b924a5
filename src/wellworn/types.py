"""The types inside arguments and results, for annotations. The main ones are in `wellworn`."""

from wellworn.api.agents import (
    Candidate,
    Disposition,
    GoalState,
    Profile,
    Relationship,
    TrackRecord,
    Transition,
)
from wellworn.records import Kind, Outcome, Result, Status
from wellworn.records.lesson import Fix, Lesson, Occurrence, Trigger
from wellworn.records.reflection import Condition, Finding, Tally
from wellworn.results import Entity, JobCounts, ModelUsage, Neighbourhood, Notice, Served, Size
from wellworn.sleep.calibration import Calibration

__all__ = [
    "Calibration",
    "Candidate",
    "Condition",
    "Disposition",
    "Entity",
    "Finding",
    "Fix",
    "GoalState",
    "JobCounts",
    "Kind",
    "Lesson",
    "ModelUsage",
    "Neighbourhood",
    "Notice",
    "Occurrence",
    "Outcome",
    "Profile",
    "Relationship",
    "Result",
    "Served",
    "Size",
    "Status",
    "Tally",
    "TrackRecord",
    "Transition",
    "Trigger",
]
