"""Agents: each one's part in each episode, and its profile, disposition and goals."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from wellworn.records import Reflection
from wellworn.store import records, tombstones
from wellworn.store.transaction import Row, Transaction

_SETTLED = "scope = :scope AND agent = :agent AND value IS NOT NULL"
_NEWEST = "ORDER BY at DESC, seq DESC LIMIT :limit"
_DETAILS = msgspec.json.Decoder(tuple[dict[str, Any], tuple[str, ...]])

_OWN = "scope = :scope AND agent = :agent"


@dataclass(frozen=True)
class Experience:
    seq: int
    agent: str
    role: str
    domain: str
    capability: str
    at: int
    value: float | None
    joint: float | None
    result: str | None
    importance: float
    pending: int | None
    details: str | None


class Trial(NamedTuple):
    """A task of one agent whose outcome is known."""

    agent: str
    seq: int
    at: int
    value: float
    result: str
    features: dict[str, Any]
    partners: tuple[str, ...]


class Backlog(NamedTuple):
    """What an agent has experienced in a domain since it last reflected there."""

    agent: str
    domain: str
    experiences: int
    importance: float


def details(features: dict[str, Any], partners: Collection[str]) -> str | None:
    return msgspec.json.encode((features, partners)).decode() if features or partners else None


def insert_experiences(tx: Transaction, experiences: Iterable[Experience]) -> None:
    columns = Experience.__dataclass_fields__
    tx.many(
        f"""
        INSERT INTO experiences (scope, {", ".join(columns)})
        VALUES (:scope, {", ".join(f":{column}" for column in columns)})
        """,
        map(vars, experiences),
    )


def experiences_in(tx: Transaction, seqs: Collection[int]) -> list[Experience]:
    columns = ", ".join(Experience.__dataclass_fields__)
    query = f"SELECT {columns} FROM experiences WHERE scope = :scope AND seq IN :seqs"
    return [Experience(*row) for row in tx.rows(query, seqs=seqs)]


def delete_experiences(tx: Transaction, seqs: Collection[int]) -> None:
    tx.run("DELETE FROM experiences WHERE scope = :scope AND seq IN :seqs", seqs=seqs)


def forget_details(tx: Transaction, ids: Collection[str]) -> None:
    """Drops the features and partners of forgotten episodes. Their outcomes still count."""
    tx.run(
        "UPDATE experiences SET details = NULL WHERE scope = :scope AND seq IN :seqs",
        seqs=list(records.seqs(tx, ids).values()),
    )


def names(tx: Transaction) -> list[str]:
    query = """
        SELECT DISTINCT agent FROM experiences WHERE scope = :scope
        UNION SELECT agent FROM agent_profiles WHERE scope = :scope
    """
    return sorted(tx.column(query))


def episode_seqs(tx: Transaction, agent: str) -> list[int]:
    """Of every episode that the agent had any part in."""
    return tx.column(
        "SELECT seq FROM experiences WHERE scope = :scope AND agent = :agent", agent=agent
    )


def parts(tx: Transaction) -> list[Row]:
    """The id of each episode, with each agent that had a part in it."""
    return tx.rows(
        """
        SELECT r.id, e.agent FROM experiences e CROSS JOIN records r
        WHERE e.scope = :scope AND r.scope = e.scope AND r.seq = e.seq
        """
    )


def episode_ids(tx: Transaction, seqs: Collection[int]) -> dict[int, str]:
    query = "SELECT seq, id FROM records WHERE scope = :scope AND seq IN :seqs"
    return dict(tx.rows(query, seqs=seqs))


def newest_seqs(tx: Transaction, agent: str, limit: int, domain: str | None = None) -> list[int]:
    """Of the agent's own tasks, observations and actions."""
    labelled = "" if domain is None else "AND domain = :domain"
    return tx.column(
        f"""
        SELECT seq FROM experiences
        WHERE scope = :scope AND agent = :agent AND role <> 'partner' {labelled} {_NEWEST}
        """,
        agent=agent,
        domain=domain,
        limit=limit,
    )


# Outcomes


def results(tx: Transaction, agent: str, limit: int) -> list[Row]:
    """The newest (at, seq, value, capability, domain), read from an index alone."""
    query = f"SELECT at, seq, value, capability, domain FROM experiences WHERE {_SETTLED} {_NEWEST}"
    return tx.rows(query, agent=agent, limit=limit)


def results_of(tx: Transaction, seqs: Collection[int]) -> list[Row]:
    """The (agent, at, seq, value, capability, domain) of these episodes."""
    query = """
        SELECT agent, at, seq, value, capability, domain FROM experiences
        WHERE scope = :scope AND seq IN :seqs AND value IS NOT NULL
    """
    return tx.rows(query, seqs=seqs)


def _trials(tx: Transaction, condition: str, /, **parameters: Any) -> list[Trial]:
    rows = tx.rows(
        f"SELECT agent, seq, at, value, result, details FROM experiences WHERE {condition}",
        **parameters,
    )
    return [
        Trial._make((*row[:5], *(_DETAILS.decode(row[5]) if row[5] else ({}, ())))) for row in rows
    ]


def trials(
    tx: Transaction, agent: str, limit: int, *, capability: str | None, domain: str | None
) -> list[Trial]:
    """Newest first. `None` matches any label."""
    condition = _SETTLED
    condition += "" if capability is None else " AND capability = :capability"
    condition += "" if domain is None else " AND domain = :domain"
    return _trials(
        tx, f"{condition} {_NEWEST}", agent=agent, capability=capability, domain=domain, limit=limit
    )


def trials_of(tx: Transaction, seqs: Collection[int]) -> list[Trial]:
    """Of all the agents in these episodes, in no order."""
    return _trials(tx, "scope = :scope AND seq IN :seqs AND value IS NOT NULL", seqs=seqs)


def count_trials(tx: Transaction, agent: str, capability: str, domain: str) -> int:
    query = f"""
        SELECT COUNT(*) FROM experiences
        WHERE {_SETTLED} AND capability = :capability AND domain = :domain
    """
    return int(tx.value(query, agent=agent, capability=capability, domain=domain))


def in_order_of_arrival(tx: Transaction, agent: str, after: int = 0) -> list[Row]:
    """Each (seq, at, capability, value) of the agent, after a `seq`."""
    query = f"""
        SELECT seq, at, capability, value FROM experiences WHERE {_SETTLED} AND seq > :after
        ORDER BY seq
    """
    return tx.rows(query, agent=agent, after=after)


def totals(tx: Transaction, agent: str) -> list[Row]:
    """(role, capability, result, rows, outcomes known, their sum) for each combination."""
    return tx.rows(
        """
        SELECT role, capability, result, COUNT(*), COUNT(value), COALESCE(SUM(value), 0)
        FROM experiences WHERE scope = :scope AND agent = :agent GROUP BY role, capability, result
        """,
        agent=agent,
    )


def joint_total(tx: Transaction, agent: str) -> Row:
    """How many tasks that the agent took part in have an outcome, and the sum of those."""
    query = """
        SELECT COUNT(joint), COALESCE(SUM(joint), 0) FROM experiences
        WHERE scope = :scope AND agent = :agent
    """
    return tx.rows(query, agent=agent)[0]


def partnerships(tx: Transaction, agent: str) -> list[Row]:
    """(partner, tasks together, outcomes known, their sum, the latest time)."""
    return tx.rows(
        """
        SELECT other.agent, COUNT(*), COUNT(own.joint), COALESCE(SUM(own.joint), 0), MAX(own.at)
        FROM experiences own CROSS JOIN experiences other
        WHERE own.scope = :scope AND own.agent = :agent
            AND other.scope = own.scope AND other.seq = own.seq AND other.agent <> own.agent
        GROUP BY other.agent
        """,
        agent=agent,
    )


# Reflection


def pending_importances(tx: Transaction, agent: str, domain: str, limit: int) -> list[float]:
    return tx.column(
        """
        SELECT importance FROM experiences
        WHERE scope = :scope AND agent = :agent AND domain = :domain AND pending IS NOT NULL
        LIMIT :limit
        """,
        agent=agent,
        domain=domain,
        limit=limit,
    )


def backlogs(tx: Transaction) -> list[Backlog]:
    query = """
        SELECT agent, domain, COUNT(*), SUM(importance) FROM experiences
        WHERE scope = :scope AND pending IS NOT NULL GROUP BY agent, domain ORDER BY agent, domain
    """
    return [Backlog(*row) for row in tx.rows(query)]


def pending_capabilities(tx: Transaction, agent: str, domain: str) -> list[str]:
    query = """
        SELECT DISTINCT capability FROM experiences
        WHERE scope = :scope AND agent = :agent AND domain = :domain AND pending IS NOT NULL
    """
    return sorted(tx.column(query, agent=agent, domain=domain))


def mark_pending(tx: Transaction, agent: str, seqs: Collection[int]) -> None:
    tx.run(
        """
        UPDATE experiences SET pending = :revision
        WHERE scope = :scope AND seq IN :seqs AND agent = :agent
        """,
        agent=agent,
        seqs=seqs,
        revision=tx.revision,
    )


def mark_reflected(tx: Transaction, agent: str, domain: str, revision: int) -> None:
    """Resets the counters, except for what was written after `revision` was read."""
    tx.run(
        """
        UPDATE experiences SET pending = NULL
        WHERE scope = :scope AND agent = :agent AND domain = :domain AND pending <= :revision
        """,
        agent=agent,
        domain=domain,
        revision=revision,
    )


def reflections(tx: Transaction, agents: Collection[str], *, active: bool) -> list[Reflection]:
    """Oldest first."""
    condition = "kind = 'reflection' AND agent IN :agents"
    condition += " AND status = 'active'" if active else ""
    found = records.select(tx, f"{condition} ORDER BY at, seq", agents=agents)
    return [record for record in found.values() if isinstance(record, Reflection)]


def count_unchanged(tx: Transaction, ids: Collection[str], revision: int) -> int:
    """How many of these episodes still exist, and have not been corrected since `revision`."""
    seqs = list(records.seqs(tx, ids).values())
    query = """
        SELECT DISTINCT seq FROM experiences
        WHERE scope = :scope AND seq IN :seqs AND COALESCE(pending, 0) <= :revision
    """
    return len(tx.rows(query, seqs=seqs, revision=revision))


# What agents declared, their dispositions and their discovered goals, each as JSON


def profiles(tx: Transaction, agents: Collection[str]) -> list[Row]:
    """The (agent, profile, disposition) of those that declared one."""
    query = """
        SELECT agent, profile, disposition FROM agent_profiles
        WHERE scope = :scope AND agent IN :agents
    """
    return tx.rows(query, agents=agents)


def declared_names(tx: Transaction) -> list[str]:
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
        tombstones.bury(tx, [profile_identity(agent, held[0][1])])
    for table in ("agent_goals", "agent_transitions", "agent_checkpoints", "agent_profiles"):
        tx.run(f"DELETE FROM {table} WHERE {_OWN}", agent=agent)


def profile_identity(agent: str, profile: str) -> bytes:
    """What the tombstone of an erased profile stands for."""
    return f"profile\0{agent}\0{profile}".encode()
