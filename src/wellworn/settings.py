"""Every setting, the checks on their values, and the file and variables that give defaults.

Settings are declared in groups, and `Settings` joins the groups into one flat class. A field's type
is its check: `Annotated[int, msgspec.Meta(ge=1)]` refuses 0 and "many".
"""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import platformdirs
from msgspec import Meta

from wellworn.errors import InvalidInput

PROCESS_ONLY = {"process_only": True}
"""Field metadata for a setting that `configure` cannot store, such as a function."""

_Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Weight: TypeAlias = Annotated[float, Meta(ge=-1000, le=1000)]

_Subject = Literal["anyone", "speaker", "named", "relative", "team", "assistant", "mention"]
_Line = Annotated[str, Meta(min_length=1, max_length=200)]

_UP_TO_A_DAY = {"range": (timedelta(milliseconds=1), timedelta(days=1))}

Factor: TypeAlias = Literal[
    "recency",
    "frequency",
    "surprise",
    "salience",
    "outcome",
    "length",
    "position",
    "novelty",
    "answer",
    "firsthand",
    "details",
    "dated",
    "personal",
    "past",
    "telling",
]
_Count: TypeAlias = Annotated[int, Meta(ge=1, le=2**53)]

# `max_age=90` means seconds, and one who meant days would lose everything.
_AN_HOUR_OR_MORE = {"range": (timedelta(hours=1), timedelta(days=36_525))}

Function: TypeAlias = Literal["Ti", "Te", "Fi", "Fe", "Si", "Se", "Ni", "Ne"]
"""Thinking, feeling, sensing and intuition, each introverted or extraverted."""

_Overrides: TypeAlias = dict[
    Literal["enabled", "importance", "count"], bool | Annotated[float, Meta(gt=0, le=1e6)]
]

_DURATION = re.compile(r"(\d{1,6}(?:\.\d{1,6})?) ?(s|m|h|d|w)")
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

_MAX_FILE_BYTES = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class GeneralSettings:
    timezone: str = "UTC"
    """The zone of times that name none, such as `Europe/Oslo`."""
    context_ttl: timedelta = timedelta(days=30)
    """How long a context can be given its first outcome by id alone."""
    lock_timeout: timedelta = field(default=timedelta(seconds=30), metadata=PROCESS_ONLY)
    """How long a write waits for another before it raises `StoreBusy`."""

    @property
    def zone(self) -> tzinfo:
        if self.timezone == "UTC":
            return UTC
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidInput(
                f"{self.timezone!r:.60} is not a time zone. Use a name such as 'Europe/Oslo'."
            ) from None


@dataclass(frozen=True, kw_only=True)
class RecallSettings:
    relevance_floor: _Fraction = 0.2
    """A context is empty unless an item has this `relevance`. 0 serves the best there is."""
    skill_share: _Fraction = 0.5
    """The most of a budget that skills take while other kinds wait. 0 switches them off."""
    fact_share: _Fraction = 0.3
    """The same for facts."""
    episode_share: _Fraction = 0.3
    """The same for episodes."""
    rank_by_outcomes: bool = True
    """Whether records that helped rank higher, and those that did not, lower."""
    follow_graph: bool = True
    """Whether recall follows the entities in its best matches to other records."""
    cached_passages: Annotated[int, Meta(ge=1)] = 300_000
    """On PostgreSQL, `sleep` moves the vectors of a larger scope out of memory, to pgvector."""
    cue_weights: dict[str, _Weight] | None = None
    """Replaces entries of the table of weights, by name."""
    token_counter: Callable[[str], int] | None = field(default=None, metadata=PROCESS_ONLY)
    """Counts a text's tokens for the budget, in place of the built-in estimate."""


@dataclass(frozen=True, kw_only=True)
class FactPattern:
    """A kind of statement for the model-free extractor. docs/facts.md explains the language."""

    match: Annotated[tuple[_Line, ...], Meta(min_length=1, max_length=50)]
    """Phrasings of what follows the subject, such as `is training for {thing}`."""
    attribute: _Line
    text: _Line = "{subject} {said} {value}"
    entity: _Line = "{subject}"
    value: Annotated[str, Meta(max_length=200)] = "{value}"
    subject: _Subject = "anyone"
    type: _Line = "other"
    exclusive: bool = False
    negated: bool = False
    change: bool = False
    confidence: _Fraction = 0.9
    unless: _Line | None = None
    """A word list. A value with one of its words is refused."""


@dataclass(frozen=True, kw_only=True)
class FactSettings:
    extract_facts: bool = True
    """Whether `remember` draws facts and changes from plain English, without a model."""
    fact_patterns: Annotated[tuple[FactPattern, ...], Meta(max_length=200)] = ()
    """Patterns to try before the built-in ones."""
    fact_similarity: _Fraction = 0.86
    """The cosine from which two facts about an entity may be one."""
    clear_confidence: _Fraction = 0.8
    """The confidence from which a later statement supersedes without being weighed."""
    lability: timedelta = timedelta(minutes=60)
    """How long a fact is easier to revise after it was served."""
    min_fact_support: Annotated[int, Meta(ge=1)] = 1
    """How many distinct sources a fact needs before it is served."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Language models and background work."""

    llm_timeout: timedelta = field(default=timedelta(seconds=120), metadata=_UP_TO_A_DAY)
    """How long to wait for one reply."""
    llm_context: Annotated[int, Meta(ge=2048, le=10_000_000)] | None = None
    """Tokens for a prompt and its reply together. By default 4096; 32768 at OpenAI or Anthropic."""
    llm_max_tokens: Annotated[int, Meta(ge=1, le=1_000_000)] = 4096
    """The longest reply, hidden reasoning included, if `llm_context` has room for it."""
    embedder_timeout: timedelta = field(
        default=timedelta(seconds=3), metadata=_UP_TO_A_DAY | PROCESS_ONLY
    )
    """How long a recall or a write waits for a remote embedder before it goes on without."""
    enrich: bool = True
    """Whether a configured model writes facts from new messages and episodes."""
    fact_instructions: Annotated[str, Meta(max_length=1000)] = ""
    """What the model should keep or leave out, in your words: "Keep nothing about health"."""
    enrich_batch: Annotated[int, Meta(ge=1, le=100)] = 8
    """The most messages that the model reads in one call."""
    background: bool = True
    """Whether a thread of this process runs queued jobs. It lives only while there are some."""
    job_attempts: Annotated[int, Meta(ge=1, le=1000)] = 5
    """Tries before a job is set aside as failed."""
    job_retry_delay: timedelta = timedelta(seconds=15)
    """The wait before a job's second try. Each later wait is four times the last."""
    job_lease: timedelta = timedelta(seconds=60)
    """How long a worker may be silent before another takes its job over."""


@dataclass(frozen=True, kw_only=True)
class SkillSettings:
    learn_skills: bool = True
    """Whether `sleep` turns episodes into skills."""
    revise_skills: bool = True
    """Whether new evidence may change a skill's text."""
    episode_facts: bool = True
    """Whether a language model draws facts from the steps of episodes."""
    skill_min_successes: Annotated[int, Meta(ge=2)] = 3
    """The similar successes that a skill needs."""
    skill_approval: bool = False
    """Whether a new or revised skill stays `pending` until someone approves it."""
    skill_model_proposals: Annotated[int, Meta(ge=0)] = 10
    """How many skills, reviews of episodes and reasons the model writes in one sleep, of each."""
    skill_utility_weight: Annotated[float, Meta(ge=0, le=1)] = 0.3
    """How far outcomes move the ranking of the skills that fit a task. 0 switches that off."""
    credit_facts: bool = True
    """Whether an outcome is credited to the facts that its context showed."""
    credit_skills: bool = True
    """The same for skills. Without it, their counts and utility stay as they are."""
    holdout_rate: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    """The chance that recall withholds a skill or a fact, so that its lift can be measured."""


@dataclass(frozen=True, kw_only=True)
class SleepSettings:
    max_records: _Count | None = None
    """Sleep forgets the weakest messages and episodes until this many records are left."""
    max_tokens: _Count | None = None
    """Sleep shortens, then forgets, the weakest until the scope's text fits in this many tokens."""
    max_age: timedelta | None = field(default=None, metadata=_AN_HOUR_OR_MORE)
    """Sleep forgets messages and episodes that are older than this, such as `90d`. At least 1h."""
    policy: Literal["lossless", "paper"] | None = None
    """`paper` prunes the least important fifth of new records; `lossless` suspends every limit."""

    decay_rate: _Fraction | None = None
    """Per hour. By default it follows how long the scope's sessions stay in use."""
    fade_threshold: _Fraction = 0.02
    """Under a lossy policy, recall skips a record whose importance has decayed below this."""
    hot_ttl: timedelta = timedelta(hours=2)
    """How long a turn counts as part of the conversation under way."""
    quarantine_ttl: timedelta = timedelta(minutes=15)
    """How long a repeated or misordered event waits before it is consolidated."""

    auto_sleep: bool = False
    """Run sleep in the background when it is due."""
    sleep_interval: timedelta = timedelta(hours=6)
    """Sleep is due this long after the last one, if anything was written since."""
    sleep_after_episodes: _Count = 30
    """Sleep is also due after this many new episodes."""

    # The defaults of these four are what `wellworn calibrate` finds for the default embedder.
    duplicate_similarity: _Fraction = 0.373
    """Under a lossy policy, a message this similar to a fuller restatement is merged into it."""
    cluster_similarity: _Fraction = 0.419
    """Records this similar count as the same kind of event."""
    interference_similarity: _Fraction = 0.334
    """Records this similar weaken each other."""
    importance_weights: Annotated[dict[Factor, _Fraction], Meta(min_length=1)] | None = None
    """Each factor's share of a message's importance."""

    @property
    def is_lossy(self) -> bool:
        if self.policy is not None:
            return self.policy == "paper"
        return (self.max_records, self.max_tokens, self.max_age) != (None, None, None)


class ReflectionRule(NamedTuple):
    enabled: bool
    importance: float
    ceiling: int

    def fires(self, experiences: int, importance: float) -> bool:
        reached = experiences >= self.ceiling or round(importance, 6) >= self.importance
        return self.enabled and reached


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    """Reflection, goals, disposition and routing."""

    reflection_enabled: bool = True
    """Whether agents reflect. Experiences are recorded either way."""
    reflection_importance: Annotated[float, Meta(gt=0, le=1e6)] = 3.0
    """An agent reflects once its new experiences add up to this importance."""
    reflection_count: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    """An agent reflects once it has this many new experiences, however unimportant."""
    reflection_by_domain: dict[str, _Overrides] = field(default_factory=dict, hash=False)
    """Those three for single domains: `{"triage": {"count": 5}, "chat": {"enabled": False}}`."""
    reflection_error_rate: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    """The accepted chance of ever reporting a false condition, for each agent and capability."""
    reflection_episodes: Annotated[int, Meta(ge=1, le=500)] = 30
    """The most episodes that a model or a custom reflector reads at once."""
    reflector: Callable[..., Any] | None = field(default=None, metadata=PROCESS_ONLY)
    """Replaces the built-in reflectors: `(agent, episodes) -> iterable of Insight`."""
    goal_extractor: Callable[..., Any] | None = field(default=None, metadata=PROCESS_ONLY)
    """Replaces the built-in goal extractor: `(reflection) -> iterable of Goal`."""
    goal_limit: Annotated[int, Meta(ge=0, le=100)] = 10
    """An agent with this many open goals discovers no more."""
    capability_demands: dict[str, dict[Function, Annotated[float, Meta(ge=0, le=1)]]] = field(
        default_factory=dict, hash=False
    )
    """What each capability asks of a disposition: `{"review": {"Ti": 0.7, "Si": 0.3}}`."""
    route_half_life: timedelta = timedelta(days=60)
    """The age at which a result counts half as much in routing. 0 turns this off."""
    route_exploration: Annotated[float, Meta(ge=0, le=10)] = 1.0
    """Scales the benefit of the doubt that routing gives. 0 always takes the best estimate."""

    def reflection_rule(self, domain: str) -> ReflectionRule:
        own = self.reflection_by_domain.get(domain, {})
        return ReflectionRule(
            bool(own.get("enabled", self.reflection_enabled)),
            own.get("importance", self.reflection_importance),
            max(1, int(own.get("count", self.reflection_count))),
        )


@dataclass(frozen=True, kw_only=True)
class Settings(
    GeneralSettings,
    RecallSettings,
    FactSettings,
    ModelSettings,
    SkillSettings,
    SleepSettings,
    AgentSettings,
):
    """Every setting, with its default. `Memory(settings=...)` takes one, or a mapping by name."""

    def __post_init__(self) -> None:
        for name, setting in _FIELDS.items():
            value = getattr(self, name)
            if value is not setting.default:
                object.__setattr__(self, name, _checked(name, value))
        _ = self.zone

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes` applied."""
        for name in changes:
            _check_known(name)
        return replace(self, **changes) if changes else self


_FIELDS = {setting.name: setting for setting in fields(Settings)}


def storable(name: str, value: Any) -> Any:
    """The JSON form in which `configure` keeps a setting; `None` removes it."""
    _check_known(name)
    if _FIELDS[name].metadata.get("process_only"):
        raise InvalidInput(f"{name} cannot be stored. Pass it as Memory(settings=...) instead.")
    if value is None:
        return None
    return msgspec.json.decode(msgspec.json.encode(getattr(Settings(**{name: value}), name)))


def _check_known(name: str) -> None:
    if name not in _FIELDS:
        close = difflib.get_close_matches(str(name), _FIELDS, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Settings: {', '.join(sorted(_FIELDS))}."
        raise InvalidInput(f"There is no setting {name!r:.60}. {hint}")


def _checked(name: str, value: Any) -> Any:
    setting = _FIELDS[name]
    if "Callable" in str(setting.type):
        if value is not None and not callable(value):
            raise InvalidInput(f"The setting {name} must be a function, not {value!r:.40}.")
        return value
    if value is not None and timedelta in (setting.type, *get_args(setting.type)):
        return _duration(name, value)
    try:
        return msgspec.convert(value, setting.type)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The setting {name} cannot be {value!r:.60}: {error}.") from error


def _duration(name: str, value: Any) -> timedelta:
    least, most = _FIELDS[name].metadata.get("range", (timedelta(), timedelta(days=36_525)))
    duration = _read_duration(value)
    if duration is None or not least <= duration <= most:
        raise InvalidInput(
            f"The setting {name} cannot be {value!r:.40}. Give a length of time from "
            f"{duration_text(least)} to {duration_text(most)}: seconds, a timedelta, or a "
            "string such as '30s', '45m', '6h' or '90d'."
        )
    return duration


def _read_duration(value: Any) -> timedelta | None:
    if isinstance(value, str) and (match := _DURATION.fullmatch(value.strip())):
        return timedelta(seconds=float(match[1]) * _UNITS[match[2]])
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return timedelta(seconds=value)
        return msgspec.convert(value, timedelta)
    except (msgspec.ValidationError, ValueError, OverflowError):
        return None


def duration_text(duration: timedelta) -> str:
    """In the largest unit that divides it, as a setting takes it."""
    seconds = duration.total_seconds()
    unit = next((unit for unit in "dhm" if seconds and seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


# Defaults from outside the program: environment variables, then the TOML settings file.


@dataclass(frozen=True)
class Environment:
    db: str
    llm: str | None
    embedder: str | None
    settings: Settings


def settings_file() -> Path:
    named = os.environ.get("WELLWORN_CONFIG")
    return Path(named or platformdirs.user_config_path("wellworn") / "settings.toml").expanduser()


def read_environment() -> Environment:
    path = settings_file()
    table = _read_table(path) if os.environ.get("WELLWORN_CONFIG") or path.is_file() else {}

    def choice(name: str) -> str | None:
        written = table.pop(name, None)
        if written is not None and not isinstance(written, str):
            raise InvalidInput(f"{path}: {name} must be a string in quotes.")
        return os.environ.get(f"WELLWORN_{name.upper()}") or written

    db = choice("db") or str(platformdirs.user_data_path("wellworn") / "memory.db")
    llm, embedder = choice("llm"), choice("embedder")
    try:
        return Environment(db, llm, embedder, Settings().updated(table))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from error


def _read_table(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InvalidInput(f"{path} is over 1 MB, too large for a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(
            f"The settings file {path} cannot be read: {error}. Correct it, as TOML in UTF-8."
        ) from error
