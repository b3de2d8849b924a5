"""pgvector's approximate index, for a scope on PostgreSQL whose vectors are too many to cache.

Each such scope has a table of its own: an index shared with other scopes would be filtered after
its search, and lose results. The table derives from `passages`, so no backup holds it.
"""

from collections.abc import Sequence

import msgspec

from wellworn.store import meta
from wellworn.store.transaction import Transaction

_SEARCH_BREADTH = 400


def _table(tx: Transaction) -> str:
    return f"nearest_{int(tx.scope)}"


def revision(tx: Transaction) -> int | None:
    """The revision that the scope's table has reached; `None` if it has no usable one."""
    if tx.connection.dialect != "postgresql" or not (mark := meta.get(tx.connection, _table(tx))):
        return None
    reached, embedder = msgspec.json.decode(mark, type=tuple[int, str])
    return reached if embedder == tx.embedder and tx.horizon <= reached <= tx.revision else None


def mark(tx: Transaction, reached: int) -> None:
    meta.put(tx.connection, _table(tx), msgspec.json.encode([reached, tx.embedder]).decode())


def is_available(tx: Transaction) -> bool:
    return tx.connection.dialect == "postgresql" and bool(tx.value("SELECT to_regtype('halfvec')"))


def drop(tx: Transaction) -> None:
    tx.connection.run(f"DROP TABLE IF EXISTS {_table(tx)}")
    tx.connection.run("DELETE FROM meta WHERE name = :name", {"name": _table(tx)})


def create(tx: Transaction, width: int) -> None:
    """Its rows go with their passages, so erasure reaches it."""
    drop(tx)
    tx.connection.run(
        f"""
        CREATE TABLE {_table(tx)} (
            scope BIGINT, seq BIGINT, version BIGINT, start BIGINT, direction halfvec({int(width)}),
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
    tx.connection.run(
        f"""
        INSERT INTO {_table(tx)}
        SELECT scope, seq, version, start, ARRAY(
            SELECT (get_byte(vector, i) + 128) % 256 - 128
            FROM generate_series(0, length(vector) - 1) i
        )::halfvec
        FROM passages WHERE scope = :scope AND seq IN :seqs AND vector IS NOT NULL
        FOR KEY SHARE ON CONFLICT DO NOTHING
        """,
        {"scope": tx.scope, "seqs": seqs},
    )


def search(tx: Transaction, vector: Sequence[float], count: int) -> list[int]:
    """The `seq` of about the nearest `count` passages."""
    tx.rows(f"SELECT set_config('hnsw.ef_search', '{_SEARCH_BREADTH}', true)")
    return tx.column(
        f"SELECT seq FROM {_table(tx)} ORDER BY direction <=> CAST(:query AS halfvec) LIMIT :count",
        query=str([round(value, 4) for value in vector]),
        count=count,
    )


def vectors_of(tx: Transaction, seqs: Sequence[int]) -> dict[tuple[int, int, int], bytes | None]:
    """By the (seq, version, start) of each passage."""
    query = "SELECT seq, version, start, vector FROM passages WHERE scope = :scope AND seq IN :seqs"
    return {(seq, version, start): v for seq, version, start, v in tx.rows(query, seqs=seqs)}
