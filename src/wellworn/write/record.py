"""`record`: stores what was done and how it ended."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from wellworn.api.agents import Logged, Observe
from wellworn.api.results import Receipt
from wellworn.api.writes import Contexts, RecordEpisode
from wellworn.engine import jobs
from wellworn.engine.admission import Admitted, Draft, admit, entry_without_write, input_digest
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.facts import filing as facts
from wellworn.facts.claim import Claim
from wellworn.learn import lessons
from wellworn.records import Episode, Event
from wellworn.write import feedback
from wellworn.write.aftermath import Written, follow
from wellworn.write.episode_input import episode_of


def record(scope: Scope, request: RecordEpisode) -> Receipt:
    """Stores an episode, learns its lessons, and credits the contexts that it used.

    Recording is unconditional: a context that cannot be found is reported in the entry.
    """
    return _record(scope, draft_episode(scope, request, scope.settings.zone), request.context)


def log_event(scope: Scope, request: Logged) -> Receipt:
    """Stores what an agent saw or did, as an episode that has no outcome."""
    arguments = dict(vars(request))
    work = RecordEpisode(arguments.pop("text"), **arguments)
    event: Event = "observation" if isinstance(request, Observe) else "action"
    return _record(scope, draft_episode(scope, work, scope.settings.zone, event), None)


def _record(scope: Scope, draft: Draft[Episode], contexts: Contexts) -> Receipt:
    servings, missing = feedback.find_servings(scope, contexts)
    claims = facts.extract(scope.settings, [draft.record])
    prepared = [draft.record, *lessons.drafts(scope, [draft.record]), *facts.drafts(scope, claims)]
    with scope.write(prepared, reach=(name for s in servings for name in s.scopes)) as w:
        (result,), pending = _store(w, [draft], claims)
        if result.entry.id:
            feedback.attach(w, result.entry.id, servings)
    if missing:
        reason = f"nothing was credited for unknown or expired contexts: {', '.join(missing)}"
        return Receipt.of([replace(result.entry, reason=reason)], pending=pending)
    return Receipt.of([result.entry], pending=pending)


def store_episodes(scope: Scope, drafts: Sequence[Draft[Episode]]) -> Receipt:
    """Stores a batch in one transaction. Give drafts an `occurrence` if they may be a rerun."""
    with scope.read() as tx:
        fresh = [draft.record for draft in drafts if not entry_without_write(tx, draft)]
    claims = facts.extract(scope.settings, fresh)
    with scope.write([*fresh, *lessons.drafts(scope, fresh), *facts.drafts(scope, claims)]) as w:
        results, pending = _store(w, drafts, claims)
    return Receipt.of((result.entry for result in results), pending=pending)


def draft_episode(
    scope: Scope, work: RecordEpisode, zone: tzinfo, event: Event = "task"
) -> Draft[Episode]:
    """The episode checked and masked, ready to store."""
    shared = [other.name for other in scope.shared]
    episode = replace(episode_of(work, scope.name, shared, scope.now(), zone), event=event)
    is_dated = work.at is not None
    return Draft(episode, _digest(episode, is_dated), is_dated=is_dated)


def _digest(episode: Episode, is_dated: bool) -> bytes:
    """The hash by which a rerun of this episode is recognised."""
    at = episode.at.timestamp() if is_dated and episode.key is None else None
    identity = (episode.event, episode.key, episode.session, episode.agent, episode.text)
    work = (episode.steps, episode.outcome, episode.result, episode.lesson, episode.importance)
    labels = (episode.capability, episode.features, episode.partners, episode.domain)
    return input_digest(identity, (at, work, labels, episode.metadata, episode.shared_with))


def _store(
    w: Writer, drafts: Sequence[Draft[Episode]], claims: Sequence[Claim]
) -> tuple[list[Admitted[Episode]], int]:
    """Returns what became of each draft, and how many await enrichment."""
    results = [admit(w, draft) for draft in drafts]
    written = [Written(r.record, r.previous) for r in results if r.record]
    _, pending = follow(w, written, claims)
    if written:
        jobs.note_write(w, episodes=len({each.record.id for each in written}))
    return results, pending
