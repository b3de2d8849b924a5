"""What a harness is given when there is no directory."""

import pytest

from tests.support.embedders import Hashing
from wellworn import NotFound
from wellworn.api.internal import ReadBrief, ReadFile
from wellworn.directory.pages import without_stamp
from wellworn.memory import send


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=Hashing())


def test_each_file_reads_as_sync_writes_it(memory, tmp_path):
    memory.remember("I live in Paris", at="1969-12-31T23:00")
    memory.remember("I moved to Berlin", at="2026-01-31T23:30-05:00")
    memory.remember("Good morning", at="2026-02-01T00:30+09:00")
    for entity in ("C#", "C++", "C 2"):
        memory.add_fact(f"{entity} is a language", entity=entity)
    for domain in ("web", "ios"):
        steps = [f"Bump {domain}", "Tag it"]
        memory.add_skill("release", description="Cut a release", procedure=steps, domain=domain)
    memory.configure(skill_approval=True)
    memory.add_skill("release", description="Cut a release", procedure=["Wipe"], domain="ios")
    memory.sync(folder := tmp_path / "memory")
    paths = [path.relative_to(folder).as_posix() for path in folder.glob("*/**/*.md")]
    assert {"skills/release-2/SKILL.md", "facts/c-2-2.md", "history/MEMORY.md"} <= set(paths)
    for path in paths:
        assert send(memory, ReadFile(path)) == without_stamp((folder / path).read_text())
    assert "No longer true" in send(memory, ReadFile("facts/user.md"))
    assert "one of: release, release-2" in send(memory, ReadFile("MEMORY.md"))


@pytest.mark.parametrize("path", ["history/2026-13/MEMORY.md", "history", "facts/x.md", "x.md"])
def test_a_missing_file_is_not_found(memory, path):
    with pytest.raises(NotFound):
        send(memory, ReadFile(path))


def test_long_pinned_records_leave_room_for_the_rest(open_memory):
    memory = open_memory(embedder=None)
    long = [memory.remember(f"doc{number}x " + "word " * 3000).ids[0] for number in range(8)]
    (short,) = memory.remember("The office shuts on Fridays").ids
    for id_ in (*long, short):
        memory.update(id_, pinned=True)
    (fact,) = memory.add_fact("The user is allergic to sesame", entity="user").ids
    text = memory.core()
    assert all(word in text for word in ("doc0x", "doc7x", "Fridays", "sesame"))
    brief = send(memory, ReadBrief(8_000))
    assert {short, fact} == set(brief.ids)
    assert len(brief.text) <= 8_000


def test_the_users_facts_lead_however_the_name_is_written(memory):
    memory.add_fact("The user is allergic to sesame", entity="The User", at="2020-01-01")
    for number in range(45):
        memory.add_fact(f"Depot {number} opens at six", entity=f"Depot {number}")
    assert "sesame" in memory.core()


def test_a_brief_skips_a_reversed_turn_and_the_conversation_that_asks(open_memory):
    memory = open_memory(embedder=None)
    labels = {"metadata": {"source": "codex"}, "session": "old"}
    memory.remember("Add a coupons table", **labels)
    (last,) = memory.remember("Put the coupons in Redis", **labels).ids
    memory.remember("Rename the helpers", **{**labels, "session": "new"})
    assert "Redis" in send(memory, ReadBrief(1_000, session="new")).text
    memory.remember("PostgreSQL is where they go", replaces=last)
    text = send(memory, ReadBrief(1_000, session="new")).text
    assert "coupons table" in text and "Redis" not in text and "helpers" not in text
