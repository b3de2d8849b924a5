"""PDFs, Word files and web pages, and the files that are refused."""

import gzip
import io
import sys
import tarfile
import zipfile
from datetime import UTC, datetime

import docx
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.support.reading import texts
from wellworn import InvalidInput
from wellworn.formats.imports import converters

pytestmark = pytest.mark.sqlite_only

PICTURE = b"q BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
PAGE = """<!DOCTYPE html><html><head><title>Office rules</title><style>p {color: red}</style>
<meta property="article:published_time" content="2024-03-15T09:00:00Z"></head>
<body><nav><a href="/">Home</a></nav><script>alert("x")</script><!-- draft -->
<h2>Caf&eacute;</h2><p>Do <b>not</b> <a href="/x">park</a> here.<p hidden>Old rule
<ol><li>Lock up<li>Leave</ol><img src="data:image/png;base64,AAAA" alt="Map">
<table><tr><th>Floor<th>Room<th>Key<tr><td rowspan=2>1<td>Lab<td>Ana<tr><td>Shop<td></table>"""


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def ingest(memory, tmp_path):
    def ingest(name, content, **options):
        (tmp_path / name).write_bytes(content)
        return memory.ingest(tmp_path / name, **options)

    return ingest


def lines(*said):
    return b"BT /F 12 Tf 14 TL 50 700 Td " + b" T* ".join(b"(%b) Tj" % s for s in said) + b" ET"


def pdf(*pages, password=None):
    def entries(**given):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in given.items()})

    writer, file = pypdf.PdfWriter(), io.BytesIO()
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for content in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data(content)
        page.replace_contents(stream.flate_encode())
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
    writer.add_metadata({"/Title": "Lease", "/CreationDate": "D:20240315143000Z"})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def word():
    document, file = docx.Document(), io.BytesIO()
    document.core_properties.title = "Handbook"
    document.core_properties.created = datetime(2024, 3, 15, tzinfo=UTC)
    document.add_heading("Leave", 2)
    document.add_paragraph("Ask first", style="List Bullet")
    rows = document.add_table(2, 2).rows
    for head, cell, (name, value) in zip(
        rows[0].cells, rows[1].cells, [("Grade", "B"), ("Days", "28")], strict=True
    ):
        head.paragraphs[0].add_run(name).bold = True
        cell.text = value
    document.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_each_kind_gives_its_text_title_and_date(memory, ingest):
    pages = [lines(b"Acme Ltd", said, b"%d" % n) for n, said in enumerate([b"Rent", b"is", b"due"])]
    files = {"a.docx": word(), "b.html": PAGE, "c.pdf": pdf(*pages, password="")}
    assert not ingest("all.zip", zipped(files)).warnings
    found = {record.metadata["file"]: record for record in memory.records()}
    assert {str(record.at.date()) for record in found.values()} == {"2024-03-15"}
    assert found["a.docx"].text == "# Handbook\n\n## Leave\n\n- Ask first\n\n- Grade: B; Days: 28"
    assert found["b.html"].text == (
        "# Office rules\n\n## Café\n\nDo not park here.\n\n1. Lock up\n2. Leave\n\nMap\n\n"
        "- Floor: 1; Room: Lab; Key: Ana\n- Floor: 1; Room: Shop"
    )
    assert found["c.pdf"].text == "# Lease\n\nAcme Ltd\nRent\n\nis\n\ndue"


@pytest.mark.local_only
def test_a_kind_is_known_by_its_content(memory, ingest):
    ingest("download", word())
    ingest("lease.gz", gzip.compress(pdf(lines(b"Rent"))))
    ingest("page.txt", PAGE.encode("utf-16"))
    assert {text.partition("\n")[0] for text in texts(memory.records())} == {
        *("# Handbook", "# Lease", "# Office rules")
    }


@pytest.mark.local_only
@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<ul><li><p>a</p><ol start=3><li>b<li>c</ol><li>d</ul>", "- a\n  3. b\n  4. c\n- d"),
        ("<p>Due <s>Monday</s> Friday, 10<sup>2</sup> times", "Due ~~Monday~~ Friday, 10^2 times"),
        ("<pre>if a:\n  b<script>x</script></pre>", "```\nif a:\n  b\n```"),
        ("<table><tr><td>Name<td>Ana<tr><td>Room<td>4</table>", "- Name | Ana\n- Room | 4"),
        ("<table><tr><td>A<td>B<td>C<tr><td>x<td>1<td>y</table>", "- A: x; B: 1; C: y"),
        ("<table><tr><td><h1>Top</h1><td>Side</table>", "# Top\n\nSide"),
        ("<html><body>In</body></html><p>After", "In\n\nAfter"),
        ("<font>a " * 400, " ".join("a" * 400)),
    ],
    ids=["lists", "marks", "code", "pairs", "header", "layout", "trailing", "unclosed"],
)
def test_a_page_keeps_its_shape(memory, ingest, html, text):
    ingest("a.html", html.encode())
    assert texts(memory.records()) == [text]


def test_a_pdf_that_is_partly_scanned_has_a_warning(ingest):
    (warning,) = ingest("a.pdf", pdf(lines(b"Rent"), PICTURE, b"")).warnings
    assert "1 of its 3 pages gave no text, the first being page 2" in warning


REFUSED = {
    "scan.pdf": (lambda: pdf(PICTURE), "run OCR"),
    "locked.pdf": (lambda: pdf(lines(b"Rent"), password="x"), "encrypted PDF"),
    "cut.pdf": (lambda: pdf(lines(b"Rent"))[:200], "damaged"),
    "bomb.pdf": (lambda: pdf(b" " * 21 * 2**20), "oversized PDF"),
    "old.doc": (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + b"text " * 99, "old or password"),
    "letter.doc": (lambda: rb"{\rtf1\ansi Hello}", "RTF"),
    "sheet.xlsx": (lambda: zipped({"[Content_Types].xml": "", "xl/a.xml": ""}), "Office file"),
    "book.epub": (lambda: zipped({"mimetype": "", "a.html": "Hello"}), "e-book"),
    "bomb.docx": (
        lambda: zipped({"[Content_Types].xml": "", "word/document.xml": "<p/>" * 500_001}),
        "tags of markup",
    ),
    "app.html": (lambda: b"<title>App</title><script>draw()</script>", "a script fills in"),
    "deep.html": (lambda: b"<div>" * 5000 + b"Hello", "nested too deeply"),
    "voice.opus": (lambda: b"OggS\0\2" + bytes(range(256)), "sound or video"),
    "clip.mp4": (lambda: b"\0\0\0 ftypisom" + bytes(range(256)), "sound or video"),
    "sticker.webp": (lambda: b"RIFF\0\0\0\0WEBP" + bytes(range(256)), "an image"),
    "notes.tar": (lambda: tarfile.TarInfo("a.md").tobuf(), "unpack it"),
    "a.ipynb": (lambda: b'{"cells": [], "nbformat": 4}', "Jupyter notebook"),
    "zipkin.json": (lambda: b'[{"traceId": "a", "id": "b", "name": "chat"}]', "as OTLP"),
    "data.bin": (lambda: b"field\x01\x02\x03value\x04" * 50, "not text"),
}


@pytest.mark.local_only
@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_cause(memory, ingest, name):
    make, cause = REFUSED[name]
    with pytest.raises(InvalidInput, match=cause):
        ingest(name, make())
    assert not list(memory.records())


def test_xml_is_stored_as_the_first_release_did_with_a_warning(ingest):
    receipt = ingest("notes.enex", b'<?xml version="1.0"?><note>Hello</note>')
    assert receipt.counts == {"stored": 1} and "it is XML" in receipt.warnings[0]


@pytest.mark.local_only
def test_a_pdf_has_only_so_long(ingest, monkeypatch):
    monkeypatch.setattr(converters, "MAX_PDF_SECONDS", -1)
    with pytest.raises(InvalidInput, match="seconds to read"):
        ingest("a.pdf", pdf(lines(b"Rent")))


@pytest.mark.local_only
def test_without_its_library_a_file_is_refused_with_the_extras_name(ingest, monkeypatch):
    files = {"a.pdf": pdf(lines(b"Rent")), "a.docx": word(), "a.html": PAGE.encode()}
    monkeypatch.delitem(sys.modules, "wellworn.formats.imports.web_pages", raising=False)
    monkeypatch.delattr("wellworn.formats.imports.web_pages", raising=False)
    for library in ("pypdf", "mammoth", "lxml"):
        monkeypatch.setitem(sys.modules, library, None)
    for name, content in files.items():
        with pytest.raises(InvalidInput, match=r"wellworn\[documents\]"):
            ingest(name, content)
    assert ingest("a.html", PAGE.encode(), format="text").counts == {"stored": 1}
