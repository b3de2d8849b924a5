"""Notes, and a folder of them that is imported again."""

import base64
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.reading import texts
from wellworn import Message
from wellworn.formats.imports.items import Skipped, fingerprint
from wellworn.formats.imports.sources import find_sources

BLOB = base64.b64encode(random.Random(1).randbytes(3000)).decode()
URI = f"data:image/png;base64,{BLOB}"


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def vault(tmp_path):
    return save(tmp_path / "vault", {"bins.md": "Bins: Wednesday", "work/deploy.md": "To Heroku"})


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def served(memory):
    return sorted(texts(r for r in memory.records("message") if r.status == "active"))


def retired(receipt):
    return [(entry.origin, entry.reason) for entry in receipt.retired]


def test_a_deleted_note_is_retired_until_it_comes_back(memory, vault):
    memory.ingest(vault)
    (vault / "work").rename(vault.parent / "away")
    assert retired(memory.ingest(vault)) == [("deploy.md", "it is no longer in the folder")]
    assert memory.recall("Heroku").text == ""
    assert not memory.ingest(vault).retired
    (vault.parent / "away").rename(vault / "work")
    assert memory.ingest(vault).counts == {"unchanged": 1, "revised": 1}
    assert "To Heroku" in memory.recall("Heroku").text
    assert memory.ingest(vault).counts == {"unchanged": 2}


@pytest.mark.sqlite_only
class TestImportingAgain:
    def test_a_renamed_note_is_served_once(self, memory, vault):
        memory.ingest(vault)
        (vault / "work/deploy.md").rename(vault / "hosting.md")
        assert len(memory.ingest(vault).retired) == 1
        assert [item.metadata["file"] for item in memory.recall("Heroku").items] == ["hosting.md"]

    def test_only_what_the_import_could_see_is_judged(self, memory, vault, tmp_path):
        memory.ingest(vault)
        other = save(tmp_path / "vault-2", {"bins.md": "Bins: Friday"})
        (vault / "work/deploy.md").write_bytes(bytes(range(256)))
        for path in (vault / "work", vault / "bins.md", other, vault):
            assert not memory.ingest(path).retired
        assert served(memory) == ["Bins: Friday", "Bins: Wednesday", "To Heroku"]

    def test_a_subfolder_that_cannot_be_listed_keeps_its_notes(self, memory, vault, monkeypatch):
        memory.ingest(vault)
        listing = type(vault).iterdir

        def refuse(path):
            if path.name == "work":
                raise PermissionError(13, "Permission denied")
            return listing(path)

        monkeypatch.setattr(type(vault), "iterdir", refuse)
        receipt = memory.ingest(vault)
        assert not receipt.retired and "work: it cannot be read" in receipt.warnings[0]

    def test_what_the_user_retired_or_erased_stays_so(self, memory, vault):
        bins, deploy = memory.ingest(vault).ids
        memory.update(bins, status="retired")
        memory.erase(id=deploy)
        vault.rename(away := vault.parent / "away")
        vault.mkdir()
        assert not memory.ingest(vault).retired
        away.replace(vault)
        memory.ingest(vault)
        (vault / "bins.md").rename(vault / "waste.md")
        memory.ingest(vault)
        assert served(memory) == []

    @pytest.mark.parametrize(
        "secret", ["Pay: 90k", "Ana is paid 90,000 a year, and Bo 70,000. Shh."]
    )
    def test_an_erased_note_stays_out_when_renamed_or_edited(self, memory, vault, tmp_path, secret):
        def is_served():
            return any(secret in text for text in served(memory))

        memory.ingest(save(vault, {"work/pay.md": secret}))
        memory.erase(where={"file": "pay.md"})
        memory.ingest(save(vault, {"work/pay.md": f"# Pay\n{secret}\n\nAsk in May."}))
        (vault / "work/pay.md").unlink()
        receipt = memory.ingest(save(vault, {"wages.md": secret}))
        assert not is_served() and "note that was erased" in str(receipt.entries)
        assert memory.ingest(save(vault, {"work/pay.md": "All new"})).counts["stored"] == 1
        memory.ingest(vault / "wages.md", session="again")
        assert is_served()

    def test_a_faq_is_one_note_and_replaces_the_turns_it_was_taken_for(self, memory, tmp_path):
        turns = [
            ("Q", "I live in Spain. Do you ship?"),
            ("A", "Yes."),
            ("Q", "When?"),
            ("A", "Now"),
        ]
        table = "speaker,text\n" + "".join(f"{label},{text}\n" for label, text in turns)
        faq = "\n".join(f"{label}: {text}" for label, text in turns)
        save(tmp_path, {"as-released.csv": table, "faq.md": faq})
        memory.ingest(tmp_path / "as-released.csv")
        assert len(memory.ingest(tmp_path / "faq.md").retired) == 3
        assert served(memory) == [faq] and "Spain" not in memory.core()

    def test_an_ignored_note_is_retired_unless_it_is_imported_by_name(self, memory, vault):
        memory.ingest(vault)
        memory.ingest(vault / "work")
        save(vault, {".gitignore": "work/", ".git/HEAD": "", "env/pyvenv.cfg": "", "env/a.md": "A"})
        receipt = memory.ingest(vault)
        assert retired(receipt) == [("deploy.md", "git ignores it")] and not receipt.warnings
        assert served(memory) == ["Bins: Wednesday"]
        memory.ingest(vault / "work")
        assert not memory.ingest(vault).retired and "To Heroku" in served(memory)

    def test_a_note_that_shrinks_or_is_emptied_loses_what_it_had(self, memory, vault):
        memory.ingest(
            save(vault, {"long.txt": "alpha beta.\n\n" * 16_000 + "Zug", "b.txt": "Bern"})
        )
        receipt = memory.ingest(save(vault, {"long.txt": "Short", "b.txt": ""}))
        assert retired(receipt) == [(name, "it was edited out") for name in ("b.txt", "long.txt")]

    def test_a_meeting_note_is_dated_and_leaves_with_its_facts(self, memory, vault):
        talk = "Ana: I live in Oslo.\nBo: Since when?\nAna: May.\nBo: Nice."
        memory.ingest(save(vault, {"call.md": f"---\nDate: 2024-03-15\n---\n{talk}"}))
        assert "# Fri 2024-03-15" in memory.recall("Oslo", kinds=["message"]).text
        (vault / "call.md").rename(vault / "chat.md")
        assert not memory.ingest(vault).retired
        (vault / "chat.md").unlink()
        assert len(memory.ingest(vault).retired) == 4 and memory.recall("Oslo").text == ""

    def test_notes_are_treated_alike_as_the_first_release_stored_them(self, memory, vault):
        def as_released(name, text, **fields):
            path = vault / name
            key = f"file:{path.name}:{fingerprint(str(path))}"
            metadata = {**fields, "file": path.name}
            return memory.remember(Message(text, role="document", key=key, metadata=metadata)).ids

        as_released("work/old.md", "To Render")
        as_released("build/deep/out.txt", "Compiled")
        as_released("../elsewhere/old.md", "To Fly")
        (lease,) = as_released("lease.md", "Signed", timestamp="2024-03-15")
        memory.erase(id=as_released("pay.md", "Salary", tags="hr")[0])
        files = {"lease.md": "---\ntimestamp: 2024-03-15\n---\nSigned", ".gitignore": "build"}
        files |= {"pay.md": "---\ntags: hr\n---\nSalary", "build/deep/out.txt": "Compiled"}
        (warning,) = memory.ingest(save(vault, files)).warnings
        assert "stored old.md (msg" in warning and not memory.ingest(vault).warnings
        assert served(memory) == ["Bins: Wednesday", "Signed", "To Fly", "To Heroku"]
        assert str(memory.get(lease).at.date()) == "2024-03-15"


@pytest.mark.sqlite_only
@pytest.mark.local_only
def test_where_a_note_was_is_kept_as_hashes_and_erased_with_it(memory, vault, db):
    def origins():
        with closing(sqlite3.connect(db)) as connection:
            return connection.execute("SELECT * FROM origins").fetchall()

    ids = memory.ingest(vault).ids
    assert len(origins()) == 2 and "work" not in str(origins())
    memory.erase(id=ids[0])
    assert len(origins()) == 1


def test_what_is_ignored_is_what_git_ignores(tmp_path):
    patterns = ["*.md", "a", "a/", "/a", "a/*", "a/**", "**/b", "b/x.md", "*", "*/", "x.*", "/b/a/"]
    patterns += ["a/**/x.md", "[ab]", "y.txt  ", "# a", "?.txt", "b/*/", "**", "**/", "a/**/", "["]
    folders = ["", "a/", "b/", "a/b/", "b/a/", "a/b/a/"]
    root = save(
        tmp_path, {f"{folder}{name}": "" for folder in folders for name in ("x.md", "y.txt")}
    )
    plain = {"PATH": os.environ["PATH"], "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=root, env=plain, check=True)
    chance = random.Random(7)
    for _ in range(int(os.environ.get("WELLWORN_TEST_EXAMPLES", "100"))):
        rules = {
            name: "\r\n".join(chance.choice(["", "!"]) + p for p in chance.sample(patterns, 3))
            for name in (".gitignore", "a/.gitignore", ".git/info/exclude")
        }
        save(root, rules)
        command = ["git", "ls-files", "--others", "--exclude-standard"]
        listed = subprocess.check_output(command, cwd=root, env=plain, text=True).split()
        kept = {name for name in listed if not name.endswith(".gitignore")}
        assert {s.name for s in find_sources(root, ()) if not isinstance(s, Skipped)} == kept, rules
        if inner := {name[2:] for name in kept if name.startswith("a/")}:
            found = find_sources(root / "a", ())
            assert {s.name for s in found if not isinstance(s, Skipped)} == inner, rules


@pytest.mark.sqlite_only
@pytest.mark.local_only
class TestOneNote:
    @pytest.mark.parametrize(
        ("start", "at"),
        [
            ("---\ntimestamp: 2024-03-15T14:30:00\n---", "2024-03-15 14:30"),
            ("---\ntimestamp: 1710513000\n---", "2024-03-15 14:30"),
            ("---\ncreated: 202403151430\n---", "2024-03-15 14:30"),
            ("---\nupdated: 2025-01-01\nCreated At: March 15, 2024\n---", "2024-03-15 00:00"),
            ("---\ndate: [[2024-03-15]]\n---", "2024-03-15 00:00"),
            ("---\ndate: {{date}}\ncreatedAt: 15.03.2024\n---", "2024-03-15 00:00"),
            ("# Lease\n\nOwner: Ana\n**Date:** 15 March 2024", "2024-03-15 00:00"),
            ('+++\ndate = "2024-03-15"\n+++', "2024-03-15 00:00"),
            ("# Lease\nIt ends soon.\nDate: 2024-03-15", "2026-06-01 12:00"),
        ],
    )
    def test_it_has_its_own_date(self, memory, tmp_path, start, at):
        receipt = memory.ingest(save(tmp_path, {"a.md": f"{start}\nSigned."}) / "a.md")
        assert str(memory.get(receipt.ids[0]).at).startswith(at) and not receipt.warnings

    def test_an_unclear_date_is_not_guessed(self, memory, tmp_path):
        receipt = memory.ingest(save(tmp_path, {"a.md": "---\ndate: 01/02/2024\n---\nHi"}) / "a.md")
        assert "'01/02/2024', is not clear" in receipt.warnings[0]
        assert memory.get(receipt.ids[0]).at.year == 2026

    def test_it_is_found_by_its_name_title_and_properties(self, memory, vault):
        files = {
            "Boiler warranty.md": "Runs until 2031.",
            "17.md": "---\nTitle: Roof repair\nseen by:\n  - Dirk\n  - Ines\n---\nCost 900.",
            "Dentist.md": "---\nphone: 555-0134\n---\n",
            "Renew the passport.md": "",
            "Untitled.md": "",
        }
        assert memory.ingest(save(vault, files)).counts == {"stored": 6, "skipped": 1}
        assert "2031" in memory.recall("boiler warranty").text
        assert "# Roof repair Cost 900. seen by: Dirk, Ines" in memory.recall("Ines").text
        assert "555-0134" in memory.recall("dentist").text
        assert "Renew the passport" in memory.recall("passport").text

    @pytest.mark.parametrize(
        "image",
        [
            f"![plan]({URI})",
            f'![plan](<{URI}> "Title")',
            f"![plan][image1]\n\n[Image1]: <{URI}>",
            f'<img src="{URI}" width="40" alt="plan">',
            f"![plan](data:image/png;base64,{base64.encodebytes(bytes(range(200))).decode()})",
            f"plan\n```compressed-json\n{BLOB}\n\n{BLOB}\n```",
        ],
        ids=["inline", "titled", "reference", "html", "wrapped", "drawing"],
    )
    def test_an_embedded_image_leaves_its_description(self, memory, tmp_path, image):
        memory.ingest(save(tmp_path, {"a.md": f"Beans\n\n{image}\n\nPeas"}) / "a.md")
        assert texts(memory.records())[0].split() == ["Beans", "plan", "Peas"]


@pytest.mark.sqlite_only
def test_a_file_that_gave_nothing_has_a_warning(memory, vault):
    rows = "".join(f'{{"text": "x", "at": "day {word}"}}\n' for word in ("one", "two"))
    (warning,) = memory.ingest(save(vault, {"c.jsonl": rows})).warnings
    assert warning.startswith("Nothing was read from c.jsonl: every row") and "its time" in warning


def test_the_command_counts_by_reason_and_ends_with_the_warnings(vault, tmp_path):
    def ingest(*flags):
        command = [sys.executable, "-m", "wellworn", "ingest", str(vault), *flags]
        settings = {"WELLWORN_EMBEDDER": "none", "PYTHONUNBUFFERED": "1"}
        output = subprocess.check_output(
            command, env=os.environ | settings, stderr=subprocess.STDOUT, text=True
        )
        return output.splitlines()

    rows = [f'{{"text": "x", "at": "day {letter}"}}\n' for letter in "uvwxy"]
    save(vault, {"c.jsonl": "".join(rows) + '{"text": "fine"}', "logo.svg": "<svg/>"})
    assert sum(line.startswith("skipped c.jsonl:") for line in ingest("--all")) == 5
    (vault / "bins.md").unlink()
    skipped, *rest = ingest()
    assert skipped.startswith("skipped 5 (c.jsonl:1, c.jsonl:2, c.jsonl:3 and 2 more): its time")
    assert rest == [
        "retired bins.md: it is no longer in the folder",
        "6 skipped, 2 unchanged, 1 retired",
        "warning: Nothing was read from logo.svg: it is an image, not text.",
    ]
