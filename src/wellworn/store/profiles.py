"""What agents declared, their dispositions and their discovered goals, each as JSON."""

from collections.abc import Collection, Mapping

from wellworn.store import tombstones
from wellworn.store.database import Row
from wellworn.store.transaction import Transaction

_OWN = "scope = :scope AND agent = :agent"


def profiles(tx: Transaction, agents: Collection[str]) -> list[Row]:
    """The (agent, profile, disposition) of those that declared one."""
    query = """
        SELECT agent, profile, disposition FROM agent_profiles
        WHERE scope = :scope AND agent IN :agents
    """
    return tx.rows(query, agents=agents)


def names(tx: Transaction) -> list[str]:
    """Of the agents that declared a profile."""
    return tx.column("SELECT agent FROM agent_profiles WHERE scope = :scope")


def put_profile(tx: Transaction, agent: str, profile: str) -> None:
    tx.run(
        """
        INSERT INTO agent_profiles (scope, agent, profile) VALUES (:scope, :agent, :profile)
        ON CONFLICT (scope, agent) DO UPDATE SET profile = excluded.profile
        """,
        agent=agent,
        profile=profile,
    )


def put_disposition(tx: Transaction, agent: str, disposition: str) -> None:
    query = f"UPDATE agent_profiles SET disposition = :disposition WHERE {_OWN}"
    tx.run(query, agent=agent, disposition=disposition)


def transitions(tx: Transaction, agent: str) -> list[Row]:
    """Each (seq, body), oldest first."""
    return tx.rows(
        f"SELECT seq, body FROM agent_transitions WHERE {_OWN} ORDER BY seq", agent=agent
    )


def add_transitions(tx: Transaction, agent: str, bodies: Mapping[int, str]) -> None:
    tx.many(
        """
        INSERT INTO agent_transitions (scope, agent, seq, body) VALUES (:scope, :agent, :seq, :body)
        """,
        ({"agent": agent, "seq": seq, "body": body} for seq, body in bodies.items()),
    )


def add_checkpoints(tx: Transaction, agent: str, dispositions: Mapping[int, str]) -> None:
    tx.many(
        """
        INSERT INTO agent_checkpoints (scope, agent, seq, disposition)
        VALUES (:scope, :agent, :seq, :disposition)
        """,
        ({"agent": agent, "seq": seq, "disposition": each} for seq, each in dispositions.items()),
    )


def rewind(tx: Transaction, agent: str, before: int) -> tuple[int, str | None]:
    """Drops all that follows the last checkpoint before a `seq`. Returns that checkpoint."""
    found = tx.rows(
        f"""
        SELECT seq, disposition FROM agent_checkpoints WHERE {_OWN} AND seq < :before
        ORDER BY seq DESC LIMIT 1
        """,
        agent=agent,
        before=before,
    )
    seq, disposition = found[0] if found else (0, None)
    for table in ("agent_transitions", "agent_checkpoints"):
        tx.run(f"DELETE FROM {table} WHERE {_OWN} AND seq > :seq", agent=agent, seq=seq)
    return seq, disposition


def goals(tx: Transaction, agents: Collection[str]) -> list[Row]:
    """Each (agent, body, status of its reflection), in the order of their reflections."""
    return tx.rows(
        """
        SELECT g.agent, g.body, r.status FROM agent_goals g CROSS JOIN records r
        WHERE g.scope = :scope AND g.agent IN :agents AND r.scope = g.scope AND r.id = g.record
        ORDER BY r.seq, g.name
        """,
        agents=agents,
    )


def put_goal(tx: Transaction, agent: str, name: str, reflection: str, body: str) -> None:
    tx.run(
        """
        INSERT INTO agent_goals (scope, agent, name, record, body)
        VALUES (:scope, :agent, :name, :reflection, :body)
        ON CONFLICT (scope, agent, name) DO UPDATE SET body = excluded.body
        """,
        agent=agent,
        name=name,
        reflection=reflection,
        body=body,
    )


def delete_goal(tx: Transaction, agent: str, name: str) -> None:
    tx.run(f"DELETE FROM agent_goals WHERE {_OWN} AND name = :name", agent=agent, name=name)


def delete_agent(tx: Transaction, agent: str) -> None:
    if held := profiles(tx, [agent]):
        tombstones.bury(tx, [identity(agent, held[0][1])])
    for table in ("agent_goals", "agent_transitions", "agent_checkpoints", "agent_profiles"):
        tx.run(f"DELETE FROM {table} WHERE {_OWN}", agent=agent)


def identity(agent: str, profile: str) -> bytes:
    """What the tombstone of an erased profile stands for."""
    return f"profile\0{agent}\0{profile}".encode()
