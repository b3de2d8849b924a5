"""Notes and documents. A file is one record, unless it is a typed-out conversation."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from wellworn.base.checks import MAX_TEXT_CHARS
from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.formats.imports import messages
from wellworn.formats.imports.converters import Converter, is_garbled
from wellworn.formats.imports.items import (
    AmbiguousDates,
    Caution,
    Found,
    Item,
    Row,
    Timestamps,
    field_name,
    fingerprint,
)
from wellworn.formats.imports.sources import Source
from wellworn.records import Message
from wellworn.text.dates import find_dates

ROLE = "document"
"""Anyone may have written it, so its "I" states no fact about the user."""
KEY_PREFIX = "file:"
EMPTY = "it is empty"
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
MAX_DOCUMENT_CHARS = 50 * MAX_TEXT_CHARS
_PART_CHARS = MAX_TEXT_CHARS // 5

# "Ana: hello", perhaps after a time in brackets or before a dash, or with the name in bold.
_TURN = re.compile(
    r"^(?:\[?(?P<at>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[-+\d:.,TZ \u202f]{0,24}?"
    r"(?:[APap][Mm])?)(?:\]| -) )?"
    r"(?:\*\*)?(?P<speaker>[^\W\d][\w.'-]{0,24}(?: [\w.'-]{1,24}){0,2})(?:\*\*)?:(?:\*\*)?[ \n]",
    re.MULTILINE,
)
# Labels that recur in a FAQ, a form or a list of entries. They are nobody's name.
_FIELD_LABELS = {
    *("q", "question", "answer", "name", "title", "subject", "date", "time", "when", "where"),
    *("description", "summary", "status", "owner", "due", "priority", "type", "url", "link"),
    *("email", "phone", "address", "price", "tags", "problem", "cause", "solution", "fix"),
    *("pros", "cons", "example", "input", "output", "term", "definition", "ingredients"),
}

# The fields that date a note, best first, as `field_name` spells them.
_DATE_FIELDS = (
    *("date", "created", "created_at", "timestamp", "date_created", "creation_date"),
    *("created_time", "created_on", "datetime", "published_at", "pub_date", "published"),
    *("updated", "updated_at", "modified", "date_modified", "last_modified"),
)
# A field above the text, as Notion, Logseq, Org and people write it: "**Date:** 3 May 2026".
_FIELD_LINE = re.compile(r"(?:#\+|[-*] |:)?\**(\w[\w -]{0,30}?)\**(?:::?| =)\**\s+(.{1,100})")
_HEADER_LINE = re.compile(r"#.*|[-+=*_\s]*")
_STYLE_FIELDS = ("cssclass", "cssclasses", "layout")

_DATA_URI = re.compile(
    r"""data:[\w.+/-]{0,80}(?:;[\w=.-]{1,40}){0,3};base64,\s{0,9}+[\w+/=%-]{16,}+
        (?>(?:\s{1,40}+[A-Za-z0-9+/=]{40,}+)*)  # Wrapped lines, and the short last one.
        (?:\s{1,40}+[A-Za-z0-9+/=]++(?=\s{0,9}[)"'>]))?
    | data:image/svg\+xml[^,\s]{0,30},%[^\s)"]{16,}+""",
    re.VERBOSE | re.IGNORECASE,
)
# Obsidian's Excalidraw keeps a drawing in the note, after its words.
_DRAWING = re.compile(r"^```compressed-json\n[\w+/=\s]*+```$", re.MULTILINE)
_GAP = "\U0010fffe"  # Stands in for a removed data URI. It is a noncharacter, so no text has it.
_IMAGE = re.compile(
    rf"""!?\[([^\[\]]{{0,999}})\]\(\s*+<?{_GAP}>?(?:\s*+["'].{{0,999}}?["'])?\s*+\)"""
)
_IMAGE_TAG = re.compile(rf"<\w++[^<>{_GAP}]{{0,999}}+{_GAP}[^<>]{{0,999}}+>")
_ALT = re.compile(r"""\balt=(["'])(.*?)\1""")
_DEFINITION = re.compile(rf"^ {{0,3}}\[([^\[\]]{{1,999}})\]:\s*+<?{_GAP}.*\n?", re.MULTILINE)
_REFERENCE = re.compile(r"!\[([^\[\]]{0,999})\](?:\[([^\[\]]{0,999})\])?(?!\()")


def read(source: Source) -> Iterator[Item]:
    content = _content(source)
    if is_garbled(content[:65_536]):
        raise InvalidInput("it is not text, or its encoding cannot be told; save it as UTF-8")
    text = _without_embedded_files(content)
    document = markdown.parse(text)
    turns = _turns(document.body)
    fields = sum(field_name(turn["speaker"]) in _FIELD_LABELS for turn in turns)
    if fields < len(turns) / 2:
        return _conversation(source, document, turns)
    as_saved = document.body if text == content else markdown.parse(content).body
    items = _document(source, document.body, document.flat_fields, as_saved)
    return (
        _replacing(_said_in_first_release(source, document.body, turns), items) if turns else items
    )


def _replacing(misread: Iterable[Item], items: Iterable[Item]) -> Iterator[Item]:
    """The first release took a form's labels for speakers. Its first part replaces those turns."""
    turns = tuple(turn for turn in misread if isinstance(turn, Found))
    for item in items:
        if turns and isinstance(item, Found):
            item, turns = replace(item, formerly=turns), ()
        yield item


def read_empty(source: Source) -> Iterator[Item]:
    """In a notes app, a note's name is its title, and may be all that it says."""
    stem = source.path.stem
    is_failed_export = source.is_named and " " not in stem
    if source.suffix not in MARKDOWN_SUFFIXES or not _is_telling(stem) or is_failed_export:
        raise InvalidInput(EMPTY)
    return _document(source, "", {}, "")


def read_converted(source: Source, convert: Converter) -> Iterator[Item]:
    """Converts only once it is iterated, so a client that packs an upload needs no converter."""
    converted = convert(source)
    text = _checked(_without_embedded_files(converted.text))
    fields = {"title": converted.title, "created": converted.date}
    as_saved = ""
    if converted.is_from_text:
        as_saved = markdown.parse(_content(source)).body
    yield from _document(source, text, {name: v for name, v in fields.items() if v}, as_saved)
    if converted.caution:
        yield Caution(source.name, converted.caution)


def _key(source: Source) -> str:
    """The path is the key, so an edited file becomes a new version. The hash keeps it private."""
    return f"{KEY_PREFIX}{source.path.name}:{fingerprint(source.place)}"


def _content(source: Source) -> str:
    with source.text() as file:
        return _checked(file.read(MAX_DOCUMENT_CHARS + 1))


def _checked(content: str) -> str:
    if len(content) > MAX_DOCUMENT_CHARS:
        raise InvalidInput(f"it has over {MAX_DOCUMENT_CHARS:,} characters; split it")
    return content


def _without_embedded_files(text: str) -> str:
    """An image that is pasted into a note leaves only its description."""
    text, count = _DATA_URI.subn(_GAP, _DRAWING.sub("", text))
    if not count:
        return text
    labels = {label.casefold() for label in _DEFINITION.findall(text)}
    text = _REFERENCE.sub(
        lambda use: use[1] if (use[2] or use[1]).casefold() in labels else use[0],
        _DEFINITION.sub("", text),
    )
    text = _IMAGE_TAG.sub(lambda tag: alt[2] if (alt := _ALT.search(tag[0])) else "", text)
    return _IMAGE.sub(r"\1", text).replace(_GAP, "")


def _document(source: Source, body: str, fields: dict[str, str], as_saved: str) -> Iterator[Item]:
    at, cautions = _date(source, body, fields)
    yield from cautions
    key = _key(source)
    metadata = {**fields, "file": source.path.name}
    released = _parts(as_saved)
    for number, part in enumerate(_parts(_text(source, body, fields)), start=1):
        message = Message(part, role=ROLE, at=at, metadata=metadata)
        made_up = {"key": key if number == 1 else f"{key}:{number}"}
        found = Found(source.name, message, fields, made_up, part_of=key)
        if (before := next(released, part)) not in (part, ""):  # What the first release stored.
            found = replace(
                found, formerly=(replace(found, content=replace(message, text=before)),)
            )
        yield found


def _text(source: Source, body: str, fields: dict[str, str]) -> str:
    """The title, the body, then the other properties, so that all are searched and served."""
    title, properties = "", []
    for name, value in fields.items():
        if field_name(name) == "title":
            title = value
        elif value not in ("", "[]") and field_name(name) not in (*_STYLE_FIELDS, *_DATE_FIELDS):
            listed = value[2:].replace(" - ", ", ") if value.startswith("- ") else value
            listed = re.sub(r"^\[([^\[\]]*)\]$", r"\1", listed)
            properties.append(f"{name}: {listed}")
    stem = source.path.stem
    opening = {markdown.one_line(line).lstrip("# ").casefold() for line in body[:500].splitlines()}
    if not (title or body) and (properties or _is_telling(stem)):
        title = stem
    if body and (title == stem or title.casefold() in opening):
        title = ""
    return "\n\n".join(filter(None, (title and f"# {title}", body, ";\n".join(properties))))


def _is_telling(stem: str) -> bool:
    """Not the name that an app gives to a new note or to a day's."""
    return any(map(str.isalpha, stem)) and not stem.casefold().startswith("untitled")


def _date(source: Source, body: str, fields: dict[str, str]) -> tuple[str | None, list[Caution]]:
    """From a field, else the file's name. It warns if a field holds a date that is not clear."""
    header = {}
    for number, line in enumerate(body[:2000].splitlines()):
        if field := _FIELD_LINE.fullmatch(line.strip()):
            header[field_name(field[1])] = field[2].strip("\"'")
        elif number and not _HEADER_LINE.fullmatch(line):  # The first line may be a title.
            break
    header |= {field_name(name): value for name, value in fields.items()}
    in_name = _written_date(source.path.stem)
    unclear = []
    for name in _DATE_FIELDS:
        if name == "updated" and in_name:  # A date in the file's name beats these last fields.
            break
        if any(map(str.isdigit, value := header.get(name, ""))):
            if at := _time(value, source.date_order):
                return at, []
            unclear.append(f"its date, {value!r:.40}, is not clear; write it as 2026-03-09")
    return in_name, [] if in_name else [Caution(source.name, reason) for reason in unclear[:1]]


def _time(value: str, order: str | None) -> str | None:
    if re.fullmatch(r"(?:19|20)\d{10}(?:\d\d)?", value):  # A Zettelkasten id, not a Unix time.
        value = f"{value[:8]}T{value[8:]}"
    try:
        return Timestamps(tuple, order).read(value, "")
    except AmbiguousDates:
        return None
    except InvalidInput:
        return _written_date(value)


def _written_date(text: str) -> str | None:
    mentions = find_dates(text.replace("_", " "), datetime.min.replace(year=2000, tzinfo=UTC))
    return next((str(m.first) for m in mentions if not m.relative and m.first == m.last), None)


def _parts(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _PART_CHARS:
        limit = start + _PART_CHARS
        breaks = (text.rfind(mark, limit - _PART_CHARS // 2, limit) for mark in ("\n\n", "\n", " "))
        stop = next((position for position in breaks if position > 0), limit)
        yield text[start:stop]
        start = stop
    yield text[start:]


def _turns(text: str) -> list[re.Match[str]]:
    """Where each turn starts, if the text opens with one and its speakers take turns."""
    starts = list(_TURN.finditer(text))
    counts = Counter(start["speaker"] for start in starts)
    # A label that never comes back, such as "Note:", is part of someone's turn.
    turns = [start for start in starts if start["at"] or counts[start["speaker"]] > 1]
    speakers = {turn["speaker"] for turn in turns}
    is_conversation = len(speakers) > 1 and len(turns) >= 0.8 * len(starts)
    return turns if is_conversation and not text[: turns[0].start()].count("\n") > 2 else []


def _conversation(
    source: Source, document: markdown.Document, turns: list[re.Match[str]]
) -> Iterator[Item]:
    text, fields = document.body, document.flat_fields
    day, cautions = _date(source, text[: turns[0].start()], fields)
    yield from cautions
    if any(value and field_name(name) not in _DATE_FIELDS for name, value in fields.items()):
        yield from _document(source, "", fields, "")
    # In Markdown it is a note, such as a meeting's. A log's turns stay when the log is rotated.
    is_note = source.suffix in MARKDOWN_SUFFIXES
    part_of = _key(source) if is_note else None
    released = _said_in_first_release(source, text, turns)
    for item, twin in zip(_said(source, text, turns, day), released, strict=True):
        if isinstance(item, Found) and isinstance(twin, Found):
            item = replace(item, part_of=part_of, twins=() if twin == item else (twin,))
        yield item


def _said_in_first_release(source: Source, text: str, turns: list[re.Match[str]]) -> Iterator[Item]:
    """It took the day from the file's name alone."""
    return _said(source, text, turns, _written_date(source.path.stem))


def _said(source: Source, text: str, turns: list[re.Match[str]], day: str | None) -> Iterator[Item]:
    rows = []
    if heading := text[: turns[0].start()].strip():
        rows.append(Row(f"{source.name}#0", {"text": heading, "at": day}))
    stops = [following.start() for _, following in pairwise(turns)] + [len(text)]
    for number, (turn, stop) in enumerate(zip(turns, stops, strict=True), start=1):
        said = text[turn.end() : stop].strip()
        fields: dict[str, Any] = {"text": said, "speaker": turn["speaker"], "at": turn["at"] or day}
        rows.append(Row(f"{source.name}#{number}", fields))
    return messages.read(
        rows, Timestamps(lambda: (turn["at"] for turn in turns), source.date_order)
    )
