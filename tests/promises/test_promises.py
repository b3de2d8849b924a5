import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.promises.surface import surface
from tests.support.embedders import Hashing
from wellworn import Record, restore
from wellworn.store.schema import FORMAT_VERSION

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format-*"))


def test_the_public_surface_is_as_recorded():
    """New lines may come. To lose or change one breaks a promise."""
    assert surface() == (HERE / "surface.txt").read_text().splitlines()


def test_this_format_has_a_sample():
    assert HERE / f"format-{FORMAT_VERSION}" in FORMATS, "run python -m tests.promises.sample"


@pytest.mark.parametrize("sample", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("form", ["store", "backup", "directory"])
def test_what_a_release_stored_opens_whole(sample, form, db, open_memory, tmp_path):
    if form == "store":
        (db := tmp_path / "old.db").write_bytes(gzip.decompress((sample / "store.gz").read_bytes()))
    elif form == "backup":
        restore(sample / "backup", db=db)
    memory = open_memory(db, embedder=Hashing(), settings={"background": False})
    if form == "directory":
        memory.sync(shutil.copytree(sample / "directory", tmp_path / "directory"))
    expected = json.loads((sample / "records.json").read_text())
    found = [version for record in memory.records() for version in memory.history(record.id)]
    assert found == [Record.from_dict(version) for version in expected]
    assert "Oslo" in memory.recall("Where does Ana live?").items[0].text
    assert memory.recall("refund order 9").items[0].kind == "skill"
    assert memory.agent("billing").track_record().overall.tasks == 5
    assert memory.remember("an erased remark", key="gone").entries[0].status == "skipped"
