"""Chat files, documents and folders, as people really save them."""

import gzip
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.embedders import Hashing
from tests.support.reading import recalled, texts
from wellworn import InvalidInput, Memory, ModelError
from wellworn.directory.validation import validate

pytestmark = pytest.mark.sqlite_only

SAID = [("Zoë", "Café at nine, then?", "2026-03-14"), ("Bo", 'Say "yes"', "2026-03-15")]
ROWS = [{"speaker": who, "text": text, "timestamp": day} for who, text, day in SAID]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = (
    'speaker,text,timestamp\nZoë,"Café at nine, then?",2026-03-14\nBo,"Say ""yes""",2026-03-15\n'
)
SPREADSHEET = (
    "Chat export;;\r\n;;\r\n Sender ;Message;Date\r\nZoë;Café at nine, then?;14.03.2026\r\n"
    ';;\r\nBo;"Say ""yes""";15.03.2026\r\n'
)
SAVED = {
    "lines.jsonl": LINES.encode(),
    "lines-crlf-bom.json": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "lines-utf16.txt": LINES.encode("utf-16"),
    "lines-utf16-no-mark": LINES.encode("utf-16-le"),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": json.dumps(ROWS, indent=2).encode(),
    "wrapped.json": json.dumps({"messages": ROWS}).encode(),
    "table.csv": TABLE.encode(),
    "table-mac.csv": TABLE.replace("\n", "\r").encode(),
    "spreadsheet.csv": SPREADSHEET.encode("cp1252"),
    "typed.txt": "".join(f"[{day}] {who}: {text}\n" for who, text, day in SAID).encode(),
}


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_a_chat_gives_the_same_messages(memory, tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert memory.ingest(tmp_path / name).counts == {"stored": 2}
    assert [(m.speaker, m.text, str(m.at.date())) for m in memory.records("message")] == SAID


ENCODED = [
    ("cp1250", "Zażółć gęślą jaźń."),
    ("iso8859_2", "Proszę, kup świeży chleb i masło, a później zadzwoń do księgowej."),
    ("cp1251", "Завтра утром мы поедем на дачу и будем собирать яблоки в старом саду."),
    ("cp1253", "Αύριο το πρωί θα πάμε στην αγορά για φρέσκα ψάρια."),
    ("cp932", "明日の朝、東京駅で田中さんと会う予定です。"),
    ("cp1252", "Nous irons déjeuner près de la gare à midi."),
    ("cp1252", "A reunião de amanhã será em São Paulo."),
    ("utf-16", "Καλημέρα 👍"),
    ("utf-8", "€5"),
    ("utf-8", "<meta charset=windows-1251> Привет"),
    ("utf-8-sig", "½ ± ²"),
]


def test_a_file_is_read_in_the_encoding_that_it_was_saved_in(memory, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for number, (encoding, text) in enumerate(ENCODED):
        (folder / f"{number:02}.txt").write_bytes(text.encode(encoding))
    memory.ingest(folder)
    assert texts(memory.records()) == [text for _, text in ENCODED]


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
def test_a_large_file_may_leave_ascii_late_and_in_mid_character(memory, tmp_path, encoding):
    said = "明日の朝、東京駅で田中さんと会う予定です。 " * 1000 + "終わり"
    content = f'[{{"text": "first"}},{" " * 1_048_500}{{"text": "{said}"}}]'
    (tmp_path / "c.json").write_bytes(content.encode(encoding))
    memory.ingest(tmp_path / "c.json")
    assert texts(memory.records()) == ["first", said]


def test_a_stray_nul_does_not_change_the_encoding(memory, tmp_path):
    (tmp_path / "c.csv").write_bytes("speaker,text\nZoë,Café at nine?\0\n".encode())
    memory.ingest(tmp_path / "c.csv")
    assert [message.speaker for message in memory.records()] == ["Zoë"]


def test_an_array_is_read_past_what_a_strict_parser_stops_at(memory, tmp_path):
    """`json.dump` writes NaN for an empty cell, and JavaScript may cut an emoji in half."""
    rows = [{"text": "a", "score": float("nan")}, {"text": "b", "title": "\ude00"}, {"text": "c"}]
    (tmp_path / "c.json").write_text(json.dumps(rows, indent=1))
    memory.ingest(tmp_path / "c.json")
    assert texts(memory.records()) == ["a", "b", "c"]


def test_frontmatter_that_is_not_yaml_is_kept_as_text(memory, tmp_path):
    text = "---\ntitle: Rule: never on Fridays\n---\nDeploy on Mondays."
    (tmp_path / "rule.md").write_text(text)
    memory.ingest(tmp_path / "rule.md")
    assert texts(memory.records()) == [text]


@pytest.mark.local_only
def test_a_skill_whose_frontmatter_is_not_yaml_is_reported_until_mended(memory, tmp_path):
    path = tmp_path / "memory/skills/deploy/SKILL.md"
    path.parent.mkdir(parents=True)
    text = "---\nname: deploy\ndescription: {}\n---\nRun the checks first.\n"
    path.write_text(text.format("Rule: never on Fridays"))
    (notice,) = memory.sync(tmp_path / "memory").notices
    (violation,) = validate(tmp_path / "memory").violations
    assert all("not valid YAML at line 3" in found.message for found in (notice, violation))
    path.write_text(text.format('"Rule: never on Fridays"'))
    memory.sync(tmp_path / "memory")
    assert [skill.description for skill in memory.records("skill")] == ["Rule: never on Fridays"]


@pytest.mark.local_only
def test_an_edit_that_breaks_generated_frontmatter_waits_until_it_is_mended(memory, tmp_path):
    memory.add_fact("Ana likes tea", entity="Ana")
    memory.sync(tmp_path / "memory")
    path = tmp_path / "memory/facts/ana.md"
    edited = path.read_text().replace("likes tea", "likes green tea")
    path.write_text(edited.replace("description: ", "description: Note: "))
    with pytest.raises(InvalidInput, match=r"ana\.md .* not valid YAML at line 3"):
        memory.sync(tmp_path / "memory")
    path.write_text(edited)
    memory.sync(tmp_path / "memory")
    assert texts(memory.records("fact")) == ["Ana likes green tea"]


def test_each_skipped_row_is_reported_with_its_place_and_reason(memory, tmp_path):
    rows = ['{"text": "fine"}', "{broken", '{"text": ""}', '{"text": "x", "at": "whenever"}', "7"]
    (tmp_path / "c.jsonl").write_text("\n".join([*rows, '{"text": "fine too"}']))
    skipped = [e for e in memory.ingest(tmp_path / "c.jsonl").entries if e.status == "skipped"]
    assert [e.origin for e in skipped] == [f"c.jsonl:{line}" for line in (2, 3, 4, 5)]
    causes = ("not valid JSON", "no text", "'whenever'", "not a JSON object")
    assert all(cause in e.reason for cause, e in zip(causes, skipped, strict=True))
    assert texts(memory.records()) == ["fine", "fine too"]


def test_the_order_of_a_date_is_never_guessed(memory, tmp_path):
    path = tmp_path / "c.csv"
    path.write_text("text,date\na,01/02/2026\n")
    with pytest.raises(InvalidInput, match=r"c\.csv:2 has the date 01/02/2026"):
        memory.ingest(path)
    path.write_text("text,date\na,01/02/2026\nb,13/02/2026\n")
    memory.ingest(path)
    assert [str(m.at.date()) for m in memory.records()] == ["2026-02-01", "2026-02-13"]


def test_an_interrupted_import_resumes_and_keeps_real_repeats(open_memory, tmp_path):
    path = tmp_path / "long.jsonl"
    said = [f"line {n}" if n % 10 else "ok" for n in range(600)]
    path.write_text("\n".join(json.dumps({"role": "user", "text": text}) for text in said))
    with pytest.raises(ModelError):
        open_memory(embedder=Hashing(fails_after=1)).ingest(path)
    embedder, steps = Hashing(), []
    memory = open_memory(embedder=embedder)
    receipt = memory.ingest(path, progress=lambda *step: steps.append(step))
    assert 0 < receipt.counts["unchanged"] < 600 and "line 1" not in embedder.texts
    assert texts(memory.records()) == said
    assert steps == sorted(steps) and steps[-1] == (600, 600)


def test_an_edited_document_becomes_a_new_version(memory, tmp_path):
    path = tmp_path / "guide.md"
    path.write_text("---\ndate: 2026-02-03\nowner: ops\n---\n# Guide\nI live in room 4.\n")
    (first,) = memory.ingest(path, domain="it", metadata={"batch": 1}).ids
    path.write_text(path.read_text().replace("4", "9"))
    assert memory.ingest(path, domain="it", metadata={"batch": 1}).ids == (first,)
    (document,) = memory.records()
    assert (document.version, document.domain, str(document.at.date())) == (2, "it", "2026-02-03")
    assert document.metadata.items() >= {"owner": "ops", "batch": 1}.items()
    assert "guide.md: # Guide I live in room 9." in memory.recall("room").text


def test_a_folder_is_read_past_what_cannot_be_and_never_the_store(tmp_path):
    (tmp_path / "deep" / ".git").mkdir(parents=True)
    (tmp_path / "deep" / "note.txt").write_text("The heron nests here")
    (tmp_path / "deep" / ".git" / "config.txt").write_text("hidden heron")
    (tmp_path / "picture.png").write_bytes(bytes(range(256)))
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.txt")
    with Memory(tmp_path / "memory.db", embedder=None) as memory:
        skipped = {e.origin: e.reason for e in memory.ingest(tmp_path).entries if e.reason}
        assert recalled(memory, "heron") == ["The heron nests here"]
    assert {"deep/.git", "picture.png", "loop", "pipe.txt"} <= skipped.keys()
    assert skipped["memory.db"] == skipped["memory.db-wal"] == "it is one of the store's own files"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.txt", b"", "it is empty"),
        ("photo.jpg", bytes(range(256)), "not text"),
        ("zeros.txt", bytes(500), "not text"),
        ("prices.csv", b"sku,price\n1,2\n", "no header names a text"),
        ("other.json", b'[{"sku": 1}]', "no text or task field, only sku"),
        ("deep.json", b"[" * 100_000, "nested too deeply"),
        ("cut.zip", b"PK\x03\x04cut", "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_imported_says_why(memory, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=cause):
        memory.ingest(tmp_path / name)


_NAMES = st.sampled_from(
    [
        *("text", "role", "content", "type", "message", "mapping", "parent", "payload", "memory"),
        *("task", "steps", "outcome", "at", "chat_messages", "messages", "id", "metadata", "key"),
        *("docs", "uuid", "features", "partners", "importance", "sessionId", "tool_calls", "name"),
    ]
)
_WORDS = st.sampled_from(
    ["user", "assistant", "response_item", "tool_use", "message", "", "\ud83d"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _WORDS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_NAMES, inner, max_size=4),
    max_leaves=8,
)
_JSON_FILES = st.lists(st.dictionaries(_NAMES, _VALUES, max_size=5), max_size=3).map(
    lambda rows: "\n".join(map(json.dumps, rows)).encode()
)
_DAMAGED_FILES = st.builds(
    lambda saved, start, junk: saved[:start] + junk + saved[start + len(junk) // 2 :],
    st.sampled_from(list(SAVED.values())),
    st.integers(0, 150),
    st.binary(max_size=8),
)


@settings(max_examples=int(os.environ.get("WELLWORN_TEST_EXAMPLES", "200")))
@given(content=_JSON_FILES | _DAMAGED_FILES)
def test_any_file_is_imported_once_or_refused_with_a_reason(content):
    with tempfile.TemporaryDirectory() as folder, Memory(":memory:", embedder=None) as memory:
        path = Path(folder, "file")
        path.write_bytes(content)
        with suppress(InvalidInput):
            assert all(entry.id or entry.reason for entry in memory.ingest(path).entries)
            assert memory.ingest(path).counts["stored"] == 0


def test_a_document_that_shrinks_loses_its_tail_until_it_grows_again(open_memory, tmp_path):
    memory, path = open_memory(embedder=None), tmp_path / "notes.txt"
    long = "alpha beta.\n\n" * 16_000 + "The vault is in Zug"
    for text in (long, "short now", "short now", long):
        path.write_text(text)
        memory.ingest(path)
        assert ("Zug" in memory.recall("vault").text) == (text == long)
    assert [len(memory.history(part.id)) for part in memory.records()] == [3, 3]
