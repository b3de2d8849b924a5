"""pgvector's approximate index, for a scope on PostgreSQL whose vectors are too many to cache.

Each such scope has a table of its own: an index shared with other scopes would be filtered after
its search, and lose results. The table derives from `passages`, so no backup holds it.
"""

from collections.abc import Sequence

import msgspec

from wellworn.store import schema
from wellworn.store.transaction import Transaction

_SEARCH_BREADTH = 400
# The most that pgvector indexes. Wider vectors are cut to it: candidates are ranked on the whole.
_MAX_WIDTH = 4_000


def _table(tx: Transaction) -> str:
    return f"nearest_{int(tx.scope)}"


def revision(tx: Transaction) -> int | None:
    """The revision that the scope's table has reached; `None` if it has no usable one."""
    if tx.connection.dialect != "postgresql" or not (
        mark := schema.get_meta(tx.connection, _table(tx))
    ):
        return None
    reached, embedder = msgspec.json.decode(mark, type=tuple[int, str])
    return reached if embedder == tx.embedder and tx.horizon <= reached <= tx.revision else None


def mark(tx: Transaction, reached: int) -> None:
    schema.put_meta(tx.connection, _table(tx), msgspec.json.encode([reached, tx.embedder]).decode())


def unmark(tx: Transaction) -> None:
    tx.connection.run("DELETE FROM meta WHERE name = :name", {"name": _table(tx)})


def exists(tx: Transaction) -> bool:
    return bool(tx.value("SELECT to_regclass(:name)", name=_table(tx)))


def is_available(tx: Transaction) -> bool:
    _use_pgvector(tx)
    return bool(tx.value("SELECT to_regtype('halfvec')"))


def _use_pgvector(tx: Transaction) -> None:
    """Puts its schema, whichever that is, on this transaction's search path."""
    tx.rows(
        f"""
        SELECT set_config('hnsw.ef_search', '{_SEARCH_BREADTH}', true), set_config(
            'search_path', current_setting('search_path') || ', ' || quote_ident(nspname), true
        )
        FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace WHERE extname = 'vector'
        """
    )


def drop(tx: Transaction) -> None:
    """As `create`, it locks `passages` for all scopes. Hold no scope's lock, or it can deadlock."""
    # Other writes queue behind this wait, so keep it short. Autovacuum gives way after a second.
    tx.connection.run("SET LOCAL lock_timeout = '2s'")
    tx.connection.run("LOCK TABLE passages IN SHARE ROW EXCLUSIVE MODE")
    # DROP also shuts readers out. Give up before the server would fail one of them as a deadlock.
    tx.connection.run("SET LOCAL lock_timeout = '500ms'")
    tx.connection.run(f"DROP TABLE IF EXISTS {_table(tx)}")
    unmark(tx)


def create(tx: Transaction, width: int) -> None:
    """Its rows go with their passages, so erasure reaches it."""
    drop(tx)
    _use_pgvector(tx)
    tx.connection.run(
        f"""
        CREATE TABLE {_table(tx)} (
            scope BIGINT, seq BIGINT, version BIGINT, start BIGINT,
            direction halfvec({min(int(width), _MAX_WIDTH)}),
            PRIMARY KEY (scope, seq, version, start),
            FOREIGN KEY (scope, seq, version, start) REFERENCES passages ON DELETE CASCADE
        )
        """
    )
    tx.connection.run(f"CREATE INDEX ON {_table(tx)} USING hnsw (direction halfvec_cosine_ops)")


def indexed_since(tx: Transaction, since: int) -> list[int]:
    """The `seq` of each record whose passages were written after that revision."""
    return tx.column(
        """
        SELECT seq FROM records
        WHERE scope = :scope AND revision > :since AND passages_revision > :since ORDER BY seq
        """,
        since=since,
    )


def add(tx: Transaction, seqs: Sequence[int]) -> None:
    """Copies these records' vectors, from signed bytes."""
    _use_pgvector(tx)
    tx.connection.run(
        f"""
        INSERT INTO {_table(tx)}
        SELECT scope, seq, version, start, ARRAY(
            SELECT (get_byte(vector, i) + 128) % 256 - 128
            FROM generate_series(0, LEAST(length(vector), {_MAX_WIDTH}) - 1) i
        )::halfvec
        FROM passages WHERE scope = :scope AND seq IN :seqs AND vector IS NOT NULL
        FOR KEY SHARE ON CONFLICT DO NOTHING
        """,
        {"scope": tx.scope, "seqs": seqs},
    )


def search(tx: Transaction, vector: Sequence[float], count: int) -> list[int]:
    """The `seq` of about the nearest `count` passages."""
    _use_pgvector(tx)
    return tx.column(
        f"SELECT seq FROM {_table(tx)} ORDER BY direction <=> CAST(:query AS halfvec) LIMIT :count",
        query=str([round(value, 4) for value in vector[:_MAX_WIDTH]]),
        count=count,
    )


def vectors_of(tx: Transaction, seqs: Sequence[int]) -> dict[tuple[int, int, int], bytes | None]:
    """By the (seq, version, start) of each passage."""
    query = "SELECT seq, version, start, vector FROM passages WHERE scope = :scope AND seq IN :seqs"
    return {(seq, version, start): v for seq, version, start, v in tx.rows(query, seqs=seqs)}
