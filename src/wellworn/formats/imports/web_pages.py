"""What a browser would show of an HTML page, as Markdown, in time linear in its size."""

import re
from dataclasses import dataclass, field

from lxml import etree
from lxml.etree import _Element as Element

from wellworn.formats.markdown import one_line

_MAX_DEPTH = 200
_MAX_SPANNED = 30
_MAX_REPEATED_CHARS = 100  # Of a column's name, or a cell that spans rows.

_NOT_CONTENT = {
    *("head", "title", "script", "style", "template", "noscript", "svg", "canvas", "iframe"),
    *("object", "audio", "video", "nav", "select", "xml"),
}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LISTS = ("ul", "ol", "menu")
_PARAGRAPHS = {"p", "blockquote", "dl", "dt", "hr", "section", "article", "figure", *_HEADINGS}
_LINES = {
    *("div", "br", "dd", "tr", "td", "th", "caption", "figcaption", "summary", "details"),
    *("header", "footer", "main", "aside", "address", "center", "form", "fieldset", "legend"),
}
# Without a mark, struck-out words would read as current, and 10² as 102.
_MARKS = {"s": "~~", "del": "~~", "strike": "~~", "code": "`"}
_HIDING_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_SPACE = re.compile(r"\s+")
_DATE_NAMES = (
    *("article:published_time", "datepublished", "dcterms.created", "dcterms.date"),
    *("dc.date", "date", "created"),
)


def read(html: str) -> tuple[str, str, str]:
    """Its text, its title and its date. Raises `RecursionError` if it is nested too deeply."""
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    page = etree.fromstring(html.replace("\0", "").encode(errors="replace"), parser)
    if page is None:
        return "", "", ""
    if any("depth" in error.message for error in parser.error_log):  # The rest was dropped.
        raise RecursionError
    etree.strip_tags(page, "font")  # Old pages leave thousands open.
    dates = {
        str(tag.get("property") or tag.get("name") or tag.get("itemprop")).lower(): date
        for tag in reversed(list(page.iter("meta", "time")))
        if (date := tag.get("content") or tag.get("datetime"))
    }
    writer = _Writer()
    for root in (page, *page.itersiblings()):  # What follows `</html>` is shown too.
        writer.write(root, 0)
    date = next(filter(None, map(dates.get, _DATE_NAMES)), "")
    return writer.text(), page.findtext("head/title") or "", date


def _is_shown(element: Element) -> bool:
    return element.tag in ("html", "body") or not (  # A script unhides those once it has loaded.
        element.tag in _NOT_CONTENT
        or element.get("hidden") not in (None, "until-found")
        or element.get("role") == "navigation"
        or _HIDING_STYLE.search(element.get("style", ""))
        or (element.tag == "a" and element.text in ("¶", "↑", "#"))
    )


@dataclass
class _Writer:
    pieces: list[str] = field(default_factory=list)
    breaks: int = 0
    """The line ends that are due before the next word."""
    marker: str = ""
    """What is due before it on its line: a bullet, a number or a heading's signs."""
    lists: int = 0

    def text(self) -> str:
        return "\n".join(map(str.rstrip, "".join(self.pieces).split("\n"))).strip()

    def write(self, element: Element, depth: int, marker: str = "- ") -> None:
        if depth > _MAX_DEPTH:
            raise RecursionError
        tag = str(element.tag)
        if not _is_shown(element):
            return
        is_list = tag in _LISTS
        breaks = 1 if tag in _LINES or tag == "li" else 0
        if is_list or tag in _PARAGRAPHS or tag in ("table", "pre"):
            breaks = 1 if self.lists else 2
        self._end_line(breaks)
        if tag == "li":
            self.marker = "  " * min(max(self.lists - 1, 0), 8) + marker
        elif tag in _HEADINGS:
            self.marker += "#" * int(tag[1]) + " "

        if tag == "img":
            self._add(f" {element.get('alt', '')} ")
        elif tag == "input" and element.get("type") == "checkbox":
            self._add("[ ] " if element.get("checked") is None else "[x] ")
        elif tag == "pre":
            self._add_code(element)
        elif tag == "table" and (rows := _rows(element, depth)):
            for row in rows:
                self._end_line(1)
                self._add(row)
        else:
            self.lists += is_list
            self._add("^" if tag == "sup" and (element.text or "")[:1].isdigit() else "")
            self._add(_MARKS.get(tag, ""))
            self.write_content(element, depth)
            self._add(_MARKS.get(tag, " " if tag in ("button", "label") else ""))
            self.lists -= is_list
        if tag == "li" or tag in _HEADINGS:
            self.marker = ""
        self._end_line(1 if tag == "dt" else breaks)

    def write_content(self, element: Element, depth: int) -> None:
        number = _number(element, "start")
        self._add(element.text or "")
        for child in element:
            self.write(child, depth + 1, f"{number}. " if element.tag == "ol" else "- ")
            number += child.tag == "li"
            self._add(child.tail or "")

    def _end_line(self, breaks: int) -> None:
        self.breaks = max(self.breaks, breaks)

    def _add(self, text: str) -> None:
        text = _SPACE.sub(" ", text.replace("\xad", ""))
        if self.breaks or not self.pieces or self.pieces[-1].endswith(" "):
            text = text.lstrip()
        if text:
            self.pieces.append("\n" * self.breaks + self.marker + text)
            self.breaks, self.marker = 0, ""

    def _add_code(self, element: Element) -> None:
        etree.strip_elements(element, *_NOT_CONTENT, with_tail=False)
        for line_end in element.iter("br"):
            line_end.text = "\n"
        if code := "".join(map(str, element.itertext())).strip("\n").rstrip():
            self._add("```")
            self.pieces.append(f"\n{code}\n```")


def _number(element: Element, name: str) -> int:
    given = element.get(name, "").strip()[:6]
    return int(given) if given.isdecimal() else 1


def _rows(table: Element, depth: int) -> list[str]:
    """A list in which each row names its columns, since a row may be served alone.

    It is empty for a table that only lays out the page.
    """
    groups = (table, *table.iterchildren("thead", "tbody", "tfoot"))
    rows = (row for group in groups for row in group.iterchildren("tr") if _is_shown(row))
    grid = [cells for row in rows if (cells := list(row.iterchildren("td", "th")))]
    has_blocks = next(table.iterdescendants("table", "h1", "h2", "h3", "pre"), None) is not None
    if has_blocks or all(len(cells) < 2 for cells in grid):
        return []
    texts = _cell_texts(grid, depth)
    lines = [_line(caption, depth) for caption in table.iterchildren("caption")]
    names = []
    if _has_header(grid[0], texts):
        names = [name[:_MAX_REPEATED_CHARS] for name in texts[0]]
        is_regular = all(len(cells) == len(names) for cells in texts)
        header = " | ".join(texts.pop(0))
        lines += [] if is_regular else [f"- {header}"]
    for cells in filter(any, texts):
        if len(cells) == len(names):
            named = zip(names, cells, strict=True)
            said = (f"{name}: {cell}" if name else cell for name, cell in named if cell)
            lines.append(f"- {'; '.join(said)}")
        else:
            lines.append(f"- {' | '.join(cells)}")
    return lines


def _line(element: Element, depth: int) -> str:
    writer = _Writer()
    if _is_shown(element):
        writer.write_content(element, depth + 1)
    return one_line(writer.text())


def _cell_texts(grid: list[list[Element]], depth: int) -> list[list[str]]:
    """A cell that spans rows is repeated in each, so that the others keep their columns."""
    texts = []
    spanning: dict[int, tuple[int, str]] = {}  # By column: the row where it stops, and its text.
    for number, cells in enumerate(grid):
        row: list[str] = []
        for cell in (*cells, None):
            while len(row) < _MAX_SPANNED and spanning.get(len(row), (0, ""))[0] > number:
                row.append(spanning[len(row)][1])
            if cell is None:
                break
            stop = number + min(_number(cell, "rowspan"), _MAX_SPANNED)
            width = min(_number(cell, "colspan"), _MAX_SPANNED) if len(row) < _MAX_SPANNED else 1
            for text in (_line(cell, depth), *[""] * (width - 1)):
                spanning[len(row)] = (stop, text[:_MAX_REPEATED_CHARS])
                row.append(text)
        texts.append(row)
    return texts


def _has_header(first: list[Element], texts: list[list[str]]) -> bool:
    # A heading over several columns does not say what each of them is.
    if len(texts) < 2 or len(first) != len(texts[0]):
        return False
    if all(cell.tag == "th" or _is_bold(cell) for cell in first):
        return True
    # Word marks a header by the table's style alone. Words above a column of numbers show it.
    has_digits = [[any(map(str.isdigit, cell)) for cell in row] for row in texts]
    is_wordy = len(first) > 2 and all(texts[0]) and not any(has_digits[0])
    return is_wordy and any(map(all, zip(*has_digits[1:], strict=False)))


def _is_bold(cell: Element) -> bool:
    bold = (text for part in cell.iter("b", "strong") for text in part.itertext())
    return "".join(map(str, bold)).split() == "".join(map(str, cell.itertext())).split()
