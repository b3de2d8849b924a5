"""Keys that are bound to a prefix of scopes."""

import hashlib
import json

import httpx
import pytest

from tests.support.command import run
from tests.support.engine import scope_of
from tests.support.reading import recalled, texts
from tests.support.service import bearer, new_key
from wellworn import InvalidInput, Memory, StoreError
from wellworn.store import keys


@pytest.fixture
def memory(open_memory):
    memory = open_memory(embedder=None)
    for name in ("c-1", "c-2", "c-*", "c", "C-3", "abc-1", "team-a"):
        memory.scoped(name).remember(f"crate of {name}")
    return memory


@pytest.fixture
def client(memory, shared_server):
    with shared_server.serve(memory) as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def opened(client, token, **options):
    return Memory(str(client.base_url), api_key=token, **options)


def test_it_opens_shares_and_lists_only_what_starts_with_the_prefix(client, memory):
    token = new_key(memory, scopes=["c-*"], shared=["team-*"])
    with opened(client, token) as tenant:
        tenant.scoped("c-new").remember("crate of c-new")
        assert tenant.scopes() == ["c-*", "c-1", "c-2", "c-new"]
        assert recalled(tenant.scoped("c-1"), "crate") == ["crate of c-1"]
        assert len(recalled(tenant.scoped("c-1", shared=["c-2", "team-a"]), "crate", limit=9)) == 3
        for name in ("default", "c", "C-3", "abc-1", "team-a"):
            with pytest.raises(StoreError, match="every scope that starts with c-"):
                tenant.scoped(name).stats()
        with pytest.raises(StoreError, match="shared scope 'abc-1'"):
            tenant.scoped("c-1", shared=["abc-1"]).stats()
    page = client.get("/v1/scopes?after=c-*&limit=2", headers=bearer(token)).json()
    assert page == {"scopes": ["c-1", "c-2"], "next": "c-2"}
    admin = bearer(new_key(memory, "admin", ["c-*"]))
    assert client.get("/v1/audit", headers=admin).status_code == 403


@pytest.mark.sqlite_only
def test_it_has_no_default_scope_and_takes_none_of_the_servers(client, memory):
    client.headers.update(bearer(new_key(memory, scopes=["c-*"])))
    reply = client.post("/v1/remember", json={"content": "astray"})
    assert (reply.status_code, "Name a scope" in reply.text) == (400, True)
    client.headers.update(bearer(new_key(memory, scopes=["c-*", "team-a"])))
    assert client.get("/v1/stats").json()["scope"] == "team-a"


@pytest.mark.sqlite_only
def test_mcp_and_the_inspector_obey_it(client, memory):
    def recall(query):
        call = {"name": "recall", "arguments": {"query": "crate"}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"Accept": "application/json, text/event-stream"}
        return client.post(f"/mcp{query}", json=message, headers=accept).text

    client.headers.update(bearer(new_key(memory, scopes=["c-*"])))
    assert "crate of c-2" in recall("?scope=c-2")
    assert "not bound" in recall("?scope=abc-1")
    assert "Name a scope" in recall("")
    page = client.get("/ui/").text
    assert ("<h2>c-2</h2>" in page, "abc-1" in page) == (True, False)
    assert client.get("/ui/?scope=abc-1").status_code == 403
    assert client.get("/ui/", headers=bearer(new_key(memory, scopes=["new-*"]))).is_success


@pytest.mark.sqlite_only
def test_an_import_goes_only_to_scopes_that_it_opens(client, memory, tmp_path):
    def write(*owners):
        rows = (json.dumps({"user_id": owner, "text": f"box {owner}"}) for owner in owners)
        (tmp_path / "all.jsonl").write_text("\n".join(rows))
        return tmp_path / "all.jsonl"

    with opened(client, new_key(memory, scopes=["c-*"]), scope="c-1") as tenant:
        with pytest.raises(StoreError, match="'d-9'"):
            tenant.ingest(write("c-8", "d-9"), scope_by="user_id")
        assert not {"c-8", "d-9"} & set(memory.scopes())
        tenant.ingest(write("c-8", "c-9"), scope_by="user_id")
    assert texts(memory.scoped("c-9").records()) == ["box c-9"]


def test_a_star_in_a_key_of_the_first_release_is_still_only_a_character(client, memory):
    token = f"ww_{'0' * 12}_{'a' * 43}"
    body = {"id": "0" * 12, "name": "old", "role": "write", "scopes": ["c-*"], "shared": ["team-*"]}
    with scope_of(memory).engine.store.database.write() as connection:
        digest = hashlib.sha256(token.encode()).digest()
        keys.put_key(connection, body["id"], digest, json.dumps(body))
    client.headers.update(bearer(token))
    statuses = [
        client.get(f"/v1/stats{q}").status_code for q in ("", "?scope=c-1", "?shared=team-a")
    ]
    assert statuses == [200, 403, 403]


@pytest.mark.sqlite_only
def test_making_one_says_what_it_means(memory, db):
    done = run("keys", "create", "app", "--scope", "c-*", "--shared", "a*b", "--db", db)
    assert done.stdout.startswith("ww_") and len(done.stdout.split()) == 1
    for said in ("starts with 'c-'", "no default scope", "'a*b' matches only that exact name"):
        assert said in done.stderr
    with pytest.raises(InvalidInput, match="--all-scopes"):
        new_key(memory, scopes=["*"])
