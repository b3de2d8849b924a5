"""The text, title and date of a PDF, a Word file or a web page, and why other kinds are refused."""

import io
import re
import time
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from wellworn.errors import InvalidInput
from wellworn.formats.imports.sources import Source
from wellworn.formats.markdown import one_line

if TYPE_CHECKING:
    from pypdf import PdfReader

MAX_FILE_BYTES = 200 * 2**20
MAX_MARKUP_BYTES = 20 * 2**20
"""Of a page's HTML, a Word file's XML, or one page of a PDF once it is unpacked."""
MAX_TAGS = 500_000
MAX_PAGES = 5_000
MAX_PDF_SECONDS = 120


@dataclass(frozen=True)
class Converted:
    text: str
    """As Markdown."""
    title: str = ""
    date: str = ""
    caution: str = ""
    """What of it could not be read."""
    is_from_text: bool = False
    """The file is text, so the first release stored it with its tags."""


Converter: TypeAlias = Callable[[Source], Converted]

_AS_TEXT = "save it as .docx, PDF, CSV or text"
_IMAGE = "it is an image, not text"
_RECORDING = "it is sound or video, not text"
_ARCHIVE = "it is an archive other than a zip; unpack it, and import the folder"
_REFUSED_STARTS = {
    b"\xd0\xcf\x11\xe0": f"it is an old or password-protected Office file; {_AS_TEXT}",
    b"{\\rtf": f"it is rich text (RTF); {_AS_TEXT}",
    b"%!PS": "it is PostScript; save it as PDF",
    b"SQLite format 3\0": "it is a database, not text; export its rows as CSV or JSON",
    **dict.fromkeys(
        (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"),
        _IMAGE,
    ),
    **dict.fromkeys(
        (b"OggS\0", b"ID3\x03", b"ID3\x04", b"fLaC\0", b"\x1a\x45\xdf\xa3"), _RECORDING
    ),
    **dict.fromkeys((b"7z\xbc\xaf", b"Rar!\x1a"), _ARCHIVE),
}
# These kinds have their mark a few bytes in.
_REFUSED_MARKS = {
    re.compile(rb"(?s)RIFF....WEBP|\0...ftyp(?:hei.|mif1|avif)"): _IMAGE,
    re.compile(rb"(?s)RIFF....(?:WAVE|AVI )|\0...ftyp"): _RECORDING,
    re.compile(rb"(?s).{257}ustar(?:\x0000|  \0)"): _ARCHIVE,
}
_REFUSED_SUFFIXES = {
    ".svg": _IMAGE,
    **dict.fromkeys((".mht", ".mhtml"), "it is a web archive; save the page as HTML or PDF"),
}
_PDF_START = re.compile(rb"[\s\xef\xbb\xbf]*%PDF-\d")
_PROLOGUE = r"\s*+(?:<\?xml[^>]*>\s*+|<!--.{0,2000}?-->\s*+){0,5}"
_HTML_START = re.compile(rf"(?is){_PROLOGUE}<(?:!doctype\s+html|html|head|body)[\s>]")
_NOT_IN_TEXT = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")


def for_binary(source: Source) -> Converter | None:
    """The converter that a file's first bytes call for. Raises if there can be none."""
    start = source.content(512)
    if _PDF_START.match(start):
        return _pdf
    if start.startswith(b"PK\x03\x04") and source.suffix != ".zip":
        return _word
    for mark, reason in _REFUSED_STARTS.items():
        if start.startswith(mark):
            raise InvalidInput(reason)
    for pattern, reason in _REFUSED_MARKS.items():
        if pattern.match(start):
            raise InvalidInput(reason)
    if start and source.suffix in (".pdf", ".docx") and not _HTML_START.match(source.head()):
        raise InvalidInput(f"it is damaged, or no {source.suffix} file; download it again")
    return None


def for_markup(source: Source, head: str) -> Converter | None:
    """The converter for a file that is text with tags. Raises for an image or a web archive."""
    if source.suffix in _REFUSED_SUFFIXES:
        raise InvalidInput(_REFUSED_SUFFIXES[source.suffix])
    if source.suffix in (".html", ".htm", ".xhtml") or _HTML_START.match(head):
        return _web_page
    return None


def why_raw(source: Source, head: str) -> str | None:
    """A warning for a file that has no converter, and so is stored with its markup."""
    if head.lstrip().startswith("<?xml") or source.suffix == ".xml":
        kind = "XML, and was stored with its tags"
    elif source.suffix in (".eml", ".mbox"):
        kind = "email, and was stored with its headers and any encoded parts"
    else:
        return None
    return f"it is {kind}; for the words alone, save it as HTML, PDF or text"


def is_garbled(text: str) -> bool:
    """Any bytes decode in some code page, but text has few control characters."""
    text = text.replace("\0", "", 8)  # Real files have a stray one.
    return len(_NOT_IN_TEXT.findall(text)) > max(2, len(text) / 20)


@contextmanager
def _converting(kind: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except ImportError:
        raise InvalidInput(
            f"a {kind} is read only with the `documents` extra: pip install 'wellworn[documents]'"
        ) from None
    except RecursionError:
        raise InvalidInput(f"it is a {kind} that is nested too deeply; save it as text") from None
    except Exception as error:  # On a damaged file, the parsers raise errors of every type.
        cause = one_line(str(error))[:100] or type(error).__name__
        raise InvalidInput(f"it is a damaged or oversized {kind} ({cause})") from error


def _whole(source: Source) -> io.BytesIO:
    content = source.content(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InvalidInput(f"it is over {MAX_FILE_BYTES // 2**20} MB; split it")
    return io.BytesIO(content)


def _check_markup(size: int, tags: int = 0) -> None:
    if size > MAX_MARKUP_BYTES or tags > MAX_TAGS:
        raise InvalidInput(
            f"it has over {MAX_MARKUP_BYTES // 2**20} MB or {MAX_TAGS:,} tags of markup; split it"
        )


# What programs write for a title when the author gave none.
_NO_TITLE = re.compile(
    r"(?i)untitled.{0,14}|(?:word )?document\d*|microsoft \w+ - .*|.*\.(?:docx?|pdf|dvi|tex|html?)"
)


def _title(given: object) -> str:
    title = one_line(given)[:300] if isinstance(given, str) else ""
    return "" if _NO_TITLE.fullmatch(title) else title


# PDF

_PAGE_NUMBER = re.compile(r"(?i)(?:page )?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|/) ?\d{1,4})?")
_LEADER = re.compile(r"(?: ?\.){5,}")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_BROKEN_WORD = re.compile(r"\b([^\W\d_]{2,30})-\n([^\W\d_]{2,30})\b")


def _pdf(source: Source) -> Converted:
    with _converting("PDF"):
        import pypdf

        limits: dict[str, Any] = {
            f"{kind}_maximum_output_length": MAX_MARKUP_BYTES
            for kind in ("zlib", "lzw", "brotli", "run_length", "array_based_stream")
        }
        with pypdf.apply_configuration(**limits):
            reader = pypdf.PdfReader(_whole(source))
            # One that only forbids printing or copying opens with an empty password.
            if reader.is_encrypted and not reader.decrypt(""):
                raise InvalidInput("it is an encrypted PDF; save a copy without the password")
            pages = _pages(reader)
            text = "\n\n".join(filter(None, [_joined(pages), _form_entries(reader)]))
            title, date = _pdf_properties(reader)
    unread = [str(number) for number, page in enumerate(pages, start=1) if page is None]
    if not text:
        raise InvalidInput(
            "it is a PDF without text that can be read, such as a scan; run OCR on it first"
        )
    caution = unread and (
        f"{len(unread)} of its {len(pages)} pages gave no text, the first being page {unread[0]}; "
        "if they are scans, run OCR on it"
    )
    return Converted(text, title, date, caution or "")


def _pages(reader: "PdfReader") -> list[str | None]:
    """`None` for a page that is a picture, or whose font does not say which letters it draws."""
    if len(reader.pages) > MAX_PAGES:
        raise InvalidInput(f"it has over {MAX_PAGES:,} pages; split it")
    deadline, operators = time.thread_time() + MAX_PDF_SECONDS, set()

    def watch(operator: bytes = b"", *_: object) -> None:
        operators.add(operator)
        if time.thread_time() > deadline:
            raise InvalidInput(f"it takes over {MAX_PDF_SECONDS} seconds to read; split it")

    pages: list[str | None] = []
    for page in reader.pages:
        operators.clear()
        text = page.extract_text(visitor_operand_before=watch)
        watch()
        has_picture = not operators.isdisjoint((b"Do", b"INLINE IMAGE"))
        is_blank = not text.strip() or _PAGE_NUMBER.fullmatch(text.strip())
        is_unread = (has_picture and is_blank) or len(_NOT_IN_TEXT.findall(text)) > len(text) / 3
        pages.append(None if is_unread else _NOT_IN_TEXT.sub("", text.replace("\uf0b7", "•")))
    return pages


def _joined(pages: list[str | None]) -> str:
    """One text, without page numbers, and with a running head or foot only where it first is."""
    lines = [list(filter(None, map(str.strip, page.splitlines()))) for page in pages if page]
    edges = Counter(edge for page in lines for edge in {*page[:1], *page[-1:]})
    running = {edge for edge, count in edges.items() if count > max(2, len(lines) / 2)}
    numbered = sum(count for edge, count in edges.items() if _PAGE_NUMBER.fullmatch(edge))
    has_numbers = numbered > max(1, len(lines) / 2)  # Otherwise a number alone is content.
    seen = set()
    for page in lines:
        for place in (-1, 0):
            edge = page[place] if page else ""
            if edge in seen or (has_numbers and _PAGE_NUMBER.fullmatch(edge)):
                del page[place]
            elif edge in running:
                seen.add(edge)
    text = _LEADER.sub(" …", "\n\n".join("\n".join(page) for page in lines if page))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    # A hyphen at a line's end is the typesetter's if the word is found whole elsewhere.
    words = set(re.findall(r"\w+", text.lower()))
    return _BROKEN_WORD.sub(
        lambda word: word[1] + ("" if (word[1] + word[2]).lower() in words else "-") + word[2], text
    )


def _form_entries(reader: "PdfReader") -> str:
    """What was typed into a form is not part of its pages."""
    entries = (reader.get_form_text_fields() or {}).items()
    return "\n".join(
        f"{name}: {value}" for name, value in entries if value and isinstance(value, str)
    )


def _pdf_properties(reader: "PdfReader") -> tuple[str, str]:
    if (properties := reader.metadata) is None:
        return "", ""
    created = None
    with suppress(ValueError, TypeError):
        created = properties.creation_date
    return _title(properties.title), created.isoformat() if created else ""


# Word

_TEMPLATE_DATE = "2013-12-23T23:15:00Z"  # Every file that python-docx makes has it.
_WORD_STYLES = "p[style-name='Title'] => h1:fresh\n" + "\n".join(
    f"p[style-name^='List {style}'] => {tag} > li:fresh"
    for style, tag in (("Bullet", "ul"), ("Number", "ol"))
)


def _word(source: Source) -> Converted:
    with _converting("Word file"):
        file = _whole(source)
        with zipfile.ZipFile(file) as package:
            if not any(name.startswith("word/") for name in package.namelist()):
                raise InvalidInput(f"it is an Office file, e-book or archive; {_AS_TEXT}")
            parts = [p for p in package.infolist() if p.filename.endswith((".xml", ".rels"))]
            _check_markup(size := sum(part.file_size for part in parts))
            _check_markup(size, sum(_tags_in(package.read(part)) for part in parts))
            has_properties = "docProps/core.xml" in package.namelist()
            properties = package.read("docProps/core.xml") if has_properties else b"<none/>"

        import mammoth
        from lxml import etree

        without_pictures = mammoth.images.img_element(lambda image: {})
        html = mammoth.convert_to_html(
            file,
            style_map=_WORD_STYLES,
            include_embedded_style_map=False,
            convert_image=without_pictures,
        ).value
        converted = _from_html(html, "it is a Word file without text")
        found = etree.fromstring(properties, etree.XMLParser(resolve_entities=False))
        title, created = (found.findtext(f"{{*}}{name}") or "" for name in ("title", "created"))
    return replace(
        converted, title=_title(title), date="" if created == _TEMPLATE_DATE else created
    )


def _tags_in(markup: bytes) -> int:
    return markup.count(b"<") - markup.count(b"</")


# HTML


def _web_page(source: Source) -> Converted:
    with source.text() as file:
        html = file.read(MAX_MARKUP_BYTES + 1)
    _check_markup(len(html), _tags_in(html.encode(errors="replace")))
    with _converting("web page"):
        page = _from_html(html, "it is a web page without text, or one that a script fills in")
    return replace(page, is_from_text=True)


def _from_html(html: str, if_empty: str) -> Converted:
    from wellworn.formats.imports import web_pages

    text, title, date = web_pages.read(html)
    if not text:
        raise InvalidInput(if_empty)
    return Converted(text, _title(title), date)
