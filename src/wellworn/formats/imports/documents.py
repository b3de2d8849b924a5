"""Plain text and Markdown. A file is one record, unless it is a typed-out conversation."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from wellworn.base.checks import MAX_TEXT_CHARS
from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.formats.imports import messages
from wellworn.formats.imports.items import Found, Item, Row, Timestamps
from wellworn.formats.imports.sources import Source
from wellworn.formats.imports.transcript import fingerprint
from wellworn.records import Message
from wellworn.text.dates import find_dates

ROLE = "document"
"""Anyone may have written it, so its "I" states no fact about the user."""
MAX_DOCUMENT_CHARS = 50 * MAX_TEXT_CHARS
_PART_CHARS = MAX_TEXT_CHARS // 5

# "Ana: hello", perhaps after a time in brackets or before a dash, or with the name in bold.
_TURN = re.compile(
    r"^(?:\[?(?P<at>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[-+\d:.,TZ \u202f]{0,24}?"
    r"(?:[APap][Mm])?)(?:\]| -) )?"
    r"(?:\*\*)?(?P<speaker>[^\W\d][\w.'-]{0,24}(?: [\w.'-]{1,24}){0,2})(?:\*\*)?:(?:\*\*)?[ \n]",
    re.MULTILINE,
)


def read(source: Source) -> Iterator[Item]:
    with source.text() as file:
        content = file.read(MAX_DOCUMENT_CHARS + 1)
    if len(content) > MAX_DOCUMENT_CHARS:
        raise InvalidInput(f"it has over {MAX_DOCUMENT_CHARS:,} characters; split it")
    document = markdown.parse(content)
    turns = _turns(document.body)
    return _conversation(source, document.body, turns) if turns else _document(source, document)


def _document(source: Source, document: markdown.Document) -> Iterator[Item]:
    fields = document.flat_fields
    at = _written_date(fields.get("date") or fields.get("created") or source.path.stem)
    # The path is the key, so an edited file becomes a new version. The hash keeps it private.
    key = f"file:{source.path.name}:{fingerprint(source.place)}"
    metadata = {**fields, "file": source.path.name}
    for number, part in enumerate(_parts(document.body), start=1):
        message = Message(part, role=ROLE, at=at, metadata=metadata)
        made_up = {"key": key if number == 1 else f"{key}:{number}"}
        yield Found(source.name, message, fields, made_up, part_of=key)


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


def _conversation(source: Source, text: str, turns: list[re.Match[str]]) -> Iterator[Item]:
    day = _written_date(source.path.stem)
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
