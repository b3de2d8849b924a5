"""Reads CSV and its kin as spreadsheets save them: any separator, titles above the header."""

import csv
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple, TextIO

from wellworn.base.limits import MAX_TEXT_CHARS
from wellworn.errors import InvalidInput
from wellworn.formats.imports.fields import field_name
from wellworn.formats.imports.items import Row, Skipped
from wellworn.formats.imports.sources import Source

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_MAX_CELL_CHARS = 8 * MAX_TEXT_CHARS
_MAX_ROW_CHARS = 2 * _MAX_CELL_CHARS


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
                yield _row(origin, header.columns, cells)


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


def _row(origin: str, columns: list[str], cells: list[str]) -> Row | Skipped:
    if any(cells[len(columns) :]):
        return Skipped(origin, "it has more cells than the header; put its text in quotes")
    if cells[: len(columns)] == columns:
        return Skipped(origin, "it repeats the header")
    fields = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
    return Row(origin, fields, from_table=True)
