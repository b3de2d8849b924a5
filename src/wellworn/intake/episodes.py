"""`record`: stores what was done and how it ended."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Literal

from wellworn.base.limits import checked_fraction, checked_names, optional_name
from wellworn.base.values import new_id
from wellworn.core import schedule
from wellworn.core.admission import Admitted, Draft, admit, input_digest, settled
from wellworn.core.labels import Labels, clean_data, clean_text
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.facts import filing as facts
from wellworn.facts.claim import Claim
from wellworn.intake import credit
from wellworn.intake.aftermath import Written, follow
from wellworn.intake.steps import StepLike, read_steps
from wellworn.learn import lessons
from wellworn.records import Episode, Outcome, read_outcome
from wellworn.results import Receipt


@dataclass(frozen=True)
class Work:
    """The arguments of `record`, as given."""

    task: str
    outcome: Outcome = None
    steps: Iterable[StepLike] = ()
    agent: str | None = None
    capability: str | None = None
    features: Mapping[str, Any] | None = None
    partners: Iterable[str] = ()
    lesson: str | None = None
    importance: float | None = None
    share: bool = False
    event: Literal["task", "observation", "action"] = "task"
    labels: Labels = field(default_factory=Labels)


def record(scope: Scope, work: Work, contexts: credit.Contexts = None) -> Receipt:
    """Recording is unconditional: a context that cannot be found is reported in the entry."""
    draft = draft_episode(scope, work, scope.settings.zone)
    servings, missing = credit.find_servings(scope, contexts)
    claims = facts.extract(scope, [draft.record])
    prepared = [draft.record, *lessons.drafts(scope, [draft.record]), *facts.drafts(scope, claims)]
    with scope.write(prepared, reach=(name for s in servings for name in s.scopes)) as w:
        (result,), pending = _store(scope, w, [draft], claims)
        if result.entry.id:
            credit.attach(w, result.entry.id, servings)
    if missing:
        reason = f"nothing was credited for unknown or expired contexts: {', '.join(missing)}"
        return Receipt.of([replace(result.entry, reason=reason)], pending=pending)
    return Receipt.of([result.entry], pending=pending)


def store_episodes(scope: Scope, drafts: Sequence[Draft[Episode]]) -> Receipt:
    """Stores a batch in one transaction. Give drafts an `occurrence` if they may be a rerun."""
    with scope.read() as tx:
        fresh = [draft.record for draft in drafts if not settled(tx, draft)]
    claims = facts.extract(scope, fresh)
    with scope.write([*fresh, *lessons.drafts(scope, fresh), *facts.drafts(scope, claims)]) as w:
        results, pending = _store(scope, w, drafts, claims)
    return Receipt.of((result.entry for result in results), pending=pending)


def draft_episode(scope: Scope, work: Work, zone: tzinfo) -> Draft[Episode]:
    text = clean_text(work.task, "task")
    if not text.strip():
        raise InvalidInput("task is empty. Say what was to be done.")
    if work.share and not scope.shared:
        raise InvalidInput("share=True needs a scope to share with. Open it with shared=[...].")
    outcome, result = read_outcome(work.outcome)
    importance = work.importance
    episode = Episode(
        id=new_id("epi"),
        text=text,
        event=work.event,
        steps=read_steps(() if work.steps is None else work.steps),
        outcome=outcome,
        result=result,
        agent=optional_name(work.agent, "agent"),
        capability=optional_name(work.capability, "capability"),
        features=clean_data(work.features, "features"),
        partners=checked_names(work.partners, "partners"),
        lesson=None if work.lesson is None else clean_text(work.lesson, "lesson"),
        importance=None if importance is None else checked_fraction(importance, "importance"),
        shared_with=scope.shared[0].name if work.share else None,
        **work.labels.fields(scope.name, scope.now(), zone),
    )
    is_dated = work.labels.at is not None
    return Draft(episode, _digest(episode, is_dated), is_dated=is_dated)


def _digest(episode: Episode, is_dated: bool) -> bytes:
    at = episode.at.timestamp() if is_dated and episode.key is None else None
    identity = (episode.event, episode.key, episode.session, episode.agent, episode.text)
    work = (episode.steps, episode.outcome, episode.result, episode.lesson, episode.importance)
    labels = (episode.capability, episode.features, episode.partners, episode.domain)
    return input_digest(identity, (at, work, labels, episode.metadata, episode.shared_with))


def _store(
    scope: Scope, w: Writer, drafts: Sequence[Draft[Episode]], claims: Sequence[Claim]
) -> tuple[list[Admitted[Episode]], int]:
    """Returns what became of each draft, and how many await enrichment."""
    results = [admit(w, draft) for draft in drafts]
    written = [Written(r.record, r.previous) for r in results if r.record]
    _, pending = follow(scope, w, written, claims)
    if written:
        schedule.note_write(w, episodes=len({each.record.id for each in written}))
    return results, pending
