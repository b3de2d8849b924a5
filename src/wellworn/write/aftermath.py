"""What follows from storing or changing a message or an episode, whichever call did it."""

from collections.abc import Sequence
from dataclasses import dataclass

from wellworn.agents import experience
from wellworn.api.results import Entry
from wellworn.engine import admission, jobs
from wellworn.engine.writer import Writer
from wellworn.facts import doubt, graph, supersession
from wellworn.facts import filing as facts
from wellworn.facts.claim import Claim
from wellworn.learn import lessons
from wellworn.learn.skills import on_write as skills
from wellworn.records import Episode, Fact, Record, StoredMessage
from wellworn.store import records, rules
from wellworn.write import feedback


@dataclass(frozen=True)
class Written:
    """A record as it now is, and as it was."""

    record: Record
    previous: Record | None = None
    says_the_same: bool = False
    """Only its metadata or standing changed. Its facts, which a model may have written, stay."""

    @property
    def is_new_version(self) -> bool:
        return self.previous is None or self.previous.version != self.record.version

    @property
    def needs_reading(self) -> bool:
        """Whether its facts, mentions and lessons have to be extracted, or extracted again."""
        if self.previous is None or not self.says_the_same:
            return True
        return facts.can_assert(self.previous) != facts.can_assert(self.record)


def follow(
    w: Writer, written: Sequence[Written], claims: Sequence[Claim] = ()
) -> tuple[list[Entry], int]:
    """Updates all that derives from these records: facts, the graph, lessons, agents and skills.

    `claims` are those of the new messages, which were extracted before the write began. Returns
    what became of the facts, and how many records await enrichment.
    """
    statements = [each for each in written if isinstance(each.record, StoredMessage | Fact)]
    written = [each for each in written if isinstance(each.record, StoredMessage | Episode)]
    latest = {each.record.id: each.record for each in written}
    changed = [each for each in written if each.previous]
    stale = dict.fromkeys(each.record.id for each in changed if each.needs_reading)
    admission.release(w, [each.record.id for each in changed if each.is_new_version])
    if stale:
        facts.withdraw(w, stale)
        latest |= records.by_id(w.tx, stale)
    to_read = [
        latest[id_] for id_ in dict.fromkeys(e.record.id for e in written if e.needs_reading)
    ]
    graph.link(w, to_read)
    if fresh := len(written) - len(changed):
        rules.begin_reading(w.tx, w.tx.last_seq - fresh + 1)
    doubt.store_signs(w, to_read, stale)
    derived = facts.assert_claims(w, [claim for claim in claims if claim.source not in stale])
    if again := [latest[id_] for id_ in stale]:
        derived += facts.assert_claims(w, facts.extract(w.settings, again))
    reworded = [
        e.record.id for e in statements if e.previous and _is_restated(e.record, e.previous)
    ]
    confirmed = [entry.id for entry in derived if entry.id and entry.status != "unchanged"]
    revised = {each.record.id for each in statements if each.previous}
    supersession.follow(w, revised, restated=reworded + confirmed)
    supersession.note_new(w, [each.record for each in statements if each.record.id not in revised])
    if episodes := [record for record in to_read if isinstance(record, Episode)]:
        lessons.learn(w, episodes)
    _follow_episodes(w, written)
    return derived, jobs.enqueue_enrichment(w, filter(facts.can_assert, to_read))


def _is_restated(record: Record, previous: Record) -> bool:
    return (record.text, record.at) != (previous.text, previous.at)


def _follow_episodes(w: Writer, written: Sequence[Written]) -> None:
    to_learn_from = {}
    for each in written:
        episode, previous = each.record, each.previous
        if not isinstance(episode, Episode) or not isinstance(previous, Episode | None):
            continue
        if each.is_new_version:
            if previous:
                feedback.settle_episode(w, episode)
            experience.on_episode(w, episode, previous)
        # Learning also files the facts that its steps show, so a restored episode goes back to it.
        if each.is_new_version or (each.needs_reading and facts.can_assert(episode)):
            to_learn_from[episode.id] = episode
    if to_learn_from:
        skills.on_episodes(w, list(to_learn_from.values()))
