"""The shared store: PostgreSQL, with the tables in a schema of their own.

Nothing outlives a transaction: no setting, lock or prepared statement. A pooler such as PgBouncer
may therefore give each transaction another session, and that session to another program after.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from wellworn.errors import InvalidInput, StoreError
from wellworn.store import schema, served, tables
from wellworn.store.database import Connection
from wellworn.store.postgres_connection import NumberLoader, PostgresConnection, translated_errors
from wellworn.store.postgres_pool import Pool, Raw, Use

_SCHEMA = "wellworn"
_MIGRATION_LOCK = 0x57_57_52_4E
_CONNECT_SECONDS = 10
_SCRATCH_SECONDS = 1.0
# In libpq's `options`, a backslash escapes a space.
_SEARCH_PATH_OPTION = re.compile(r"(?<!\S)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)", re.IGNORECASE)


class PostgresDatabase:
    def __init__(self, url: str, timeout: float) -> None:
        parts = _parsed(url)
        self._place = f"The store {parts.get('dbname', '')} on {parts.get('host', 'localhost')}"
        self._search_path = _take_search_path(parts)
        self._timeout = max(timeout, _SCRATCH_SECONDS)
        self._begin = _begin_statements(self._search_path or f"{_SCHEMA}, public", timeout)
        self._pool = Pool(partial(_connect, parts), self._place)
        self._held = threading.local()
        _databases.add(self)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        # A thread that waited for a second connection could starve the pool.
        if held := getattr(self._held, "connection", None):
            yield held
            return
        with self._transaction("read", self._timeout) as connection:
            self._held.connection = connection
            try:
                yield connection
            finally:
                self._held.connection = None

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction("write", self._timeout)

    def scratch(self) -> AbstractContextManager[Connection]:
        return self._transaction("scratch", _SCRATCH_SECONDS)

    def turn(self, scope: str) -> AbstractContextManager[None]:
        return self._pool.turn(scope, self._timeout)

    def embedding_turn(self, scope: str) -> AbstractContextManager[object]:
        return self._pool.queue("embed", scope)

    def scrub(self, *, wait: bool) -> bool:
        return True  # Dead rows are the server's to vacuum; docs/deployment.md says what remains.

    def check(self) -> list[str]:
        with self.read() as connection:
            rows = connection.rows(
                """
                SELECT c.relname FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
                WHERE NOT i.indisvalid AND pg_table_is_visible(c.oid)
                """
            )
        return [f"the index {name} is invalid" for (name,) in rows]

    def rebuild_indexes(self) -> None:
        for name in tables.scoped():
            with self.write() as connection:
                connection.run(f"REINDEX TABLE {name}")

    def files(self) -> list[Path]:
        return []

    def close(self) -> None:
        self._pool.close()

    def disown_connections(self) -> None:
        self._pool.disown_inherited()
        self._held = threading.local()

    @contextmanager
    def _transaction(self, use: Use, timeout: float) -> Iterator[Connection]:
        with (
            translated_errors(self._place),
            self._pool.transaction(use, self._begin[use], timeout) as raw,
        ):
            yield PostgresConnection(raw)

    def _migrate(self) -> None:
        # A wrong address or password is reported at once, and not waited out as an outage.
        with self._transaction("read", timeout=0) as connection:
            if self._version(connection) == schema.FORMAT_VERSION:
                return
        with self.write() as connection:
            _wait_to_migrate(connection)
            version = self._version(connection)
            if version == schema.FORMAT_VERSION:  # Another server was first.
                return
            if version == 0 and not self._search_path and not _has_schema(connection):
                connection.run(f"CREATE SCHEMA {_SCHEMA}")
            schema.migrate(connection, version)
            for statement in served.SCHEMA:
                connection.run(statement)

    def _version(self, connection: Connection) -> int:
        home = "current_schema()" if self._search_path else f"'{_SCHEMA}'"
        rows = connection.rows(f"SELECT tablename FROM pg_tables WHERE schemaname = {home}")
        names = {name for (name,) in rows}
        if not names:
            return 0
        if not {"meta", "scopes", "records"} <= names:
            raise StoreError(
                f"{self._place} has another program's tables in Wellworn's schema. They were left "
                "untouched; use another database, or add ?options=-csearch_path%3DEMPTY_SCHEMA."
            )
        version = schema.format_version(connection)
        schema.refuse_if_newer(version, self._place)
        return version


def _has_schema(connection: Connection) -> bool:
    return bool(connection.rows(f"SELECT 1 FROM pg_namespace WHERE nspname = '{_SCHEMA}'"))


def _wait_to_migrate(connection: Connection) -> None:
    """Another server's migration may take longer than any write should wait."""
    ((usual,),) = connection.rows("SHOW lock_timeout")
    connection.run("SET LOCAL lock_timeout = 0")
    connection.rows("SELECT pg_advisory_xact_lock(:key)", {"key": _MIGRATION_LOCK})
    connection.rows("SELECT set_config('lock_timeout', :usual, true)", {"usual": usual})


def _parsed(url: str) -> dict[str, Any]:
    try:
        return dict(conninfo_to_dict(url))
    except psycopg.ProgrammingError:  # Its message may quote the password.
        raise InvalidInput(
            "The database URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
            "with special characters percent-encoded."
        ) from None


def _take_search_path(parts: dict[str, Any]) -> str | None:
    """Removes it from the URL's `options`, which a pooler would refuse or ignore."""
    options = parts.get("options", "")
    if not (paths := _SEARCH_PATH_OPTION.findall(options)):
        return None
    parts["options"] = _SEARCH_PATH_OPTION.sub("", options).strip()
    return re.sub(r"\\(.)", r"\1", paths[-1])


def _connect(parts: dict[str, Any]) -> Raw:
    defaults = {"connect_timeout": _CONNECT_SECONDS, "fallback_application_name": "wellworn"}
    parts = {**defaults, **parts, "client_encoding": "utf8"}
    raw = psycopg.connect(autocommit=True, prepare_threshold=None, **parts)
    raw.adapters.register_loader("numeric", NumberLoader)
    return raw


def _begin_statements(search_path: str, timeout: float) -> dict[Use, bytes]:
    """For each use, what begins a transaction and makes its settings in one round trip."""
    settings = {
        "search_path": search_path,
        "lock_timeout": str(max(1, int(timeout * 1000))),
        "jit": "off",
        # Every query has its index, but statistics from when a table was small would scan it.
        "enable_seqscan": "off",
    }

    def begin(isolation: str, **more: str) -> bytes:
        calls = sql.SQL(", ").join(
            sql.SQL("set_config({}, {}, true)").format(name, value)
            for name, value in (settings | more).items()
        )
        return f"BEGIN ISOLATION LEVEL {isolation}; SELECT {calls.as_string()}".encode()

    return {
        "read": begin("REPEATABLE READ READ ONLY"),
        # A writer holds its scope's row lock, so each statement must see the latest commit.
        "write": begin("READ COMMITTED"),
        "scratch": begin("READ COMMITTED", synchronous_commit="off"),
    }


def _after_fork() -> None:
    for database in _databases:
        database.disown_connections()


_databases: WeakSet[PostgresDatabase] = WeakSet()
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_after_fork)
