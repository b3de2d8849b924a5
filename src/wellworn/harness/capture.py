"""Stores what a transcript has gained since it was last read."""

from pathlib import Path

from wellworn.api.internal import Capture
from wellworn.errors import InvalidInput, NotFound
from wellworn.harness.session import Captured, Session, digest
from wellworn.memory import Memory, send
from wellworn.records import Episode


def capture(memory: Memory, session: Session, transcript: Path) -> None:
    # The suffix keeps out the store's own files: to close one would drop SQLite's locks.
    if not transcript.is_file() or transcript.resolve().suffix != ".jsonl":
        raise InvalidInput(f"There is no transcript at {transcript}.")
    start = session.captured.offset if session.captured.offset < transcript.stat().st_size else 0
    with transcript.open("rb") as file:
        file.seek(start)
        lines = file.readlines()
    stored = send(memory, Capture([line.decode("utf-8-sig", "replace") for line in lines]))
    for id_ in stored.receipt.ids:
        _return_outcome(memory, session, id_)
    session.save(Captured(start + sum(map(len, lines[: stored.last_task]))))


def _return_outcome(memory: Memory, session: Session, record_id: str) -> None:
    """Tells the records that were injected for a prompt how its work ended."""
    try:
        episode = memory.get(record_id)
        context = session.shown.contexts.get(digest(episode.text))
        if context and isinstance(episode, Episode) and episode.outcome is not None:
            memory.feedback(context, episode.outcome)
    except NotFound:  # The context has expired, or the record has just been erased.
        return
