"""Markdown files: frontmatter, the blocks of a body, SKILL.md, and names that suit any disk."""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from wellworn.errors import InvalidInput
from wellworn.text.spans import clip

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_FRONTMATTER_CHARACTERS = 16_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_OPENS_WITH_FIELD = re.compile(r"\s*[\w-]+[ \t]*:")
_PLAIN_VALUE = re.compile(r"[^\W\d_][\w ,.()'/;-]*")
_YAML_CONSTANTS = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")

_BULLET = re.compile(r"(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)")
_HEADING = re.compile(r"#{1,6}(?:\s+|$)")
# To its writer a line is an item however far it is indented, and with a pasted `•` too.
_TYPED_BULLET = re.compile(r"^( {0,3}+)[ \t]*+[-*+•](?=[ \t])", re.MULTILINE)
# Tags, links, and the backslashes that would otherwise cancel the escape of either.
_INLINE_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=\])[(:]|\\(?=[^\w\s]|_)")
_BLOCK_MARKUP = re.compile(r"^(\d{1,9}(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|[#>]|[-=*_`~]{3}))")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")

FILE_NAME = "SKILL.md"
MAX_NAME_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 1024
MAX_COMPATIBILITY_CHARACTERS = 500

_FIELDS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@dataclass(frozen=True)
class Document:
    """A Markdown file. `fields` is None without frontmatter; a nested value reads as ""."""

    body: str
    fields: Mapping[str, str] | None = None
    frontmatter: str = field(default="", repr=False)
    fault: str = ""
    """Why what looks like frontmatter is none, and was left in the body."""

    def value(self, name: str) -> str:
        """A frontmatter value on one line, or ""."""
        return one_line((self.fields or {}).get(name, ""))

    @property
    def flat_fields(self) -> dict[str, str]:
        """Every field on one line, a nested one as it was typed."""
        parts = re.split(r"^(\w[\w -]{0,80}?)[ \t]*:", self.frontmatter, flags=re.MULTILINE)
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
    if not (opening and closing):
        return Document(_trim(text))

    import yaml

    frontmatter = text[opening.end() : closing.start()]
    try:
        # The base loader makes only strings, so `name: no` and `name: 1.10` stay as typed.
        loaded = yaml.load(frontmatter, yaml.BaseLoader) if frontmatter.strip() else {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = opening[0].count("\n") + 1 + (mark.line if mark else 0)
        fault = (
            f"has frontmatter that is not valid YAML at line {line}; "
            "put a value in quotes if it holds `: ` or opens with a symbol"
        )
        return Document(_trim(text), fault=fault if _OPENS_WITH_FIELD.match(frontmatter) else "")
    if not isinstance(loaded, dict):
        return Document(_trim(text))
    fields = {key: value if isinstance(value, str) else "" for key, value in loaded.items()}
    return Document(_trim(text[closing.end() :]), fields, frontmatter)


def _trim(body: str) -> str:
    """Drop the blank lines around a body, and keep its first line's indent."""
    indent = body[: len(body) - len(body.lstrip())].rpartition("\n")[2]
    return (indent + body.strip()).rstrip()


def with_frontmatter(body: str, *, name: str, description: str) -> str:
    """A file with exactly the two fields that both Letta and Agent Skills ask for."""
    return f"---\nname: {_scalar(name)}\ndescription: {_scalar(description)}\n---\n\n{body}\n"


def _scalar(value: str) -> str:
    # Simple readers cut the file at any `---`, even inside quotes.
    value = re.sub(r"-{3,}", "—", one_line(value))
    if _PLAIN_VALUE.fullmatch(value) and value.lower() not in _YAML_CONSTANTS:
        return value
    return json.dumps(value, ensure_ascii=False)


@cache
def _parser(*without: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt().disable(without)
    parser.parse("> - a\nb")  # Its rules are compiled on first use, which threads must not share.
    return parser


def blocks(body: str) -> Iterator[Block]:
    """A body's headings, paragraphs, list items at any depth, quotes and fenced code."""
    # Without these rules, no indent, HTML or link definition hides the lines after it.
    parser = _parser("inline", "code", "html_block", "reference")
    starts, quotes = {0}, 0
    for token in parser.parse(_TYPED_BULLET.sub(r"\1-", body)):
        if token.map and not quotes:
            starts.add(token.map[0])
        if token.tag == "blockquote":
            quotes += token.nesting
    lines = body.split("\n")
    for start, end in pairwise([*sorted(starts), len(lines)]):
        if source := _trim("\n".join(lines[start:end])):
            yield Block(source)


def links(body: str) -> list[str]:
    """The targets of a body's links, as a Markdown viewer would find them."""
    inline = (child for token in _parser().parse(body) for child in token.children or ())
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
    lines = [f"> {_UNPRINTABLE.sub('', line)}".rstrip() for line in text.splitlines()]
    tokens = _parser("inline", "html_block", "reference").parse("\n".join(lines))
    code = {at for token in tokens if token.type == "fence" for at in range(*token.map or (0,))}
    return "\n".join(line if at in code else _escape_inline(line) for at, line in enumerate(lines))


def link(label: str, target: str) -> str:
    """A relative link that any label and file name survive."""
    label = re.sub(r"[\[\]\\`<]", r"\\\g<0>", one_line(label))
    target = re.sub(r"[\x00-\x20%()<>#?:&\\`]", lambda found: f"%{ord(found[0]):02X}", target)
    return f"[{label}]({target})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


# SKILL.md, as the Agent Skills specification (agentskills.io) defines it


@dataclass(frozen=True)
class SkillFile:
    name: str
    description: str
    body: str

    @classmethod
    def parse(cls, text: str, folder: str) -> "SkillFile":
        """Read leniently: a missing field is taken from the folder's name or the body."""
        document = parse(text)
        if document.fault:
            raise InvalidInput(f"{FILE_NAME} {document.fault}.")
        name = document.value("name") or folder
        return cls(name, document.summary or name, document.body)

    def render(self) -> str:
        description = one_line(self.description) or self.name
        return with_frontmatter(
            self.body,
            name=self.name,
            description=clip(description, MAX_DESCRIPTION_CHARACTERS),
        )


def faults(document: Document, folder: str) -> list[str]:
    """How a SKILL.md in `folder` departs from the specification."""
    if document.fault:
        return [document.fault]
    if document.fields is None:
        return ["has no frontmatter; open it with `name` and `description` between `---` lines"]
    found = []
    name = unicodedata.normalize("NFKC", document.value("name"))
    if not _NAME.fullmatch(name) or name != name.lower() or len(name) > MAX_NAME_CHARACTERS:
        found.append(f"needs a `name` of up to {MAX_NAME_CHARACTERS} lower-case letters or digits")
    elif name != unicodedata.normalize("NFKC", folder):
        found.append(f"is named `{name}`, but its folder is `{folder}`; make them the same")
    if not 0 < len(document.value("description")) <= MAX_DESCRIPTION_CHARACTERS:
        found.append(f"needs a `description` of up to {MAX_DESCRIPTION_CHARACTERS:,} characters")
    if len(document.value("compatibility")) > MAX_COMPATIBILITY_CHARACTERS:
        found.append(f"has a `compatibility` of over {MAX_COMPATIBILITY_CHARACTERS} characters")
    if unknown := sorted(document.fields.keys() - _FIELDS):
        found.append(f"has unknown fields ({', '.join(unknown)}); move them under `metadata`")
    return found


# File names that are distinct on Windows, macOS and Linux


def folded(path: str) -> str:
    """The form in which a disk that ignores case and accents' encoding compares paths."""
    return unicodedata.normalize("NFD", path).casefold()


class FileNames:
    """Hands out paths that clash with none taken, even on a case-insensitive disk."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {folded(path) for path in taken}

    def __contains__(self, path: str) -> bool:
        return folded(path) in self._taken

    def claim(self, stem: str, suffix: str = ".md") -> str:
        """Take `stem + suffix`, or else the first free one of `stem-2 + suffix`, `stem-3`..."""
        numbered = (f"{stem}-{number}{suffix}" for number in itertools.count(2))
        path = next(p for p in itertools.chain([stem + suffix], numbered) if p not in self)
        self._taken.add(folded(path))
        return path
