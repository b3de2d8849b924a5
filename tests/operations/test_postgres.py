from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.postgres import server_url
from tests.support.reading import recalled
from wellworn import Memory

CHORES = [f"Parcel {n} went to depot {n % 7}" for n in range(1200)]


def query(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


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
