import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.promises.stores import assert_whole, install
from tests.promises.surface import surface
from tests.support.embedders import Hashing
from wellworn import restore
from wellworn.store.schema import FORMAT_VERSION, blank_store

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format-*"))


def test_the_public_surface_is_as_recorded():
    """New lines may come. To lose or change one breaks a promise."""
    assert set(surface()) == set((HERE / "surface.txt").read_text().splitlines())


def test_this_format_has_a_sample_with_its_schema(tmp_path):
    advice, sample = "run python -m tests.promises.sample", HERE / f"format-{FORMAT_VERSION}"
    assert sample in FORMATS, advice
    install(sample, tmp_path / "sample.db")
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with closing(sqlite3.connect(tmp_path / "sample.db")) as stored, blank_store() as blank:
        assert stored.execute(query).fetchall() == blank.rows(query), advice


@pytest.mark.parametrize("sample", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("form", ["store", "backup", "directory"])
def test_what_a_release_stored_opens_whole(sample, form, db, open_memory, tmp_path):
    if form == "store":
        install(sample, db)
    elif form == "backup":
        restore(sample / "backup", db=db)
    memory = open_memory(db, embedder=Hashing(), settings={"background": False})
    if form == "directory":
        memory.sync(shutil.copytree(sample / "directory", tmp_path / "directory"))
    assert_whole(memory, sample)
