"""The shared store: pooled connections to PostgreSQL, with the tables in a schema of their own."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool

from wellworn.errors import InvalidInput, StoreError
from wellworn.store import schema, served, tables
from wellworn.store.database import Connection
from wellworn.store.postgres_connection import NumberLoader, PostgresConnection, translated_errors

Raw: TypeAlias = psycopg.Connection[Any]
Pool: TypeAlias = ConnectionPool[Raw]

_SCHEMA = "wellworn"
_MIGRATION_LOCK = 0x57_57_52_4E
_POOL_SIZE = 10
_SCRATCH_POOL_SIZE = 4
_CONNECT_SECONDS = 10
_SCRATCH_SECONDS = 1.0
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A writer holds its scope's row lock, so each statement must see the latest commit.
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"


class PostgresDatabase:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # Its message may quote the password.
            raise InvalidInput(
                "The database URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
                "with special characters percent-encoded."
            ) from None
        self._url, self._timeout = url, timeout
        self._place = f"The store {parts.get('dbname', '')} on {parts.get('host', 'localhost')}"
        self._names_its_schema = "search_path" in str(parts.get("options", ""))
        self._options: dict[str, Any] = {
            "autocommit": True,
            "client_encoding": "utf8",
            "connect_timeout": parts.get("connect_timeout", _CONNECT_SECONDS),
            "fallback_application_name": "wellworn",
        }
        self._held = threading.local()
        self._migrate()
        self._main = self._pool(_POOL_SIZE, timeout, durable=True)
        self._scratch = self._pool(_SCRATCH_POOL_SIZE, _SCRATCH_SECONDS, durable=False)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        # A thread that waited for a second connection could starve the pool.
        if held := getattr(self._held, "connection", None):
            yield held
            return
        with self._transaction(self._main, _BEGIN_READ) as connection:
            self._held.connection = connection
            try:
                yield connection
            finally:
                self._held.connection = None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction(self._main, _BEGIN_WRITE) as connection:
            yield connection

    @contextmanager
    def scratch(self) -> Iterator[Connection]:
        with self._transaction(self._scratch, _BEGIN_WRITE) as connection:
            yield connection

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
        self._scratch.close()
        self._main.close()

    @contextmanager
    def _transaction(self, pool: Pool, begin: str) -> Iterator[Connection]:
        if pool.closed:
            raise StoreError(f"{self._place} is closed. Open a new Memory.")
        with translated_errors(self._place):
            raw = _begun(pool, begin)
            try:
                yield PostgresConnection(raw)
                raw.commit()
            finally:
                if raw.info.transaction_status != TransactionStatus.IDLE:
                    with suppress(psycopg.Error):  # The pool discards a broken connection.
                        raw.rollback()
                pool.putconn(raw)

    def _pool(self, size: int, timeout: float, durable: bool) -> Pool:
        return ConnectionPool(
            self._url,
            kwargs=self._options,
            configure=lambda raw: self._configure(raw, durable),
            min_size=1,
            max_size=size,
            timeout=max(timeout, _SCRATCH_SECONDS),
            # Retries back off; giving up early lets the next caller reconnect at once.
            reconnect_timeout=3,
            num_workers=1,
            open=True,
        )

    def _configure(self, raw: Raw, durable: bool = True) -> None:
        raw.adapters.register_loader("numeric", NumberLoader)
        settings = [f"lock_timeout = {max(1, int(self._timeout * 1000))}", "jit = off"]
        # Every query has its index, but a plan made while a table was small would scan it.
        settings += ["enable_seqscan = off"]
        settings += [] if self._names_its_schema else [f"search_path = {_SCHEMA}, public"]
        settings += [] if durable else ["synchronous_commit = off"]
        raw.execute("; ".join(f"SET {setting}" for setting in settings).encode())

    def _migrate(self) -> None:
        with (
            translated_errors(self._place),
            closing(psycopg.connect(self._url, **self._options)) as raw,
        ):
            self._configure(raw)
            connection = PostgresConnection(raw)
            if self._version(connection) == schema.FORMAT_VERSION:
                return
            connection.rows("SELECT pg_advisory_lock(:key)", {"key": _MIGRATION_LOCK})
            with raw.transaction():
                version = self._version(connection)  # Another server may have been first.
                if version == 0 and not self._names_its_schema and not _has_schema(connection):
                    connection.run(f"CREATE SCHEMA {_SCHEMA}")
                schema.migrate(connection, version)
                for statement in served.SCHEMA:
                    connection.run(statement)

    def _version(self, connection: Connection) -> int:
        home = "current_schema()" if self._names_its_schema else f"'{_SCHEMA}'"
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


def _begun(pool: Pool, begin: str) -> Raw:
    """A connection in a transaction. A restart of the server leaves dead ones to get past."""
    for remaining in reversed(range(pool.max_size + 1)):
        raw = pool.getconn()
        try:
            raw.execute(begin.encode(), prepare=False)
            break
        except psycopg.OperationalError:
            pool.putconn(raw)
            if not remaining:
                raise
    return raw
