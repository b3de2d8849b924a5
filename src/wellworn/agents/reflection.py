"""Runs reflection: reads an agent's new episodes, and stores the insights and goals they give.

Insights come from the statistical test in conditions.py, and from a language model or a custom
reflector if there is one. A scope's one `reflect` job is the lock, so no two processes overlap.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from wellworn.agents import conditions, experience, goals
from wellworn.api.agents import Goal, Insight
from wellworn.api.results import Change
from wellworn.base.values import new_id
from wellworn.engine import jobs
from wellworn.engine.jobs import Lease
from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, ModelError
from wellworn.records import Episode, Reflection
from wellworn.store import agents, records
from wellworn.store import jobs as job_rows
from wellworn.store.agents import Backlog
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_text
from wellworn.text.spans import clip
from wellworn.text.terms import words

log = logging.getLogger("wellworn.agents")

_POLL_SECONDS = 0.05

_FEWEST_FOR_A_MODEL = 3
_FEWEST_CITATIONS = 2
_MOST_ACTIVE = 10
_LONGEST_INSIGHT = 1_000
_LONGEST_FIELD, _SHORTEST_FIELD = 300, 100
_EPISODES_BEFORE_BELIEFS = 10
_STEPS_SHOWN = 6


def run_job(lease: Lease) -> None:
    """The job: reflects for each agent and domain whose counters have reached a limit."""
    _reflect_all(lease, [], is_thorough=False)


def reflect_due(scope: Scope, *, dry_run: bool) -> list[Change]:
    """For `sleep`: reflects on all that is new, however little. A dry run asks no model."""
    with scope.read() as tx:
        backlogs = _backlogs(scope, tx, is_thorough=True)
    if not backlogs:
        return []
    if dry_run:
        passes = (_Pass.begin(scope, backlog, is_thorough=True) for backlog in backlogs)
        return [each.change(reflection) for each in passes for reflection in each.counted]
    lease = _wait_for_lease(scope)
    if lease is None:
        return [Change("skipped", None, "another process is still reflecting", "reflection")]
    changes: list[Change] = []
    try:
        with lease:
            _reflect_all(lease, changes, is_thorough=True)
    except ModelError as error:
        changes.append(Change("failed", None, f"{error}; it will be retried", "reflection"))
    return changes


def _wait_for_lease(scope: Scope) -> Lease | None:
    deadline = time.monotonic() + scope.settings.job_lease.total_seconds()
    while True:
        with scope.write() as w:
            now = jobs.queue_time()
            job_rows.add(w.tx, "reflect", [None], now, now)
            job_rows.hasten(w.tx, "reflect", now)
        lease = jobs.claim(scope, "reflect")
        if lease or time.monotonic() > deadline:
            return lease
        time.sleep(_POLL_SECONDS)


def _backlogs(scope: Scope, tx: Transaction, is_thorough: bool) -> list[Backlog]:
    settings = scope.settings_in(tx)
    return [
        backlog
        for backlog in agents.backlogs(tx)
        if (rule := settings.reflection_rule(backlog.domain)).enabled
        and (is_thorough or rule.fires(backlog.experiences, backlog.importance))
    ]


def _reflect_all(lease: Lease, changes: list[Change], is_thorough: bool) -> None:
    """Reflects for every agent and domain that is due.

    Adds to `changes` as it commits, so that they are known even if a later step fails.
    """
    scope = lease.scope
    with scope.read() as tx:
        backlogs = _backlogs(scope, tx, is_thorough)
    passes = []
    # Counting comes first for everyone: it needs no model, so no model's failure may hold it up.
    for backlog in backlogs:
        current = _Pass.begin(scope, backlog, is_thorough)
        passes.append(current)
        changes += current.commit(current.counted, resets=not current.episodes)
    for current in passes:
        if current.episodes:
            changes += current.commit(current.from_text(), resets=True)
    with scope.write() as w:
        lease.finish(w)


@dataclass(frozen=True)
class _Pass:
    """One agent's reflection in one domain, on the store as it was at `revision`."""

    scope: Scope
    backlog: Backlog
    revision: int
    template: Reflection
    known: dict[str, Reflection]
    counted: list[Reflection]
    """What the model-free reflector adds, updates and withdraws."""
    episodes: list[Episode]
    """What a model or a custom reflector is to read, oldest first."""

    @classmethod
    def begin(cls, scope: Scope, backlog: Backlog, is_thorough: bool) -> "_Pass":
        with scope.read() as tx:
            settings = scope.settings_in(tx)
            template = conditions.blank_reflection(tx, backlog.agent, backlog.domain, scope.now())
            own = agents.reflections(tx, [backlog.agent], active=False)
            known = {r.id: r for r in own if r.domain == template.domain}
            counted, episodes = [], []
            if settings.reflector is None:
                found = _statistical_reflections(
                    tx, backlog, template, known, settings.reflection_error_rate
                )
                counted = [r for r in found if _is_worth_storing(known.get(r.id), r, is_thorough)]
            if settings.reflector or scope.llm:
                episodes = _newest_episodes(tx, backlog, settings.reflection_episodes)
            return cls(scope, backlog, tx.revision, template, known, counted, episodes)

    def from_text(self) -> list[Reflection]:
        """What a language model or a custom reflector makes of the episodes."""
        known = list((self.known | {r.id: r for r in self.counted}).values())
        if not (reflector := self.scope.settings.reflector):
            return _from_model(self.scope, self.template, self.episodes, known)
        try:
            found = list(reflector(self.backlog.agent, self.episodes))
            return _as_reflections(self.template, found, self.episodes, known)
        except Exception as error:  # The caller's own code must not stop the rest of a sleep.
            raise ModelError(_failure_reason("reflector", error)) from error

    def commit(self, reflections: Sequence[Reflection], resets: bool) -> list[Change]:
        """Stores the reflections, and the goals that they give.

        Stores nothing, and keeps the counters, if what was read has changed since.
        """
        active = [reflection for reflection in reflections if reflection.status == "active"]
        changes: list[Change] = []
        proposed = {reflection.id: self._goals(reflection, changes) for reflection in active}
        with self.scope.write(prepare=active) as w:
            if self._is_stale(w.tx, reflections):
                jobs.enqueue(w, "reflect")
                return []
            for reflection in reflections:
                changes += self._store(w, reflection, proposed.get(reflection.id, []))
            if resets:
                agents.mark_reflected(w.tx, self.backlog.agent, self.backlog.domain, self.revision)
        return changes

    def change(self, reflection: Reflection) -> Change:
        if reflection.status == "withdrawn":
            reason = f"the evidence no longer supports: {reflection.text}"
            return Change("withdrawn", reflection.id, reason, "reflection")
        action = "revised" if reflection.id in self.known else "learned"
        return Change(action, reflection.id, reflection.text, "reflection", reflection.sources)

    def _goals(self, reflection: Reflection, changes: list[Change]) -> list[Goal]:
        """A failure is added to `changes`, and costs only this reflection's goals."""
        extract = self.scope.settings.goal_extractor or goals.from_reflection
        try:
            return [goals.checked_goal(goal) for goal in extract(reflection)]
        except Exception as error:  # As for a reflector.
            log.exception("The goal extractor failed")  # A background job has no report.
            reason = _failure_reason("goal extractor", error)
            changes.append(Change("failed", reflection.id, reason, "reflection"))
            return []

    def _is_stale(self, tx: Transaction, reflections: Sequence[Reflection]) -> bool:
        updated = {r.id: self.known[r.id] for r in reflections if r.id in self.known}
        stored = records.by_id(tx, list(updated))
        if any(id_ not in stored or stored[id_].text != old.text for id_, old in updated.items()):
            return True
        read = {source for r in reflections if r.status == "active" for source in r.sources}
        if any(r.finding is None for r in reflections):
            read.update(episode.id for episode in self.episodes)
        return agents.count_unchanged(tx, read, self.revision) < len(read)

    def _store(self, w: Writer, reflection: Reflection, proposed: list[Goal]) -> Iterator[Change]:
        if current := records.get(w.tx, reflection.id):
            kept = {name: getattr(current, name) for name in ("used", "helped", "pinned")}
            reflection = replace(reflection, **kept)
        if reflection.status == "withdrawn":
            stored = w.amend(reflection)
        else:
            stored = w.revise(reflection) if current else w.add(reflection)
        experience.announce(w, stored)
        yield self.change(stored)
        if proposed:
            for goal in goals.adopt(w, stored, proposed):
                experience.announce(w, goal)


def _failure_reason(name: str, error: Exception) -> str:
    """Why it failed. Only our own errors are quoted, since another's may quote an episode."""
    if isinstance(error, InvalidInput):
        return f"The {name} gave something unusable. {str(error).rstrip('.')}"
    return f"The {name} raised {type(error).__name__}"


def _statistical_reflections(
    tx: Transaction,
    backlog: Backlog,
    template: Reflection,
    known: dict[str, Reflection],
    error_rate: float,
) -> Iterator[Reflection]:
    for capability in agents.pending_capabilities(tx, backlog.agent, backlog.domain):
        about = replace(template, capability=capability or None)
        same = [r for r in known.values() if r.capability == about.capability]
        yield from conditions.review(tx, about, same, error_rate)


def _is_worth_storing(old: Reflection | None, new: Reflection, is_thorough: bool) -> bool:
    if old is None or old.status != new.status or not (old.finding and new.finding):
        return True
    if is_thorough:
        return old.finding != new.finding
    return conditions.differs_notably(old.finding, new.finding)


def _newest_episodes(tx: Transaction, backlog: Backlog, limit: int) -> list[Episode]:
    seqs = agents.newest_seqs(tx, backlog.agent, limit, backlog.domain)
    found = records.by_seq(tx, seqs)
    newest_last = (found[seq] for seq in reversed(seqs))
    return [e for e in newest_last if isinstance(e, Episode) and e.status != "forgotten"]


# Insights in words, from a language model or a custom reflector. Each must cite its episodes.


@dataclass
class _Cited:
    text: str
    episodes: Annotated[list[int], Meta(max_length=50)]
    goal: str | None = None


@dataclass
class _Reply:
    insights: Annotated[list[_Cited], Meta(max_length=3)]
    contradicted: Annotated[list[int], Meta(max_length=_MOST_ACTIVE)]


def _from_model(
    scope: Scope, template: Reflection, episodes: Sequence[Episode], known: Sequence[Reflection]
) -> list[Reflection]:
    """The reflections to add and to withdraw. The model cites by number, and never sees an id."""
    if len(episodes) < _FEWEST_FOR_A_MODEL:
        return []
    active = [r for r in known if r.status == "active"]
    episodes, held, width = _what_fits(scope, template, episodes, active)
    beliefs = dict(enumerate(held, 1))
    reply = consult(scope, "reflect", _Reply, **_variables(template, episodes, held, width))
    cited = (_as_insight(insight, episodes) for insight in reply.insights)
    supported = [insight for insight in cited if len(insight.sources) >= _FEWEST_CITATIONS]
    # A model may refute only worded insights, never a statistical finding.
    refuted = [b for n, b in beliefs.items() if n in reply.contradicted and b.finding is None]
    return _as_reflections(template, supported, episodes, known, refuted)


def _what_fits(
    scope: Scope, template: Reflection, episodes: Sequence[Episode], beliefs: Sequence[Reflection]
) -> tuple[Sequence[Episode], Sequence[Reflection], int]:
    """The episodes and beliefs that a prompt has room for, and the length of an episode's fields.

    Detail goes first, then the older episodes, and beliefs only if they crowd out the newest.
    """

    def most(limit: int, shown: Callable[[int], tuple[Any, Any, int]]) -> int:
        return most_that_fit(
            scope, "reflect", _Reply, limit, lambda n: _variables(template, *shown(n))
        )

    newest = episodes[-_EPISODES_BEFORE_BELIEFS:]
    held = beliefs[: most(len(beliefs), lambda n: (newest, beliefs[:n], _SHORTEST_FIELD))]
    count = most(len(episodes), lambda n: (episodes[-n:], held, _SHORTEST_FIELD))
    kept = episodes[-max(count, _FEWEST_FOR_A_MODEL) :]
    extra = most(_LONGEST_FIELD - _SHORTEST_FIELD, lambda n: (kept, held, _SHORTEST_FIELD + n))
    return kept, held, _SHORTEST_FIELD + extra


def _variables(
    template: Reflection, episodes: Sequence[Episode], beliefs: Sequence[Reflection], width: int
) -> dict[str, Any]:
    return {
        "agent": template.agent,
        "episodes": [_excerpt(episode, width) for episode in episodes],
        "beliefs": [belief.text for belief in beliefs],
    }


def _as_insight(cited: _Cited, episodes: Sequence[Episode]) -> Insight:
    """It keeps its goal only if it cites a task that went wrong."""
    shown = [episodes[n - 1] for n in dict.fromkeys(cited.episodes) if 1 <= n <= len(episodes)]
    went_wrong = any(episode.result not in (None, "success") for episode in shown)
    return Insight(cited.text, tuple(e.id for e in shown), cited.goal if went_wrong else None)


def _as_reflections(
    template: Reflection,
    insights: Iterable[Insight],
    episodes: Sequence[Episode],
    known: Sequence[Reflection],
    refuted: Sequence[Reflection] = (),
) -> list[Reflection]:
    """The new insights, then the old ones that are refuted or that have to make room."""
    standing = [r for r in known if r.status != "withdrawn"]
    fresh = list(_new_insights(template, insights, episodes, standing))[:_MOST_ACTIVE]
    movable = [
        r for r in standing if r.status == "active" and not (r.finding or r.pinned or r in refuted)
    ]
    crowded_out = movable[: max(0, len(movable) + len(fresh) - _MOST_ACTIVE)]
    return [*fresh, *(replace(old, status="withdrawn") for old in (*refuted, *crowded_out))]


def _new_insights(
    template: Reflection,
    insights: Iterable[Insight],
    episodes: Sequence[Episode],
    known: Sequence[Reflection],
) -> Iterator[Reflection]:
    capabilities = {episode.id: episode.capability for episode in episodes}
    seen = [words(reflection.text) for reflection in known]
    for insight in insights:
        sources = tuple(insight.sources) if isinstance(insight, Insight) else ()
        if not sources or not capabilities.keys() >= set(sources):
            raise InvalidInput(
                "A reflector must give Insight(text, sources), where the sources are ids of "
                "the episodes that it was handed."
            )
        text = clean_text(insight.text, "An insight").strip()[:_LONGEST_INSIGHT]
        if text and words(text) not in seen:
            seen.append(words(text))
            about = {capabilities[source] for source in sources}
            capability = about.pop() if len(about) == 1 else None
            aim = clean_text(insight.goal or "", "An insight's goal").strip()[:_LONGEST_FIELD]
            yield replace(
                template,
                id=new_id("ref"),
                text=text,
                sources=sources,
                capability=capability,
                metadata={"goal": aim} if aim else {},
            )


def _excerpt(episode: Episode, width: int) -> dict[str, Any]:
    """An episode in fields of at most `width` characters. Of its steps, the last say the most."""
    steps = [
        f"{clip(s.action, 60)} -> {clip(s.observation, 60)}"
        if s.observation
        else clip(s.action, 80)
        for s in episode.steps[-_STEPS_SHOWN:]
    ]
    while len(steps) > 1 and len("; ".join(steps)) > width:
        del steps[0]
    parts = {
        episode.event: episode.text,
        "capability": episode.capability,
        "features": episode.features and str(episode.features),
        "partners": ", ".join(episode.partners),
        "last steps": "; ".join(steps),
        "result": episode.result,
        "lesson": episode.lesson,
    }
    return {name: clip(text, width) for name, text in parts.items() if text}
