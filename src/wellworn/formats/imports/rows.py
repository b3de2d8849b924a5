"""Streams the rows out of JSON and tables."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from typing import Any, NamedTuple, TextIO

from wellworn.base.checks import MAX_TEXT_CHARS
from wellworn.errors import InvalidInput
from wellworn.formats.imports.items import Row, Skipped, field_name
from wellworn.formats.imports.sources import Source

# Streams the objects out of JSON Lines, a JSON array, or an object that wraps one.
#
# The standard decoder does the parsing, a row at a time. Streaming parsers are stricter than real
# exports allow: they stop at half an emoji, a NaN or a long integer.

MAX_ROW_CHARS = 64_000_000
_CHUNK = 1 << 20

_WRAPPERS = ("results", "memories", "data", "items", "records", "rows", "runs", "episodes")
_SCALAR = r'(?:"(?>(?:[^"\\]++|\\.)*)"|[\w.+-]++)'
_OPEN_WRAPPER = re.compile(
    rf'(\{{(?>(?:\s*+"\w+"\s*+:\s*+{_SCALAR}\s*+,)*))'
    rf'\s*"(?:{"|".join(_WRAPPERS)}|conversations|messages)"\s*:\s*\['
)
# People paste JSON with its code fence, or put a comment above it.
_FILLER = re.compile(r"(?>(?:[\s,\ufeff]++|(?://|```)[^\n]*+)*)")
_OPENING = re.compile(r'\{\s*["}]|\[\s*[{\["\]]')
# OpenTelemetry's console exporter prints spans among whatever else a program prints.
_PRINTED_SPAN = re.compile(r'^\{\n    "name": .*\n    "context": \{\n', re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def looks_like_json(head: str) -> bool:
    start = _skip_filler(head, 0)
    return bool(_OPENING.match(head, start) or _PRINTED_SPAN.search(head)) or _is_json_lines(head)


def json_rows(source: Source) -> Iterator[Row | Skipped]:
    head = source.head()
    read = _printed if _PRINTED_SPAN.search(head) else _lines if _is_json_lines(head) else _values
    with source.text() as text:
        for line, value in read(text):
            origin = f"{source.name}:{line}"
            if isinstance(value, InvalidInput):
                yield Skipped(origin, str(value))
            else:
                yield from _rows(origin, value)


def rows_of_lines(lines: Iterable[str]) -> Iterator[Row | Skipped]:
    """Each row's origin is its index. A line that is still being written is skipped."""
    for index, line in enumerate(lines):
        try:
            fields = _DECODER.decode(line)
        except (ValueError, TypeError, RecursionError):
            fields = None
        yield Row(str(index), fields) if isinstance(fields, dict) else Skipped(str(index), "")


class Nested(NamedTuple):
    """An object in a list, deep in one large JSON object."""

    row: Row
    group: int
    """Rows with the same holder have the same number, on every reading."""
    holder: Mapping[str, Any]
    """The other members of the object that has the list. It fills as the reading goes on."""
    root: Mapping[str, Any]
    """The same, for the whole file."""


def nested_rows(source: Source, way: Sequence[str]) -> Iterator[Nested | Skipped]:
    """Streams each list with the last name in `way`, looking inside members with the others."""
    groups, root = count(), dict[str, Any]()

    def inside(window: _Window, holder: dict[str, Any], depth: int) -> Iterator[Nested | Skipped]:
        group = next(groups)
        for _ in window.children("{", "}"):
            name = window.member_name()
            if name == way[-1] and window.peek() == "[":
                for _ in window.children("[", "]"):
                    row = _row(f"{source.name}:{window.line}", window.decode())
                    yield Nested(row, group, holder, root) if isinstance(row, Row) else row
            elif name not in way or depth > len(way) or window.peek() not in ("{", "["):
                holder[name] = window.decode()
            elif window.peek() == "{":
                yield from inside(window, {}, depth + 1)
            else:
                for _ in window.children("[", "]"):
                    yield from inside(window, {}, depth + 1)

    with source.text() as text:
        try:
            yield from inside(_Window(text), root, 0)
        except _Malformed as error:
            reason = f"it is not valid JSON ({error}), so reading stopped here"
            yield Skipped(f"{source.name}:{error.line}", reason)


def _is_json_lines(head: str) -> bool:
    """Most lines are whole objects. The last line of the head may be cut, and counts as one."""
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    objects = [line for line in lines[:-1] if line.startswith("{") and line.endswith("}")]
    if len(lines) < 2 or lines[0].startswith("[") or lines[0].endswith(("[", "{")):
        return False
    whole = len(objects) + lines[-1].startswith('{"')
    return 2 * whole >= len(lines) and not lines[0].startswith("#")


def _lines(text: TextIO) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARS), ""), start=1):
        if len(line) == MAX_ROW_CHARS:
            raise InvalidInput(f"line {number} is over {MAX_ROW_CHARS:,} characters; split it")
        position = _skip_filler(line, 0)
        while position < len(line):
            try:
                value, position = _DECODER.raw_decode(line, position)
            except (ValueError, RecursionError) as error:
                yield number, InvalidInput(f"it is not valid JSON ({_cause(error)})")
                break
            yield number, value
            position = _skip_filler(line, position)


def _printed(text: TextIO) -> Iterator[tuple[int, Any]]:
    """Indented objects, each from a line that is `{` to one that is `}`."""
    held: list[str] = []
    first = size = 0
    lines = iter(partial(text.readline, MAX_ROW_CHARS), "")
    for number, line in enumerate(chain(lines, ["{"]), start=1):
        if line.rstrip() == "{":
            if held:
                yield first, InvalidInput("it is not valid JSON (it is cut off)")
            first, held, size = number, [line], 0
        elif held and line.rstrip() == "}":
            yield from ((first, value) for _, value in _values(io.StringIO("".join(held) + "}")))
            held = []
        elif held and line.startswith(" ") and (size := size + len(line)) <= MAX_ROW_CHARS:
            held.append(line)


def _values(text: TextIO) -> Iterator[tuple[int, Any]]:
    window = _Window(text)
    try:
        while first := window.peek():
            if first == "[":
                window.advance(1)
                yield from _elements(window, {})
            elif (shared := window.enter_large_wrapper()) is not None:
                yield from _elements(window, shared)
                return
            else:
                yield window.line, window.decode()
    except _Malformed as error:
        yield error.line, InvalidInput(f"it is not valid JSON ({error}), so reading stopped here")


def _elements(window: "_Window", shared: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
    while (first := window.peek()) != "]":
        if not first:
            raise _Malformed("the file is cut off", window.line)
        line, value = window.line, window.decode()
        yield line, {**shared, **value} if isinstance(value, dict) else value
    window.advance(1)


def _rows(origin: str, value: Any) -> Iterator[Row | Skipped]:
    if isinstance(value, str) and value.startswith('{"'):  # An object that was encoded twice.
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if isinstance(value, dict) and (wrapper := _wrapper_of(value)):
        shared = {name: item for name, item in value.items() if name.endswith("_id")}
        page = {name: item for name, item in value.items() if name != wrapper}
        for number, item in enumerate(value[wrapper], start=1):
            fields = {**shared, **item} if isinstance(item, dict) else item
            row = _row(f"{origin}#{number}", fields)
            yield replace(row, page=page) if isinstance(row, Row) else row
    else:
        yield _row(origin, value)


def _wrapper_of(value: Mapping[str, Any]) -> str | None:
    """The member that holds the rows, if the object is no row itself."""
    if not {"task", "text", "content", "type", "role", "memory"}.isdisjoint(value):
        return None
    names = [name for name in _WRAPPERS if isinstance(value.get(name), list)]
    chats = value.get("conversations")
    if isinstance(chats, list) and chats and isinstance(chats[0], dict):
        names += ["conversations"] if {"messages", "mapping", "chat_messages"} & {*chats[0]} else []
    return next(iter(names), None)


def _row(origin: str, value: Any) -> Row | Skipped:
    if isinstance(value, dict):
        return Row(origin, value)
    if isinstance(value, str):
        return Row(origin, {"text": value})
    if isinstance(value, list):
        return Row(origin, {"messages": value})
    return Skipped(origin, "it is not a JSON object")


def _skip_filler(text: str, start: int) -> int:
    filler = _FILLER.match(text, start)
    return filler.end() if filler else start


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return error.msg.removesuffix(" at").removesuffix(" starting").lower()
    return (
        "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
    )


class _Malformed(Exception):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


class _Window:
    """The part of a file that is being parsed. It grows only until one value fits."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = text.read(_CHUNK)
        self._position = 0
        self.line = 1

    def peek(self) -> str:
        """The first character of the next value, or "" at the end of the file."""
        while (start := _skip_filler(self._buffer, self._position)) == len(self._buffer):
            if not self._grow():
                return ""
        self.advance(start - self._position)
        return self._buffer[start]

    def advance(self, count: int) -> None:
        self.line += self._buffer.count("\n", self._position, self._position + count)
        self._position += count

    def decode(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.pos >= len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                line = self.line + self._buffer.count("\n", self._position, error.pos)
                if not (is_cut and self._grow()):
                    raise _Malformed(_cause(error), line) from None
            except (ValueError, RecursionError) as error:
                raise _Malformed(_cause(error), self.line) from None
            else:
                if end == len(self._buffer) and isinstance(value, int | float) and self._grow():
                    continue  # The number may go on.
                self.advance(end - self._position)
                return value

    def children(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each child of an object or a list, for the caller to read it."""
        self._expect(opening)
        while (first := self.peek()) != closing:
            if not first:
                raise _Malformed("the file is cut off", self.line)
            yield
        self.advance(1)

    def member_name(self) -> str:
        name = str(self.decode())
        self._expect(":")
        self.peek()
        return name

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise _Malformed(f"expecting {mark!r}", self.line)
        self.advance(1)

    def enter_large_wrapper(self) -> dict[str, Any] | None:
        """Steps into `{"results": [` if the file is one such object and too large to read whole."""
        opening = self._position < 64 and _OPEN_WRAPPER.match(self._buffer, self._position)
        if not opening or self._fits(8 * _CHUNK):
            return None
        members = json.loads(opening[1].rstrip(",") + "}")
        self.advance(len(opening[0]))
        return {name: value for name, value in members.items() if name.endswith("_id")}

    def _fits(self, size: int) -> bool:
        self._buffer += self._text.read(max(0, size - len(self._buffer)))
        try:
            _DECODER.raw_decode(self._buffer, self._position)
        except (ValueError, RecursionError):
            return len(self._buffer) < size
        return True

    def _grow(self) -> bool:
        pending = self._buffer[self._position :]
        if len(pending) > MAX_ROW_CHARS:
            raise _Malformed(f"one value is over {MAX_ROW_CHARS:,} characters", self.line)
        more = self._text.read(max(_CHUNK, len(pending)))
        if more:
            self._buffer, self._position = pending + more, 0
        return bool(more)


# Reads CSV and its kin as spreadsheets save them: any separator, titles above the header.

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_MAX_CELL_CHARS = 8 * MAX_TEXT_CHARS
_MAX_ROW_CHARS = 2 * _MAX_CELL_CHARS
# A code fence, a rule, or a database client's count of the rows.
_FRAME = re.compile(
    r"(?:```|~~~)[`~\w]*|[-=_*][-=_*+:| ]{2,}|:-[-:| ]+|\(\d+ rows?(?: affected)?\)"
)


class Header(NamedTuple):
    known: int
    """How many of its columns mean something to a reader."""
    line: int
    separator: str
    columns: list[str]


def find_header(head: str, known_names: Collection[str]) -> Header | None:
    """The line near the top that names the most known columns."""
    candidates = [
        _header(line[:10_000], number, separator, known_names)
        for number, line in enumerate(head.split("\n")[:_LINES_ABOVE_HEADER], start=1)
        for separator in _SEPARATORS
    ]
    best = max(candidates, key=lambda header: (header.known, -header.line, len(header.columns)))
    return best if best.known else None


def table_rows(source: Source, header: Header) -> Iterator[Row | Skipped]:
    # The limit is global to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    with source.text() as text:
        lines = _Lines(text)
        body = islice(lines, header.line, None)
        reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
        while True:
            lines.start_row()
            first = header.line + reader.line_num + 1
            origin = f"{source.name}:{first}"
            try:
                cells = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                last = header.line + reader.line_num
                yield Skipped(origin, f"it is not valid CSV up to line {last} ({error})")
                continue
            if any(cells):
                yield _table_row(origin, header.columns, cells)


class _Lines:
    """A file's lines. `csv` takes in a whole line, and a whole row, before its limit applies."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._left = text, _MAX_ROW_CHARS

    def start_row(self) -> None:
        self._left = _MAX_ROW_CHARS

    def __iter__(self) -> Iterator[str]:
        while line := self._text.readline(self._left + 1):
            self._left -= len(line)
            if self._left < 0:
                raise InvalidInput(f"a row is over {_MAX_ROW_CHARS:,} characters; split it")
            yield line


def _header(line: str, number: int, separator: str, known_names: Collection[str]) -> Header:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    columns = [cell.strip() for cell in cells]
    return Header(len({*map(field_name, columns)} & {*known_names}), number, separator, columns)


def _table_row(origin: str, columns: list[str], cells: list[str]) -> Row | Skipped:
    if all(_FRAME.fullmatch(cell) for cell in cells if cell):
        return Skipped(origin, "it is a fence, a rule or a row count, and no part of the table")
    if any(cells[len(columns) :]):
        return Skipped(origin, "it has more cells than the header; put its text in quotes")
    if cells[: len(columns)] == columns:
        return Skipped(origin, "it repeats the header")
    fields = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
    return Row(origin, fields, from_table=True)
