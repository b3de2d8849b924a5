"""Whatever a model does with the memory tool, its directory stays valid."""

import posixpath
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest
from anthropic.lib.tools import ToolError
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import texts
from wellworn import Memory
from wellworn.directory.validation import validate
from wellworn.formats.markdown import links
from wellworn.integrations.memory_tool import MemoryTool

SKILL = "---\nname: deploy\ndescription: Ship a release\n---\n\nRun make ship\n"


def create(path, text="A note\n"):
    return {"command": "create", "path": f"/memories/{path}", "file_text": text}


def delete(path):
    return {"command": "delete", "path": f"/memories/{path}"}


def rename(old, new):
    return {"command": "rename", "old_path": f"/memories/{old}", "new_path": f"/memories/{new}"}


def replace(path, old, new):
    return {"command": "str_replace", "path": f"/memories/{path}", "old_str": old, "new_str": new}


def insert(path, text, line=0):
    at = {"path": f"/memories/{path}", "insert_line": line}
    return {"command": "insert", "insert_text": text, **at}


def files(root):
    return {p.relative_to(root).as_posix(): p.read_text() for p in root.rglob("*") if p.is_file()}


def reachable(root, path="MEMORY.md"):
    """The files that a reader finds by following links from the root's index."""
    found = {path}
    if posixpath.basename(path) == "MEMORY.md":
        for link in links((root / path).read_text()):
            found |= reachable(root, posixpath.join(posixpath.dirname(path), unquote(link)))
    return found


def errors(root):
    return [v for v in validate(root).violations if v.level == "error"]


@pytest.fixture
def tool(tmp_path):
    return MemoryTool(tmp_path)


def test_indexes_follow_creates_renames_and_deletes(tool, tmp_path):
    assert validate(tmp_path).valid
    tool.call(create("work/acme/q1 (draft).md", "# Plan for Q1\n"))
    assert "[Plan for Q1]" in files(tmp_path)["work/acme/MEMORY.md"]
    tool.call(rename("work/acme", "clients/acme"))
    indexes = {"MEMORY.md", "clients/MEMORY.md", "clients/acme/MEMORY.md"}
    assert reachable(tmp_path) == set(files(tmp_path)) == {*indexes, "clients/acme/q1 (draft).md"}
    tool.call(delete("clients/MEMORY.md"))
    assert reachable(tmp_path) >= indexes
    tool.call(delete("clients/acme/q1 (draft).md"))
    assert reachable(tmp_path) == set(files(tmp_path)) == {"MEMORY.md"}


def test_a_folder_that_lacks_indexes_gets_them_at_the_next_edit(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/memory.md").write_text("Kept\n")
    tool = MemoryTool(tmp_path)
    tool.call(replace("old/memory.md", "Kept", "Still kept"))
    assert (errors(tmp_path), files(tmp_path)["old/memory.md"]) == ([], "Still kept\n")


def test_links_in_the_directory_stop_no_other_edit(tmp_path):
    (tmp_path / "real.txt").write_text("Kept\n")
    for name in ("MEMORY.md", "skills"):
        (tmp_path / name).symlink_to("real.txt")
    MemoryTool(tmp_path).call(create("a.md"))
    assert (files(tmp_path)["a.md"], files(tmp_path)["real.txt"]) == ("A note\n", "Kept\n")


@pytest.mark.parametrize("name", ["MEMORY.md", "memory.md"])
def test_the_models_own_index_is_kept_and_it_is_told_what_that_misses(tool, tmp_path, name):
    tool.call(create("a.md"))
    tool.call(create(name, "Mine: [a](a.md)\n"))
    assert "MEMORY.md has no link to notes/MEMORY.md" in tool.call(create("notes/b.md"))
    assert "MEMORY.md still links to a.md" in tool.call(delete("a.md"))
    assert "link" not in tool.call(create("data.csv"))
    assert files(tmp_path)["MEMORY.md"] == "Mine: [a](a.md)\n"


def test_a_line_that_the_model_adds_to_an_index_stays(tool, tmp_path):
    tool.call(insert("MEMORY.md", "Ana prefers tea", line=1))
    tool.call(create("a.md"))
    assert "Ana prefers tea" in files(tmp_path)["MEMORY.md"]


def test_a_skill_takes_the_name_of_its_new_folder_and_goes_whole(tool, tmp_path):
    tool.call(create("skills/deploy/SKILL.md", SKILL))
    tool.call(rename("skills/deploy", "skills/ship"))
    assert files(tmp_path)["skills/ship/SKILL.md"] == SKILL.replace("deploy", "ship")
    tool.call(delete("skills/ship/SKILL.md"))
    assert errors(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (create("skills/python.md"), "is not a skill"),
        (create("skills/new/SKILL.md"), "has no frontmatter"),
        (create("skills/new/run.sh"), "has no SKILL.md"),
        (replace("skills/deploy/SKILL.md", "name: deploy", "name: x"), "make them the same"),
        (insert("skills/deploy/SKILL.md", "Hello"), "has no frontmatter"),
        (delete("skills/deploy/SKILL.md"), "has no SKILL.md"),
        (rename("notes", "skills/notes"), "has no SKILL.md"),
        (rename("skills/deploy", "skills/My Skill"), "lower-case"),
        (create("notes/MEMORY.md/a.md"), "name of an index"),
        (rename("notes", "other/MEMORY.md"), "name of an index"),
        (rename("notes/MEMORY.md", "b.md"), "Move the folder"),
        (rename("notes/long.md", "long.md"), "always in context"),
    ],
)
def test_an_edit_that_would_break_the_format_changes_nothing(tool, tmp_path, command, reason):
    tool.call(create("skills/deploy/SKILL.md", SKILL))
    tool.call(create("skills/deploy/run.sh"))
    tool.call(create("notes/long.md", "word " * 14_000 if "long" in str(command) else "word"))
    before = files(tmp_path)
    with pytest.raises(ToolError, match=reason):
        tool.call(command)
    assert files(tmp_path) == before


def test_a_later_sync_reads_the_models_files_and_not_the_indexes(tool, tmp_path):
    tool.call(create("home/heating/boiler.md", "The boiler code is 4417\n"))
    with Memory(":memory:", embedder=None) as memory:
        assert not memory.sync(tmp_path).conflicts
        assert texts(memory.records()) == ["The boiler code is 4417"]
    assert "home/heating/boiler.md" in reachable(tmp_path)


FOLDERS = ["a", "a/b", "a/b/c", "[x] 100%", "skills", "skills/deploy", "skills/deploy/more"]
NAMES = ["n.md", "N.MD", "é #1.md", "run.sh", "SKILL.md", "MEMORY.md", "memory.md"]
paths = st.one_of(
    st.builds(posixpath.join, st.sampled_from(["", *FOLDERS]), st.sampled_from(NAMES)),
    st.sampled_from([*FOLDERS, "skills/ship", "a/n.md", "skills/deploy/SKILL.md"]),
)
contents = st.sampled_from([SKILL, "", "# A [title](x.md)\n", "---\nname: a: b\n---\n", "\1\2\3"])
commands = st.one_of(
    st.builds(create, paths, contents),
    st.builds(rename, paths, paths),
    st.builds(rename, st.sampled_from(FOLDERS), paths),
    st.builds(delete, paths),
    st.builds(insert, paths, contents),
    st.builds(replace, paths, st.sampled_from(["deploy", "title", "---\nname"]), contents),
)
START = [create("a/b/n.md"), create("a/run.sh"), create("skills/deploy/SKILL.md", SKILL)]


def run(script, memory):
    with tempfile.TemporaryDirectory() as folder:
        root, tool = Path(folder), MemoryTool(folder, memory)
        has_own_index = False
        for command in [*START, *script]:
            with suppress(ToolError):
                tool.call(command)
                has_own_index |= "memory.md" in str(command).lower()
            assert errors(root) == []
            if not (has_own_index or memory):
                notes = {p for p in files(root) if p.lower().endswith(".md")}
                assert reachable(root) == {p for p in notes if not p.startswith("skills/")}


@settings(max_examples=25)
@given(st.lists(commands, min_size=6, max_size=10))
def test_any_commands_leave_the_directory_valid_and_every_file_reachable(script):
    run(script, None)


@settings(max_examples=5)
@given(st.lists(commands, min_size=6, max_size=10))
def test_any_commands_leave_a_synced_directory_valid(script):
    with Memory(":memory:", embedder=None) as memory:
        run(script, memory)
