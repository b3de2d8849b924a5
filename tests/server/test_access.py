import asyncio
import re

import httpx2
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.support.command import run, run_json
from tests.support.embedders import Hashing
from tests.support.reading import stored_bytes
from tests.support.service import bearer, new_key, serving


def routes(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        yield from ((method, path) for method in methods if path.startswith("/v1"))


def test_every_route_needs_a_key_that_is_bound_to_the_scope(client, memory):
    headers = bearer(new_key(memory, "admin"))
    for method, path in routes(client):
        assert client.request(method, path).status_code == 401, path
        is_scoped = path not in ("/v1/scopes", "/v1/audit")
        for query in ("scope=bo", "scope=ana&shared=bo") if is_scoped else ():
            assert client.request(method, f"{path}?{query}", headers=headers).status_code == 403, (
                path
            )
    assert client.get("/v1/audit", headers=headers).status_code == 403
    assert client.get("/v1/scopes", headers=headers).json()["scopes"] == ["ana"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("role", "allowed"),
    [("read", {"recall", "advise", "ask", "route"}), ("write", None)],
)
def test_a_role_opens_only_its_routes(client, memory, role, allowed):
    headers = bearer(new_key(memory, role))
    posts = {path.removeprefix("/v1/") for method, path in routes(client) if method == "post"}
    passed = {
        verb for verb in posts if client.post(f"/v1/{verb}", headers=headers).status_code != 403
    }
    assert passed == (allowed or posts - {"configure", "erase-scope"})


def test_a_shared_scope_is_read_and_never_opened(client, memory):
    (id_,) = memory.scoped("team").remember("Deploys go out on Tuesdays").ids
    client.headers.update(bearer(new_key(memory, shared=["team"])))
    assert "Tuesdays" in client.post("/v1/recall", json={"query": "deploys"}).json()["text"]
    assert client.post("/v1/remember?scope=team", json={"content": "x"}).status_code == 403
    assert client.post("/v1/update", json={"id": id_, "text": "x"}).status_code == 404
    client.post("/v1/erase", json={"id": id_})
    assert memory.scoped("team").get(id_).text == "Deploys go out on Tuesdays"


def test_keys_are_made_revoked_and_audited(client, memory, db):
    key = run_json("keys", "create", "app", "--scope", "ana", "--db", db)
    headers = bearer(key["token"])
    client.post("/v1/remember", json={"content": "quokka", "key": "k"}, headers=headers)
    client.post("/v1/erase", json={"key": "k", "dry_run": True}, headers=headers)
    stale = client.post("/v1/erase", json={"key": "k", "plan": "other"}, headers=headers)
    assert (stale.status_code, stale.json()["error"]) == (409, "Conflict")
    client.post("/v1/erase", json={"key": "k"}, headers=headers)
    assert client.get("/v1/stats", headers=bearer(key["token"][:-3] + "aaa")).status_code == 401
    run_json("keys", "revoke", key["id"], "--db", db)
    assert client.get("/v1/stats", headers=headers).status_code == 401
    assert client.get("/v1/stats").status_code == 401
    assert "revoked on ana" in run("keys", "list", "--db", db).stdout
    trail = [(e["actor"], e["action"], e["counts"]) for e in run_json("audit", "--db", db)]
    assert trail == [
        ("local", "key revoked", {}),
        (key["id"], "erase", {"message": 1}),
        ("local", "key created", {}),
    ]


@pytest.mark.sqlite_only
def test_a_token_is_not_stored(memory, sqlite_path):
    assert new_key(memory)[-40:].encode() not in stored_bytes(sqlite_path)


@pytest.mark.sqlite_only
def test_another_sites_page_is_refused(client):
    assert client.get("/v1/stats", headers={"Host": "rebound.example"}).status_code == 421
    assert client.post("/v1/sleep", headers={"Origin": "https://other.example"}).status_code == 403
    assert client.post("/v1/sleep", headers={"Origin": str(client.base_url)}).status_code == 200


@pytest.mark.parametrize("exposure", ["--host=0.0.0.0", "--allow-host=memory.example"])
def test_no_other_address_is_served_without_keys(exposure):
    done = run("serve", exposure, "--port=0")
    assert (done.returncode, "keys create" in done.stderr) == (1, True)


@pytest.mark.sqlite_only
def test_one_keys_rate_limit_leaves_another_alone(memory):
    busy, calm = bearer(new_key(memory)), bearer(new_key(memory))
    with serving(memory, rate=1) as client:
        assert 429 in {client.get("/v1/agents", headers=busy).status_code for _ in range(20)}
        assert client.get("/v1/agents", headers=calm).status_code == 200


def test_mcp_over_http_obeys_the_same_keys(client, memory):
    async def call(token, search, tool, **arguments):
        async with (
            httpx2.AsyncClient(headers=bearer(token), trust_env=False) as http,
            streamable_http_client(f"{client.base_url}/mcp{search}", http_client=http) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()
            result = await session.call_tool(tool, arguments)
            return result.is_error, result.content[0].text

    writer, reader = new_key(memory), new_key(memory, "read")
    _, stored = asyncio.run(call(writer, "", "remember", content="The vault opens at dawn"))
    assert "dawn" in asyncio.run(call(reader, "", "recall", query="vault"))[1]
    assert asyncio.run(call(reader, "", "remember", content="x"))[0]
    assert asyncio.run(call(writer, "?scope=bo", "recall", query="vault"))[0]
    assert asyncio.run(call(writer, "?scop=bo", "remember", content="x"))[0]
    assert client.post("/mcp", json={}).status_code == 401
    asyncio.run(call(writer, "", "erase", id=re.search(r"msg_\w+", stored)[0]))
    trail = client.get("/v1/audit", headers=bearer(new_key(memory, "admin", None))).json()
    assert trail[1]["action"] == "erase"


@pytest.mark.sqlite_only
def test_keys_are_managed_whatever_the_stores_embedder(open_memory, db):
    open_memory(embedder=Hashing()).remember("crate 4")
    key = run_json("keys", "create", "app", "--scope", "ana", "--db", db)
    assert run_json("keys", "revoke", key["id"], "--db", db)["revoked"]
    assert len(run_json("keys", "list", "--db", db)) == 1
    assert len(run_json("audit", "--db", db)) == 2


@pytest.mark.sqlite_only
def test_what_a_request_leaves_unnamed_is_the_servers_or_the_keys(memory):
    memory.scoped("team").remember("Deploys go out on Tuesdays")

    def seen(query=""):
        context = client.post(f"/v1/recall{query}", json={"query": "deploys"}).json()
        return context["scope"], "Tuesdays" in context["text"]

    with serving(memory.scoped("ana", shared=["team"])) as client:
        assert seen() == ("ana", True)
        client.headers.update(bearer(new_key(memory, scopes=["bo"], shared=["team"])))
        assert seen() == seen("?scope=bo") == ("bo", True)
        assert seen("?shared=") == ("bo", False)
        client.headers.update(bearer(new_key(memory, scopes=["bo"])))
        assert seen() == ("bo", False)
