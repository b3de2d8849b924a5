"""The cleaning that all stored text and labels go through."""

from datetime import datetime, tzinfo
from typing import Any

from wellworn.api.request import Labels
from wellworn.base.checks import MAX_DATA_BYTES, checked_data, checked_text, optional_name
from wellworn.base.times import to_datetime
from wellworn.text.markers import strip_contexts
from wellworn.text.secrets import mask, mask_data, mask_labels


def label_fields(labels: Labels, scope: str, now: datetime, zone: tzinfo) -> dict[str, Any]:
    """As keyword arguments for a new record. Names are kept as given, to be looked up by."""
    return {
        "scope": scope,
        "at": to_datetime(now.astimezone(zone) if labels.at is None else labels.at, zone),
        "recorded": now,
        "session": optional_name(labels.session, "session"),
        "key": optional_name(labels.key, "key"),
        "domain": optional_name(labels.domain, "domain"),
        "metadata": clean_labels(labels.metadata, "metadata"),
    }


def clean_text(value: object, name: str, command: str = "") -> str:
    """Text fit to store: within limits, without recalled contexts, its credentials masked."""
    return mask(strip_contexts(checked_text(value, name)), command)


def clean_data(value: object, name: str, limit: int = MAX_DATA_BYTES) -> dict[str, Any]:
    data = checked_data(value, name, limit)
    return dict(mask_data(_without_contexts(data))) if data else data


def clean_labels(value: object, name: str) -> dict[str, Any]:
    """Metadata or features: data that records are looked up by."""
    return mask_labels(_without_contexts(checked_data(value, name)))


def _without_contexts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_contexts(part) for name, part in value.items()}
    if isinstance(value, list):
        return [_without_contexts(part) for part in value]
    return strip_contexts(value) if isinstance(value, str) else value
