"""The files of a topic, and the indexes that lead to them from the root.

`sync` writes these to disk, and core.py serves the same ones straight from the store. Each comes
with the manifest entry by which an edit is later recognised.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wellworn.agents import goals
from wellworn.directory import layout, pages
from wellworn.directory.pages import FACTS, IndexEntry, Paragraph, Sheet, undated
from wellworn.directory.sidecar import GeneratedFile
from wellworn.formats import markdown
from wellworn.formats.markdown import FileNames, SkillFile, folded
from wellworn.learn.skills.approval import version_in_service
from wellworn.records import Fact, Record, Skill
from wellworn.store import directory as stored
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.terms import count_tokens

_EDITABLE = "Edit, add or delete a line, and the next sync applies it."
_SKILL = "An edit becomes the skill's next version."
_READ_ONLY = "The next sync moves what you add here to a note."

_ROOT_LINK_TOKENS = 700
_SUMMARIES = {
    pages.FACTS: "What is true now, by whom or what it is about",
    pages.HISTORY: "Conversations and tasks, by date",
    pages.AGENTS: "Each agent's reflections and goals",
}
_SKILLS_NOTE = f"Procedures that have worked are in `{layout.skill_path('NAME')}`."


def by_topic(tx: Transaction, found: Mapping[int, Record]) -> dict[str, list[Record]]:
    """Records by `seq`, sorted into topics. Both come in the order in which they claim names."""
    marks = stored.marks(tx, [record.id for record in found.values()])
    places = {r.id: marks[r.id].ordinal if r.id in marks else seq for seq, r in found.items()}
    topics = defaultdict(list)
    for record in sorted(found.values(), key=lambda record: (places[record.id], record.id)):
        topics[pages.topic_of(record)].append(record)
    return dict(sorted(topics.items()))


class Printed(NamedTuple):
    """A file's text, and its entry in the manifest."""

    text: str
    page: GeneratedFile


class Printer:
    """Renders topics as files.

    Avoids the paths that are `taken`. `theirs` are the skills that have a file already.
    """

    def __init__(self, taken: Collection[str], theirs: Collection[str] = ()) -> None:
        self.names = FileNames(taken)
        self._skill_folders = FileNames(map(layout.parent, taken))
        self._theirs = theirs

    def files(self, tx: Transaction, topic: str, held: Sequence[Record]) -> Iterator[Printed]:
        """`held` are the topic's records, in order of arrival."""
        agents = {r.agent for r in held if r.agent and r.kind == "reflection"}
        aims = [goal for goal, is_founded in goals.discovered(tx, sorted(agents)) if is_founded]
        revised = (record for record in held if isinstance(record, Fact) and record.version > 1)
        earlier = [version for fact in revised for version in records.history(tx, fact)[:-1]]
        for sheet in pages.sheets(topic, held, aims, earlier):
            yield _print_sheet(self.names.claim(topic), topic, sheet)
        for name, skill in self.skill_names(topic, held):
            for version in records.history(tx, skill):
                if isinstance(version, Skill) and version.version == version_in_service(skill):
                    yield _print_skill(layout.skill_path(name), topic, version)

    def skill_names(self, topic: str, held: Iterable[Record]) -> Iterator[tuple[str, Skill]]:
        """The folder of each skill that has a version in service."""
        for skill in held:
            if (
                isinstance(skill, Skill)
                and skill.id not in self._theirs
                and version_in_service(skill)
            ):
                yield layout.file_name(self._skill_folders.claim(topic, "")), skill


def _print_sheet(path: str, topic: str, content: Sheet) -> Printed:
    text = markdown.with_frontmatter(content.body, name=content.title, description=content.summary)
    return _printed(path, text, content.paragraphs, topic, content.title, content.summary)


def _print_index(path: str, text: str, paragraphs: Iterable[Paragraph] = ()) -> Printed:
    return _printed(path, text, paragraphs)


def _print_skill(path: str, topic: str, shown: Skill) -> Printed:
    file = SkillFile(layout.file_name(layout.parent(path)), shown.description, shown.text)
    text, checksum = pages.stamped(file.render(), _SKILL)
    blocks = f"{pages.digest(shown.text, 4)}:{shown.id}"
    return Printed(text, GeneratedFile(path, checksum, topic, file.name, blocks=blocks))


def _printed(
    path: str,
    text: str,
    paragraphs: Iterable[Paragraph],
    topic: str = "",
    title: str = "",
    summary: str = "",
) -> Printed:
    blocks = " ".join(_parts(text, paragraphs))
    text, checksum = pages.stamped(text, _EDITABLE if topic.startswith(FACTS) else _READ_ONLY)
    return Printed(text, GeneratedFile(path, checksum, topic, title, summary, blocks))


def _parts(text: str, paragraphs: Iterable[Paragraph]) -> Iterator[str]:
    """Each block's digest, with its record's id. Lines that read the same take theirs in turn."""
    ids: dict[str, deque[str]] = defaultdict(deque)
    for paragraph in paragraphs:
        if paragraph.id:
            ids[block_digest(markdown.Block(paragraph.markdown))].append(paragraph.id)
    for block in markdown.blocks(markdown.parse(text).body):
        digest = block_digest(block)
        waiting = ids.get(digest)
        yield f"{digest}:{waiting.popleft()}" if waiting and block.is_item else digest


# Indexes


def render_indexes(
    links: Mapping[str, IndexEntry],
    foreign: Collection[str],
    facts: Sequence[Paragraph],
    has_skills: bool,
    only: Collection[str] | None = None,
) -> Iterator[Printed]:
    """The index of each folder.

    `links` has every memory file by path, and `foreign` the paths that are others' files.

    `only` names the folders whose indexes are wanted, if not all are.
    """
    names, taken = FileNames([*links, *foreign]), set(map(folded, foreign))
    children: dict[str, list[IndexEntry]] = defaultdict(list)
    for path in sorted(links):
        if not layout.is_index(path):
            children[layout.parent(path)].append(links[path])
    has_generated = {f for path in links.keys() - foreign for f in layout.ancestors(path)}
    for folder in reversed(pages.memory_folders(links)):
        path = usual = layout.join(folder, layout.INDEX)
        is_theirs = folded(usual) in taken
        if is_theirs and folder in has_generated:
            path = names.claim(layout.join(folder, "index" if folder else "wellworn"))
        if folder:
            name = layout.file_name(folder)
            target = f"{name}/{layout.file_name(path)}"
            link = IndexEntry(f"{name}/", target, _SUMMARIES.get(folder, ""))
            children[layout.parent(folder)].insert(0, link)
        if (is_theirs and path == usual) or (only is not None and folder not in only):
            continue
        if not folder:
            yield _root(path, children[""], facts, has_skills)
            continue
        heading = pages.plain_heading(folder)
        for place, text in pages.render_index(folder, heading, children[folder], names).items():
            if place == usual:
                place, text = path, _named(path, text)
            yield _print_index(place, text)


def _root(
    path: str, links: list[IndexEntry], facts: Sequence[Paragraph], has_skills: bool
) -> Printed:
    ordered = sorted(links, key=lambda link: link.label[:-1] not in _SUMMARIES)
    paragraphs = within_tokens([Paragraph(str(link)) for link in ordered], _ROOT_LINK_TOKENS)
    if has_skills:
        paragraphs.append(Paragraph(_SKILLS_NOTE))
    if facts:
        paragraphs += [Paragraph("## In brief"), *facts]
    return _print_index(path, _named(path, pages.Sheet("Memory", "", paragraphs).body), paragraphs)


def _named(path: str, text: str) -> str:
    """Only an index under its usual name goes without frontmatter."""
    if layout.is_index(path):
        return text.rstrip() + "\n"
    return markdown.with_frontmatter(text, name="Index", description="What Wellworn keeps here")


def within_tokens(paragraphs: list[Paragraph], tokens: int) -> list[Paragraph]:
    """The paragraphs that fit, in order. One that does not is passed over."""
    kept = []
    for paragraph in paragraphs:
        if (cost := count_tokens(paragraph.markdown) + 1) <= tokens:
            kept.append(paragraph)
            tokens -= cost
    return kept


def block_digest(block: markdown.Block) -> str:
    """The same after an editor has rewrapped the block, or changed its bullet or date."""
    return pages.digest(undated(markdown.unescape(block.text)), 4)
