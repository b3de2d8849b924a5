"""Carries out a retention policy: degrades records, and clears away old tombstones."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from wellworn.base.batching import batches
from wellworn.core import duplicates
from wellworn.core.maintenance import record_batches
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer, identities
from wellworn.facts import filing as facts
from wellworn.facts import graph, supersession
from wellworn.learn import lessons
from wellworn.records import Record
from wellworn.results import Change, Size
from wellworn.settings import Settings
from wellworn.sleep import fidelity
from wellworn.sleep.consolidation import Batch
from wellworn.sleep.fidelity import Level
from wellworn.sleep.retention import Holdings, Plan, Step
from wellworn.store import agents, forgotten, lookups, records, traces
from wellworn.store import facts as fact_rows
from wellworn.store import sleep as rows
from wellworn.store.transaction import Transaction

_BATCH = 200
# Tombstones stay as records while there are no more of them than this, or than live records.
_FEWEST_TOMBSTONES = 1_000


def plan(scope: Scope, unwritten: Sequence[Batch] = ()) -> Plan:
    """`unwritten` is the consolidation of a dry run, which the store does not show."""
    with scope.read() as tx:
        standings = {standing.id: standing for standing in rows.standings(tx)}
        for batch in unwritten:
            batch.apply_to(standings)
        present = lookups.kinds(tx, standings) if unwritten else standings
        holdings = Holdings(
            standings=[standings[id_] for id_ in present],
            lasting=Size(*rows.lasting_size(tx)),
            protected=_last_evidence(tx),
            load=lambda id_: records.by_id(tx, [id_])[id_],
        )
        return Plan(holdings, scope.settings_in(tx), scope.now())


def describe(step: Step) -> Change:
    kind = step.standing.kind
    if step.level == Level.TOMBSTONE:
        return Change("forgotten", step.standing.id, step.reason, kind)
    level = f"L{step.level} ({Level(step.level).name.lower()})"
    return Change("degraded", step.standing.id, f"to {level}: {step.reason}", kind)


def enforce(scope: Scope) -> list[Step]:
    """Returns the steps that were taken."""
    planned = plan(scope)
    taken = list(_carry_out(scope, planned.steps))
    _purge(scope, live=planned.size.records)
    return taken


def measure(scope: Scope) -> Size:
    with scope.read() as tx:
        (lasting, lasting_tokens), (live, tokens) = rows.lasting_size(tx), traces.size(tx)
    return Size(lasting + live, lasting_tokens + tokens)


def overruns(size: Size, settings: Settings) -> Iterator[Change]:
    """Says so when what may not be degraded is over a budget by itself."""
    budgets = {"records": settings.max_records, "tokens": settings.max_tokens}
    for unit, budget in budgets.items() if settings.is_lossy else ():
        if budget and (held := getattr(size, unit)) > budget:
            reason = (
                f"{held:,} {unit} are left and max_{unit} is {budget:,}. Pinned records, facts, "
                "skills, reflections, notes and their last evidence are never degraded: erase "
                "some, or raise the budget"
            )
            yield Change("over_budget", None, reason)


def _carry_out(scope: Scope, steps: Sequence[Step]) -> Iterator[Step]:
    """Yields the steps taken. One whose record has changed since the plan is dropped."""
    planned = {step.standing.id: step for step in steps}
    for ids in record_batches(scope, list(planned)):
        batch = {id_: planned[id_] for id_ in ids}
        with scope.read() as tx:
            seen = [r for r in records.by_id(tx, batch).values() if _fits(r, batch[r.id])]
        lowered = {record.id: fidelity.degraded(record, batch[record.id].level) for record in seen}
        with scope.write(prepare=lowered.values()) as w:
            current, protected = records.by_id(w.tx, lowered), _last_evidence_among(w.tx, lowered)
            unchanged = [r for r in seen if current.get(r.id) == r and r.id not in protected]
            _degrade(w, unchanged, lowered)
        taken = {record.id for record in unchanged}
        yield from (step for id_, step in batch.items() if id_ in taken)


def _purge(scope: Scope, live: int) -> None:
    """Replaces the oldest tombstones with marks, which still stop a rerun from restoring them."""
    with scope.read() as tx:
        surplus = rows.longest_forgotten(tx, kept=max(live, _FEWEST_TOMBSTONES))
    for batch in batches(surplus, _BATCH):
        with scope.write() as w:
            found = records.by_id(w.tx, batch).values()
            ids = [record.id for record in found if record.status == "forgotten"]
            forgotten.add(w.tx, identities(w.tx, ids))
            w.remove(ids)


def _fits(record: Record, step: Step) -> bool:
    planned = step.standing
    is_same = (record.version, record.fidelity) == (planned.version, planned.fidelity)
    return is_same and not record.pinned


def _degrade(w: Writer, originals: Sequence[Record], lowered: dict[str, Record]) -> None:
    if not originals:
        return
    results = [lowered[record.id] for record in originals]
    gone = [
        r.id for r in originals if lowered[r.id].status == "forgotten" and r.status != "archived"
    ]
    duplicates.release(w, gone)
    facts.withdraw(w, [record.id for record in originals])
    tombstoned = [record.id for record in results if record.status == "forgotten"]
    lessons.withdraw(w, tombstoned)
    agents.forget_details(w.tx, tombstoned)
    _mark_earlier_versions(w.tx, originals)
    for record in results:
        w.rewrite([record])
    graph.link(w, [record for record in results if record.status != "forgotten"])
    supersession.follow(w, [record.id for record in results])
    _retrace(w.tx, results)
    w.engine.store.owe_scrub(w.tx.connection)


def _retrace(tx: Transaction, results: Sequence[Record]) -> None:
    known = traces.get(tx, [record.id for record in results])
    for record in results:
        if trace := known.get(record.id):
            trace.tokens, trace.wording = fidelity.size(record), None
            trace.verdict = "forgotten" if record.status == "forgotten" else "retained"
    traces.put(tx, known.values())


def _mark_earlier_versions(tx: Transaction, originals: Sequence[Record]) -> None:
    """Their digests go with them, and a rerun must not bring one back as a new version."""
    if revised := [record.id for record in originals if record.version > 1]:
        forgotten.add(tx, identities(tx, revised))


def _last_evidence(tx: Transaction) -> set[str]:
    """What current facts rest on, and the latest whole episode of each skill in service."""
    return fact_rows.last_evidence(tx) | _last_examples(tx, records.of_kind(tx, "skill"))


def _last_evidence_among(tx: Transaction, ids: Collection[str]) -> set[str]:
    """The same, reading only the facts and skills that cite these records."""
    citing = records.derived_from(tx, ids)
    newest = {r.sources[-1] for r in citing if r.kind == "fact" and r.sources}
    return newest | _last_examples(tx, (r for r in citing if r.kind == "skill"))


def _last_examples(tx: Transaction, skills: Iterable[Record]) -> set[str]:
    taught = (skill.sources for skill in skills if skill.sources and skill.status != "retired")
    return set(filter(None, (rows.latest_whole(tx, sources) for sources in taught)))
