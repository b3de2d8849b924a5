"""Gives new episodes a diagnosis and, with a language model, a lesson."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wellworn.core.consult import consult
from wellworn.core.labels import clean_text
from wellworn.core.maintenance import record_batches
from wellworn.core.scope import Scope
from wellworn.errors import ModelError
from wellworn.learn.skills import diagnosis, proposer
from wellworn.learn.skills.revision import Allowance
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import cue_terms, excerpt
from wellworn.records import Episode
from wellworn.store import records

_NOTE_CHARS = 300


@dataclass(frozen=True)
class _Review:
    diagnosis: str
    lesson: str


def annotate(scope: Scope, traces: Sequence[Trace], allowance: Allowance) -> None:
    """The model reads the latest failures, as many as its allowance. The rest are read by rule."""
    reviewed = [(trace.episode, _reviewed(scope, trace, allowance)) for trace in reversed(traces)]
    changed = {old.id: (old, new) for old, new in reviewed if new != old}
    for ids in record_batches(scope, list(changed)):
        batch = [changed[id_] for id_ in ids]
        with scope.write(prepare=[new for old, new in batch if new.lesson != old.lesson]) as w:
            stored = records.by_id(w.tx, ids)
            for old, new in batch:
                if stored.get(old.id) == old:
                    # A lesson is searched and served, so it makes a new version.
                    (w.amend if new.lesson == old.lesson else w.revise)(new)


def _reviewed(scope: Scope, trace: Trace, allowance: Allowance) -> Episode:
    episode = trace.episode
    if episode.result != "failure":
        return replace(episode, diagnosis=None)
    if episode.diagnosis:
        return episode
    episode = replace(episode, diagnosis=diagnosis.diagnose(trace))
    if not allowance.proposals or not trace.calls:
        return episode
    allowance.proposals -= 1
    shown = proposer.shown(trace)
    try:
        review = consult(scope, "episode_review", _Review, episode=shown)
    except ModelError as error:
        allowance.note(error)
        return episode
    known = set(cue_terms(" ".join([shown["task"], *shown["steps"]])))
    cause, lesson = (_grounded(text, known) for text in (review.diagnosis, review.lesson))
    return replace(episode, diagnosis=cause or episode.diagnosis, lesson=episode.lesson or lesson)


def _grounded(text: str, known: set[str]) -> str | None:
    """The note, if a third of its terms are the episode's own."""
    note = clean_text(excerpt(text, _NOTE_CHARS), "The model's review")
    own = cue_terms(note)
    return note if own and 3 * len(known.intersection(own)) >= len(own) else None
