"""The routes under /v1/call, which hand JSON to the library as it comes."""

import io
import json
import zipfile

import httpx
import pytest

from tests.support.service import bearer, new_key
from wellworn import Memory
from wellworn.api.internal import ReadAudit, RevokeKey
from wellworn.api.request import Labels, Request, arguments_of
from wellworn.memory import send

VERBS = {name: verb for name, verb in Request.by_verb.items() if verb.needs}
WRONG = (None, -1, 10**30, float("nan"), "\ud800\0", [[], {"kind": 1}], {"a": [None]})


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


@pytest.fixture
def client(memory, shared_server):
    with (
        shared_server.serve(memory) as url,
        httpx.Client(base_url=f"{url}/v1/call/", trust_env=False) as client,
    ):
        yield client


def is_label(verb, name):
    return issubclass(verb, Labels) and name in Labels.__annotations__


def sound_arguments(memory):
    """For each verb, a call that works."""
    (fact,) = memory.add_fact("Ana lives in Oslo", entity="Ana").ids
    (episode,) = memory.record("pack", agent="bot").ids
    memory.agent("bot").declare(goals=["speed"])
    values = {
        **dict.fromkeys(("content", "text", "task", "query", "question", "step"), "pack it"),
        **dict.fromkeys(("description", "procedure", "shelf"), "packing"),
        "entity": "Ana",
        "name": "speed",
        "agent": "bot",
        "state": "active",
        "id": fact,
        "target": episode,
        "outcome": True,
        "candidates": ["bot"],
        "settings": {},
        "path": "MEMORY.md",
        "rows": ["{}"],
        "max_chars": 1000,
        "address": ["a"],
        "value": {"a": 1},
    }
    extra = {
        "get": {"id": fact},
        "update": {"pinned": True},
        "erase": {"key": "none"},
        "entity": {"name": "Ana"},
    }
    return {
        name: {
            argument: values[argument]
            for argument, each in arguments_of(verb).items()
            if each.parameter.default is each.parameter.empty
        }
        | extra.get(name, {})
        for name, verb in VERBS.items()
    }


@pytest.mark.sqlite_only
def test_a_wrong_type_is_refused_in_words_and_is_never_a_server_error(client, memory):
    faults = []
    for name, verb in VERBS.items():
        sound = sound_arguments(memory.scoped(name))[name]
        client.params = {"scope": name}
        assert client.post(name, json=sound).status_code == (424 if name == "ask" else 200), name
        # Every write checks its labels in one place.
        names = [n for n in arguments_of(verb) if name == "remember" or not is_label(verb, n)]
        bodies = [{**sound, argument: wrong} for argument in names for wrong in WRONG]
        for body in (*bodies, {**sound, "extra": 1}, [], None):
            reply = client.post(name, content=json.dumps(body))
            if reply.status_code >= 500 or (reply.is_error and not reply.json()["message"]):
                faults.append(f"{name} {body!r}")
        assert client.post(name, content=b"\xff{").status_code == 400, name
    assert faults == [], "\n".join(faults)


def test_an_upload_that_is_not_a_parcel_is_refused(client, memory):
    def zipped(index):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("index.json", index)
        return content.getvalue()

    parcels = (b"", b"hello", zipped("{"), zipped("[7]"), zipped('[{"name": "a.md"}]'))
    for body in (b"", b'{"path": 7}\n', *(b'{"path": "a"}\n' + parcel for parcel in parcels)):
        assert client.post("ingest", content=body).status_code == 400, body
    assert memory.scopes() == []


@pytest.mark.sqlite_only
def test_every_call_needs_its_role_and_its_scopes(client, memory):
    keys = {
        role: bearer(new_key(memory, role, shared=["team"])) for role in ("read", "write", "admin")
    }
    writes = {
        *("remember", "add-fact", "record", "add-skill", "feedback", "update", "erase", "sleep"),
        *("ingest", "capture", "put-document", "retry-jobs", "run-due-jobs"),
        *("agent/declare", "agent/observe", "agent/act", "agent/set-goal"),
    }
    admins = {"configure", "erase-scope"}

    def refused(role, query=""):
        replies = {name: client.post(name + query, headers=keys[role]) for name in calls}
        return {name for name, reply in replies.items() if reply.status_code == 403}

    calls = {*VERBS, "ingest"}
    assert {client.post(name).status_code for name in (*calls, "admission")} == {401}
    assert [refused(role) for role in keys] == [writes | admins, admins, set()]
    for query in ("?scope=bo", "?scope=team", "?scope=ana&shared=bo"):
        assert refused("admin", query) == calls - {"scopes", "ping"}
    for name in Request.by_verb.keys() - calls:
        assert client.post(name, json={}, headers=keys["admin"]).status_code == 404, name


def test_erasures_reach_the_audit_trail(memory, shared_server):
    token = new_key(memory, "admin")
    with shared_server.serve(memory) as url, Memory(url, scope="ana", api_key=token) as remote:
        remote.erase(id=remote.remember(["quokka", "wombat"]).ids[0])
        remote.erase_scope()
    trail = [(e.actor, e.action, e.subject, e.counts) for e in send(memory, ReadAudit(2, ["ana"]))]
    key = token.split("_")[1]
    assert trail == [(key, action, "ana", {"message": 1}) for action in ("erase scope", "erase")]


def test_a_key_that_was_just_in_use_is_refused_once_it_is_revoked(client, memory):
    tokens = {name: new_key(memory, "admin") for name in (*VERBS, "ingest", "admission")}
    for name, token in tokens.items():
        client.headers.update(bearer(token))
        assert client.post("ping", json={}).status_code == 200
        send(memory, RevokeKey(token.split("_")[1]))
        assert client.post(name, json={}).status_code == 401, name
