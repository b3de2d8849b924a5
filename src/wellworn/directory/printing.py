"""Turns pages into files, each with the manifest entry by which an edit is later recognised."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wellworn.directory import layout, stamps
from wellworn.directory.pages import FACTS, Passage, Sheet, undated
from wellworn.directory.sidecar import Page
from wellworn.formats import markdown
from wellworn.formats.skill_file import SkillFile
from wellworn.records import Skill

_EDITABLE = "Edit, add or delete a line, and the next sync applies it."
_SKILL = "An edit becomes the skill's next version."
_READ_ONLY = "The next sync moves what you add here to a note."


class Printed(NamedTuple):
    text: str
    page: Page


def block_digest(block: markdown.Block) -> str:
    """The same after an editor has rewrapped the block, or changed its bullet or date."""
    return stamps.digest(undated(markdown.unescape(block.text)), 4)


def sheet(path: str, topic: str, content: Sheet) -> Printed:
    text = markdown.with_frontmatter(content.body, name=content.title, description=content.summary)
    return _printed(path, text, content.passages, topic, content.title, content.summary)


def index(path: str, text: str, passages: Iterable[Passage] = ()) -> Printed:
    return _printed(path, text, passages)


def skill(path: str, topic: str, shown: Skill) -> Printed:
    file = SkillFile(layout.file_name(layout.parent(path)), shown.description, shown.text)
    text, checksum = stamps.stamped(file.render(), _SKILL)
    blocks = f"{stamps.digest(shown.text, 4)}:{shown.id}"
    return Printed(text, Page(path, checksum, topic, file.name, blocks=blocks))


def _printed(
    path: str,
    text: str,
    passages: Iterable[Passage],
    topic: str = "",
    title: str = "",
    summary: str = "",
) -> Printed:
    blocks = " ".join(_parts(text, passages))
    text, checksum = stamps.stamped(text, _EDITABLE if topic.startswith(FACTS) else _READ_ONLY)
    return Printed(text, Page(path, checksum, topic, title, summary, blocks))


def _parts(text: str, passages: Iterable[Passage]) -> Iterator[str]:
    """Each block's digest, with its record's id. Lines that read the same take theirs in turn."""
    ids: dict[str, deque[str]] = defaultdict(deque)
    for passage in passages:
        if passage.id:
            ids[block_digest(markdown.Block(passage.markdown))].append(passage.id)
    for block in markdown.blocks(markdown.parse(text).body):
        digest = block_digest(block)
        waiting = ids.get(digest)
        yield f"{digest}:{waiting.popleft()}" if waiting and block.is_item else digest
