"""A folder's MEMORY.md: a link to each thing in it, over several pages if there are many."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wellworn.directory import layout
from wellworn.formats import markdown
from wellworn.formats.file_names import Names
from wellworn.text.shortening import clip

# What a page's entries may fill; the rest is for its frontmatter, heading and closing line.
PAGE_CHARACTERS = layout.MAX_FILE_CHARACTERS - 2_000


@dataclass(frozen=True)
class Link:
    """An index entry. `target` is relative to the index's folder."""

    label: str
    target: str
    summary: str = ""

    @classmethod
    def to_file(cls, path: str, title: str, summary: str) -> "Link":
        name = layout.file_name(path)
        return cls(title or name.rpartition(".")[0], name, summary)

    @classmethod
    def to_folder(cls, folder: str, summary: str = "") -> "Link":
        name = layout.file_name(folder)
        return cls(f"{name}/", f"{name}/{layout.INDEX}", summary)

    def __str__(self) -> str:
        summary = markdown.escape(clip(self.summary, 120))
        entry = f"- {markdown.link(clip(self.label, 80), self.target)}"
        return f"{entry}: {summary}" if summary else entry


def render(folder: str, heading: str, links: Iterable[Link], names: Names) -> dict[str, str]:
    """The index of `folder`, and the further pages that it needs, by path."""
    files = {}
    links = list(links)
    numbers = itertools.count(1)
    while len(pages := list(_pages(links))) > 1:
        links = []
        for page in pages:
            path = names.claim(layout.join(folder, f"index-{next(numbers)}"))
            span = " to ".join(clip(link.label, 35) for link in (page[0], page[-1]))
            body = "\n".join(map(str, page))
            files[path] = markdown.with_frontmatter(
                body, name=span, description="Part of the index"
            )
            links.append(Link(span, layout.file_name(path)))
    entries = "\n".join(map(str, links))
    return {**files, layout.join(folder, layout.INDEX): f"{heading}\n\n{entries}".rstrip() + "\n"}


def _pages(links: list[Link]) -> Iterator[list[Link]]:
    page: list[Link] = []
    size = 0
    for link in links:
        length = len(str(link)) + 1
        if page and size + length > PAGE_CHARACTERS:
            yield page
            page, size = [], 0
        page.append(link)
        size += length
    yield page


def plain_heading(folder: str) -> str:
    name = layout.file_name(folder) or "memory"
    return f"# {markdown.escape(name[:1].upper() + name[1:])}"


def memory_folders(paths: Iterable[str]) -> list[str]:
    """The folders that need an index: the root, and each with a memory file somewhere below."""
    holders = {layout.parent(path): path for path in paths if layout.is_memory(path)}
    return sorted({"", *(folder for path in holders.values() for folder in layout.ancestors(path))})
