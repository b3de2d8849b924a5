"""Behind PgBouncer in transaction mode, where each transaction may get another session."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from tests.promises.stores import FORMAT_1, assert_whole, install
from tests.support.embedders import Hashing
from tests.support.postgres import empty_database, query, through_pgbouncer
from tests.support.reading import recalled
from wellworn import Memory

SESSION_STATE = """
    SELECT name || '=' || setting FROM pg_settings WHERE source = 'session'
        AND name <> 'application_name'
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.fixture
def database():
    with empty_database() as url:
        yield url


def start_together(url):
    def start(number):
        with Memory(url, scope="newcomers", embedder=None) as memory:
            memory.remember(f"hello {number}")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(6)))
    with Memory(url, scope="newcomers", embedder=None) as memory:
        assert memory.stats().records == {"message": 6}


def test_servers_that_start_together_create_the_store_once(database):
    start_together(through_pgbouncer(database))


def test_servers_that_start_together_upgrade_the_store_once(postgres_url):
    pooled = through_pgbouncer(postgres_url)
    install(FORMAT_1, postgres_url)
    start_together(pooled)
    with Memory(pooled, embedder=Hashing(), settings={"background": False}) as memory:
        assert_whole(memory, FORMAT_1)


def test_concurrent_calls_succeed_and_other_clients_inherit_nothing(database):
    pooled = through_pgbouncer(database)
    with Memory(pooled, embedder=None) as root, ThreadPoolExecutor(4) as pool:

        def call(number):
            memory = root.scoped(f"tenant{number % 4}", shared=["team"])
            memory.remember([f"parcel p{number}", f"depot d{number}"])
            return recalled(memory, f"p{number}")[0]

        assert list(pool.map(call, range(60))) == [f"parcel p{number}" for number in range(60)]

    ours = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    ((sessions,),) = query(database, f"SELECT COUNT(*) FROM {ours}")
    assert sessions > 1
    with ExitStack() as opened:
        # Each keeps its transaction open, so that the next is given another of the sessions.
        for _ in range(sessions):
            other = opened.enter_context(psycopg.connect(pooled))
            assert other.execute(SESSION_STATE).fetchall() == []
