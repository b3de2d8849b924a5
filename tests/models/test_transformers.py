"""Real `sentence-transformers` models. Run with `-m transformers`, with that extra installed."""

import json
import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.command import run
from tests.support.reading import recalled
from tests.support.service import new_key, serving
from wellworn import EmbedderMismatch, InvalidInput, Memory, ModelError, reindex
from wellworn.models.transformer import TransformerEmbedder

pytestmark = [pytest.mark.transformers, pytest.mark.sqlite_only]

MULTILINGUAL = "sentence-transformers:paraphrase-multilingual-MiniLM-L12-v2"
E5 = "sentence-transformers:intfloat/e5-small-v2"

NOTES = {
    "Mein Zahnarzt heißt Dr. Albers": "Who is my dentist?",
    "El tren a Toledo sale del andén siete": "Von welchem Gleis fährt der Zug?",
    "我的笔记本电脑电池坏了": "¿Qué le pasa a mi portátil?",
    "The bakery closes early on Saturdays": "面包店周六几点关门？",
}
ENGLISH = {
    "The cat gets her tablet with dinner": "When does the pet get her medication?",
    "The boiler was serviced in May": "When was the heating last checked?",
    "The staging database is on port 5433": "How do I connect to the staging database?",
}
IDLE = ("that's wild", "Who invented the telescope?", "Explain how rainbows form")


def fill(memory, clock, notes):
    for note in notes:
        memory.remember(note)
        clock.advance(days=1)
    return memory


def test_a_question_finds_its_note_in_another_language(open_memory, clock):
    memory = fill(open_memory(embedder=MULTILINGUAL), clock, NOTES)
    assert [recalled(memory, question)[:1] for question in NOTES.values()] == [[n] for n in NOTES]


def test_filler_and_other_subjects_get_nothing_in_any_language(open_memory, clock):
    memory = fill(open_memory(embedder=MULTILINGUAL), clock, NOTES)
    filler = "danke", "alles klar", "vale", "me parece bien", "好的", "明白了"
    off_topic = "Wie entstehen Diamanten?", "¿Quién inventó la imprenta?", "天空为什么是蓝色的？"
    assert [prompt for prompt in (*filler, *off_topic, *IDLE) if recalled(memory, prompt)] == []


@pytest.mark.parametrize(
    ("old", "new", "sibling", "question"),
    [
        (
            "Wir nutzen Slack für den Chat",
            "Für den Chat sind wir auf Teams umgestiegen",
            "Wir nutzen Jira für die Tickets",
            "Was nutzen wir für den Chat?",
        ),
        (
            "El taller está en la calle Luna",
            "El taller se ha trasladado a la plaza del Sol",
            "La tienda está ahora en la calle Real",
            "¿Dónde está el taller?",
        ),
        ("Vivo en Murcia", "Me he mudado a Granada", "Mi tío vive en Lugo", "¿Dónde vivo?"),
        ("登录模块由小周负责", "登录模块现在由小吴负责", "报表模块由小郑负责", "谁负责登录模块？"),
    ],
)
def test_a_loosely_told_change_comes_first(open_memory, clock, old, new, sibling, question):
    memory = fill(open_memory(embedder=MULTILINGUAL), clock, [*NOTES, old, new, sibling])
    assert recalled(memory, question)[0] == new


@pytest.mark.parametrize("name", [MULTILINGUAL, E5])
def test_english_keeps_its_silence_and_its_changes(open_memory, clock, name):
    later = "The staging database moved to port 6432", "The live database is on port 5432"
    memory = fill(open_memory(embedder=name), clock, [*ENGLISH, *later])
    firsts = [memory.recall(question).items[0].text for question in ENGLISH.values()]
    assert "cat" in firsts[0] and "boiler" in firsts[1] and firsts[2] == later[0]
    assert [prompt for prompt in IDLE if recalled(memory, prompt)] == []
    assert ["5433" in r.text for r in memory.records("message") if r.status == "outdated"] == [True]


def test_e5_gets_its_prefixes_and_the_default_scale(monkeypatch, open_memory):
    e5 = TransformerEmbedder(E5)
    notes = e5.embed([*ENGLISH, *IDLE])
    assert abs((notes @ notes.T)[np.triu_indices(len(notes), k=1)].mean()) < 0.2  # Its own is 0.75.
    model, seen = e5._load()._model, []
    encode = model.encode

    def watched(texts, prompt, **options):
        seen.extend(prompt + text for text in texts)
        return encode(texts, prompt=prompt, **options)

    monkeypatch.setattr(model, "encode", watched)
    memory = open_memory(embedder=E5)
    memory.remember("plums are ripe")
    memory.recall("which fruit is ripe?")
    assert {"passage: plums are ripe", "query: which fruit is ripe?"} <= set(seen)


def test_the_end_of_a_passage_counts():
    opening = "one two three four five six seven eight nine ten " * 15
    one, other = TransformerEmbedder(MULTILINGUAL).embed([f"{opening} volcano", f"{opening} tax"])
    assert not np.allclose(one, other, atol=1e-3)


def test_a_store_is_reindexed_and_served(open_memory, db, clock):
    fill(open_memory(), clock, NOTES).close()
    reindex(db, embedder=MULTILINGUAL)
    with pytest.raises(EmbedderMismatch, match=MULTILINGUAL):
        open_memory()
    memory = open_memory(embedder=MULTILINGUAL.replace(":", ":sentence-transformers/"))
    key = new_key(memory, scopes=[memory.scope])
    with (
        serving(memory) as http,
        Memory(str(http.base_url), scope=memory.scope, api_key=key) as remote,
    ):
        assert recalled(remote, "Who is my dentist?")[0] == next(iter(NOTES))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_a_fork(open_memory, clock):
    memory = open_memory(embedder=MULTILINGUAL)
    memory.remember("warm")
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(2)  # The parent's worker threads are what a child would wait for.
    fill(memory, clock, NOTES)

    def ask():
        memory.remember("Der Kühlschrank brummt")
        assert recalled(memory, "What noise does the fridge make?")[0] == "Der Kühlschrank brummt"

    child = multiprocessing.get_context("fork").Process(target=ask, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    torch.set_num_threads(threads)
    assert child.exitcode == 0


def test_once_downloaded_a_command_needs_no_network(open_memory, db, clock, tmp_path):
    fill(open_memory(embedder=MULTILINGUAL), clock, NOTES)
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "events = 'socket.connect', 'socket.getaddrinfo', 'socket.sendto'\n"
        "sys.addaudithook(lambda event, _: event in events and os._exit(9))\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    variables = {"PYTHONPATH": path, "WELLWORN_EMBEDDER": MULTILINGUAL}
    done = run("recall", "Who is my dentist?", "--db", db, env=variables)
    assert done.returncode == 0 and "Albers" in done.stdout
    assert done.stderr.count("\n") == 1  # The context's id, and no progress bar.


def test_a_folder_is_loaded_but_its_code_is_never_run(tmp_path):
    expected = TransformerEmbedder(E5).embed_queries(["a cat"])
    from huggingface_hub import try_to_load_from_cache

    cached = Path(try_to_load_from_cache("intfloat/e5-small-v2", "modules.json")).parent
    plain, coded = (
        shutil.copytree(cached, tmp_path / place / "e5-small-v2", copy_function=os.symlink)
        for place in ("plain", "coded")
    )
    found = TransformerEmbedder(f"sentence-transformers:{plain}").embed_queries(["a cat"])
    assert np.allclose(found, expected, atol=1e-5)

    modules = json.loads((coded / "modules.json").read_text())
    modules[0]["type"] = "own.Module"
    (coded / "modules.json").unlink()
    (coded / "modules.json").write_text(json.dumps(modules))
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ModelError, match="own code"):
        TransformerEmbedder(f"sentence-transformers:{coded}").embed(["a cat"])
    assert not (tmp_path / "ran").exists()


def test_a_wrong_name_is_explained_and_stores_nothing(open_memory, monkeypatch):
    for name in ("", "two words", "../up", "/no/such/folder"):
        with pytest.raises(InvalidInput, match=r"names no model|does not exist"):
            open_memory(embedder=f"sentence-transformers:{name}")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    memory = open_memory(embedder="sentence-transformers:no-such-model")
    with pytest.raises(ModelError, match="no-such-model cannot be loaded"):
        memory.remember("a note")
    assert list(memory.records()) == []
