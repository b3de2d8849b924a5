"""Turns the conditions found in an agent's tasks into reflections, and keeps their counts true."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from wellworn.agents import conditions
from wellworn.agents.conditions import Discovery
from wellworn.base.values import new_id
from wellworn.records import Reflection
from wellworn.records.reflection import Finding
from wellworn.store import agents, records
from wellworn.store.agents import Trial
from wellworn.store.transaction import Transaction

# Between sleeps, a new version has to say something new: every version is kept.
_NOTABLE_GROWTH = 1.25
_NOTABLE_SHIFT = 0.05


def blank(tx: Transaction, agent: str, domain: str, now: datetime) -> Reflection:
    return Reflection(
        id=new_id("ref"),
        text="",
        scope=tx.name,
        at=now,
        recorded=now,
        agent=agent,
        domain=domain or None,
        importance=0.5,
    )


def review(
    tx: Transaction, template: Reflection, known: Sequence[Reflection], error_rate: float
) -> Iterator[Reflection]:
    """The reflections to add, update or withdraw for `template`'s agent, domain and capability.

    `known` are the ones that exist there. One that a person retired or holds back is left alone.
    """
    agent, domain, capability = (
        label or "" for label in (template.agent, template.domain, template.capability)
    )
    by_condition = {r.finding.condition: r for r in known if r.finding}
    held = [condition for condition, r in by_condition.items() if r.status == "active"]
    trials = agents.trials(tx, agent, conditions.WINDOW, capability=capability, domain=domain)
    total = agents.count_trials(tx, agent, capability, domain)
    for discovery in conditions.discover(trials, total=total, error_rate=error_rate, held=held):
        old = by_condition.pop(discovery.finding.condition, None)
        if old is None:
            yield _stating(tx, replace(template, id=new_id("ref")), discovery, trials)
        elif old.status in ("active", "withdrawn"):
            yield _stating(tx, replace(old, status="active", at=template.at), discovery, trials)
    yield from (
        replace(old, status="withdrawn") for old in by_condition.values() if old.status == "active"
    )


def recounted(tx: Transaction, reflection: Reflection) -> Reflection | None:
    """A reflection as its own sources now have it; `None` if they no longer bear it out."""
    if reflection.finding is None:
        return None
    cited = agents.trials_of(tx, list(records.seqs(tx, reflection.sources).values()))
    trials = [trial for trial in cited if trial.agent == reflection.agent]
    trials.sort(key=lambda trial: (trial.at, trial.seq), reverse=True)
    discovery = conditions.recount(reflection.finding.condition, trials)
    return _stating(tx, reflection, discovery, trials) if discovery else None


def differs_notably(old: Finding, new: Finding) -> bool:
    tasks = [finding.when_true.tasks + finding.when_false.tasks for finding in (old, new)]
    shifts = (abs((old.side(s).rate or 0) - (new.side(s).rate or 0)) for s in (True, False))
    return max(tasks) >= _NOTABLE_GROWTH * min(tasks) or max(shifts) >= _NOTABLE_SHIFT


def _stating(
    tx: Transaction, reflection: Reflection, discovery: Discovery, trials: Sequence[Trial]
) -> Reflection:
    seqs = [trials[position].seq for position in discovery.evidence]
    ids = agents.episode_ids(tx, seqs)
    return replace(
        reflection,
        text=_sentence(reflection, discovery.finding),
        finding=discovery.finding,
        sources=tuple(ids[seq] for seq in seqs),
    )


def _sentence(reflection: Reflection, finding: Finding) -> str:
    """Such as "On triage, ada succeeds 46 of 50 times with labs and 9 of 31 without labs"."""
    better = finding.gap > 0
    describe = finding.condition.describe
    opening = f"On {reflection.capability}, " if reflection.capability else ""
    return (
        f"{opening}{reflection.agent} succeeds {finding.side(better)} times {describe(better)} "
        f"and {finding.side(not better)} {describe(not better)}."
    )
