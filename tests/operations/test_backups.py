import pytest

from tests.support.command import run, run_json
from tests.support.work import learned_skill
from wellworn import InvalidInput, NotFound, backup, restore


def state(memory):
    scopes = map(memory.scoped, memory.scopes())
    return {s.scope: [s.history(record.id) for record in s.records()] for s in scopes}


@pytest.fixture
def source(open_memory, tmp_path):
    memory = open_memory(tmp_path / "source.db")
    learned_skill(memory, agent="billing")
    memory.configure(max_records=500)
    for text, at in (("I live in Paris", "2026-01-01"), ("I moved to Oslo", "2026-03-01")):
        memory.scoped("ana").remember(text, at=at)
    memory.erase(id=memory.remember("a secret", key="k").ids[0])
    return memory


def test_a_backup_moves_a_whole_store_to_either_database(source, memory, db, tmp_path):
    backup(tmp_path / "all.backup", db=tmp_path / "source.db")
    assert restore(tmp_path / "all.backup", db=db).scopes == 2
    assert state(memory) == state(source)
    assert memory.recall("refund order 7").items == source.recall("refund order 7").items
    assert memory.configure() == source.configure()
    assert memory.remember("a secret", key="k").entries[0].status == "skipped"


def test_one_scope_is_restored_and_never_over_records(source, memory, db, tmp_path):
    run_json("backup", tmp_path / "ana.backup", "--db", tmp_path / "source.db", "--scope", "ana")
    run_json("restore", tmp_path / "ana.backup", "--db", db)
    assert state(memory) == {"ana": state(source)["ana"]}
    again = run("restore", tmp_path / "ana.backup", "--db", db)
    assert (again.returncode, "ana" in again.stderr) == (1, True)


def test_a_cut_off_backup_restores_nothing(source, memory, db, tmp_path):
    backup(file := tmp_path / "all.backup", db=tmp_path / "source.db")
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InvalidInput):
        restore(file, db=db)
    assert memory.scopes() == []


@pytest.mark.sqlite_only
def test_a_mistyped_store_leaves_a_good_backup_alone(source, tmp_path):
    backup(file := tmp_path / "all.backup", db=tmp_path / "source.db")
    good = file.read_bytes()
    with pytest.raises(NotFound, match="typo"):
        backup(file, db=tmp_path / "typo.db")
    assert (file.read_bytes(), (tmp_path / "typo.db").exists()) == (good, False)
