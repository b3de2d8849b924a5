import gzip
from contextlib import contextmanager
from pathlib import Path

import pytest

import wellworn
from tests.support.command import run, run_json
from wellworn import Memory
from wellworn.base.checks import MASK, MAX_DATA_BYTES, MAX_TEXT_CHARS
from wellworn.text import secrets

SECRET = "Zq8vK2mXp9" + "Lw4Rt7Yb3N"


@pytest.fixture
def unmasked(monkeypatch):
    """Inside it, writes miss every credential, as an earlier masker missed some."""

    @contextmanager
    def unmasked():
        with monkeypatch.context() as patch:
            patch.setattr(secrets, "_spans", lambda text, command: [])
            patch.setattr(secrets, "is_secret_field", lambda name, value: False)
            yield

    return unmasked


def fill(memory):
    memory.remember(f"The staging file says DB_PASS={SECRET}", key="env")
    memory.remember("The staging file has moved", key="env", metadata={"db_pass": SECRET})
    memory.remember(f"I use {SECRET} at work.", speaker="Ana")
    memory.add_fact(
        "The wifi opens with swordfish", entity="wifi", attribute="password", value="swordfish"
    )
    memory.add_fact(f"{SECRET} is in the vault", entity=SECRET)
    memory.agent("coder").declare(description=f"Deploys with DB_PASS={SECRET}")
    for number in range(6):
        steps = [
            {"action": "cat .env", "observation": f"DB_PASS={SECRET}"},
            {"action": f"login {SECRET}", "arguments": {"smtp_pass": SECRET}},
            f"deploy service{number}",
        ]
        memory.record(f"Deploy service{number}", steps=steps, outcome=True, agent="coder")
    memory.sleep()


def holds_a_secret(content):
    return SECRET.lower().encode() in content.lower() or b"swordfish" in content


def files_in(folder):
    return b"\n".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def backed_up(db, path):
    wellworn.backup(path, db=db)
    with gzip.open(path) as file:
        return file.read()


def test_remasking_reaches_every_table_the_file_and_a_synced_folder(
    db, open_memory, embedder, unmasked, tmp_path
):
    folder = tmp_path / "folder"
    with unmasked(), open_memory() as memory:
        fill(memory)
        memory.sync(folder)
        versions = {record.id: record.version for record in memory.records()}
        assert list(memory.records(kind="skill"))
    assert holds_a_secret(files_in(folder)) and holds_a_secret(backed_up(db, tmp_path / "before"))

    assert wellworn.remask(db, embedder=embedder) >= 10

    assert not holds_a_secret(backed_up(db, tmp_path / "after"))
    if "://" not in str(db):
        own = Path(db).parent.glob(f"{Path(db).name}*")
        assert not any(holds_a_secret(path.read_bytes()) for path in own)
    memory = open_memory()
    assert {record.id: record.version for record in memory.records()} == versions
    assert "The staging file has moved" in memory.recall("staging file").text
    memory.sync(folder)
    assert not holds_a_secret(files_in(folder))
    assert wellworn.remask(db, embedder=embedder) == 0
    memory.sleep()


def test_the_command_masks_every_scope_and_counts_the_records(db, open_memory, unmasked, tmp_path):
    ana, bo = (open_memory(scope=name, embedder=None) for name in ("ana", "bo"))
    with unmasked():
        (id_,) = ana.remember(f"The staging file says DB_PASS={SECRET}").ids
        ana.remember("The boiler failed")
        bo.record("Deploy", steps=[{"action": "cat .env", "observation": f"API_KEY={SECRET}"}])
    assert holds_a_secret(backed_up(db, tmp_path / "before"))

    options = ("--db", db, "--embedder", "none")
    done = run("remask", *options)

    assert (done.returncode, done.stdout) == (0, "records masked: 2\n"), done.stderr
    assert ana.get(id_).text == f"The staging file says DB_PASS={MASK}"
    assert not holds_a_secret(backed_up(db, tmp_path / "after"))
    assert run_json("remask", *options) == {"masked": 0}


def test_the_command_names_a_missing_store_and_does_not_create_it(tmp_path):
    done = run("remask", "--db", tmp_path / "mistyped.db")
    assert done.stdout == "records masked: 0\n"
    assert "mistyped.db" in done.stderr and "Check the path" in done.stderr
    assert not list(tmp_path.glob("mistyped*"))


def test_an_open_handle_stops_finding_a_record_by_its_credential(db, open_memory, unmasked):
    memory = open_memory(embedder=None)
    with unmasked():
        memory.remember(f"DB_PASS={SECRET}")
    assert memory.recall(SECRET).items
    wellworn.remask(db, embedder=None)
    assert not memory.recall(SECRET).items


def test_one_scopes_credential_changes_nothing_in_another(db, open_memory, embedder, unmasked):
    with unmasked():
        open_memory(scope="ana").remember("DB_PASS=order-4711")
    bo = open_memory(scope="bo")
    (id_,) = bo.remember("Ship order-4711", key=f"token={SECRET}").ids
    assert wellworn.remask(db, embedder=embedder) == 1
    assert (bo.get(id_).text, bo.get(id_).key) == ("Ship order-4711", f"token={SECRET}")


def test_a_folder_with_credentials_is_masked_by_the_store_that_reads_it(memory, unmasked, tmp_path):
    folder = tmp_path / "folder"
    with unmasked(), Memory(":memory:", embedder=None) as earlier:
        earlier.remember(f"DB_PASS={SECRET}")
        earlier.add_fact("It is swordfish", entity="wifi", attribute="password", value="swordfish")
        earlier.agent("coder").declare(description=f"Deploys with DB_PASS={SECRET}")
        earlier.sync(folder)
    memory.sync(folder)
    assert len(list(memory.records())) == 2
    assert not holds_a_secret(files_in(folder))


def test_what_masking_grew_past_a_limit_can_be_synced_and_written_again(open_memory, tmp_path):
    text = ("password=abc1 " + "." * MAX_TEXT_CHARS)[:MAX_TEXT_CHARS]
    metadata = {"note": text[: MAX_DATA_BYTES - len('{"note":""}')]}
    with Memory(":memory:", embedder=None) as first:
        (id_,) = first.remember(text, metadata=metadata).ids
        first.sync(tmp_path / "folder")
    memory = open_memory(embedder=None)
    memory.sync(tmp_path / "folder")
    stored = memory.get(id_)
    assert stored.text == text.replace("abc1", MASK)
    assert memory.remember(stored.text, metadata=stored.metadata).ids


def test_remasking_reads_an_output_with_its_command(db, open_memory, embedder, unmasked, tmp_path):
    steps = [{"action": "printenv DB_PASS", "observation": f"{SECRET}\n"}, f"deploy {SECRET}"]
    with unmasked(), open_memory() as memory:
        memory.record("Deploy", steps=steps)

    assert wellworn.remask(db, embedder=embedder) == 1
    assert not holds_a_secret(backed_up(db, tmp_path / "after"))
    assert wellworn.remask(db, embedder=embedder) == 0
