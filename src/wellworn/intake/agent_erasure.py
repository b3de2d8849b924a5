"""Takes an erased agent's part out of others' episodes, and out of what those have taught."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from wellworn.agents import experience
from wellworn.core import jobs
from wellworn.core.writer import Writer
from wellworn.facts import filing as facts
from wellworn.facts import graph
from wellworn.learn import lessons
from wellworn.learn.skills import intake as skills
from wellworn.records import Episode
from wellworn.store import agents, lookups, profiles, records, tombstones
from wellworn.store.directory import input_digests
from wellworn.store.transaction import Transaction


class Part(NamedTuple):
    """An agent's part in an episode."""

    episode: str
    agent: str

    @property
    def identity(self) -> str:
        """What its tombstone stands for."""
        return f"part\0{self.episode}\0{self.agent}"


def erase_agent(w: Writer, name: str) -> None:
    """The agent's own records are gone by now. The next sleep learns from the steps that remain."""
    profiles.delete_agent(w.tx, name)
    ids = {part.episode for part in _earlier_parts(w.tx) if part.agent == name}
    ids.update(agents.episode_ids(w.tx, agents.episode_seqs(w.tx, name)).values())
    tombstones.bury(w.tx, (Part(id_, name).identity.encode() for id_ in ids))
    _take_out(w, name, list(records.seqs(w.tx, ids).values()))


def all_parts(tx: Transaction) -> list[Part]:
    return list({*(Part(*row) for row in agents.parts(tx)), *_earlier_parts(tx)})


def _earlier_parts(tx: Transaction) -> Iterator[Part]:
    """The parts in episodes' earlier versions, of which the experiences keep no row."""
    for id_, then in lookups.earlier_labels(tx):
        names = {*then.partners, *(step.agent for step in then.steps)}
        yield from (Part(id_, name) for name in names if name)


def erase_again(w: Writer, parts: Iterable[Part]) -> None:
    """Takes out those of these parts that an erasure, here or in another store, has covered."""
    episodes: dict[str, list[str]] = {}
    for part in parts:
        if tombstones.is_buried(w.tx, part.identity.encode()):
            episodes.setdefault(part.agent, []).append(part.episode)
    for name, ids in episodes.items():
        w.begin_erasure()
        _take_out(w, name, list(records.seqs(w.tx, ids).values()))


def _take_out(w: Writer, name: str, seqs: Collection[int]) -> None:
    ids = agents.episode_ids(w.tx, seqs)
    experience.forget_reflections_on(w, name, list(ids.values()))
    # Retention may have taken the steps, and left what they taught.
    parts = agents.of_episodes(w.tx, seqs)
    shortened = {ids[part.seq] for part in parts if part.agent == name and part.role != "partner"}
    shortened.update(id_ for id_ in ids.values() if _took_steps(name, _history(w, id_)))
    if shortened:
        facts.withdraw(w, shortened)
        lessons.withdraw(w, shortened)
        skills.unlearn(w, shortened)
    rewritten = []
    for id_ in ids.values():
        before = _history(w, id_)
        versions = _unreviewed(w, before) if id_ in shortened else before
        episode = w.rewrite([_without(version, name) for version in versions])
        experience.on_episode(w, episode, before[-1])
        rewritten += [episode] if id_ in shortened else []
    if rewritten:
        lessons.learn(w, rewritten)
    graph.link(w, rewritten)
    skills.on_episodes(w, rewritten)
    jobs.enqueue_enrichment(w, rewritten)


def _history(w: Writer, episode_id: str) -> list[Episode]:
    current = records.by_id(w.tx, [episode_id])[episode_id]
    return [version for version in records.history(w.tx, current) if isinstance(version, Episode)]


def _took_steps(name: str, versions: Iterable[Episode]) -> bool:
    return any(step.agent == name for version in versions for step in version.steps)


def _without(episode: Episode, name: str) -> Episode:
    return replace(
        episode,
        agent=None if episode.agent == name else episode.agent,
        partners=tuple(partner for partner in episode.partners if partner != name),
        steps=tuple(step for step in episode.steps if step.agent != name),
    )


def _unreviewed(w: Writer, versions: Sequence[Episode]) -> list[Episode]:
    """Without what sleep read from the steps. A lesson that came with an input is the caller's."""
    inputs = input_digests(w.tx, [versions[0].id])[versions[0].id]
    given = {
        episode.lesson
        for episode in versions
        if episode.version == 1
        or inputs.get(episode.version - 1) not in (None, inputs.get(episode.version))
    }
    return [
        replace(episode, diagnosis=None, lesson=episode.lesson if episode.lesson in given else None)
        for episode in versions
    ]
