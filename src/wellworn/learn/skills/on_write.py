"""What the write path tells skills: an episode has an outcome, or a skill has gone."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from wellworn.engine.writer import Writer
from wellworn.learn.skills import sharing
from wellworn.records import Episode
from wellworn.store import learning, records


def on_episodes(w: Writer, episodes: Sequence[Episode]) -> None:
    """Queues episodes for the next sleep, when they are stored and when their outcome changes."""
    tasks = [episode for episode in episodes if episode.event == "task"]
    undecided = [episode.id for episode in tasks if episode.outcome is None]
    mined_before = (
        {row.record for row in learning.evidence(w.tx, undecided)} if undecided else set()
    )
    learning.queue(w.tx, (e for e in tasks if e.outcome is not None or e.id in mined_before))
    for episode in tasks:
        if episode.shared_with is not None and episode.steps:
            sharing.offer(w, episode, episode.shared_with)


def release(w: Writer, skill_id: str) -> None:
    """Frees a skill's episodes to teach another, and puts them back in service."""
    rows = learning.episodes_behind(w.tx, skill_id)
    learning.assign(w.tx, [row.record for row in rows], None)
    shelve(w, [row.record for row in rows if row.absorbed and not row.origin], archived=False)


def shelve(w: Writer, ids: Collection[str], *, archived: bool) -> None:
    """Archives episodes behind their skill, or brings them back. A pinned one stays in view."""
    due = learning.with_status(w.tx, ids, "active" if archived else "archived")
    for episode in records.by_id(w.tx, due).values():
        if archived and not episode.pinned:
            w.amend(replace(episode, status="archived"))
        elif not archived:
            w.amend(replace(episode, status="active"))
