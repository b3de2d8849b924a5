"""Empty stores on the PostgreSQL server that `WELLWORN_TEST_POSTGRES` names."""

import os
import secrets
from contextlib import contextmanager

import pytest


def server_url():
    url = os.environ.get("WELLWORN_TEST_POSTGRES")
    if not url:
        pytest.skip("no PostgreSQL server: set WELLWORN_TEST_POSTGRES to a URL (see .ci/postgres)")
    return url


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
