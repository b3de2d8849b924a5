"""Which file each imported note came from, and how an erased one is known again."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wellworn.records import StoredMessage
from wellworn.store import records, tombstones
from wellworn.store.transaction import Transaction

_SENTENCE_BREAK = re.compile(r"\s*\n\s*|(?<=[.!?])\s+|(?<=。)")
#: A shorter piece could be guessed from its hash, or recur by chance.
_PIECE_CHARS = 40


class Origin(NamedTuple):
    record: str
    path: tuple[str, ...]
    """A hash for each folder above the file, outermost first, then one for the file."""
    depth: int
    """How many parts of the path the import named. It found the rest by itself."""
    is_retired: bool = False
    """By an import, which may therefore restore it."""


def every(tx: Transaction) -> list[Origin]:
    rows = tx.rows(
        "SELECT record, file, folders, depth, is_retired FROM origins WHERE scope = :scope"
    )
    return [
        Origin(id_, (*folders.split(), file), depth, bool(is_retired))
        for id_, file, folders, depth, is_retired in rows
    ]


def put(tx: Transaction, origins: Iterable[Origin]) -> None:
    """Passes over a record that has been erased meanwhile."""
    tx.many(
        """
        INSERT INTO origins (scope, record, file, folders, depth, is_retired)
        SELECT scope, id, :file, :folders, :depth, :is_retired FROM records
        WHERE scope = :scope AND id = :id
        ON CONFLICT (scope, record, file)
        DO UPDATE SET depth = excluded.depth, is_retired = excluded.is_retired
        """,
        (
            {
                "id": origin.record,
                "file": origin.path[-1],
                "folders": " ".join(origin.path[:-1]),
                "depth": origin.depth,
                "is_retired": int(origin.is_retired),
            }
            for origin in origins
        ),
    )


def delete(tx: Transaction, origins: Iterable[Origin]) -> None:
    tx.many(
        "DELETE FROM origins WHERE scope = :scope AND record = :id AND file = :file",
        ({"id": origin.record, "file": origin.path[-1]} for origin in origins),
    )


# An erased note stays out when its file is renamed or edited.


def traces(tx: Transaction, ids: Collection[str]) -> Iterator[bytes]:
    """What to leave tombstones for, if these records are notes that are being erased."""
    wanted = set(ids)
    found = [origin for origin in every(tx) if origin.record in wanted]
    notes = records.by_id(tx, {origin.record for origin in found})
    for origin in found:
        note = notes[origin.record]
        if isinstance(note, StoredMessage) and note.role == "document":
            *folders, file = origin.path
            # Its whole text is known anywhere in the folder that was imported.
            yield _trace(folders[: origin.depth or None][-1], note.text)
            long = [piece for piece in _pieces(note.text) if len(piece) >= _PIECE_CHARS]
            yield from (_trace(file, piece) for piece in ["", *(long or [note.text])])


def was_erased(tx: Transaction, path: tuple[str, ...], text: str) -> bool:
    """Whether this text was erased under another name, or a piece of it from this very file."""
    *folders, file = path
    if tombstones.is_any_erased(tx, (_trace(folder, text) for folder in folders)):
        return True
    return tombstones.is_any_erased(tx, [_trace(file, "")]) and tombstones.is_any_erased(
        tx, (_trace(file, piece) for piece in _pieces(text))
    )


def _pieces(text: str) -> Iterator[str]:
    """Each sentence or line, and then it with those after it, until the piece is long enough."""
    sentences = [sentence for sentence in _SENTENCE_BREAK.split(text.strip()) if sentence]
    for start in range(len(sentences)):
        piece = ""
        for sentence in sentences[start : start + _PIECE_CHARS]:
            yield (piece := f"{piece} {sentence}".lstrip())
            if len(piece) >= _PIECE_CHARS:
                break


def _trace(place: str, text: str) -> bytes:
    return f"note\0{place}\0{''.join(text.split())}".encode(errors="replace")
