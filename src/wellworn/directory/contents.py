"""The indexes that lead from the root to every file."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from wellworn.directory import indexes, layout, pages, printing
from wellworn.directory.indexes import Link
from wellworn.directory.pages import Passage
from wellworn.directory.printing import Printed
from wellworn.formats import markdown
from wellworn.formats.file_names import Names, folded
from wellworn.text.tokens import count_tokens

_ROOT_LINK_TOKENS = 700
_SUMMARIES = {
    pages.FACTS: "What is true now, by whom or what it is about",
    pages.HISTORY: "Conversations and tasks, by date",
    pages.AGENTS: "Each agent's reflections and goals",
}
_SKILLS_NOTE = f"Procedures that have worked are in `{layout.skill_path('NAME')}`."


def render(
    links: Mapping[str, Link],
    foreign: Collection[str],
    facts: Sequence[Passage],
    has_skills: bool,
    only: Collection[str] | None = None,
) -> Iterator[Printed]:
    """`links` has every memory file by path, and `foreign` the paths that are others' files.

    `only` names the folders whose indexes are wanted, if not all are.
    """
    names, taken = Names([*links, *foreign]), set(map(folded, foreign))
    children: dict[str, list[Link]] = defaultdict(list)
    for path in sorted(links):
        if not layout.is_index(path):
            children[layout.parent(path)].append(links[path])
    has_generated = {f for path in links.keys() - foreign for f in layout.ancestors(path)}
    for folder in reversed(indexes.memory_folders(links)):
        path = usual = layout.join(folder, layout.INDEX)
        is_theirs = folded(usual) in taken
        if is_theirs and folder in has_generated:
            path = names.claim(layout.join(folder, "index" if folder else "wellworn"))
        if folder:
            name = layout.file_name(folder)
            target = f"{name}/{layout.file_name(path)}"
            link = Link(f"{name}/", target, _SUMMARIES.get(folder, ""))
            children[layout.parent(folder)].insert(0, link)
        if (is_theirs and path == usual) or (only is not None and folder not in only):
            continue
        if not folder:
            yield _root(path, children[""], facts, has_skills)
            continue
        heading = indexes.plain_heading(folder)
        for place, text in indexes.render(folder, heading, children[folder], names).items():
            if place == usual:
                place, text = path, _named(path, text)
            yield printing.index(place, text)


def _root(path: str, links: list[Link], facts: Sequence[Passage], has_skills: bool) -> Printed:
    ordered = sorted(links, key=lambda link: link.label[:-1] not in _SUMMARIES)
    passages = within([Passage(str(link)) for link in ordered], _ROOT_LINK_TOKENS)
    if has_skills:
        passages.append(Passage(_SKILLS_NOTE))
    if facts:
        passages += [Passage("## In brief"), *facts]
    return printing.index(path, _named(path, pages.Sheet("Memory", "", passages).body), passages)


def _named(path: str, text: str) -> str:
    """Only an index under its usual name goes without frontmatter."""
    if layout.is_index(path):
        return text.rstrip() + "\n"
    return markdown.with_frontmatter(text, name="Index", description="What Wellworn keeps here")


def within(passages: list[Passage], tokens: int) -> list[Passage]:
    kept = []
    for passage in passages:
        if (cost := count_tokens(passage.markdown) + 1) <= tokens:
            kept.append(passage)
            tokens -= cost
    return kept
