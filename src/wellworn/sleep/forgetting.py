"""Carries out a retention policy: degrades records, and clears away old tombstones.

`Plan` decides which records step down, how far and why, and writes nothing. `enforce` applies it.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from wellworn.api.results import Change, Size
from wellworn.base.containers import batches
from wellworn.base.times import from_micros, to_micros
from wellworn.engine import admission, lifecycle
from wellworn.engine.maintenance import record_batches
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer, identities
from wellworn.facts import filing, graph, supersession
from wellworn.learn import lessons
from wellworn.records import Record
from wellworn.settings import Settings
from wellworn.sleep import fidelity
from wellworn.sleep.consolidation import ScoredBatch
from wellworn.sleep.fidelity import Level
from wellworn.sleep.importance import saturated
from wellworn.store import agents, facts, records, sleep, tombstones
from wellworn.store.sleep import Standing
from wellworn.store.transaction import Transaction

_HOUR = 3_600_000_000  # in microseconds
_PAUSE_BETWEEN_SITTINGS = 24 * _HOUR

_FRESHNESS_BONUS = 0.1
_MOST_INTERFERENCE = 0.3
_OUT_OF_SERVICE = 0.5
_THREADED = 0.25  # of `_resumed_share`

# Under a token budget a record is worth strength * _VALUE[level] / tokens ** _SIZE_EXPONENT. So a
# record near the cut is shortened when that frees most of its size, and is otherwise forgotten.
_VALUE = (1.0, 0.9, 0.75, 0.55, 0.35)
_SIZE_EXPONENT = 0.25

# Under the paper's policy: the decayed importance below which a record drops to L1, L2, L3 and L4.
_FLOORS = (0.2, 0.15, 0.1, 0.05)
_WARM_HOURS = 168

_BATCH = 200
# Tombstones stay as records while there are no more of them than this, or than live records.
_FEWEST_TOMBSTONES = 1_000


class Demotion(NamedTuple):
    standing: Standing
    level: int
    tokens: int
    """What is left of it."""
    reason: str


@dataclass(frozen=True)
class Holdings:
    """A scope as a policy sees it."""

    standings: Sequence[Standing]
    lasting: Size
    """Its facts, skills, reflections and notes, which count but are never degraded."""
    protected: Collection[str]
    load: Callable[[str], Record]


class Plan:
    """Applies the policy, then `max_age`, then `max_records`, then `max_tokens`."""

    def __init__(self, holdings: Holdings, settings: Settings, now: datetime) -> None:
        self._settings, self._now, self._load = settings, now, holdings.load
        self._micros = to_micros(now)
        self._last_active = _last_activity(holdings.standings)
        resumed = _resumed_share(holdings.standings)
        self._rate, self._is_threaded = lifecycle.decay_rate(settings, resumed), resumed > _THREADED
        self._steps: dict[str, Demotion] = {}
        self._records = holdings.lasting.records + len(holdings.standings)
        self._tokens = holdings.lasting.tokens + sum(s.tokens for s in holdings.standings)
        self._open = [
            s for s in holdings.standings if not s.pinned and s.id not in holdings.protected
        ]
        if settings.is_lossy:
            self._apply(settings)

    @property
    def steps(self) -> list[Demotion]:
        """Merged copies first, so that none is left behind a forgotten survivor."""
        return sorted(self._steps.values(), key=lambda step: not _is_copy(step.standing))

    @property
    def size(self) -> Size:
        return Size(self._records, self._tokens)

    def _apply(self, settings: Settings) -> None:
        if settings.policy == "paper":
            self._apply_paper()
        if settings.max_age is not None:
            self._apply_age(settings.max_age)
        if settings.max_records and self._records > settings.max_records:
            self._fit_records(settings.max_records)
        if settings.max_tokens and self._tokens > settings.max_tokens:
            self._fit_tokens(settings.max_tokens)

    def _apply_paper(self) -> None:
        floors = (*_FLOORS, self._settings.fade_threshold)
        for standing in self._open:
            hours = self._hours_since(standing.recorded)
            if _is_copy(standing):
                self._forget(standing, "a later copy says the same")
            elif standing.verdict == "pruned":
                self._forget(
                    standing, f"importance {standing.importance:.2f} is in the bottom fifth"
                )
            elif hours >= _WARM_HOURS and not self._is_silent(standing):
                left = lifecycle.decayed(_after_interference(standing), hours, self._rate)
                lowest = Level.GIST if standing.promoted is not None else Level.TOMBSTONE
                level = min(sum(left < floor for floor in floors), lowest)
                self._lower(standing, level, f"its importance has decayed to {left:.2f}")

    def _apply_age(self, max_age: timedelta) -> None:
        oldest = to_micros(self._now - max_age)
        for standing in self._open:
            if standing.at < oldest:
                self._forget(standing, "it is older than max_age")

    def _fit_records(self, budget: int) -> None:
        ranked = sorted((self._tier(s), self._strength(s), s.at, s) for s in self._remaining())
        excess = self._records - _attainable(budget, self._records - len(ranked))
        for _, strength, _, standing in ranked[: max(excess, 0)]:
            self._forget(standing, _over_budget(standing, strength, "max_records"))

    def _fit_tokens(self, budget: int) -> None:
        queue = [self._queued(standing) for standing in self._remaining()]
        heapq.heapify(queue)
        budget = _attainable(budget, self._tokens - sum(self._state(q[-1])[1] for q in queue))
        while queue and self._tokens > budget:
            standing = heapq.heappop(queue)[-1]
            reason = _over_budget(standing, self._strength(standing), "max_tokens")
            level = Level.TOMBSTONE if _is_copy(standing) else self._state(standing)[0] + 1
            while not self._lower(standing, level, reason):
                level += 1
            if level < Level.TOMBSTONE:
                heapq.heappush(queue, self._queued(standing))

    def _queued(self, standing: Standing) -> tuple[int, float, int, Standing]:
        level, tokens = self._state(standing)
        worth = self._strength(standing) * _VALUE[level] / max(tokens, 1) ** _SIZE_EXPONENT
        return self._tier(standing), worth, standing.at, standing

    def _tier(self, standing: Standing) -> int:
        """Copies go first. The conversation under way and what awaits its gist go last.

        In threads that people return to, a repeat is one more event, and goes with its thread.
        """
        if _is_copy(standing) and not self._is_threaded:
            return 0
        is_hot = standing.session is not None and lifecycle.is_hot(
            from_micros(standing.at), self._now, self._settings
        )
        return 2 if is_hot or self._is_silent(standing) else 1

    def _strength(self, standing: Standing) -> float:
        """Importance after interference and decay. A session that is in use does not decay."""
        idle = self._hours_since(self._last_active.get(standing.session, standing.at))
        strength = lifecycle.decayed(_after_interference(standing), idle, self._rate)
        strength *= 1 + lifecycle.decayed(_FRESHNESS_BONUS, self._hours_since(standing.at))
        return strength * (_OUT_OF_SERVICE if standing.status in ("archived", "retired") else 1)

    def _is_silent(self, standing: Standing) -> bool:
        promoted = standing.promoted
        return promoted is not None and lifecycle.is_silent(from_micros(promoted), self._now)

    def _hours_since(self, micros: int) -> float:
        return max(self._micros - micros, 0) / _HOUR

    def _remaining(self) -> Iterable[Standing]:
        return (s for s in self._open if self._state(s)[0] < Level.TOMBSTONE)

    def _state(self, standing: Standing) -> tuple[int, int]:
        """Its level and tokens after the steps so far."""
        step = self._steps.get(standing.id)
        return (step.level, step.tokens) if step else (standing.fidelity, standing.tokens)

    def _forget(self, standing: Standing, reason: str) -> None:
        self._lower(standing, Level.TOMBSTONE, reason)

    def _lower(self, standing: Standing, level: int, reason: str) -> bool:
        """False if that would free nothing, as when a text has a single sentence."""
        current, tokens = self._state(standing)
        if level <= current:
            return False
        if level == Level.TOMBSTONE:
            left = 0
            self._records -= 1
        else:
            left = records.token_count(fidelity.degraded(self._load(standing.id), level))
            if left >= tokens:
                return False
        self._tokens -= tokens - left
        self._steps[standing.id] = Demotion(standing, int(level), left, reason)
        return True


def plan(scope: Scope, unwritten: Sequence[ScoredBatch] = ()) -> Plan:
    """`unwritten` is the consolidation of a dry run, which the store does not show."""
    with scope.read() as tx:
        standings = {standing.id: standing for standing in sleep.standings(tx)}
        for batch in unwritten:
            batch.apply_to(standings)
        present = records.kinds(tx, standings) if unwritten else standings
        holdings = Holdings(
            standings=[standings[id_] for id_ in present],
            lasting=Size(*sleep.lasting_size(tx)),
            protected=_last_evidence(tx),
            load=lambda id_: records.by_id(tx, [id_])[id_],
        )
        return Plan(holdings, scope.settings_in(tx), scope.now())


def describe(step: Demotion) -> Change:
    kind = step.standing.kind
    if step.level == Level.TOMBSTONE:
        return Change("forgotten", step.standing.id, step.reason, kind)
    level = f"L{step.level} ({Level(step.level).name.lower()})"
    return Change("degraded", step.standing.id, f"to {level}: {step.reason}", kind)


def enforce(scope: Scope) -> list[Demotion]:
    """Returns the steps that were taken."""
    planned = plan(scope)
    taken = list(_carry_out(scope, planned.steps))
    _purge(scope, live=planned.size.records)
    return taken


def measure(scope: Scope) -> Size:
    with scope.read() as tx:
        (lasting, lasting_tokens), (live, tokens) = (
            sleep.lasting_size(tx),
            sleep.consolidated_size(tx),
        )
    return Size(lasting + live, lasting_tokens + tokens)


def overruns(size: Size, settings: Settings) -> Iterator[Change]:
    """Says so when what may not be degraded is over a budget by itself."""
    if not settings.is_lossy:
        return
    budgets = {"records": settings.max_records, "tokens": settings.max_tokens}
    for unit, budget in budgets.items():
        if budget and (held := getattr(size, unit)) > budget:
            reason = (
                f"{held:,} {unit} are left and max_{unit} is {budget:,}. Pinned records, facts, "
                "skills, reflections, notes and their last evidence are never degraded: erase "
                "some, or raise the budget"
            )
            yield Change("over_budget", None, reason)


def _carry_out(scope: Scope, steps: Sequence[Demotion]) -> Iterator[Demotion]:
    """Yields the steps taken. One whose record has changed since the plan is dropped."""
    planned = {step.standing.id: step for step in steps}
    for ids in record_batches(scope, list(planned)):
        batch = {id_: planned[id_] for id_ in ids}
        with scope.read() as tx:
            seen = [r for r in records.by_id(tx, batch).values() if _is_as_planned(r, batch[r.id])]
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
        surplus = sleep.longest_forgotten(tx, kept=max(live, _FEWEST_TOMBSTONES))
    for batch in batches(surplus, _BATCH):
        with scope.write() as w:
            found = records.by_id(w.tx, batch).values()
            ids = [record.id for record in found if record.status == "forgotten"]
            tombstones.add_forgotten(w.tx, identities(w.tx, ids))
            w.remove(ids)


def _is_as_planned(record: Record, step: Demotion) -> bool:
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
    admission.release(w, gone)
    filing.withdraw(w, [record.id for record in originals])
    tombstoned = [record.id for record in results if record.status == "forgotten"]
    lessons.withdraw(w, tombstoned)
    agents.forget_details(w.tx, tombstoned)
    _mark_earlier_versions(w.tx, originals)
    for record in results:
        w.rewrite([record])
    graph.link(w, [record for record in results if record.status != "forgotten"])
    supersession.follow(w, [record.id for record in results])
    _update_retention(w.tx, results)
    w.engine.store.owe_scrub(w.tx.connection)


def _update_retention(tx: Transaction, results: Sequence[Record]) -> None:
    known = sleep.retentions(tx, [record.id for record in results])
    for record in results:
        if retention := known.get(record.id):
            retention.tokens, retention.wording = records.token_count(record), None
            retention.verdict = "forgotten" if record.status == "forgotten" else "retained"
    sleep.put_retentions(tx, known.values())


def _mark_earlier_versions(tx: Transaction, originals: Sequence[Record]) -> None:
    """Their digests go with them, and a rerun must not bring one back as a new version."""
    if revised := [record.id for record in originals if record.version > 1]:
        tombstones.add_forgotten(tx, identities(tx, revised))


def _last_evidence(tx: Transaction) -> set[str]:
    """What current facts rest on, and the latest whole episode of each skill in service."""
    return facts.last_evidence(tx) | _last_examples(tx, records.of_kind(tx, "skill"))


def _last_evidence_among(tx: Transaction, ids: Collection[str]) -> set[str]:
    """The same, reading only the facts and skills that cite these records."""
    citing = records.derived_from(tx, ids)
    newest = {r.sources[-1] for r in citing if r.kind == "fact" and r.sources}
    return newest | _last_examples(tx, (r for r in citing if r.kind == "skill"))


def _last_examples(tx: Transaction, skills: Iterable[Record]) -> set[str]:
    taught = (skill.sources for skill in skills if skill.sources and skill.status != "retired")
    return set(filter(None, (sleep.latest_whole(tx, sources) for sources in taught)))


def _resumed_share(standings: Iterable[Standing]) -> float:
    """The share of sittings that resume an earlier session.

    Where work returns to open threads, as in a ticket queue, a thread's silence says that it is
    over. Where each session is used once, as in most chat, age says little.
    """
    times = defaultdict(list)
    for standing in standings:
        times[standing.session or standing.id].append(standing.at)
    pauses = (later - at for ats in times.values() for at, later in pairwise(sorted(ats)))
    resumed = sum(pause > _PAUSE_BETWEEN_SITTINGS for pause in pauses)
    return resumed / max(resumed + len(times), 1)


def _attainable(budget: int, untouchable: int) -> int:
    """When what cannot be forgotten fills a budget alone, new records still get a quarter of it."""
    return budget if untouchable <= budget else untouchable + budget // 4


def _last_activity(standings: Iterable[Standing]) -> dict[str | None, int]:
    latest: dict[str | None, int] = {}
    for standing in standings:
        if standing.session is not None:
            latest[standing.session] = max(standing.at, latest.get(standing.session, standing.at))
    return latest


def _after_interference(standing: Standing) -> float:
    """Interference takes most from what mattered least."""
    exposure = (1 - standing.importance) * saturated(standing.interference, half=2)
    return standing.importance * (1 - _MOST_INTERFERENCE * exposure)


def _is_copy(standing: Standing) -> bool:
    return standing.kind == "message" and standing.status == "archived"


def _over_budget(standing: Standing, strength: float, budget: str) -> str:
    if _is_copy(standing):
        return f"over {budget}, and a later copy says the same"
    return f"over {budget}, and among the weakest (strength {strength:.2f})"
