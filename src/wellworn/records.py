"""Records: the frozen, typed values that a scope holds.

`Record` has what all kinds share. Each kind follows, after the parts that it is made of.
"""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeGuard, cast, get_args

from wellworn.base.values import Value
from wellworn.errors import InvalidInput

Kind: TypeAlias = Literal["message", "fact", "episode", "skill", "reflection", "note"]
Status: TypeAlias = Literal[
    "active",
    "outdated",  # a later statement superseded its claim; still served, and marked
    "pending",  # awaits approval
    "retired",  # taken out of service
    "archived",  # a skill or a duplicate stands for it
    "withdrawn",  # lost some of its evidence, and awaits rebuilding
    "forgotten",  # only the fact that it existed is left
    "rejected",  # in a skill's history, a version that was refused approval
]

KINDS: tuple[Kind, ...] = get_args(Kind)
SERVED_STATUSES: tuple[Status, ...] = ("active", "outdated")


@dataclass(frozen=True, kw_only=True)
class Record(Value):
    """One version of something that a scope remembers. Every kind of record has these fields."""

    classes: ClassVar[dict[str, type["Record"]]] = {}

    id: str
    kind: Kind
    text: str
    scope: str
    at: datetime
    """When it happened, or began to hold."""
    recorded: datetime
    """When this version was written."""
    session: str | None = None
    key: str | None = None
    """Your own name for it, unique in the scope."""
    domain: str | None = None
    agent: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    sources: tuple[str, ...] = ()
    """Ids of the records that it derives from."""
    version: int = 1
    status: Status = "active"
    """`active` and `outdated` records are served. The rest are kept, but not served."""
    pinned: bool = False
    """Whether it is always in `core`, and never forgotten."""
    used: int = 0
    """How many tasks with a known outcome it was served to."""
    helped: float = 0.0
    """The sum of those outcomes."""
    importance: float | None = None
    """From 0 to 1, as you gave it or as `sleep` scored it."""
    fidelity: int = 0
    """How far `sleep` has shortened it: from 0, the full record, to 5, a tombstone."""
    gist: str | None = None
    """A short form, which `sleep` gives to the records that it promotes."""
    promoted: datetime | None = None
    """When it got its gist."""

    def __init_subclass__(cls) -> None:
        Record.classes.setdefault(getattr(cls, "kind"), cls)  # noqa: B009

    @property
    def search_text(self) -> str:
        """What is split into passages and indexed."""
        return self.text

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if cls is not Record:
            return super().from_dict(data)
        return cast(Self, Record.classes[checked_kind(data.get("kind"))].from_dict(data))


def checked_kind(value: object) -> Kind:
    for kind in KINDS:
        if value == kind:
            return kind
    raise InvalidInput(f"{value!r:.40} is not a kind of record. Use one of: {', '.join(KINDS)}.")


# Messages


PARTICIPANT = "participant"
"""The role of a person in a chat who is not the user, or is not known to be."""
IS_USER = "is_user"
"""The metadata field that marks the user's messages in an imported chat between people."""


@dataclass(frozen=True)
class Message(Value):
    """An input to `remember`. What it leaves unset is taken from the call."""

    text: str
    _: KW_ONLY
    speaker: str | None = None
    role: str | None = None
    at: Any = None
    """A `datetime`, a `date` or an ISO string; dates are kept as ISO strings."""
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: dict[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if isinstance(self.at, date):
            object.__setattr__(self, "at", self.at.isoformat())


@dataclass(frozen=True, kw_only=True)
class StoredMessage(Record):
    """A turn of a conversation, a one-line note or an imported document."""

    kind: Literal["message"] = "message"
    speaker: str | None = None
    role: str = "user"
    repeated: tuple[datetime, ...] = ()
    """When it was said again, by the duplicates that were merged into it."""


# Lessons: an error, the steps that cause it, and what fixed it


@dataclass(frozen=True)
class Fix(Value):
    """What the agent ran to get past an error. With no step in it, trying again was enough."""

    before: tuple[str, ...] = ()
    """The steps that it ran before it tried again."""
    instead: str | None = None
    """The step that worked, if it differs from the one that failed."""
    script_lines: tuple[str, ...] = ()
    """What it added to an inline script."""
    marks: tuple[str, ...] = ()
    """The commands, options and variables that make it this fix, whatever it is run on."""
    worked: int = 1
    """How many of the `tried` times it got past the error."""
    tried: int = 1


@dataclass(frozen=True)
class Occurrence(Value):
    """One episode that met the error, or avoided it by using the fix."""

    episode: str
    at: datetime
    error: str
    step: str
    """The name of what failed, such as `pip install`."""
    particulars: tuple[str, ...] = ()
    """The names in the error that the fix uses too. With other names, it needs another fix."""
    fix: Fix | None = None
    tried_in_vain: tuple[tuple[str, ...], ...] = ()
    """For each try that met the same error again, its `Fix.marks`."""
    prevented: bool = False
    """The episode used the fix from the start, and never met the error."""
    reason: str | None = None
    """Why the fix was needed, in a model's words. It is empty if the model had nothing to add."""


@dataclass(frozen=True)
class Trigger(Value):
    """A kind of step that gave the error, and how it went in the latest episodes that ran it."""

    key: str
    step: str
    failed: int
    runs: int
    passed_since: int = 0
    """How many episodes have run it, without the fix, since it last gave the error."""


@dataclass(frozen=True)
class Lesson(Value):
    """An error, the steps that cause it and the fixes that worked. It is in `Fact.lesson`."""

    error: str
    signature: str = ""
    """A hash that is equal when the same error recurs."""
    family: str = ""
    """A hash that is equal for errors that differ only in names."""
    triggers: tuple[Trigger, ...] = ()
    fixes: tuple[Fix, ...] = ()
    """The best first. One that has stopped working is left out."""
    occurrences: tuple[Occurrence, ...] = ()
    """The latest, oldest first."""
    edited: bool = False
    """A person wrote the fact's text, so learning changes only the counts."""


# Facts


@dataclass(frozen=True, kw_only=True)
class Fact(Record):
    """A claim about an entity. It held from `at` to `valid_until`."""

    kind: Literal["fact"] = "fact"
    entity: str
    """Whom or what it is about; `user` for the user."""
    attribute: str | None = None
    """What it gives the `value` of, such as `test command`."""
    value: str | None = None
    negated: bool = False
    """Whether it denies the value, as a dislike denies `likes`."""
    type: str = "other"
    """Such as `location` or `work`. Rules have `rule`, and lessons `lesson`."""
    support: int = 1
    """How many distinct sources say it."""
    confidence: float = 1.0
    valid_until: datetime | None = None
    """When the next version took over; `None` for the current one."""
    change: str = "stated"
    """What opened this version: stated, updated, contradicted, elaborated, corrected, disputed
    or confirmed."""
    conflicts: tuple[str, ...] = ()
    """If it is disputed, the statements that disagree with it."""
    skills: tuple[str, ...] = ()
    """Ids of the skills that were served with it to tasks with an outcome."""
    keywords: str = ""
    """Words that a question about it may use and its text may lack."""
    lesson: Lesson | None = None
    """The parts and the evidence of a fact of type `lesson` that was learned from episodes."""
    model_quote: str | None = None
    """If a language model wrote this version, or ended the one before, the words that it cited."""

    @property
    def search_text(self) -> str:
        return f"{self.text} ({self.keywords})" if self.keywords else self.text


# Episodes

Result: TypeAlias = Literal["success", "failure", "declined", "expired"]
Event: TypeAlias = Literal["task", "observation", "action"]
Outcome: TypeAlias = bool | float | str | None

_RESULTS: dict[Result, float] = {"success": 1.0, "failure": 0.0, "declined": 0.0, "expired": 0.0}


def read_outcome(outcome: object) -> tuple[float | None, Result | None]:
    """An outcome in any accepted form, as a number from 0 to 1 and a named result."""
    if hasattr(outcome, "tolist"):
        outcome = outcome.tolist()  # A NumPy scalar.
    if outcome is None or outcome == "unknown":
        return None, None
    if isinstance(outcome, int | float) and 0 <= outcome <= 1:
        return float(outcome), "success" if outcome >= 0.5 else "failure"
    for result, value in _RESULTS.items():
        if outcome == result:
            return value, result
    raise InvalidInput(
        f"{outcome!r:.40} is not an outcome. Use a bool, a number from 0 to 1, "
        f"None or 'unknown' for not yet known, or one of: {', '.join(_RESULTS)}."
    )


@dataclass(frozen=True)
class Step(Value):
    """A text command or a tool call, and what came of it. Once stored, `outcome` is a number."""

    action: str
    """The command, or the tool's name."""
    observation: str | None = None
    """What it printed or returned."""
    arguments: dict[str, Any] | None = field(default=None, hash=False)
    """A tool call's arguments, as JSON values."""
    agent: str | None = None
    """Who took the step, if not the episode's agent."""
    outcome: Outcome = None
    """How this step ended, if you know. Otherwise it is read from the observation."""


@dataclass(frozen=True, kw_only=True)
class Episode(Record):
    """A task (`text`) with its steps and outcome, or an observation or action of an agent."""

    kind: Literal["episode"] = "episode"
    event: Event = "task"
    steps: tuple[Step, ...] = ()
    outcome: float | None = None
    """From 0 to 1; `None` while it is not known."""
    result: Result | None = None
    capability: str | None = None
    features: dict[str, Any] = field(default_factory=dict, hash=False)
    """What was known of the task's input. Routing compares it."""
    partners: tuple[str, ...] = ()
    """Other agents that took part."""
    lesson: str | None = None
    """What to keep in mind next time, as given to `record` or written by a model."""
    diagnosis: str | None = None
    """Why it failed, as far as its steps show."""
    by_model: dict[str, Result] | None = field(default=None, hash=False)
    """Which of `lesson` and `diagnosis` a model wrote, and what the result was at the time."""
    shared_with: str | None = None
    """The scope whose skill learning is offered its trace."""

    @property
    def search_text(self) -> str:
        return f"{self.text}\n{self.lesson}" if self.lesson else self.text


# Skills

Shape: TypeAlias = Literal["email", "id", "word", "text"]


@dataclass(frozen=True)
class SkillStep(Value):
    """A text command, or a tool's name with its `arguments`. Slots are written `<name>`."""

    action: str
    arguments: dict[str, str] | None = field(default=None, hash=False)
    condition: str | None = None
    """The step is needed only when the task, or the observation before it, shows this."""
    optional: bool = False
    """Some successes did without it."""
    repeat: bool = False
    """It may take several tries, or be needed for several values."""


@dataclass(frozen=True)
class Slot(Value):
    """A value that differs from one task to the next."""

    name: str
    source: Literal["task", "step", "choice"] = "task"
    """The task states it, an earlier step's result shows it, or the agent has to find it."""
    step: int | None = None
    """The number, from 1, of the step whose result shows it."""
    shape: Shape = "text"
    """What its values looked like."""


@dataclass(frozen=True)
class Check(Value):
    """One verdict of the audit. `passed` is `None` for a check that was not run."""

    name: str
    passed: bool | None
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Skill(Record):
    """A procedure for a kind of task. `text` is all of it as Markdown, and the fields its parts."""

    kind: Literal["skill"] = "skill"
    name: str
    description: str = ""
    """When to use it."""
    capability: str | None = None
    """The kind of task that a caller said it is for. Without one, `name` is used."""
    preconditions: tuple[str, ...] = ()
    procedure: tuple[SkillStep, ...] = ()
    slots: tuple[Slot, ...] = ()
    pitfalls: tuple[str, ...] = ()
    facts: dict[str, str] = field(default_factory=dict, hash=False)
    """The facts that it quotes, by id."""
    patterns: tuple[str, ...] = ()
    """How its tasks are worded, with slots in place of their values."""
    cues: dict[str, float] = field(default_factory=dict, hash=False)
    """The share of its tasks that use each term."""
    origin: Literal["aligned", "model", "written"] = "written"
    """What produced this version. Learning never overwrites a written one."""
    audit: tuple[Check, ...] = ()
    support: int = 0
    """How many successful episodes it was learned from."""
    initial_utility: float = 0.5
    utility: float = 0.5
    """The moving average of its outcomes, starting from `initial_utility`."""
    first_version: int = 1
    """Where learning first wrote this content. After a rollback, it is lower than `version`."""
    approved_version: int | None = None
    """While a revision awaits approval, the earlier version that is still served. If the skill
    is retired meanwhile this is kept, with 0 for none."""
    bindings: dict[str, str] = field(default_factory=dict, hash=False)
    """In a context, the slots that the task filled. `text` and `procedure` then show the values."""

    @property
    def search_text(self) -> str:
        wordings = "\n".join(self.patterns or (self.description or self.text,))
        return f"{self.name.replace('-', ' ')}\n{wordings}"


@dataclass(frozen=True, kw_only=True)
class Lift(Value):
    """How much a record changes outcomes, from tasks where a random draw served or withheld it."""

    id: str
    served: int
    """How many tasks with an outcome were shown it."""
    withheld: int
    """How many were not."""
    estimate: float | None = None
    """The mean outcome when served, minus that when withheld. `None` until both have occurred."""
    low: float = -1.0
    high: float = 1.0
    """With `low`, a 95% interval that stays valid however often it is looked at."""
    verdict: Literal["helps", "harms", "unknown"] = "unknown"


# Reflections


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_missing(value: object) -> bool:
    return value is None or value in ("", [], {})


@dataclass(frozen=True)
class Condition(Value):
    """A yes-or-no question about a task: `name` is a feature's, or for `partner` an agent's."""

    name: str
    test: Literal["present", "equals", "among", "contains", "above", "partner"]
    value: bool | int | float | str | tuple[str, ...] | None = None

    def holds(self, features: Mapping[str, Any], partners: Collection[str] = ()) -> bool | None:
        """`None` when the task lacks the value that the question is about."""
        if self.test == "partner":
            return self.name in partners
        found = features.get(self.name)
        if self.test == "present":
            return not is_missing(found)
        if self.test == "contains":
            return isinstance(found, list) and self.value in found
        if self.test == "above":
            return found > self.value if is_number(found) and is_number(self.value) else None
        if is_missing(found):
            return None
        return found in self.value if isinstance(self.value, tuple) else bool(found == self.value)

    def describe(self, holds: bool = True) -> str:
        """One side of the question, as in "with lab_results" or "when age is above 64"."""
        if self.test == "partner":
            return f"{'with' if holds else 'without'} partner {self.name}"
        if self.test == "present" or (self.test == "equals" and self.value is True):
            return f"{'with' if holds else 'without'} {self.name}"
        verbs = {
            "equals": ("is not", "is"),
            "among": ("is not", "is"),
            "contains": ("lacks", "includes"),
            "above": ("is at most", "is above"),
        }
        value = " or ".join(self.value) if isinstance(self.value, tuple) else self.value
        return f"when {self.name} {verbs[self.test][holds]} {value}"


@dataclass(frozen=True)
class Tally(Value):
    """Some tasks, and the sum of their outcomes."""

    tasks: int = 0
    successes: float = 0.0

    @property
    def rate(self) -> float | None:
        return self.successes / self.tasks if self.tasks else None

    def __str__(self) -> str:
        return f"{round(self.successes, 1):g} of {self.tasks}"


@dataclass(frozen=True)
class Finding(Value):
    """A condition, and how tasks went on each side of it."""

    condition: Condition
    when_true: Tally
    when_false: Tally

    @property
    def gap(self) -> float:
        """The success rate where the condition holds, less the rate where it does not."""
        return (self.when_true.rate or 0.0) - (self.when_false.rate or 0.0)

    def side(self, holds: bool) -> Tally:
        return self.when_true if holds else self.when_false


@dataclass(frozen=True, kw_only=True)
class Reflection(Record):
    """An insight into the work of `agent`. Its `sources` are the episodes that support it."""

    kind: Literal["reflection"] = "reflection"
    capability: str | None = None
    finding: Finding | None = None
    """The counts behind it; `None` if a model or a custom reflector wrote it."""


# Notes


@dataclass(frozen=True, kw_only=True)
class Note(Record):
    """A Markdown file that a person wrote in a synced folder. `text` is the file's body."""

    kind: Literal["note"] = "note"
    path: str
    """Relative to the memory directory, with forward slashes."""
    description: str = ""
    frontmatter: str = ""
    """As it was typed, so that the file can be written again elsewhere."""

    @property
    def search_text(self) -> str:
        is_said = self.description in self.text
        return self.text if is_said else f"{self.description}\n{self.text}"
