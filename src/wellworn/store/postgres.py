"""The shared store: PostgreSQL, with the tables in a schema of their own.

Nothing outlives a transaction: no setting, lock or prepared statement. A pooler such as PgBouncer
may therefore give each transaction another session, and that session to another program after.
"""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, TypeAlias
from weakref import WeakSet, WeakValueDictionary

import psycopg
from psycopg import errors, sql
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from wellworn.errors import InvalidInput, StoreBusy, StoreError
from wellworn.store import outcomes, schema, tables
from wellworn.store.transaction import Connection, Parameters, Row

Raw: TypeAlias = psycopg.Connection[Any]
Use: TypeAlias = Literal["read", "write", "scratch"]

# Each use has its own allowance, so that writers who wait for a lock never hold up a read.
_ALLOWANCES: dict[Use, int] = {"read": 8, "write": 8, "scratch": 4}
_RETRY_SECONDS = 0.2
_IDLE_SECONDS = 600

_SCHEMA = "wellworn"
_MIGRATION_LOCK = 0x57_57_52_4E
_CONNECT_SECONDS = 10
_SCRATCH_SECONDS = 1.0
# In libpq's `options`, a backslash escapes a space.
_SEARCH_PATH_OPTION = re.compile(r"(?<!\S)(?:-c\s*|--)search[_-]path=((?:\\.|\S)*)", re.IGNORECASE)

_NONE: Parameters = MappingProxyType({})
_LIST = re.compile(r"\b(NOT )?IN :(\w+)")
_NAME = re.compile(r"(?<![:\w]):(\w+)")
_ADVICE: dict[type[Exception], str] = {
    errors.DiskFull: "The server's disk is full. Free some space and repeat the call",
    errors.ReadOnlySqlTransaction: "It is read-only. Connect to the primary server",
    errors.InsufficientPrivilege: "Grant this role the use of Wellworn's schema",
}


class PostgresDatabase:
    def __init__(self, url: str, timeout: float) -> None:
        parts = _parsed(url)
        self._place = f"The store {parts.get('dbname', '')} on {parts.get('host', 'localhost')}"
        self._search_path = _take_search_path(parts)
        self._timeout = max(timeout, _SCRATCH_SECONDS)
        self._begin = _begin_statements(self._search_path or f"{_SCHEMA}, public", timeout)
        self._pool = _ConnectionPool(partial(_connect, parts), self._place)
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
        return True  # Dead rows are the server's to vacuum; docs/privacy.md says what remains.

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
            for statement in outcomes.SERVED_SCHEMA:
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
    raw.adapters.register_loader("numeric", _NumberLoader)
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


class _ConnectionPool:
    """Lends each connection to one thread, for one transaction.

    The caller's own thread connects, so there is no background thread for a fork to lose, and no
    growing pause between attempts to sit out after an outage.
    """

    def __init__(self, connect: Callable[[], Raw], place: str) -> None:
        self._connect, self._place = connect, place
        self._closed = False
        self._start_empty()

    @contextmanager
    def transaction(self, use: Use, begin: bytes, timeout: float) -> Iterator[Raw]:
        """Waits up to `timeout` for a free connection and a server that answers."""
        self.disown_inherited()
        deadline = time.monotonic() + timeout
        with self._holding(self._allowances[use], timeout, f"every {use} connection is in use"):
            raw = self._begun(begin, deadline)
            try:
                yield raw
                raw.commit()
            finally:
                self._take_back(raw)

    @contextmanager
    def turn(self, scope: str, timeout: float) -> Iterator[None]:
        """A scope's writers queue here, where they hold no connection."""
        queue = self.queue("write", scope)
        with self._holding(queue, timeout, "another write to this scope is still running"):
            yield

    def queue(self, purpose: str, scope: str) -> threading.Semaphore:
        """Lets one thread through at a time. It lasts while anyone holds or awaits it."""
        self.disown_inherited()
        with self._lock:
            return self._queues.setdefault((purpose, scope), threading.Semaphore())

    def close(self) -> None:
        self.disown_inherited()
        with self._lock:
            self._closed = True
            while self._idle:
                self._discard(self._idle.pop()[0])

    def disown_inherited(self) -> None:
        """In a forked child: lets go of the parent's connections, and leaves them working.

        The child's copy of each socket is replaced by the null device. It can then send nothing
        on it, and does not keep a transaction open after the parent has died.
        """
        if self._process == os.getpid():
            return
        with Path(os.devnull).open("rb") as null:
            for raw in self._open:
                with suppress(psycopg.OperationalError):  # It was already broken.
                    os.dup2(null.fileno(), raw.fileno(), inheritable=False)
                raw.close()
        self._start_empty()

    def _start_empty(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._open: set[Raw] = set()
        self._idle: deque[tuple[Raw, float]] = deque()
        self._allowances = {use: threading.Semaphore(n) for use, n in _ALLOWANCES.items()}
        self._queues = WeakValueDictionary[tuple[str, str], threading.Semaphore]()

    @contextmanager
    def _holding(self, places: threading.Semaphore, timeout: float, cause: str) -> Iterator[None]:
        if not places.acquire(timeout=timeout):
            raise StoreBusy(
                f"{self._place} is busy: {cause}. Repeat the call, or raise `lock_timeout`."
            )
        try:
            yield
        finally:
            places.release()

    def _begun(self, begin: bytes, deadline: float) -> Raw:
        while True:
            with self._lock:
                if self._closed:
                    raise StoreError(f"{self._place} is closed. Open a new Memory.")
                idle = self._idle.pop()[0] if self._idle else None
            try:
                return self._begin(idle or self._connect(), begin)
            except psycopg.OperationalError:
                if idle:  # A restart of the server leaves dead ones to get past.
                    continue
                if time.monotonic() + _RETRY_SECONDS > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _begin(self, raw: Raw, begin: bytes) -> Raw:
        self._open.add(raw)
        try:
            raw.execute(begin)
        except BaseException:
            self._discard(raw)
            raise
        return raw

    def _take_back(self, raw: Raw) -> None:
        if raw.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):
                raw.rollback()
        now = time.monotonic()
        with self._lock:
            if self._closed or raw.info.transaction_status != TransactionStatus.IDLE:
                self._discard(raw)
                return
            self._idle.append((raw, now))
            while self._idle[0][1] < now - _IDLE_SECONDS:
                self._discard(self._idle.popleft()[0])

    def _discard(self, raw: Raw) -> None:
        self._open.discard(raw)
        raw.close()


class _NumberLoader(Loader):
    """SUM and AVG give decimals here, and plain numbers on SQLite."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)


class PostgresConnection:
    """One PostgreSQL connection, speaking the store's SQL, with its errors translated."""

    dialect: Literal["sqlite", "postgresql"] = "postgresql"

    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self._raw = raw

    def rows(self, sql: str, parameters: Parameters = _NONE) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def run(self, sql: str, parameters: Parameters = _NONE) -> int:
        return self._execute(sql, parameters).rowcount

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        listed = list(rows)
        if len(listed) == 1:  # A pipeline costs more than it saves.
            self.run(sql, listed[0])
            return
        with self._raw.cursor() as cursor:
            cursor.executemany(_translated(sql)[0], listed)

    def _execute(self, sql: str, parameters: Parameters) -> psycopg.Cursor[Any]:
        query, lists = _translated(sql)
        arrays = {name: list(parameters[name]) for name in lists}
        return self._raw.execute(query, {**parameters, **arrays})


@lru_cache(maxsize=1024)
def _translated(sql: str) -> tuple[bytes, list[str]]:
    def membership(match: re.Match[str]) -> str:
        return f"{'<> ALL' if match[1] else '= ANY'}(:{match[2]})"

    query = _NAME.sub(r"%(\1)s", _LIST.sub(membership, sql.replace("%", "%%")))
    return query.encode(), [name for _, name in _LIST.findall(sql)]


@contextmanager
def translated_errors(place: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        # The first line only: the detail that follows can quote stored text.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if advice := _ADVICE.get(type(error)):
            raise StoreError(f"{place}: {cause}. {advice}.") from error
        if isinstance(error, psycopg.OperationalError):
            raise StoreBusy(
                f"{place}: {cause}. Check that the server is up, and repeat the call. "
                "A write with a `key` is never stored twice."
            ) from error
        raise StoreError(f"{place}: {cause}. Run `wellworn doctor` to check it.") from error


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_after_fork)
