"""Stores what a transcript has gained since it was last read."""

import json
from collections.abc import Iterator
from pathlib import Path

from wellworn.errors import InvalidInput, NotFound
from wellworn.formats.imports import claude_code
from wellworn.formats.imports.items import Found, Item, Row, Skipped
from wellworn.formats.imports.timestamps import Timestamps
from wellworn.intake.importer import Importer
from wellworn.intake.tasks import judged
from wellworn.integrations.claude_code.session import Captured, Session, digest
from wellworn.learn.replies import carries_on
from wellworn.memory import Memory, scope_of
from wellworn.records import Episode, Message


def capture(memory: Memory, session: Session, transcript: Path) -> None:
    scope = scope_of(memory)
    if not transcript.is_file() or scope.engine.store.owns(transcript):
        raise InvalidInput(f"There is no transcript at {transcript}.")
    start = session.captured.offset if session.captured.offset < transcript.stat().st_size else 0
    items = list(judged(claude_code.read(_rows(transcript, start), Timestamps(lambda: ()))))
    importer = Importer(scope)
    importer.take(items)
    for id_ in importer.finish().ids:
        _return_outcome(memory, session, id_)
    session.save(Captured(max(_task_offsets(items), default=start)))


def _rows(transcript: Path, offset: int) -> Iterator[Row | Skipped]:
    """Each row's origin is its offset. A line that is still being written is read next time."""
    with transcript.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                fields = None
            yield Row(str(offset), fields) if isinstance(fields, dict) else Skipped(str(offset), "")
            offset += len(line)


def _task_offsets(items: list[Item]) -> Iterator[int]:
    for item in items:
        content = item.content if isinstance(item, Found) else None
        if isinstance(content, Message) and content.role == "user" and not carries_on(content.text):
            yield int(item.origin)


def _return_outcome(memory: Memory, session: Session, record_id: str) -> None:
    """Tells the records that were injected for a prompt how its work ended."""
    try:
        episode = memory.get(record_id)
        context = session.shown.contexts.get(digest(episode.text))
        if context and isinstance(episode, Episode) and episode.outcome is not None:
            memory.feedback(context, episode.outcome)
    except NotFound:  # The context has expired, or the record has just been erased.
        return
