"""An embedding endpoint with limits of its own, and one that goes away."""

import threading
from contextlib import closing

import pytest

from tests.support.model_server import Reply, embeddings
from wellworn import ModelError, OpenAIEmbedder
from wellworn.api.internal import RunDueJobs
from wellworn.memory import send
from wellworn.models import remote_embedder

TEXTS = [f"note {number}" for number in range(70)]


@pytest.fixture
def embedder(model_server):
    with closing(OpenAIEmbedder("m")) as embedder:
        yield embedder


@pytest.fixture(autouse=True)
def no_known_outage(monkeypatch):
    monkeypatch.setattr(remote_embedder, "_outages", {})


@pytest.mark.parametrize(
    ("limit", "status", "message"),
    [
        (32, 413, "batch size 64 > maximum allowed batch size 32"),
        (32, 422, "batch size 64 > maximum allowed batch size 32"),
        (10, 400, "batch size is invalid, it should not be larger than 10"),
    ],
)
def test_a_servers_batch_limit_is_found_once(model_server, embedder, limit, status, message):
    expected = embedder.embed(TEXTS)
    model_server.script(
        "embeddings",
        lambda c: Reply(message, status) if len(c.body["input"]) > limit else embeddings(c),
    )
    assert embedder.embed(TEXTS) == expected
    model_server.calls.clear()
    embedder.embed(TEXTS)
    assert limit / 2 < max(len(call.body["input"]) for call in model_server.calls) <= limit


def test_one_long_text_is_cut_and_does_not_shrink_later_batches(model_server, embedder):
    refusal = Reply("`inputs` must have less than 512 tokens", 413)
    model_server.script(
        "embeddings", lambda c: refusal if max(map(len, c.body["input"])) > 900 else embeddings(c)
    )
    assert len(embedder.embed(["short", "long " * 600, "short"])) == 3
    embedder.embed(TEXTS[:64])
    assert len(model_server.calls[-1].body["input"]) == 64


def test_a_hung_endpoint_costs_one_wait_and_no_write(
    model_server, open_memory, caplog, monkeypatch
):
    settings = {"embedder_timeout": 2, "background": False, "job_retry_delay": 0}
    memory = open_memory(embedder=model_server.spec, settings=settings)
    memory.remember("The boiler is serviced in March.")
    assert not memory.recall("When is the boiler serviced?").degraded

    back = threading.Event()
    model_server.script("embeddings", lambda call: embeddings(call, wait=back))
    monkeypatch.setattr(remote_embedder, "_RETRY_SECONDS", 250)
    monkeypatch.setattr(remote_embedder, "_TOKENS_PER_TIMEOUT", 10**6)
    model_server.calls.clear()
    first = memory.recall("When is the boiler serviced?")
    memory.remember("The gutters are cleared in November.")
    second = memory.recall("When are the gutters cleared?")
    assert (first.degraded, second.degraded) == (True, True)
    assert "March" in first.text
    assert "November" in second.text
    assert len(model_server.calls) == 1
    assert "did not answer within 2 s" in caplog.text

    back.set()
    monkeypatch.setattr(remote_embedder, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(remote_embedder, "_MOMENT", 30)
    unembedded = memory.recall("When are the gutters cleared?")
    assert not unembedded.degraded
    assert "November" in unembedded.text


def test_a_store_that_begins_in_an_outage_gets_its_vectors_by_a_job(model_server, open_memory):
    model_server.script("embeddings", Reply("overloaded", status=503))
    settings = {"background": False, "job_retry_delay": 0}
    memory = open_memory(embedder=model_server.spec, settings=settings)
    memory.remember(["I live in Bergen.", "The boiler is serviced in March."])
    assert "March" in memory.recall("When is the boiler serviced?").text
    assert memory.stats().jobs.pending == 1

    model_server.script("embeddings", embeddings)
    model_server.calls.clear()
    send(memory, RunDueJobs())
    assert memory.stats().jobs.pending == 0
    assert "boiler" in str([call.body for call in model_server.calls])
    context = memory.recall("When is the boiler serviced?")
    assert not context.degraded
    assert "March" in context.text


def test_a_wrong_key_is_an_error_and_no_outage(model_server, open_memory):
    model_server.script("embeddings", Reply("unknown key", status=401))
    with pytest.raises(ModelError, match="check WELLWORN_EMBEDDER_API_KEY"):
        open_memory(embedder=model_server.spec).remember("The boiler is serviced in March.")
