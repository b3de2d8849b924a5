"""Settings for sleep: what is kept, when sleep runs, and what calibration found."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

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
_Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
# `max_age=90` means seconds, and one who meant days would lose everything.
_AN_HOUR_OR_MORE = {"range": (timedelta(hours=1), timedelta(days=36_525))}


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
