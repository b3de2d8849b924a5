"""Mask credentials before text is stored, embedded or shown to a model.

A credential is known by its name (`named`), by its shape or place (`shapes`), by looking like one
where credentials are spoken of (`nearby`), or by the command that printed it (`printed`). Type
names, variables, placeholders, hashes and ids are left alone. Every rule takes linear time.
"""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

from wellworn.base.checks import MASK
from wellworn.text.secrets import named, nearby, printed, shapes
from wellworn.text.secrets.words import Span, Strength, is_secret_field, strength

__all__ = ["MASK", "command_of", "credentials", "mask", "mask_data", "mask_error", "mask_labels"]

# An error that repeats this many characters of a request is quoting it.
_ECHO = 16
_ERROR_CHARS = 600
# A mask can change how the text beside it reads, so a masked text is read again.
_MAX_PASSES = 8
_KEY_CHARS = bytes(
    ord("k" if chr(code) in string.ascii_letters + string.digits + "_.:~/+=-" else " ")
    for code in range(256)
)
_COLOUR = re.compile(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[\d;]{0,32}[mK]")


def mask(text: str, command: str = "") -> str:
    """Return `text` with each credential replaced by `MASK`.

    The `command` that printed it may be all that marks a credential: `printenv DB_PASS`.
    """
    for _ in range(_MAX_PASSES):
        if not (spans := _spans(text, command)):
            break
        edges = [(0, 0), *spans, (len(text), len(text))]
        text = MASK.join(text[left[1] : right[0]] for left, right in pairwise(edges))
    return text


def credentials(text: str, command: str = "") -> list[str]:
    """What `mask` would replace."""
    return [text[start:stop] for start, stop in _spans(text, command)]


def command_of(action: str, arguments: Mapping[str, Any] | None) -> str:
    """A step as `mask` reads it: its action, then a line for each argument that is text."""
    lines = [action]
    for value in (arguments or {}).values():
        parts = value if isinstance(value, list | tuple) else [value]
        lines.append(" ".join(part for part in parts if isinstance(part, str)))
    return "\n".join(lines)


def mask_data(value: Any) -> Any:
    """Mask every string in a JSON value, and whatever is kept under a name such as `password`."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, Mapping):
        return {
            mask_data(key): _mask_field(_name_of(key, value), item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        # In a command's arguments, a flag names the item after it.
        names = ["", *(item if _is_flag(item) else "" for item in value)]
        return [
            _mask_field(name, item) if name and not _is_flag(item) else mask_data(item)
            for name, item in zip(names, value, strict=False)
        ]
    return value


def mask_labels(labels: Mapping[str, Any]) -> dict[str, Any]:
    """`mask_data` for values that records are looked up by, such as metadata.

    A name that only may stand for a credential, such as `session_id` or `tenant_key`, holds an id
    here. Masked, it would make filters and erasure miss the record.
    """
    masked: dict[str, Any] = mask_data(labels)
    for name, value in labels.items():
        if strength(name) == Strength.WEAK and "cookie" not in name.lower() and name in masked:
            masked[name] = mask_data(value)
    return masked


def mask_error(reason: str, sent: str) -> str:
    """A model's error, masked, and cut short of any quote of what the model was `sent`.

    Errors go to logs and failed jobs, out of erasure's reach.
    """
    reason = mask(reason)
    for start in range(min(len(reason) - _ECHO, _ERROR_CHARS) + 1):
        if start == _ERROR_CHARS or reason[start : start + _ECHO] in sent:
            return f"{reason[:start]}…"
    return reason


def _name_of(key: object, mapping: Mapping[Any, Any]) -> str:
    """In `{"name": "DB_PASS", "value": ...}`, the value's name is `DB_PASS`."""
    if key in ("value", "Value"):
        for label in ("name", "Name", "key", "Key"):
            if isinstance(name := mapping.get(label), str):
                return name
    return str(key)


def _is_flag(item: object) -> bool:
    return isinstance(item, str) and item.startswith("--") and "=" not in item


def _mask_field(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_mask_field(name, i) if isinstance(i, str | int) else i for i in mask_data(value)]
    is_scalar = isinstance(value, str | int) and not isinstance(value, bool)
    return MASK if is_scalar and is_secret_field(name, str(value)) else mask_data(value)


def _spans(text: str, command: str) -> list[Span]:
    """Where the credentials are, in order. Colour codes are read through."""
    codes = list(_COLOUR.finditer(text)) if "\x1b" in text or "\\" in text else []
    if not codes:
        return _merged(_found(text, command))
    removed = [0, *accumulate(len(code[0]) for code in codes)]
    places = [code.end() - gone for code, gone in zip(codes, removed[1:], strict=True)]

    def original(place: int) -> int:
        return place + removed[bisect_right(places, place)]

    spans = _merged(_found(_COLOUR.sub("", text), command))
    return [(original(start), original(stop - 1) + 1) for start, stop in spans]


def _found(text: str, command: str) -> Iterator[Span]:
    lowered = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    runs = _long_runs(text)
    yield from shapes.find(text, lowered, runs)
    yield from named.find(text, lowered)
    yield from nearby.find(text, lowered, runs)
    if "\n" in text:
        yield from printed.in_text(text)
    if command:
        yield from printed.in_output(text, command)


def _long_runs(text: str) -> list[Span]:
    """Stretches that are long enough to hold a key. Byte search is far quicker than a pattern."""
    marks = text.encode("ascii", "replace").translate(_KEY_CHARS) + b" "
    runs, stop = [], 0
    while (start := marks.find(b"k" * 16, stop)) >= 0:
        stop = marks.index(b" ", start)
        runs.append((start, stop))
    return runs


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged
