"""Markdown files: frontmatter read leniently and written strictly, and text kept as text."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

MAX_FRONTMATTER_CHARACTERS = 16_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"([\w-]+)[ \t]*:(?:[ \t](.*))?")
_PLAIN_VALUE = re.compile(r"[^\W\d_][\w ,.()'/;-]*")
_YAML_CONSTANTS = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")

_BULLET = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)")
_HEADING = re.compile(r"#{1,6}(?:\s+|$)")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
# Tags, links, and the backslashes that would otherwise cancel the escape of either.
_INLINE_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=\])[(:]|\\(?=[^\w\s]|_)")
_BLOCK_MARKUP = re.compile(r"^(\d{1,9}(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|[#>]|[-=*_`~]{3}))")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")


@dataclass(frozen=True)
class Document:
    """A Markdown file. `fields` is None without frontmatter; a nested value reads as ""."""

    body: str
    fields: Mapping[str, str] | None = None
    frontmatter: str = field(default="", repr=False)

    def value(self, name: str) -> str:
        """A frontmatter value on one line, or ""."""
        return one_line((self.fields or {}).get(name, ""))

    @property
    def flat_fields(self) -> dict[str, str]:
        """Every field on one line, a nested one as it was typed."""
        parts = re.split(r"^([\w-]+)[ \t]*:", self.frontmatter, flags=re.MULTILINE)
        typed = dict(zip(parts[1::2], parts[2::2], strict=True))
        return {
            name: self.value(name) or one_line(typed.get(name, "")) for name in self.fields or ()
        }

    @property
    def title(self) -> str:
        """The declared name, else the opening heading, else ""."""
        first = next(blocks(self.body), None)
        return self.value("name") or (first.text if first and first.is_heading else "")

    @property
    def summary(self) -> str:
        """The declared description, else the first words under the headings, else ""."""
        prose = (block.text for block in blocks(self.body) if not block.is_heading)
        return self.value("description") or next(prose, "")


@dataclass(frozen=True)
class Block:
    """A heading, list item or paragraph. `text` is the same however an editor wraps or marks it."""

    source: str

    @property
    def is_heading(self) -> bool:
        return _HEADING.match(self.source.lstrip()) is not None

    @property
    def is_item(self) -> bool:
        return _BULLET.match(self.source.lstrip()) is not None

    @property
    def text(self) -> str:
        line = " ".join(self.source.split())
        marker = _BULLET.match(line) or _HEADING.match(line)
        return line[marker.end() :] if marker else line


def parse(text: str) -> Document:
    """Split off the frontmatter. Text that merely opens with a rule is all body."""
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end(), MAX_FRONTMATTER_CHARACTERS)
    if opening and closing:
        frontmatter = text[opening.end() : closing.start()]
        fields = _read_fields(frontmatter)
        if fields or not frontmatter.strip():
            return Document(_trim(text[closing.end() :]), fields, frontmatter)
    return Document(_trim(text))


def _trim(body: str) -> str:
    """Drop the blank lines around a body, and keep its first line's indent."""
    indent = body[: len(body) - len(body.lstrip())].rpartition("\n")[2]
    return (indent + body.strip()).rstrip()


def _read_fields(frontmatter: str) -> dict[str, str]:
    import yaml

    try:
        # The base loader makes only strings, so `name: no` and `name: 1.10` stay as typed.
        loaded = yaml.load(frontmatter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        # People type `description: Rule: never...`, which is not YAML but is clear enough.
        matches = (_FIELD.fullmatch(line) for line in frontmatter.split("\n"))
        loaded = {match[1]: (match[2] or "").strip().strip("\"'") for match in matches if match}
    if not isinstance(loaded, dict):
        return {}
    return {key: value if isinstance(value, str) else "" for key, value in loaded.items()}


def with_frontmatter(body: str, *, name: str, description: str) -> str:
    """A file with exactly the two fields that both Letta and Agent Skills ask for."""
    return f"---\nname: {_scalar(name)}\ndescription: {_scalar(description)}\n---\n\n{body}\n"


def _scalar(value: str) -> str:
    # Simple readers cut the file at any `---`, even inside quotes.
    value = re.sub(r"-{3,}", "—", one_line(value))
    if _PLAIN_VALUE.fullmatch(value) and value.lower() not in _YAML_CONSTANTS:
        return value
    return json.dumps(value, ensure_ascii=False)


def blocks(body: str) -> Iterator[Block]:
    """Cut a body at blank lines, headings and list items. A fenced block stays whole."""
    lines: list[str] = []
    for line, is_code in _mark_code(body.split("\n")):
        start = line.lstrip()
        heading = not is_code and _HEADING.match(start)
        if lines and not is_code and (heading or not start or _BULLET.match(start)):
            yield Block("\n".join(lines))
            lines = []
        if heading:
            yield Block(line)
        elif start or is_code:
            lines.append(line)
    if lines:
        yield Block("\n".join(lines))


def _mark_code(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to a fenced block."""
    fence = ""
    for line in lines:
        mark = _FENCE.match(line)
        yield line, bool(fence or mark)
        if mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and line.strip() == mark[1]:
            fence = ""


def links(body: str) -> list[str]:
    """The targets of a body's links, as a Markdown viewer would find them."""
    from markdown_it import MarkdownIt

    inline = (child for token in MarkdownIt().parse(body) for child in token.children or ())
    return [str(token.attrs["href"]) for token in inline if token.type == "link_open"]


def one_line(text: str) -> str:
    """Text on one line, without control characters."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def escape(text: str) -> str:
    """One line that a viewer shows as it is: no tag, link, heading or list comes of it."""
    return _BLOCK_MARKUP.sub(r"\1\\", _escape_inline(one_line(text)))


def _escape_inline(line: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", line)


def unescape(line: str) -> str:
    """Undo `escape`, and the escapes that a formatter adds."""
    return _ESCAPE.sub(r"\1", line)


def quote(text: str) -> str:
    """Several lines as a block quote. Their lists and code survive, but end with the quote."""
    lines = [_UNPRINTABLE.sub("", line).rstrip() for line in text.splitlines()]
    safe = (line if is_code else _escape_inline(line) for line, is_code in _mark_code(lines))
    return "\n".join(f"> {line}".rstrip() for line in safe)


def link(label: str, target: str) -> str:
    """A relative link that any label and file name survive."""
    label = re.sub(r"[\[\]\\`<]", r"\\\g<0>", one_line(label))
    target = re.sub(r"[\x00-\x20%()<>#?:&\\`]", lambda found: f"%{ord(found[0]):02X}", target)
    return f"[{label}]({target})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
