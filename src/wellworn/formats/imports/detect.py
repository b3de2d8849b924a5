"""Chooses the reader for a file by its content."""

import json
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import msgspec

from wellworn.errors import InvalidInput
from wellworn.formats.imports import (
    aider,
    chatgpt,
    claude_ai,
    converters,
    documents,
    letta,
    mcp_memory,
    mem0,
    messages,
    otel,
    runs,
    slack,
    telegram,
    whatsapp,
)
from wellworn.formats.imports.claude_code import ClaudeCode
from wellworn.formats.imports.codex import Codex
from wellworn.formats.imports.gemini import Gemini
from wellworn.formats.imports.items import (
    AmbiguousDates,
    Caution,
    Fields,
    Item,
    Row,
    Skipped,
    Timestamps,
)
from wellworn.formats.imports.opencode import Opencode
from wellworn.formats.imports.other_agents import Copilot, Cursor, OpenClaw
from wellworn.formats.imports.rows import (
    Header,
    find_header,
    json_rows,
    looks_like_json,
    table_rows,
)
from wellworn.formats.imports.sources import (
    MAX_FILES,
    Allowance,
    Folder,
    Source,
    explained,
    find_sources,
)
from wellworn.formats.imports.transcript import State, Transcript

Rows: TypeAlias = Callable[[], Iterator[Row | Skipped]]


class Reader(Protocol):
    def recognises(self, fields: Mapping[str, Any]) -> bool: ...

    def read(self, rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]: ...


class ChatApp(Protocol):
    """A reader that needs a whole file, and its name."""

    def recognises(self, source: Source, head: str) -> bool: ...

    def read(self, source: Source) -> Iterator[Item]: ...


# The more particular formats come first.
TRANSCRIPTS: dict[str, type[Transcript]] = {
    reader.agent: reader
    for reader in (Codex, Gemini, Opencode, Copilot, OpenClaw, Cursor, ClaudeCode)
}
_READERS: dict[str, Reader] = {
    "chatgpt": chatgpt,
    "claude-ai": claude_ai,
    **TRANSCRIPTS,
    "letta": letta,
    "mcp-memory": mcp_memory,
    "otel": otel,
    "mem0": mem0,
    "runs": runs,
    "messages": messages,
}
_CHAT_APPS: dict[str, ChatApp] = {"telegram": telegram, "slack": slack, "whatsapp": whatsapp}
_DOCUMENT_FORMATS = ("text", "markdown")
_CONTAINERS = ("json", "jsonl", "csv")
FORMATS = (*_READERS, *_CHAT_APPS, "aider", *_DOCUMENT_FORMATS, *_CONTAINERS)

_COLUMNS = messages.COLUMNS | runs.COLUMNS | mem0.COLUMNS
_DOCUMENT_SUFFIXES = (*documents.MARKDOWN_SUFFIXES, ".txt", ".text", ".rst", ".org")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".af")
_TABLE_SUFFIXES = (".csv", ".tsv")
_ROWS_TO_JUDGE = 50
_AS_OTLP = "export the traces as OTLP JSON, as the collector's file exporter does"
# Formats without a reader, by their fields. Renaming a field would not help.
_OTHER_JSON = {
    ("nbformat",): "it is a Jupyter notebook; export it as Markdown or HTML",
    ("traceID", "spans"): f"it is in Jaeger's format; {_AS_OTLP}",
    ("traceId", "id"): f"it is in Zipkin's format; {_AS_OTLP}",
}


def checked_format(name: str | None) -> str | None:
    plain = None if name is None else str(name).lower().replace("_", "-").replace(".", "-")
    if plain is not None and plain not in FORMATS:
        raise InvalidInput(f"{name!r:.40} is not a format. Use one of: {', '.join(FORMATS)}.")
    return plain


def read_source(source: Source, format: str | None) -> Iterator[Item]:
    """Raises `InvalidInput` for a file that cannot be read as a whole."""
    if convert := converters.for_binary(source):
        return documents.read_converted(source, convert)
    head = source.head()
    if not head.strip():
        return documents.read_empty(source)
    if format == "aider" or (format is None and aider.recognises(head)):
        return aider.read(source)
    for name, app in _CHAT_APPS.items():
        if format == name or (format in (None, "json") and app.recognises(source, head)):
            return app.read(source)
    is_markdown = source.suffix in documents.MARKDOWN_SUFFIXES
    if not (format or is_markdown) and (convert := converters.for_markup(source, head)):
        return documents.read_converted(source, convert)
    rows = None if format in _DOCUMENT_FORMATS else _rows_of(source, head, format)
    reader = rows and (_READERS.get(format or "") or _reader_of(rows))
    if rows and reader:
        return reader.read(rows(), Timestamps(partial(_every_time, rows), source.date_order))
    if rows and (format or source.suffix not in _DOCUMENT_SUFFIXES):
        raise InvalidInput(_why_unknown(rows, source.is_named))
    if not (source.is_named or source.suffix in _DOCUMENT_SUFFIXES):
        raise InvalidInput("it is not a transcript, an export, a note or a document")
    if format is None and (reason := converters.why_raw(source, head)):
        return chain(documents.read(source), [Caution(source.name, reason)])
    return documents.read(source)


def _rows_of(source: Source, head: str, format: str | None) -> Rows | None:
    is_markdown = format is None and source.suffix in documents.MARKDOWN_SUFFIXES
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
    return _READERS.get(_format_of(rows()) or "")


def transcript_reader(rows: Iterable[Row | Skipped], state: State) -> Transcript | None:
    """For a part of a coding agent's transcript. `state` is empty if the part is its start."""
    state.format = state.format or _format_of(rows) or ""
    reader = TRANSCRIPTS.get(state.format)
    return reader(Timestamps(), state) if reader else None


def _format_of(rows: Iterable[Row | Skipped]) -> str | None:
    sample = (row.fields for row in islice(rows, _ROWS_TO_JUDGE) if isinstance(row, Row))
    votes = Counter(filter(None, map(_format_of_row, sample)))
    if "gemini" in votes:  # Its prompts, and notices, look like any chat's messages.
        votes["gemini"] += votes.pop("messages", 0)
    return votes.most_common(1)[0][0] if votes else None


def _format_of_row(fields: Mapping[str, Any]) -> str | None:
    return next((name for name, reader in _READERS.items() if reader.recognises(fields)), None)


def _why_unknown(rows: Rows, is_named: bool) -> str:
    first = next(rows(), None)
    if first is None:
        return "it has no rows"
    if isinstance(first, Skipped):
        return f"at line {first.origin.rpartition(':')[2]} {first.reason}"
    if not is_named:  # Exports hold many such files, and nobody would rename their fields.
        return "its rows have no text or task field"
    for names, advice in _OTHER_JSON.items():
        if first.fields.keys() >= {*names}:
            return advice
    return (
        f"its rows have no text or task field, only {', '.join(first.fields):.200}; "
        "rename one to text or task"
    )


def _every_time(rows: Rows) -> Iterator[object]:
    for row in rows():
        if isinstance(row, Row):
            yield messages.time_of(Fields(row), "started_at", "start_time")


# The files of an import as one zip archive, for a store on another machine.
#
# Each file keeps its name and place, so it is reported and recognised as if it were read directly.

_INDEX = "index.json"
_FOLDER = "folder.json"
_MAX_INDEX_BYTES = 64 * 2**20


class _Listed(msgspec.Struct):
    """A file. Unless it was skipped, its bytes are the member named by its position."""

    name: str
    place: bytes = b""
    is_named: bool = False
    skipped: str | None = None
    about: Mapping[str, Any] = {}


def pack(path: Path, format: str | None, target: IO[bytes]) -> None:
    """A file that cannot be imported is listed with the reason, and its bytes stay behind."""
    index: list[_Listed] = []
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for source in slack.with_names(find_sources(path, avoid=())):
            if isinstance(source, Skipped):
                index.append(_Listed(source.origin, skipped=source.reason))
                continue
            try:
                read_source(source, format)
                member = archive.open(str(len(index)), "w", force_zip64=True)
                with member, explained(), source.opener() as content:
                    shutil.copyfileobj(content, member)
            except (InvalidInput, AmbiguousDates) as error:
                index.append(_Listed(source.name, skipped=str(error).rstrip(".")))
            else:
                place = source.place.encode(errors="surrogatepass")
                index.append(_Listed(source.name, place, source.is_named, about=source.about))
        archive.writestr(_INDEX, msgspec.json.encode(index))
        if folder := Folder.at(path):
            # Unlike msgspec, json carries a name that is not valid text.
            archive.writestr(_FOLDER, json.dumps([folder.place, folder.prefixes()]))


def folder_in(parcel: IO[bytes]) -> Folder | None:
    """The folder that was packed, if it was one."""
    try:
        with explained(), zipfile.ZipFile(parcel) as archive:
            if _FOLDER not in archive.namelist():
                return None
            with archive.open(_FOLDER) as file:
                listed = json.loads(file.read(_MAX_INDEX_BYTES))
        place, prefixes = msgspec.convert(listed, tuple[str, list[str]])
    except (ValueError, RuntimeError) as error:
        raise InvalidInput(f"This upload is not what `Memory.ingest` sends: {error}.") from None
    return Folder(place, lambda: prefixes)


def unpack(parcel: IO[bytes]) -> Iterator[Source | Skipped]:
    """No name in it is used as a path."""
    try:
        with explained():
            archive = zipfile.ZipFile(parcel)
            with archive.open(_INDEX) as listing:
                index = msgspec.json.decode(listing.read(_MAX_INDEX_BYTES), type=list[_Listed])
        allowance = Allowance()
        found: list[Source | Skipped] = []
        for number, file in enumerate(index):
            if file.skipped is not None:
                found.append(Skipped(file.name, file.skipped))
                continue
            opener = partial(archive.open, archive.getinfo(str(number)))
            place = file.place.decode(errors="surrogatepass")
            found.append(Source(file.name, place, opener, file.is_named, allowance, file.about))
    except (ValueError, KeyError, RuntimeError) as error:
        raise InvalidInput(f"This upload is not what `Memory.ingest` sends: {error}.") from None
    if len(found) > MAX_FILES:
        raise InvalidInput(f"This upload holds over {MAX_FILES:,} files. Import it in parts.")
    with archive:
        yield from found
