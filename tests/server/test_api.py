import json
import logging
import os
import re
import signal
import subprocess
import sys

import httpx
import pytest
from jsonschema import Draft202012Validator
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.service import bearer, new_key, serving
from tests.support.work import learned_skill, refund_steps
from wellworn import Context, Memory


def post(client, verb, params=None, **body):
    response = client.post(f"/v1/{verb}", params=params, json=body)
    assert response.is_success, response.text
    return response.content and response.json()


def test_recall_takes_messages_and_reports_relevance_and_a_spent_budget(client):
    post(client, "remember", content=["The plumber is on 555 0177", "The vet is on 555 0100"])
    chat = [{"role": "user", "content": text} for text in ("Call the plumber", "His number?")]
    first = post(client, "recall", query=chat)["items"][0]
    assert "0177" in first["text"] and 0.2 < first["relevance"] < 1
    squeezed = post(client, "recall", query=chat, budget=3)
    assert (squeezed["items"], squeezed["truncated"]) == ([], True)


def test_the_whole_loop_runs_over_http(client, memory):
    post(client, "remember", content=[{"role": "user", "content": "I live in Oslo"}], session="s")
    for order in map(str, range(1101, 1105)):
        steps = [step.to_dict() for step in refund_steps(order)]
        post(client, "record", task=f"refund order {order}", steps=steps, outcome=True, agent="a")
    assert post(client, "sleep")["counts"]["learned"] == 1
    context = Context.from_dict(post(client, "recall", query="refund order 9", kinds=["skill"]))
    assert context.items == memory.recall("refund order 9", kinds=["skill"]).items
    skill = {"id": context.items[0].id}
    assert post(client, "feedback", target=context.id, outcome=True)["credited"] == [skill["id"]]
    post(client, "update", **skill, text="1. Ask a manager")
    assert len(client.get("/v1/history", params=skill).json()) == 2
    assert post(client, "route", task="refund order 2", candidates=["a"])["agent"] == "a"
    post(client, "agent/declare", {"agent": "a"}, goals=["speed"])
    post(client, "agent/set-goal", {"agent": "a"}, name="speed", state="completed")
    assert client.get("/v1/agent?agent=a").json()["goals"][0]["state"] == "completed"
    assert "Oslo" in client.get("/v1/core").json()["text"]
    assert post(client, "erase", session="s")["counts"] == {"message": 1, "fact": 1}


@pytest.mark.sqlite_only
def test_every_call_that_names_no_path_has_a_route(client):
    local = {"close", "scoped", "scope", "shared", "sync", "attempt", "subscribe"}
    calls = {name for name in vars(Memory) if not name.startswith("_")} - local
    paths = client.get("/openapi.json").json()["paths"]
    assert {f"/v1/{name.replace('_', '-')}" for name in calls} <= paths.keys()


def test_pages_cover_every_record_once(client, memory):
    ids, seen, query = memory.remember([f"note {n}" for n in range(7)]).ids, [], {"limit": 3}
    for _ in range(3):
        page = client.get("/v1/records", params=query).json()
        seen += [record["id"] for record in page["records"]]
        query["after"] = page["next"]
    assert (tuple(seen), query["after"]) == (ids, None)


def test_an_upload_is_ingested_whatever_it_is_called(client, memory):
    upload = {"file": ("../../chat.json", json.dumps([{"role": "user", "content": "hello there"}]))}
    assert len(client.post("/v1/ingest", files=upload).json()["ids"]) == 1
    assert [record.text for record in memory.records()] == ["hello there"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"content": "x", "at": "someday"}', 400, "someday"),
        (b'{"contents": "x"}', 422, "contents"),
        (b'{"content": ', 422, "JSON"),
        (b'{"content": "x", "metadata": {"a": ' + b"[" * 100_000, 400, "nest"),
        (json.dumps({"content": ["x"] * 1001}).encode(), 422, "1000"),
        (b" " * (8 * 2**20 + 1), 413, "bytes"),
    ],
    ids=["time", "field", "syntax", "nesting", "batch", "size"],
)
def test_bad_input_names_its_cause_and_stores_nothing(client, memory, body, status, cause):
    response = client.post(
        "/v1/remember", content=body, headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, cause in response.json()["message"]) == (status, True)
    assert list(memory.records()) == []


@pytest.mark.sqlite_only
def test_metrics_spans_and_logs_hold_no_memory_text(memory, caplog):
    caplog.set_level(logging.INFO, "wellworn")
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    with serving(memory) as client:
        post(client, "remember", {"scope": "quokka"}, content="quokka")
        client.get("/v1/get?key=quokka")
        client.get("/quokka")
        metrics = client.get("/metrics").text
    assert 'wellworn_requests_total{route="POST /v1/remember",status="200"} 1' in metrics
    assert "POST /v1/remember" in {span.name for span in spans.get_finished_spans()}
    assert "GET /v1/get 404" in caplog.text
    assert "quokka" not in metrics + caplog.text + str(
        [s.to_json() for s in spans.get_finished_spans()]
    )


def test_the_command_serves_runs_a_worker_and_stops_cleanly(db, model_server):
    command = [
        sys.executable,
        "-m",
        "wellworn",
        "serve",
        "--port=0",
        "--db",
        db,
        "--llm",
        model_server.spec,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.get("/ready").status_code == client.get("/health").status_code == 200
                assert post(client, "remember", content="Been restoring a Vespa")["pending"] == 1
            model_server.wait_for("facts")
        finally:
            server.terminate()
        assert "Traceback" not in server.communicate(timeout=60)[1]
    assert server.returncode in (0, -signal.SIGTERM)


def test_a_document_that_is_uploaded_again_is_not_doubled(client, memory):
    for text in ("# Notes\n\nOne", "# Notes\n\nOne", "# Notes\n\nTwo"):
        client.post("/v1/ingest", files={"file": ("notes.md", text)})
    assert [record.version for record in memory.records()] == [2]


def test_the_ui_command_serves_while_its_browser_is_open(tmp_path):
    browser = tmp_path / "browser"
    fetch = "print(httpx.get(sys.argv[1], trust_env=False, timeout=60).status_code)"
    browser.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "import httpx, sys; {fetch}" "$1"\n')
    browser.chmod(0o755)
    command, env = [sys.executable, "-m", "wellworn", "ui"], {**os.environ, "BROWSER": str(browser)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server:
        try:
            assert server.stdout.readline() == "200\n"
        finally:
            server.terminate()


@pytest.mark.sqlite_only
def test_a_query_parameter_that_a_route_does_not_take_is_refused(client, memory):
    assert client.post("/v1/sleep?dry_run=true").status_code == 422
    refused = client.post("/v1/remember?scop=bob", json={"content": "x"})
    assert (refused.status_code, "'scop'" in refused.json()["message"]) == (422, True)
    assert memory.scopes() == []


def test_a_message_and_a_context_can_be_sent_as_objects(client, memory):
    (id_,) = post(client, "remember", content={"role": "user", "content": "crate 4"})["ids"]
    first, second = (post(client, "recall", query="crate 4", track=False) for _ in range(2))
    assert post(client, "feedback", target=first, outcome=True)["credited"] == [id_]
    post(client, "record", task="stack it", outcome=True, context=second)
    assert memory.get(id_).used == 2
    for damage in ({"version": 2**70}, {"id": "\0"}, {"at": 5}):
        target = {**first, "id": "ctx_1", "items": [{**first["items"][0], **damage}]}
        response = client.post("/v1/feedback", json={"target": target, "outcome": True})
        assert response.status_code == 400


def test_an_upload_takes_labels(client, memory):
    upload = {"file": ("notes.md", "# Notes\n\nOne")}
    assert client.post("/v1/ingest", files=upload, data={"domain": "ops"}).status_code == 422
    client.post("/v1/ingest", files=upload, params={"domain": "ops", "metadata": '{"n": 1}'})
    assert [record.domain for record in memory.records(where={"n": 1})] == ["ops"]


@pytest.mark.sqlite_only
def test_every_error_has_one_shape_and_a_name_of_its_own(client, memory):
    responses = {
        "NotFound": client.get("/v1/nothing"),
        "MethodNotAllowed": client.get("/v1/sleep"),
        "TooLarge": client.post("/v1/remember", content=b" " * (8 * 2**20 + 1)),
        "Forbidden": client.post("/v1/sleep", headers=bearer(new_key(memory, "read"))),
        "Unauthorized": client.get("/v1/stats"),
    }
    for name, response in responses.items():
        assert (response.json().keys(), response.json()["error"]) == ({"error", "message"}, name)


@pytest.mark.sqlite_only
def test_responses_fit_their_schemas(client, memory):
    skill = learned_skill(memory, agent="a")
    memory.remember("My sister Bea lives in Oslo")
    document = client.get("/openapi.json").json()
    responses = [
        client.post("/v1/recall", json={"query": "refund order 9 for Bea"}),
        client.post("/v1/remember", json={"content": "crate 4"}),
        client.post("/v1/route", json={"task": "refund order 9", "candidates": ["a"]}),
        client.post("/v1/sleep"),
        *map(client.get, ["/v1/records", "/v1/stats", "/v1/agent?agent=a", "/v1/entities"]),
        *map(client.get, ["/v1/entity?name=Bea", f"/v1/lift?id={skill.id}", "/v1/get?id=none"]),
        client.post("/v1/erase", json={"id": skill.id}),
    ]
    for response in responses:
        (operation,) = document["paths"][response.url.path].values()
        described = operation["responses"]["200" if response.is_success else "default"]
        schema = {**document, **described["content"]["application/json"]["schema"]}
        fits = Draft202012Validator(schema).is_valid
        sent = response.json()
        wrong = {name: [[None]] for name in sent} if isinstance(sent, dict) else [{}]
        assert (fits(sent), fits(wrong)) == (True, False), response.url
    assert [response.is_success for response in responses].count(False) == 1


@pytest.mark.sqlite_only
def test_a_form_body_and_a_bad_outcome_are_explained(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "Content-Type" in client.post("/v1/recall", content='{"query": "x"}', headers=form).text
    message = client.post("/v1/record", json={"task": "t", "outcome": "ok"}).json()["message"]
    assert message.count("body.outcome") == 1 and "'success'" in message


@pytest.mark.sqlite_only
def test_a_bad_choice_has_the_status_that_it_was_released_with(client):
    replies = [
        client.post("/v1/update", json={"id": "msg_0", "status": "archived"}),
        client.post("/v1/add-skill", json={"name": "a", "description": "b", "procedure": [7]}),
        client.post("/v1/agent/set-goal?agent=a", json={"name": "speed", "state": "done"}),
    ]
    assert [reply.status_code for reply in replies] == [422, 422, 400]
