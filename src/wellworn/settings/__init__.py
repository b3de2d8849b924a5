"""All settings, flat, with the checks on their values.

A field's type is its check: `Annotated[int, msgspec.Meta(ge=1)]` refuses 0 and "many".
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any, Self, get_args

import msgspec

from wellworn.errors import InvalidInput
from wellworn.settings.agents import AgentSettings
from wellworn.settings.facts import FactSettings
from wellworn.settings.general import GeneralSettings
from wellworn.settings.models import ModelSettings
from wellworn.settings.recall import RecallSettings
from wellworn.settings.skills import SkillSettings
from wellworn.settings.sleep import SleepSettings

_DURATION = re.compile(r"(\d{1,6}(?:\.\d{1,6})?) ?(s|m|h|d|w)")
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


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
    """Pass these to `Memory` for one process, or to `configure` to store them with a scope."""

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
            f"{written(least)} to {written(most)}: seconds, a timedelta, or a string such as "
            "'30s', '45m', '6h' or '90d'."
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


def written(duration: timedelta) -> str:
    """In the largest unit that divides it, as a setting takes it."""
    seconds = duration.total_seconds()
    unit = next((unit for unit in "dhm" if seconds and seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"
