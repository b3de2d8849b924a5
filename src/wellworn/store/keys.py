"""API keys and the audit trail."""

from wellworn.store.transaction import Connection, Row


def key(connection: Connection, key_id: str) -> Row | None:
    """Its (secret, body)."""
    rows = connection.rows("SELECT secret, body FROM api_keys WHERE id = :id", {"id": key_id})
    return rows[0] if rows else None


def keys(connection: Connection) -> list[str]:
    return [body for (body,) in connection.rows("SELECT body FROM api_keys")]


def has_keys(connection: Connection) -> bool:
    return bool(connection.rows("SELECT 1 FROM api_keys LIMIT 1"))


def put_key(connection: Connection, key_id: str, secret: bytes, body: str) -> None:
    connection.run(
        """
        INSERT INTO api_keys (id, secret, body) VALUES (:id, :secret, :body)
        ON CONFLICT (id) DO UPDATE SET body = excluded.body
        """,
        {"id": key_id, "secret": secret, "body": body},
    )


def add_event(connection: Connection, event_id: str, at: int, body: str) -> None:
    connection.run(
        "INSERT INTO audit (id, at, body) VALUES (:id, :at, :body)",
        {"id": event_id, "at": at, "body": body},
    )


def events(connection: Connection, limit: int) -> list[str]:
    """Newest first."""
    rows = connection.rows("SELECT body FROM audit ORDER BY at DESC LIMIT :limit", {"limit": limit})
    return [body for (body,) in rows]
