import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest

from tests.support.embedders import Hashing
from tests.support.postgres import empty_database, query, server_url
from tests.support.reading import recalled
from wellworn import Memory, StoreBusy
from wellworn.store import postgres

CHORES = [f"Parcel {n} went to depot {n % 7}" for n in range(1200)]


def test_servers_that_start_together_migrate_once(postgres_url):
    def start(number):
        with Memory(postgres_url, embedder=None) as memory:
            memory.remember(f"hello {number}")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(6)))
    with Memory(postgres_url, embedder=None) as memory:
        assert memory.stats().records == {"message": 6}


def test_connections_recover_after_they_are_cut(postgres_url):
    name = postgres_url.rpartition("test_")[2][:12]
    with Memory(f"{postgres_url}&application_name=n{name}", embedder=None) as memory:
        memory.remember("before the cut")
        ours = f"pg_stat_activity WHERE application_name = 'n{name}'"
        assert query(server_url(), f"SELECT pg_terminate_backend(pid, 5000) FROM {ours}")
        memory.remember("after the cut")
        assert len(recalled(memory, "cut")) == 2


def test_a_call_begun_in_an_outage_goes_on_at_the_first_try_after_it(monkeypatch):
    with empty_database() as url, Memory(url, embedder=None) as memory:
        name, pauses = urlsplit(url).path[1:], []

        def pause(seconds):
            pauses.append(seconds)
            if len(pauses) == 20:
                query(server_url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

        query(server_url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        ours = f"pg_stat_activity WHERE datname = '{name}'"
        assert query(server_url(), f"SELECT pg_terminate_backend(pid, 5000) FROM {ours}")
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=pause)
        monkeypatch.setattr(postgres, "time", clock)
        memory.remember("begun in the outage")
        assert len(pauses) == 20
        assert max(pauses) < 0.5
        assert recalled(memory, "outage") == ["begun in the outage"]


def test_a_database_that_is_not_there_is_named():
    with pytest.raises(StoreBusy, match='"absent" does not exist'):
        Memory(urlsplit(server_url())._replace(path="/absent").geturl(), embedder=None)


@pytest.mark.parametrize("flag", ["-c", "-c ", "-c statement_timeout=60s --"])
def test_the_url_can_name_any_schema(flag):
    with empty_database() as url:
        query(url, """CREATE SCHEMA "Ana's :notes 100%" """)
        options = quote(flag + r"""search_path="Ana's\ :notes\ 100%",public""")
        with Memory(f"{url}?options={options}", embedder=None) as memory:
            memory.remember("kept")
        assert query(url, """SELECT text FROM "Ana's :notes 100%".records""") == [("kept",)]


@pytest.mark.parametrize(("schema", "width"), [("extensions", 64), ("public", 4096)])
def test_pgvector_serves_from_any_schema_and_for_any_width(schema, width):
    with empty_database() as url:
        query(url, f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE EXTENSION vector SCHEMA {schema}")
        with Memory(url, embedder=Hashing(width=width)) as memory:
            memory.remember(["The cat gets her tablet with dinner", *CHORES[:110]])
            memory.configure(cached_passages=100)
            assert "skipped" not in memory.sleep().counts
        ((table,),) = query(url, "SELECT name FROM wellworn.meta WHERE name LIKE 'nearest%'")
        assert query(url, f"SELECT COUNT(*) FROM wellworn.{table}") == [(111,)]
        with Memory(url, embedder=Hashing(width=width)) as memory:
            assert "cat" in recalled(memory, "the cat gets her tablet")[0]


@pytest.fixture
def large(postgres_url, embedder):
    query(server_url(), "CREATE EXTENSION IF NOT EXISTS vector")
    with Memory(postgres_url, embedder=embedder) as memory:
        memory.remember(["The cat gets her tablet with dinner", *CHORES])
        memory.configure(cached_passages=100)
        memory.sleep()
    with Memory(postgres_url, embedder=embedder) as memory:
        yield memory


def test_a_scope_too_large_for_the_cache_is_searched_through_pgvector(large, postgres_url):
    ((table,),) = query(postgres_url, "SELECT name FROM meta WHERE name LIKE 'nearest%'")
    (found,) = large.recall("pet medication").items
    assert "cat" in found.text
    assert recalled(large, "parcel 912")[0] == CHORES[912]
    large.remember("Flight to Lisbon leaves from terminal 2")
    assert "Lisbon" in recalled(large, "trip to Portugal")[0]
    large.erase(id=found.id)
    assert query(postgres_url, f"SELECT COUNT(*) FROM {table}") == [(len(CHORES),)]
    large.configure(cached_passages=10_000)
    large.sleep()
    assert query(postgres_url, f"SELECT to_regclass('{table}')") == [(None,)]
    assert "Lisbon" in recalled(large, "trip to Portugal")[0]
