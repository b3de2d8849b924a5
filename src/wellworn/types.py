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
from wellworn.api.results import Entity, JobCounts, ModelUsage, Neighbourhood, Notice, Served, Size
from wellworn.records import (
    Condition,
    Finding,
    Fix,
    Kind,
    Lesson,
    Occurrence,
    Outcome,
    Result,
    Status,
    Tally,
    Trigger,
)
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
