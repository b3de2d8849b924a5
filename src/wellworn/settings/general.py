"""Settings that belong to no one feature."""

from dataclasses import dataclass, field
from datetime import UTC, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from wellworn.errors import InvalidInput

PROCESS_ONLY = {"process_only": True}
"""Field metadata for a setting that `configure` cannot store, such as a function."""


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
