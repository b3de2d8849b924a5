"""Reads JSON that may have comments and trailing commas, and edits it without reformatting it."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])", re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()

_Path = Sequence[str | int]


class _Member(NamedTuple):
    """Where a member of an object, or an element of an array, lies in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Raises `ValueError`, with the line and column. A text with no value is an empty object."""
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def rewritten(text: str, value: dict[str, Any]) -> str:
    """`text` changed to hold `value`. What is the same in both keeps its spelling and comments."""
    old = loads(text)
    if old != value and not _plain(text).strip():
        newline = _newline(text)
        text += f"{newline if text and not text.endswith(newline) else ''}{{}}{newline}"
    return _updated(text, (), old, value)


def _updated(text: str, path: _Path, old: Any, new: Any) -> str:
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        for key in new:
            if key in old:
                text = _updated(text, (*path, key), old[key], new[key])
            else:
                text = _appended(text, path, key, new[key])
        for key in old.keys() - new.keys():
            text = _without(text, path, key)
        return text
    if isinstance(old, list) and isinstance(new, list):
        kept = list(old)
        matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
        for _, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
            for index in reversed(range(start + new_end - new_start, end)):
                text = _without(text, path, index)
                del kept[index]
        while len(kept) > len(new):
            text = _without(text, path, len(kept) - 1)
            kept.pop()
        for index, element in enumerate(new):
            if index < len(kept):
                text = _updated(text, (*path, index), kept[index], element)
            else:
                text = _appended(text, path, None, element)
        return text
    members = _container(_plain(text), path[:-1])[1]
    member = {each.key: each for each in members}[path[-1]]
    spelled = _spelled(text, new, _indent(text, member.start))
    return text[: member.value_start] + spelled + text[member.end :]


def _appended(text: str, path: _Path, key: str | None, value: Any) -> str:
    opener, members, closer = _container(_plain(text), path)
    newline, inside = _newline(text), text[opener:closer]
    at = opener + len(inside.rstrip())  # After any comment that follows the last member.
    name = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
    is_one_line = "\n" not in (inside if members else text.strip()) and bool(members or path)
    if is_one_line:
        added = f"{' ' if members else ''}{name}{json.dumps(value, ensure_ascii=False)}"
    else:
        outer = _indent(text, opener)
        indent = _indent(text, members[-1].start) if members else outer + _unit(text)
        added = f"{newline}{indent}{name}{_spelled(text, value, indent)}"
        if not members and "\n" not in text[at:closer]:
            added += newline + outer
    if not members:
        return text[:at] + added + text[at:]
    last = members[-1].end
    if _comma(text, last, closer) is not None:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{added}{text[at:]}"


def _without(text: str, path: _Path, key: str | int) -> str:
    opener, members, closer = _container(_plain(text), path)
    keys = [member.key for member in members]
    index = keys.index(key)
    start, end = members[index].start, members[index].end
    is_last = index == len(members) - 1
    comma = _comma(text, end, closer if is_last else members[index + 1].start)
    before, after = text[:start], text[end:]
    if comma is not None:
        after = text[end:comma] + text[comma + 1 :]
    elif index and (comma := _comma(text, members[index - 1].end, start)) is not None:
        before = text[:comma] + text[comma + 1 : start]
    if len(members) == 1 and before[opener:].strip() + after.lstrip()[0] in ("{}", "[]"):
        return before.rstrip() + after.lstrip()
    space = before[len(before.rstrip()) :]
    # Joining the rest of the line to the line above could put it inside a comment.
    if "\n" in space and not re.match(r"[ \t]*[\r\n]", after):
        text = before + after.lstrip(" \t")
    else:
        text = before.rstrip() + after
    return _without(text, path, key) if keys.count(key) > 1 else text


def _container(plain: str, path: _Path) -> tuple[int, list[_Member], int]:
    """The opening bracket, the members and the closing bracket of the value at `path`."""
    if path:
        members = _container(plain, path[:-1])[1]
        opener = {member.key: member for member in members}[path[-1]].value_start
    else:
        opener = _after_gap(plain, 0)
    members, at = [], _after_gap(plain, opener + 1)
    while plain[at] not in "]}":
        key: str | int = len(members)
        value_start = at
        if plain[opener] == "{":
            key, key_end = _DECODER.raw_decode(plain, at)
            value_start = _after_gap(plain, key_end)
        end = _DECODER.raw_decode(plain, value_start)[1]
        members.append(_Member(key, at, value_start, end))
        at = _after_gap(plain, end)
    return opener, members, at


def _plain(text: str) -> str:
    """Strict JSON of the same length, so that an offset means the same in both."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)


def _comma(text: str, start: int, end: int) -> int | None:
    offset = _blanked(_COMMENT, text[start:end]).find(",")
    return None if offset < 0 else start + offset


def _after_gap(plain: str, at: int) -> int:
    gap = _GAP.match(plain, at)
    return gap.end() if gap else at


def _spelled(text: str, value: Any, indent: str) -> str:
    lines = json.dumps(value, indent=_unit(text), ensure_ascii=False).split("\n")
    return (_newline(text) + indent).join(lines)


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _unit(text: str) -> str:
    first = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return first[0] if first else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
