"""Applies what a person did to a generated page: corrections, additions and removals."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher

from wellworn.api.results import Notice
from wellworn.api.writes import AddFact
from wellworn.directory import contents, layout, pages
from wellworn.directory.core import root_lines
from wellworn.directory.sidecar import GeneratedFile
from wellworn.directory.workspace import Workspace
from wellworn.engine.writer import Writer
from wellworn.facts import filing, supersession
from wellworn.facts.filing import MAX_FACT_CHARS, add_fact
from wellworn.formats import markdown
from wellworn.formats.markdown import Block, FileNames, SkillFile
from wellworn.learn import lessons
from wellworn.learn.skills import approval, written
from wellworn.records import Fact, Record, Skill
from wellworn.store import records
from wellworn.text.cleaning import clean_text
from wellworn.text.terms import terms

_LEAST_SIMILARITY = 0.5
_SHORTLISTED = 3

BOTH_KEPT = "Both sides changed. The directory's text is current; the store's is in `history`."
AWAITS_APPROVAL = "The skill awaits approval. Any version approved before is served meanwhile."
KEPT_IN_STORE = "It was removed here but changed in the store, so it is kept."


def take_edit(space: Workspace, page: GeneratedFile, text: str) -> None:
    """Applies an edited page to the store. An emptied page counts as removed."""
    text = clean_text(pages.without_stamp(text), page.path)
    if extra := (markdown.parse(text).fields or {}).keys() - {"name", "description"}:
        _refuse(
            space, page, "A generated file keeps no other frontmatter", ", ".join(sorted(extra))
        )
    if not text.strip():
        take_removal(space, page)
    elif layout.is_skill(page.path):
        _take_skill(space, page, text)
    else:
        _take_blocks(space, page, list(markdown.blocks(markdown.parse(text).body)))


def is_rewritten(page: GeneratedFile, text: str) -> bool:
    """Whether none of the page's lines is left, its heading aside."""
    lines = (block for block in markdown.blocks(text) if not block.is_heading)
    return {digest for digest, _ in page.parts()}.isdisjoint(map(contents.block_digest, lines))


def take_removal(space: Workspace, page: GeneratedFile) -> None:
    """Retires the records that a deleted page showed."""
    for digest, id_ in page.parts():
        if id_ and page.topic:
            _retire(space, page.path, digest, id_)


def _take_skill(space: Workspace, page: GeneratedFile, text: str) -> None:
    file = SkillFile.parse(text, page.title)
    for digest, id_ in page.parts():
        with space.scope.write() as w:
            if not isinstance(skill := records.get(w.tx, id_), Skill):
                continue
            # The file shows the version in service, which a later one may be waiting to replace.
            history = records.history(w.tx, skill)
            printed = approval.numbered(history, approval.last_approved(skill)) or skill
            shown = SkillFile.parse(SkillFile(page.title, printed.description, "").render(), "")
            description = None if file.description == shown.description else file.description
            if description or file.body.strip() not in (printed.text.strip(), skill.text.strip()):
                revised = reword(w, skill, file.body.strip(), description)
                if revised.status == "pending":
                    space.journal.notices.append(Notice(page.path, AWAITS_APPROVAL, id_))
                _note_revision(space, page.path, digest, skill)


def _take_blocks(space: Workspace, page: GeneratedFile, blocks: list[Block]) -> None:
    """Diffs a page against the manifest: reworded lines correct, removed retire, new ones add."""
    parts = page.parts()
    before, after = [digest for digest, _ in parts], list(map(contents.block_digest, blocks))
    known = set(before)
    # Counted, since two lines may read the same. A line that only moved is in neither.
    lost, gained = Counter(before) - Counter(after), Counter(after) - Counter(before)
    with space.scope.read() as tx:
        shown = records.by_id(tx, [id_ for digest, id_ in parts if id_ and digest in lost])
    additions: list[Block] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        if tag == "equal":
            continue
        removed = [parts[at] for at in range(start, end) if _take_one(lost, before[at])]
        gone = {id_: digest for digest, id_ in removed if id_}
        new = [
            blocks[at]
            for at in range(new_start, new_end)
            if after[at] not in known or (gone and _take_one(gained, after[at]))
        ]
        if gone.keys() - shown.keys():  # These may be rewordings of what has been erased.
            new = _without_items(space, page, new, "The line showed a record that is gone")
        elif not gone and page.topic and removed:
            # As a note, the copy would be out of reach when its record is erased.
            new = _without_items(space, page, new, "This line is corrected with `update`")
        for record, block in _pairs([shown[id_] for id_ in gone if id_ in shown], new, page):
            _correct(space, page.path, gone.pop(record.id), record.id, block)
            new.remove(block)
        # The root only quotes facts, so a line that goes from there retires nothing.
        if page.topic:
            for id_, digest in gone.items():
                _retire(space, page.path, digest, id_)
        additions += new
    _add(space, page, additions)


def _take_one(counts: Counter[str], digest: str) -> bool:
    """Takes one from a count. Whether there was one to take."""
    counts[digest] -= 1
    return counts[digest] >= 0


def _without_items(
    space: Workspace, page: GeneratedFile, blocks: list[Block], reason: str
) -> list[Block]:
    """Reports the list items and quotes as conflicts, and returns the other blocks."""
    refused = [block for block in blocks if block.is_item or block.source.lstrip().startswith(">")]
    for block in refused:
        _refuse(space, page, reason, block.text)
    return [block for block in blocks if block not in refused]


def _refuse(space: Workspace, page: GeneratedFile, reason: str, edit: str) -> None:
    space.journal.conflicts.append(Notice(page.path, f"{reason}, so this was not applied: {edit}"))


def _pairs(
    gone: list[Record], new: list[Block], page: GeneratedFile
) -> Iterator[tuple[Record, Block]]:
    """Which new line rewords which old one: a line for a line, or else the most alike."""
    items = [block for block in new if block.is_item and _is_fact_sized(block)]
    if page.topic and len(gone) == len(items) == 1 and not _changes_subject(gone[0], items[0]):
        yield gone[0], items[0]
        return
    unpaired = {at: set(terms(item.text)) for at, item in enumerate(items)}
    for record in gone:
        similarity = {
            at: SequenceMatcher(None, record.text, pages.undated(items[at].text)).ratio()
            for at in _shortlist(set(terms(record.text)), unpaired)
        }
        best = max(similarity, key=similarity.__getitem__, default=None)
        if best is not None and similarity[best] >= _LEAST_SIMILARITY:
            del unpaired[best]
            yield record, items[best]


def _shortlist(own: set[str], lines: Mapping[int, set[str]]) -> list[int]:
    """Those that share most terms. Comparing letters is too slow to do for every pair."""
    return heapq.nlargest(
        _SHORTLISTED, lines, key=lambda at: len(own & lines[at]) / (len(own | lines[at]) or 1)
    )


def _changes_subject(fact: Record, block: Block) -> bool:
    """An unrelated line must not inherit an attribute, by which a later value would end it."""
    if not isinstance(fact, Fact) or fact.attribute is None:
        return False
    return set(terms(fact.text)).difference(terms(fact.entity)).isdisjoint(terms(block.text))


def _is_fact_sized(block: Block) -> bool:
    return 0 < len(block.text) <= MAX_FACT_CHARS


def _correct(space: Workspace, path: str, digest: str, id_: str, block: Block) -> None:
    text = pages.undated(markdown.unescape(block.text))
    with space.scope.write() as w:
        if (fact := records.get(w.tx, id_)) and fact.text != text:
            reword(w, fact, text)
            _note_revision(space, path, digest, fact)


def _note_revision(space: Workspace, path: str, digest: str, before: Record) -> None:
    space.journal.revised.append(before.id)
    if _has_changed(before, digest):
        space.journal.conflicts.append(Notice(path, BOTH_KEPT, before.id))


def _retire(space: Workspace, path: str, digest: str, id_: str) -> None:
    with space.scope.write() as w:
        record = records.get(w.tx, id_)
        if record is None or record.status not in ("active", "pending"):
            return
        if _has_changed(record, digest):
            space.journal.conflicts.append(Notice(path, KEPT_IN_STORE, id_))
        else:
            w.amend(approval.with_status(record, "retired"))
            supersession.follow(w, [id_])
            space.journal.retired.append(id_)


def _has_changed(record: Record, digest: str) -> bool:
    """Whether the store has reworded it since the page was written."""
    if isinstance(record, Skill):
        return digest != pages.digest(record.text, 4)
    return digest != contents.block_digest(Block(pages.fact_paragraph(record).markdown))


def _add(space: Workspace, page: GeneratedFile, blocks: list[Block]) -> None:
    """A new line among facts is a fact. Anything else moves to a file that is the person's."""
    prose = []
    with space.scope.read() as tx:  # After a merge, the root has the other side's facts too.
        lines = root_lines(tx, space.scope.now()) if blocks and not page.topic else []
    quoted = {contents.block_digest(Block(line.markdown)) for line in lines}
    for block in blocks:
        if contents.block_digest(block) in quoted:
            continue
        if page.topic.startswith(f"{pages.FACTS}/") and block.is_item and _is_fact_sized(block):
            text = markdown.unescape(block.text)
            added = add_fact(space.scope, AddFact(text, entity=page.title))
            space.journal.added += added.ids
        else:
            prose.append(block.source.rstrip())
    if prose:
        stem = f"{page.path.removesuffix('.md')}-notes".replace("MEMORY-notes", "notes")
        path = FileNames(space.files).claim(stem)
        body, origin = "\n\n".join(prose), f"Added by hand to {page.path}"
        space.put(path, markdown.with_frontmatter(body, name="Notes", description=origin))
        space.touched.add(path)
        space.journal.notices.append(Notice(page.path, f"What was added to it is now in {path}."))


# New text for a record, from a file that was edited or from another store


def reword(w: Writer, record: Record, text: str, description: str | None = None) -> Record:
    """Stores new text as the next version, in the way that the record's kind calls for."""
    if isinstance(record, Fact):
        return (lessons.reword if record.lesson else filing.correct)(w, record, text)
    if isinstance(record, Skill):
        return w.revise(written.edited_in_file(w, record, text, description))
    return w.revise(replace(record, text=text))


def adopt(w: Writer, record: Record, other: Record) -> None:
    """Makes another store's content the next version of `record`, which keeps its standing."""
    if isinstance(record, Fact):
        filing.correct(w, record, other.text)
        return
    standing = {name: vars(record)[name] for name in ("used", "helped", "pinned", "status")}
    adopted = replace(other, key=record.key, **standing)
    if isinstance(record, Skill) and isinstance(other, Skill) and isinstance(adopted, Skill):
        is_held = not (approval.is_approved(record) and approval.is_approved(other))
        adopted = approval.successor(record, adopted, is_held=is_held)
    w.revise(adopted)
