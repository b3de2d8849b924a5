from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

from msgspec import Meta

_UP_TO_A_DAY = {"range": (timedelta(milliseconds=1), timedelta(days=1))}


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Language models and background work."""

    llm_timeout: timedelta = field(default=timedelta(seconds=120), metadata=_UP_TO_A_DAY)
    """How long to wait for one reply."""
    llm_max_tokens: Annotated[int, Meta(ge=1, le=1_000_000)] = 4096
    """The longest reply, a reasoning model's hidden tokens included."""
    enrich: bool = True
    """Whether a configured model writes facts from new messages and episodes."""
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
