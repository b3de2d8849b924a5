"""Says what an erasure took, what it rebuilt and what it left."""

import hashlib
from collections import Counter
from collections.abc import Collection

from wellworn.api.results import Erasure
from wellworn.api.writes import Erase
from wellworn.engine.writer import Writer
from wellworn.formats.markdown import FILE_NAME
from wellworn.learn.skills.approval import version_in_service
from wellworn.learn.skills.serving import all_skills
from wellworn.records import Note, Record, Skill
from wellworn.store import directory, records
from wellworn.store.transaction import Transaction
from wellworn.write.update import fingerprint

_KEPT = "kept, without what it owed to this"


class Account:
    """It is opened before anything is erased, and closed in the same transaction."""

    def __init__(self, w: Writer, request: Erase) -> None:
        self._w, self._request = w, request
        self._last_seq, self._synced = w.tx.last_seq, directory.marked(w.tx)
        skills = all_skills(w.tx)
        self._served = {skill.id for skill in skills if version_in_service(skill)}
        self._versions = {skill.id: _versions(w.tx, skill) for skill in skills}
        named = records.get(w.tx, request.id) if request.id else None
        self._named = named and fingerprint(named)
        self._sources: set[str] = set()
        self._files: list[str] = []

    def take(self, ids: set[str]) -> set[str]:
        """Notes records that are about to go. Returns them, with their sources if those go too."""
        tx, found = self._w.tx, ids
        while found := records.sources_of(tx, found) - self._sources:
            self._sources |= found
        going = ids | self._sources if self._request.sources else ids
        self._files += authored_files(tx, going)
        return going

    def close(self) -> Erasure:
        tx, removed = self._w.tx, self._w.removed
        touched = directory.with_seqs(tx, directory.ids_changed(tx, tx.revision - 1))
        changed = {
            record.id: fate
            for seq, record in sorted(touched.items())
            if seq <= self._last_seq and (fate := self._fate(record))
        }
        places = records.seqs(tx, self._sources)
        sources = tuple(sorted(places, key=places.__getitem__))
        whole = (self._named, sorted(removed.items()), changed, sources)
        return Erasure(
            counts=dict(Counter(kind for kind, _ in removed.values())),
            files=tuple(self._files),
            ids=tuple(sorted(removed)),
            changed=changed,
            sources=sources,
            synced=not self._synced.isdisjoint([*removed, *changed]),
            plan=hashlib.blake2b(repr(whole).encode(), digest_size=8).hexdigest(),
            dry_run=self._request.dry_run,
        )

    def _fate(self, record: Record) -> str | None:
        """Messages and episodes derive from nothing. Only their standing changes."""
        if record.kind in ("message", "episode"):
            return None
        if not isinstance(record, Skill):
            return _KEPT
        fate = _KEPT
        if version_in_service(record):
            fate = "still in service, without what it owed to this"
        elif record.id in self._served:
            until = "you approve it" if record.status == "pending" else "a sleep rebuilds it"
            fate = f"out of service until {until}, with its episodes recalled instead"
        gone = sorted(self._versions[record.id] - _versions(self._w.tx, record))
        return f"{fate} (versions erased: {', '.join(f'v{n}' for n in gone)})" if gone else fate


def _versions(tx: Transaction, skill: Skill) -> set[int]:
    return {version.version for version in records.history(tx, skill)}


def authored_files(tx: Transaction, ids: Collection[str]) -> tuple[str, ...]:
    """The paths of the files that a person wrote, from which these records were read."""
    doomed = set(ids)
    notes = (note for note in records.of_kind(tx, "note") if note.id in doomed)
    # Of the skills that came as an input, only those from a file have no key.
    skills = (s for s in all_skills(tx) if s.id in doomed and s.key is None)
    return (
        *(note.path for note in notes if isinstance(note, Note)),
        *(f"skills/{s.name}/{FILE_NAME}" for s in skills if records.digests(tx, [s.id])),
    )
