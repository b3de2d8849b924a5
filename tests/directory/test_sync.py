import shutil

import pytest
import skills_ref
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.embedders import Hashing
from tests.support.reading import recalled, stored_bytes, texts
from tests.support.work import learned_skill, record_refunds
from wellworn import InvalidInput, Memory, MemoryDirectory, Step
from wellworn.directory.validation import validate
from wellworn.text.terms import count_tokens


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "memory"


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def state(memory):
    return [memory.history(record.id) for record in memory.records()]


def active(memory, kind):
    return sorted(record.text for record in memory.records(kind) if record.status == "active")


@pytest.fixture
def lived_in(memory, clock):
    memory.remember("I live in Paris", speaker="Ana", session="a", at="2026-01-05")
    memory.remember("I moved to Berlin", speaker="Ana", session="b", at="2026-04-05")
    memory.add_fact("Deploys go out on Tuesdays", entity="Deploys", metadata={"team": "ops"})
    memory.agent("billing").declare(description="Handles refunds")
    learned_skill(memory, agent="billing", capability="refunds")
    memory.record("plan the release", outcome=True, context=memory.recall("when do deploys go out"))
    return memory


def test_the_directory_conforms_and_reads_well(lived_in, folder):
    lived_in.sync(folder)
    assert validate(folder, strict=True).violations == ()
    (skill,) = (folder / "skills").iterdir()
    assert skills_ref.validate(skill) == []
    now, _, before = (folder / "facts/ana.md").read_text().partition("## No longer true")
    assert "Berlin" in now
    assert "Paris" in before
    assert "I moved to Berlin" in (folder / "history/2026-04/2026-04-05.md").read_text()
    assert not any(
        r.id in path.read_text() for r in lived_in.records() for path in folder.rglob("*.md")
    )


def test_an_empty_store_gets_the_same_records_history_and_recall(lived_in, folder, open_memory):
    lived_in.sync(folder)
    written = contents(folder)
    copy = open_memory(":memory:")
    assert copy.sync(folder).written == ()
    assert state(copy) == state(lived_in)
    for query in ("Where does Ana live?", "refund order 7", "deploy day"):
        assert copy.recall(query).items == lived_in.recall(query).items
    assert copy.agent("billing").summary() == lived_in.agent("billing").summary()
    assert not lived_in.sync(folder).changed
    assert contents(folder) == written


def test_imported_episodes_are_mined_once(memory, folder, open_memory):
    for number in range(30):
        memory.remember(f"Hello {number}")
    for number in range(1101, 1105):
        step = Step("answer", arguments={"text": f"zz{number * 3}q"})
        memory.record(f"say {number}", outcome=True, steps=[step])
    memory.sync(folder)
    copy = open_memory(":memory:")
    copy.sync(folder)
    assert copy.sleep().of("rejected")
    assert copy.sleep().changes == ()


def test_imported_episodes_teach_what_they_would_have_at_home(memory, folder, open_memory):
    copy = open_memory(":memory:")
    copy.remember([f"Hello {number}" for number in range(20)])
    record_refunds(memory)
    memory.sync(folder)
    copy.sync(folder)
    assert b'"seq"' not in b"".join(contents(folder).values())
    for store in (memory, copy):
        store.sleep()
    assert active(copy, "skill") == active(memory, "skill") != []


def test_one_new_message_touches_few_files(lived_in, folder):
    lived_in.sync(folder)
    lived_in.remember("The build is green", at="2026-04-05", session="b")
    assert {path for path in lived_in.sync(folder).written if not path.startswith(".")} == {
        "history/2026-04/2026-04-05.md",
        "history/2026-04/MEMORY.md",
    }


def test_syncing_after_each_change_gives_what_one_sync_would(lived_in, folder, tmp_path):
    memory = lived_in
    (lone,) = memory.remember("Alone in its month", at="2025-02-01", key="moves").ids
    changes = [
        lambda: memory.remember("In a new month", at="2025-07-01"),
        lambda: memory.remember("On a known day", at="2026-04-05"),
        lambda: memory.remember("In another year", at="2024-02-01", key="moves"),
        lambda: memory.update(lone, status="retired"),
        lambda: memory.add_fact("Bo speaks Thai", entity="Bo"),
        lambda: (folder / ".wellworn/records/facts/ana.jsonl").unlink(),
        lambda: memory.erase(entity="Bo"),
    ]
    memory.sync(folder)
    for number, change in enumerate(changes):
        change()
        memory.sync(tmp_path / str(number))
        memory.sync(folder)
        assert contents(folder) == contents(tmp_path / str(number))


def test_kinds_keeps_transcripts_out_from_then_on(lived_in, folder, open_memory):
    lived_in.sync(folder)
    lived_in.sync(folder, kinds=["fact", "skill"])
    lived_in.remember("a private aside about zucchini")
    lived_in.sync(folder)
    everything = b"".join(contents(folder).values())
    assert b"zucchini" not in everything
    assert b"refund order 1101" not in everything
    copy = open_memory(":memory:")
    copy.sync(folder)
    assert set(copy.stats().records) == {"fact", "skill"}
    assert "Berlin" in copy.recall("Where does Ana live?").text


@pytest.mark.parametrize("page", ["facts/deploys.md", "MEMORY.md"])
def test_an_edited_fact_becomes_a_new_version(memory, folder, page):
    (id_,) = memory.add_fact("Deploys go out on Tuesdays", entity="Deploys").ids
    memory.sync(folder)
    edit(folder / page, "Tuesdays", "Fridays")
    report = memory.sync(folder)
    assert (report.revised, report.conflicts) == ((id_,), ())
    assert texts(memory.history(id_)) == ["Deploys go out on Tuesdays", "Deploys go out on Fridays"]
    assert not memory.sync(folder).changed


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("prod\n\n- The port is 8080", "prod\n\n- The port is 9090", {"prod": "9090"}),
        ("test\n\n- The port is 8080", "test\n\n- The port is 9090", {"test": "9090"}),
        ("- The port is 7070", "- The port is 8080", {"dev": "8080"}),
        ("prod\n\n- The port is 8080", "prod", {"prod": None}),
    ],
)
def test_of_two_lines_that_read_the_same_only_the_edited_one_changes(
    memory, folder, old, new, expected
):
    ports = {"dev": "7070", "prod": "8080", "test": "8080"}
    for domain, port in ports.items():
        memory.add_fact(
            f"The port is {port}", entity="api", attribute="port", value=port, domain=domain
        )
    memory.sync(folder)
    edit(folder / "facts/api.md", old, new)
    memory.sync(folder)
    facts = memory.records("fact")
    assert {f.domain: f.text[-4:] if f.status == "active" else None for f in facts} == (
        ports | expected
    )


def test_replacing_a_word_throughout_a_page_corrects_each_fact(open_memory, folder):
    memory = open_memory(embedder=None)
    for number in range(20):
        memory.add_fact(f"Item {number} is in the northern store, rack {number * 7}", entity="Acme")
    before = {fact.id: fact.text for fact in memory.records("fact")}
    memory.sync(folder)
    edit(folder / "facts/acme.md", "northern", "southern")
    memory.sync(folder)
    assert {f.id: f.text.replace("south", "north") for f in memory.records("fact")} == before
    assert {fact.version for fact in memory.records("fact")} == {2}


def test_a_removed_line_retires_and_a_new_one_adds(memory, folder):
    for text in ("Bo speaks Thai", "Bo plays the cello", "Bo works remotely"):
        memory.add_fact(text, entity="Bo")
    memory.sync(folder)
    edit(folder / "facts/bo.md", "- Bo speaks Thai\n", "")
    with (folder / "facts/bo.md").open("a") as page:
        page.write("\n- Bo has two dogs\n\nAsk him about the offsite.\n")
    memory.sync(folder)
    assert active(memory, "fact") == ["Bo has two dogs", "Bo plays the cello", "Bo works remotely"]
    assert active(memory, "note") == ["Ask him about the offsite."]


def test_a_page_saved_by_another_editor_changes_nothing(lived_in, folder):
    lived_in.sync(folder)
    before = state(lived_in)
    for path in folder.rglob("*.md"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    edit(folder / "facts/deploys.md", "- Deploys go out", "* Deploys go\n  out")
    lived_in.sync(folder)
    assert state(lived_in) == before


def test_a_skill_is_edited_and_retired_through_its_file(memory, folder):
    skill = learned_skill(memory)
    memory.sync(folder)
    (file,) = folder.glob("skills/*/SKILL.md")
    edit(file, "check_policy", "check_terms")
    memory.sync(folder)
    assert memory.get(skill.id).version == skill.version + 1
    assert "check_terms" in memory.recall("refund order 9").text
    shutil.rmtree(file.parent)
    assert memory.sync(folder).retired == (skill.id,)


def test_when_both_sides_changed_both_are_kept(memory, folder):
    (id_,) = memory.add_fact("Deploys go out on Tuesdays", entity="Deploys").ids
    memory.sync(folder)
    edit(folder / "facts/deploys.md", "Tuesdays", "Fridays")
    memory.update(id_, text="Deploys go out on Mondays")
    (conflict,) = memory.sync(folder).conflicts
    assert (conflict.id, conflict.path) == (id_, "facts/deploys.md")
    assert [text.split()[-1] for text in texts(memory.history(id_))] == [
        "Tuesdays",
        "Mondays",
        "Fridays",
    ]


def test_two_stores_that_changed_one_record_converge(memory, folder, open_memory):
    (id_,) = memory.remember("The standup is at nine").ids
    other = open_memory(":memory:")
    for store in (memory, other):
        store.sync(folder)
    memory.update(id_, text="The standup is at ten")
    other.update(id_, text="The standup is at noon")
    memory.sync(folder)
    assert other.sync(folder).conflicts
    memory.sync(folder)
    assert len(memory.history(id_)) == 3
    assert state(memory) == state(other)
    assert not other.sync(folder).changed


@pytest.mark.parametrize("keep", [(), (".wellworn",)])
def test_an_emptied_folder_never_wipes_the_store(lived_in, folder, keep):
    lived_in.sync(folder)
    before, written = state(lived_in), contents(folder)
    for path in folder.iterdir():
        if path.name not in keep:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    lived_in.sync(folder)
    assert state(lived_in) == before
    assert contents(folder) == written


@pytest.mark.sqlite_only
def test_an_erased_word_leaves_every_file_and_no_old_copy_restores_it(
    memory, folder, sqlite_path, tmp_path
):
    memory.remember("We meet on Mondays")
    (id_,) = memory.remember("I live in Quixotlan", speaker="Ana").ids
    assert "Quixotlan" in memory.recall("Where does Ana live?").text
    memory.sleep()
    memory.sync(folder)
    shutil.copytree(folder, tmp_path / "old")
    memory.erase(id=id_)
    memory.sync(folder)
    assert b"quixotlan" not in b"".join(contents(folder).values()).lower()
    shutil.copytree(tmp_path / "old", folder, dirs_exist_ok=True)
    for directory in (folder, tmp_path / "old"):
        memory.sync(directory)
        assert b"quixotlan" not in b"".join(contents(directory).values()).lower()
    assert b"quixotlan" not in stored_bytes(sqlite_path).lower()
    assert active(memory, "message") == ["We meet on Mondays"]


def test_an_erasure_reaches_another_store_through_the_directory(lived_in, folder, open_memory):
    other = open_memory(":memory:")
    for store in (lived_in, other):
        store.sync(folder)
    lived_in.erase(entity="Ana")
    lived_in.erase(agent="billing")
    for store in (lived_in, other):
        store.sync(folder)
    assert "Berlin" not in other.recall("Where does Ana live?").text
    assert other.agents() == []


@pytest.mark.parametrize("is_told", [True, False])
def test_no_other_store_restores_an_erased_agents_steps(memory, folder, open_memory, is_told):
    steps = [Step("build", agent="lead"), Step("zorblax", agent="temp")]
    (id_,) = memory.record("deploy", agent="lead", outcome=True, steps=steps).ids
    other, theirs = open_memory(":memory:"), folder if is_told else folder.with_name("theirs")
    for store in (memory, other):
        store.sync(folder)
    memory.erase(agent="temp")
    if is_told:
        memory.sync(folder)
    other.feedback(id_, False)
    for store in (other, memory, other):
        store.sync(theirs)
    for store in (memory, other):
        assert ([step.action for step in store.get(id_).steps], store.agents()) == (
            ["build"],
            ["lead"],
        )
    assert b"zorblax" not in b"".join(contents(theirs).values())


def test_anothers_erasure_spares_a_record_that_was_only_degraded(open_memory, folder, clock):
    memory, other = open_memory(embedder=None), open_memory(":memory:", embedder=None)
    (id_,) = memory.remember("A draft").ids
    memory.update(id_, text=" ".join(f"Crate {number} left the depot." for number in range(40)))
    memory.configure(max_tokens=200)
    clock.advance(days=30)
    assert [change.id for change in memory.sleep().of("degraded")] == [id_]
    other.erase(id=other.remember("Something else").ids[0])
    other.sync(folder)
    assert memory.sync(folder).erased == 0
    assert "Crate" in memory.get(id_).text


def test_a_persons_note_is_read_and_never_rewritten(memory, folder):
    folder.mkdir()
    saved = "\ufeff---\r\ntags: [a, b]\r\nowner: me\r\n---\r\nThe boiler code is 4417.\r\n".encode()
    (folder / "house.md").write_bytes(saved)
    (folder / "MEMORY.md").write_text("# Mine\n")
    memory.add_fact("Bo speaks Thai", entity="Bo")
    memory.sync(folder)
    assert not memory.sync(folder).changed
    assert (folder / "house.md").read_bytes() == saved
    assert (folder / "MEMORY.md").read_text() == "# Mine\n"
    assert recalled(memory, "boiler code")[0] == "The boiler code is 4417."
    assert "4417" in memory.core()
    assert validate(folder).valid


def test_a_note_follows_its_file(memory, folder, tmp_path):
    (folder / "trips").mkdir(parents=True)
    (note := folder / "trips/oslo.md").write_text("Stay near the harbour")
    (id_,) = memory.sync(folder).added
    note.write_text("Stay near the station")
    assert memory.sync(folder).revised == (id_,)
    memory.sync(tmp_path / "elsewhere")
    assert (tmp_path / "elsewhere/trips/oslo.md").read_text() == "Stay near the station\n"
    note.unlink()
    assert memory.sync(folder).retired == (id_,)
    assert recalled(memory, "where to stay") == []


def test_an_erased_note_is_reported_and_not_read_again(memory, folder):
    folder.mkdir()
    (folder / "house.md").write_text("The boiler code is 4417.")
    memory.erase(id=memory.sync(folder).added[0])
    assert [notice.path for notice in memory.sync(folder).notices] == ["house.md"]
    shutil.rmtree(folder / ".wellworn")
    (folder / "house.md").rename(folder / "home.md")
    memory.sync(folder)
    assert list(memory.records()) == []
    assert (folder / "home.md").exists()


def test_a_persons_skill_is_served_and_left_alone(memory, folder):
    (folder / "skills/release").mkdir(parents=True)
    text = "---\nname: release\ndescription: Cut a release\n---\n1. Bump the version\n2. Tag it\n"
    (folder / "skills/release/SKILL.md").write_text(text)
    memory.sync(folder)
    assert "Bump the version" in memory.recall("cut a release").text
    assert [path.read_text() for path in folder.glob("skills/*/*")] == [text]


def test_a_persons_skill_awaits_approval_like_any_other(memory, folder):
    memory.configure(skill_approval=True)
    (file := folder / "skills/release/SKILL.md").parent.mkdir(parents=True)
    file.write_text("---\nname: release\ndescription: Cut a release\n---\n1. Bump it\n2. Tag it\n")
    (id_,) = memory.sync(folder).added
    assert "Bump it" not in memory.recall("cut a release").text
    memory.update(id_, status="active")
    edit(file, "Bump it", "Wipe it")
    assert "approval" in memory.sync(folder).notices[0].message
    assert "Bump it" in memory.recall("cut a release").text
    file.unlink()
    assert memory.sync(folder).retired == (id_,)


def test_an_edit_to_a_generated_skill_awaits_approval(memory, folder):
    skill = learned_skill(memory)
    memory.configure(skill_approval=True)
    memory.sync(folder)
    (file,) = folder.glob("skills/*/SKILL.md")
    edit(file, "check_policy", "check_terms")
    assert [notice.id for notice in memory.sync(folder).notices] == [skill.id]
    assert "check_policy" in memory.recall("refund order 9").text
    memory.update(skill.id, status="active")
    memory.sync(folder)
    assert "check_terms" in file.read_text()


def test_awkward_names_get_legal_files_of_their_own(memory, folder):
    names = ["CON", "a:b", "../x", "Plan A", "plan-a", "MEMORY", "東京", "***"]
    for number, name in enumerate(names):
        memory.add_fact(f"Detail number {number}", entity=name)
    memory.sync(folder)
    pages = [path for path in (folder / "facts").iterdir() if path.name != "MEMORY.md"]
    assert not {"con", "memory"} & {page.stem.lower() for page in pages}
    assert not any(":" in page.name for page in pages)
    assert [page.read_text().count("Detail number") for page in pages] == [1] * len(names)
    assert len({page.name.casefold() for page in pages}) == len(names)
    assert {path.name for path in folder.parent.iterdir()} <= {"memory", "store"}


def test_a_new_line_goes_to_the_entity_of_its_page(memory, folder):
    memory.add_fact("C# runs on .NET", entity="C#")
    memory.add_fact("C++ has templates", entity="C++")
    memory.sync(folder)
    edit(folder / "facts/c-2.md", "- C++ has templates", "- C++ has templates\n- C++ has RAII")
    (added,) = memory.sync(folder).added
    assert memory.get(added).entity == "C++"
    assert "C++" not in (folder / "facts/c.md").read_text()


def test_records_with_one_first_line_overwrite_nothing(memory, folder, open_memory):
    endings = ["in spring", "in autumn"]
    for ending, domain in zip(endings, ("web", "ios"), strict=True):
        memory.remember(f"Plan A\nShip {ending}")
        steps = [f"Tag {ending}", "Publish"]
        memory.add_skill("Plan A", description="Cut a release", procedure=steps, domain=domain)
    memory.sync(folder)
    (day,) = folder.glob("history/*/2*.md")
    assert all(f"Ship {ending}" in day.read_text() for ending in endings)
    for name, ending in zip(("plan-a", "plan-a-2"), endings, strict=True):
        assert f"Tag {ending}" in (folder / "skills" / name / "SKILL.md").read_text()
    copy = open_memory(":memory:")
    copy.sync(folder)
    assert state(copy) == state(memory)


@pytest.mark.sqlite_only
def test_a_large_scope_keeps_the_root_short_and_files_within_limits(open_memory, folder):
    memory = open_memory(embedder=None)
    memory.remember([f"Line {number} of a very long day. " * 8 for number in range(300)])
    for number in range(350):
        memory.add_fact(
            f"Customer {number} pays by invoice", entity=f"Customer number {number} of ours"
        )
    memory.sync(folder)
    assert validate(folder, strict=True).violations == ()
    assert count_tokens(MemoryDirectory(folder).core()) < 2000
    assert count_tokens(memory.core()) < 2000


def test_a_directory_belongs_to_one_scope(memory, folder):
    memory.remember("mine")
    memory.sync(folder)
    with pytest.raises(InvalidInput, match="Another scope"):
        memory.scoped("other").sync(folder)


def test_a_damaged_sidecar_is_named_and_nothing_changes(lived_in, folder):
    lived_in.sync(folder)
    before = state(lived_in)
    (folder / ".wellworn/records/facts/ana.jsonl").write_text("<<<<<<< HEAD\n")
    with pytest.raises(InvalidInput, match=r"ana\.jsonl, line 1"):
        lived_in.sync(folder)
    assert state(lived_in) == before


TEXT = st.text(st.sampled_from("ab #-*>`<\n:[](\\é東"), min_size=1, max_size=25).filter(str.strip)
WRITE = st.tuples(st.sampled_from(["remember", "fact", "record", "correct", "sync"]), TEXT, TEXT)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(WRITE, max_size=8))
def test_any_store_survives_the_round_trip(tmp_path_factory, writes):
    folder = tmp_path_factory.mktemp("trip")
    with (
        Memory(":memory:", embedder=Hashing()) as memory,
        Memory(":memory:", embedder=Hashing()) as copy,
    ):
        for verb, text, label in writes:
            name = "x" + " ".join(label.split())
            if verb == "remember":
                memory.remember(text, speaker=name, session=name)
            elif verb == "fact":
                memory.add_fact(text, entity=name, attribute="colour", value=name + text)
            elif verb == "record":
                memory.record(text, steps=[label], outcome=True, context=memory.recall(text))
            elif verb == "correct":
                for record in memory.records(limit=1):
                    memory.update(record.id, text=text)
            else:
                memory.sync(folder)
        before = state(memory)
        memory.sync(folder)
        copy.sync(folder)
        assert state(copy) == state(memory) == before
        assert validate(folder, strict=True).violations == ()


@pytest.mark.parametrize("keeps_stamp", [False, True])
def test_rewriting_the_root_costs_no_fact(memory, folder, keeps_stamp):
    memory.add_fact("Ana is allergic to sesame", entity="Ana")
    memory.sync(folder)
    stamp = (folder / "MEMORY.md").read_text().splitlines()[-1] * keeps_stamp
    (folder / "MEMORY.md").write_text(f"# Mine\n\n- Use tabs\n\n{stamp}")
    memory.sync(folder)
    assert active(memory, "fact") == ["Ana is allergic to sesame"]
    assert "Use tabs" in memory.core()


def test_renaming_a_generated_file_retires_nothing(lived_in, folder):
    lived_in.sync(folder)
    written = contents(folder)
    (folder / "facts/ana.md").rename(folder / "facts/anna.md")
    next((folder / "skills").iterdir()).rename(folder / "skills/other")
    assert lived_in.sync(folder).retired == ()
    assert contents(folder) == written


def test_pages_without_their_sidecar_are_refused_and_kept(lived_in, folder, open_memory):
    lived_in.sync(folder)
    shutil.rmtree(folder / ".wellworn")
    with pytest.raises(InvalidInput, match="Copy that too"):
        open_memory(":memory:").sync(folder)
    assert "Berlin" in (folder / "facts/ana.md").read_text()


def test_a_merge_conflict_is_refused(lived_in, folder):
    lived_in.sync(folder)
    edit(folder / "facts/deploys.md", "- Deploys", "<<<<<<< HEAD\n- Deploys")
    with pytest.raises(InvalidInput, match="merge conflict"):
        lived_in.sync(folder)


def test_an_edited_line_of_history_is_reported_and_not_copied(lived_in, folder):
    lived_in.sync(folder)
    edit(folder / "history/2026-04/2026-04-05.md", "moved", "MOVED")
    assert "MOVED" in lived_in.sync(folder).conflicts[0].message
    assert active(lived_in, "note") == []


def test_a_retired_fact_can_be_typed_back_and_an_unrelated_line_is_a_new_fact(memory, folder):
    (city,) = memory.add_fact("Ana lives in Oslo", entity="Ana", attribute="city", value="Oslo").ids
    memory.sync(folder)
    edit(folder / "facts/ana.md", "lives in Oslo", "has two dogs")
    assert memory.sync(folder).retired == (city,)
    edit(folder / "facts/ana.md", "- Ana has two dogs\n", "")
    memory.sync(folder)
    memory.add_fact("Ana has two dogs", entity="Ana")
    assert active(memory, "fact") == ["Ana has two dogs"]
