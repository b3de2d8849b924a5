"""Empty stores on the PostgreSQL server that `WELLWORN_TEST_POSTGRES` names."""

import os
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest


def server_url():
    url = os.environ.get("WELLWORN_TEST_POSTGRES")
    if not url:
        pytest.skip("no PostgreSQL server: set WELLWORN_TEST_POSTGRES to a URL (see .ci/postgres)")
    return url


def through_pgbouncer(url):
    """The same database and options, by way of the pooler in front of the test server."""
    pooler = os.environ.get("WELLWORN_TEST_PGBOUNCER")
    if not pooler:
        pytest.skip("no PgBouncer: set WELLWORN_TEST_PGBOUNCER to a URL (see .ci/pgbouncer)")
    return urlsplit(url)._replace(netloc=urlsplit(pooler).netloc).geturl()


def query(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def empty_database():
    """The URL of a whole database, for a test that changes or inspects more than a schema."""
    name = f"test_{secrets.token_hex(6)}"
    query(server_url(), f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url())._replace(path=f"/{name}").geturl()
    finally:
        query(server_url(), f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def empty_store():
    """The URL of a schema of its own, which is dropped afterwards."""
    url = server_url()
    import psycopg

    schema = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema},public"
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def postgres_url():
    with empty_store() as url:
        yield url
