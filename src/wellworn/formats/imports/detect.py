"""Chooses the reader for a file by its content."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeAlias

from wellworn.errors import InvalidInput
from wellworn.formats.imports import (
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    documents,
    mem0,
    messages,
    runs,
)
from wellworn.formats.imports.fields import Fields
from wellworn.formats.imports.items import Item, Row, Skipped
from wellworn.formats.imports.json_rows import json_rows, looks_like_json
from wellworn.formats.imports.sources import Source
from wellworn.formats.imports.table_rows import Header, find_header, table_rows
from wellworn.formats.imports.timestamps import Timestamps

Rows: TypeAlias = Callable[[], Iterator[Row | Skipped]]


class Reader(Protocol):
    def recognises(self, fields: Mapping[str, Any]) -> bool: ...

    def read(self, rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]: ...


# The more particular formats come first.
_READERS: dict[str, Reader] = {
    "chatgpt": chatgpt,
    "claude-ai": claude_ai,
    "codex": codex,
    "claude-code": claude_code,
    "mem0": mem0,
    "runs": runs,
    "messages": messages,
}
_DOCUMENT_FORMATS = ("text", "markdown")
_CONTAINERS = ("json", "jsonl", "csv")
FORMATS = (*_READERS, *_DOCUMENT_FORMATS, *_CONTAINERS)

_COLUMNS = messages.COLUMNS | runs.COLUMNS | mem0.COLUMNS
_DOCUMENT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".org")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_ROWS_TO_JUDGE = 50


def checked_format(name: str | None) -> str | None:
    plain = None if name is None else str(name).lower().replace("_", "-").replace(".", "-")
    if plain is not None and plain not in FORMATS:
        raise InvalidInput(f"{name!r:.40} is not a format. Use one of: {', '.join(FORMATS)}.")
    return plain


def read_source(source: Source, format: str | None) -> Iterator[Item]:
    """Raises `InvalidInput` for a file that cannot be read as a whole."""
    head = source.head()
    if not head.strip():
        raise InvalidInput("it is empty")
    rows = None if format in _DOCUMENT_FORMATS else _rows_of(source, head, format)
    reader = rows and (_READERS.get(format or "") or _reader_of(rows))
    if rows and reader:
        return reader.read(rows(), Timestamps(partial(_every_time, rows)))
    if rows and (format or source.suffix not in _DOCUMENT_SUFFIXES):
        raise InvalidInput(_why_unknown(rows))
    if not (source.is_named or source.suffix in _DOCUMENT_SUFFIXES):
        raise InvalidInput("it is not a transcript, an export, plain text or Markdown")
    return documents.read(source)


def _rows_of(source: Source, head: str, format: str | None) -> Rows | None:
    is_markdown = format is None and source.suffix in (".md", ".markdown", ".mdx")
    if is_markdown and not head.lstrip().startswith(("{", "[")):
        return None
    if format in ("json", "jsonl") or looks_like_json(head) or source.suffix in _JSON_SUFFIXES:
        return partial(json_rows, source)
    header = find_header(head, _COLUMNS)
    must_be_table = format is not None or source.suffix in _TABLE_SUFFIXES
    if header and (must_be_table or _is_plainly_a_header(header)):
        return partial(table_rows, source, header)
    if must_be_table:
        raise InvalidInput(
            f"no header names a text or task column (it starts {head.strip()[:60]!r}); "
            "add one, or import it with format='text'"
        )
    return None


def _is_plainly_a_header(header: Header) -> bool:
    return header.line == 1 and header.known >= max(2, len(header.columns) / 2)


def _reader_of(rows: Rows) -> Reader | None:
    sample = (row.fields for row in islice(rows(), _ROWS_TO_JUDGE) if isinstance(row, Row))
    votes = Counter(filter(None, map(_format_of, sample)))
    return _READERS[votes.most_common(1)[0][0]] if votes else None


def _format_of(fields: Mapping[str, Any]) -> str | None:
    return next((name for name, reader in _READERS.items() if reader.recognises(fields)), None)


def _why_unknown(rows: Rows) -> str:
    first = next(rows(), None)
    if first is None:
        return "it has no rows"
    if isinstance(first, Skipped):
        return f"at line {first.origin.rpartition(':')[2]} {first.reason}"
    return (
        f"its rows have no text or task field, only {', '.join(first.fields):.200}; "
        "rename one to text or task"
    )


def _every_time(rows: Rows) -> Iterator[object]:
    for row in rows():
        if isinstance(row, Row):
            yield messages.time_of(Fields(row), "started_at", "start_time")
