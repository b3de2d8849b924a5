"""Files that others wrote. They become notes and skills, and are never rewritten."""

from dataclasses import replace
from functools import cached_property

from wellworn.api.results import Notice
from wellworn.base.values import new_id
from wellworn.directory import layout, pages
from wellworn.directory.edits import AWAITS_APPROVAL, BOTH_KEPT, KEPT_IN_STORE, reword
from wellworn.directory.sidecar import AuthoredFile
from wellworn.directory.workspace import Workspace
from wellworn.engine.admission import input_digest
from wellworn.engine.writer import IDENTITY_BYTES, Writer
from wellworn.formats import markdown
from wellworn.formats.markdown import SkillFile
from wellworn.learn.skills import approval, written
from wellworn.records import Note, Record, Skill
from wellworn.store import records, tombstones
from wellworn.text.cleaning import clean_text

_BEHIND = "The store has a newer version. The file is yours, so it was left as it is."
_ERASED = "Its record was erased. The file is yours, so it was left: delete it to finish."


class AuthoredFiles:
    """Keeps the store in step with others' files, during one sync."""

    def __init__(self, space: Workspace) -> None:
        self._space, self._journal = space, space.journal

    @cached_property
    def _notes(self) -> dict[str, str]:
        """The id of each note that the store has, by path."""
        with self._space.scope.read() as tx:
            return {n.path: n.id for n in records.of_kind(tx, "note") if isinstance(n, Note)}

    def take(self, path: str, text: str) -> None:
        """Stores a new or changed file as a note or a skill, unless it was erased."""
        space, digest = self._space, pages.digest(text)
        known = space.authored.get(path)
        id_ = known.id if known else self._notes.get(path)
        with space.scope.read() as tx:
            held = records.get(tx, id_) if id_ else None
            is_erased = bool(id_ and not held and tombstones.is_buried(tx, id_.encode()))
        if known and known.digest == digest and (held or is_erased):
            return
        draft = self._draft(path, clean_text(text, path))
        if not draft.text:
            self.take_removal(path)
            return
        if id_ and not is_erased:
            draft = replace(draft, id=id_)
        identity = input_digest(digest, path)
        with space.scope.write(prepare=[draft]) as w:
            if held := records.get(w.tx, draft.id):
                self._revise(w, path, held, draft, identity)
            elif tombstones.is_buried(w.tx, identity[:IDENTITY_BYTES]):
                self._journal.notices.append(Notice(path, _ERASED))
                return
            else:
                self._journal.added.append(w.add(draft, identity).id)
        space.authored[path] = AuthoredFile(path, digest, draft.id, pages.digest(draft.text))

    def take_removal(self, path: str) -> None:
        """Retires a deleted file's record, unless the store has changed it since."""
        if (known := self._space.authored.pop(path, None)) is None:
            return
        with self._space.scope.write() as w:
            held = records.get(w.tx, known.id)
            if held is None or held.status not in ("active", "pending"):
                return
            if pages.digest(held.text) != known.text:
                self._journal.conflicts.append(Notice(path, KEPT_IN_STORE, held.id))
            else:
                self._journal.retired.append(w.amend(approval.with_status(held, "retired")).id)

    def report_differences(self) -> None:
        """Notes each file whose record is erased, has moved on, or awaits approval."""
        entries = self._space.authored.values()
        with self._space.scope.read() as tx:
            held = records.by_id(tx, [entry.id for entry in entries])
        for entry in entries:
            if entry.id not in held:
                self._journal.notices.append(Notice(entry.path, _ERASED))
            elif pages.digest(held[entry.id].text) != entry.text:
                self._journal.notices.append(Notice(entry.path, _BEHIND, entry.id))
            elif isinstance(skill := held[entry.id], Skill) and skill.status == "pending":
                self._journal.notices.append(Notice(entry.path, AWAITS_APPROVAL, entry.id))

    def _draft(self, path: str, text: str) -> Note | Skill:
        scope = self._space.scope
        if layout.is_skill(path):
            file = SkillFile.parse(text, path.split("/")[1])
            return written.from_markdown(scope, file.name, file.description, file.body.strip())
        document, now = markdown.parse(text), scope.now()
        return Note(
            id=new_id("not"),
            text=document.body.strip(),
            path=path,
            description=document.value("description"),
            frontmatter=document.frontmatter,
            scope=scope.name,
            at=now,
            recorded=now,
        )

    def _revise(
        self, w: Writer, path: str, held: Record, draft: Note | Skill, identity: bytes
    ) -> None:
        fields = ("text", "description", "frontmatter")
        content = {name: value for name, value in vars(draft).items() if name in fields}
        if held.kind != draft.kind:
            return
        is_live = held.status in ("active", "pending")
        restored = held if is_live else approval.with_status(held, "active")
        if content.items() <= vars(held).items():
            if held.status == "retired":
                self._journal.revised.append(w.amend(restored).id)
            return
        if isinstance(restored, Skill):
            reword(w, restored, draft.text, draft.description)
        else:
            w.revise(replace(restored, at=w.now, **content), identity)
        self._journal.revised.append(held.id)
        known = self._space.authored.get(path)
        if known is None or known.text != pages.digest(held.text):
            self._journal.conflicts.append(Notice(path, BOTH_KEPT, held.id))
