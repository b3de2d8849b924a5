import os
import shutil

import numpy as np
import pytest

from tests.support.command import run
from tests.support.embedders import Hashing
from tests.support.reading import recalled
from wellworn import EmbedderMismatch, MiniLM, ModelError, reindex
from wellworn.models import minilm


@pytest.mark.parametrize("other", [Hashing("other", 64), Hashing("other", 32)])
def test_another_embedder_is_refused_and_the_way_out_is_named(open_memory, other):
    open_memory(embedder=Hashing()).remember("a note")
    with pytest.raises(EmbedderMismatch, match="wellworn reindex"):
        open_memory(embedder=other)


def test_an_embedder_that_changes_width_under_one_name_is_caught(open_memory):
    open_memory(embedder=Hashing(width=64)).remember("a note")
    with pytest.raises(EmbedderMismatch, match="wellworn reindex"):
        open_memory(embedder=Hashing(width=32)).recall("note")


def test_reindexing_resumes_where_it_stopped(open_memory, db):
    old = open_memory(embedder=Hashing("old"))
    old.remember([f"crate {n} of plums" for n in range(600)])
    with pytest.raises(ModelError, match="went away"):
        reindex(db, embedder=Hashing("new", 32, fails_after=200))
    with pytest.raises(EmbedderMismatch, match="part-way"):
        open_memory(embedder=Hashing("new", 32))
    assert recalled(open_memory(embedder=None), "crate 599")[0] == "crate 599 of plums"
    assert reindex(db, embedder=Hashing("new", 32)) == 600 - 200
    assert recalled(open_memory(embedder=Hashing("new", 32)), "crate 7")[0] == "crate 7 of plums"
    with pytest.raises(EmbedderMismatch):
        old.remember("written with the old embedder")


def test_a_keyword_only_store_gains_meaning_by_reindexing(open_memory, db, embedder):
    keywords = open_memory(embedder=None)
    keywords.remember("The cat gets her tablet with dinner")
    assert recalled(keywords, "pet medication") == []
    reindex(db, embedder=embedder)
    assert len(recalled(open_memory(), "pet medication")) == 1


@pytest.mark.sqlite_only
@pytest.mark.parametrize("rows", [[[1.0, 2.0]] * 3, [[float("nan")]], [], "words"])
def test_an_embedder_that_returns_rubbish_stores_nothing(open_memory, rows):
    broken = Hashing()
    broken.embed = lambda texts: rows
    memory = open_memory(embedder=broken)
    with pytest.raises(ModelError, match="hashing"):
        memory.remember("a note")
    assert list(memory.records()) == []


def test_a_vector_does_not_depend_on_its_batch_or_stop_at_128_tokens(embedder):
    opening = "one two three four five six seven eight nine ten " * 15
    batch = embedder.embed(["a cat", f"{opening} volcano eruption", f"{opening} tax return"])
    assert np.array_equal(batch[0], embedder.embed(["a cat"])[0])
    assert not np.allclose(batch[1], batch[2], atol=1e-3)


def test_the_model_loads_from_a_folder(embedder, tmp_path):
    expected = embedder.embed(["a cat"])
    shutil.copytree(minilm._fetch(), tmp_path / "model")
    assert np.array_equal(MiniLM(tmp_path / "model").embed(["a cat"]), expected)
    with pytest.raises(ModelError, match="does not hold the embedding model"):
        MiniLM(tmp_path).embed(["a cat"])


def test_once_downloaded_the_model_needs_no_network(embedder, tmp_path):
    embedder.embed(["download it if need be"])
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(9))\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    assert run("remember", "a cat", env={"PYTHONPATH": path}).returncode == 0


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", [RuntimeError, ModelError])
@pytest.mark.parametrize("detail", ["password=hunter2xx", "bad input: {}", "x" * 5_000], ids=len)
def test_an_embedders_error_holds_no_credential_and_no_stored_text(open_memory, kind, detail):
    class Failing(Hashing):
        def embed(self, texts):
            raise kind(f"refused, {detail.format(texts[0])}")

    with pytest.raises(ModelError, match="refused") as raised:
        open_memory(embedder=Failing()).remember("Quokkas guard the vault in Zug")
    message = str(raised.value)
    assert "hunter2" not in message and "Quokkas" not in message and len(message) < 1_000
