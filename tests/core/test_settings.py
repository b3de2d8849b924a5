from datetime import timedelta

import pytest

from tests.support.embedders import Hashing
from wellworn import InvalidInput, Memory, Settings, calibrate, reindex


def test_a_misspelt_cue_is_refused_where_it_is_given(open_memory, memory):
    with pytest.raises(InvalidInput, match="meening"):
        memory.configure(cue_weights={"meening": 1})
    assert memory.configure() == {}
    with pytest.raises(InvalidInput, match="meening"):
        open_memory(settings={"cue_weights": {"meening": 1}})
    assert memory.configure(cue_weights={"meaning": 1}) == {"cue_weights": {"meaning": 1}}


@pytest.mark.parametrize("form", [dict, Settings])
def test_given_settings_lie_over_the_file(isolated_user, form):
    (isolated_user / "settings.toml").write_text('timezone = "Asia/Tokyo"\nextract_facts = true')
    with Memory(embedder=None, settings=form(extract_facts=False)) as memory:
        memory.remember("I live in Oslo", at="2026-03-09T10:00")
        assert [r.at.isoformat() for r in memory.records()] == ["2026-03-09T10:00:00+09:00"]


@pytest.mark.parametrize("name", ["llm_timeout", "lock_timeout", "context_ttl"])
def test_every_duration_takes_the_same_forms(name):
    for value in (90, 90.0, "90s", "1.5m", "PT90S", timedelta(seconds=90)):
        assert getattr(Settings(**{name: value}), name) == timedelta(seconds=90)
    for value in (True, -1, float("nan"), 1e300, "soon"):
        with pytest.raises(InvalidInput, match=name):
            Settings(**{name: value})


def test_reindex_uses_the_configured_embedder(open_memory, db, monkeypatch):
    open_memory(embedder=Hashing()).remember("crate 4")
    monkeypatch.setenv("WELLWORN_EMBEDDER", "none")
    reindex(db)
    assert open_memory(embedder="auto").stats().embedder is None


def test_ask_tells_the_model_the_date_in_the_scopes_zone(open_memory, model_server):
    memory = open_memory(llm=model_server.spec, settings={"enrich": False})
    memory.configure(timezone="Pacific/Kiritimati")
    memory.remember("The boiler failed", at="2026-05-01")
    model_server.script("answer", {"answer": "In May", "records": [1]})
    memory.ask("When did the boiler fail?")
    (call,) = model_server.calls_to("answer")
    assert "Tuesday 2026-06-02" in call.system + call.user


def test_an_embedder_object_can_be_calibrated(open_memory):
    found = calibrate(embedder=(embedder := Hashing()))
    assert len(embedder.texts) >= found.turns > 0
    assert open_memory(embedder=embedder).configure(**found.settings()) == found.settings()
