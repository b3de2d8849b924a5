"""What the write path tells skills: an episode has an outcome, or records are being erased."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from wellworn.engine.writer import Writer
from wellworn.learn import shared_lessons
from wellworn.learn.skills import known_facts, sharing
from wellworn.learn.skills.procedures import without_facts
from wellworn.learn.skills.serving import all_skills
from wellworn.learn.skills.traces import atoms
from wellworn.learn.skills.written import edited
from wellworn.records import Episode, Record, Skill
from wellworn.store import learning, records
from wellworn.text.terms import terms

_REMINED = 100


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


def correct(w: Writer, skill: Skill, text: str) -> Skill:
    """The skill as edited, not yet stored."""
    return replace(edited(skill, text), at=max(skill.at, w.now))


def withdraw(w: Writer, source_ids: Collection[str]) -> None:
    """Takes back what records about to be erased have taught, here and in shared scopes."""
    erased = set(source_ids)
    for name in sharing.targets(w.tx):
        target = w.into(name)
        if offers := sharing.offers_of(w, target, erased):
            _withdraw_from_skills(target, set(offers))
            shared_lessons.withdraw(target, offers)
            target.remove(offers)
    _withdraw_from_skills(w, erased)


def unlearn(w: Writer, episode_ids: Collection[str]) -> None:
    """As `withdraw`, for episodes that stay but are about to lose some of their steps."""
    withdraw(w, episode_ids)
    drop_erased_facts(w)
    absorbed = [row.record for row in learning.evidence(w.tx, episode_ids) if row.absorbed]
    learning.assign(w.tx, episode_ids, None)
    shelve(w, absorbed, archived=False)


def drop_erased_facts(w: Writer) -> None:
    """Takes the words of facts that the scope no longer has out of every version of its skills.

    A fact can also go with the message that stated it, so this compares texts, and takes no ids.
    """
    for skill in all_skills(w.tx):
        history = records.history(w.tx, skill) if skill.version > 1 else [skill]
        versions = [version for version in history if isinstance(version, Skill)]
        if not (erased := known_facts.erased_quotes(w.tx, versions)):
            continue
        cleaned = [
            without_facts(old, [id_ for id_, text in old.facts.items() if (id_, text) in erased])
            for old in versions
        ]
        if _may_restate(cleaned, {text for _, text in erased}):
            _rebuild_later(w, skill, set())
        else:
            w.rewrite(cleaned)


def _may_restate(versions: Sequence[Skill], facts: Collection[str]) -> bool:
    """Whether a model, or a person who edited the skill, may have put a fact in other words."""
    if any(version.origin == "model" for version in versions):
        return True
    learned = {word for v in versions if v.origin == "aligned" for word in terms(v.text)}
    added = {word for v in versions if v.origin == "written" for word in terms(v.text)} - learned
    return not added.isdisjoint(terms(" ".join(facts)))


def _withdraw_from_skills(w: Writer, erased: set[str]) -> None:
    if not (skills := all_skills(w.tx)):
        return
    derived = {record.id for record in records.derived_from(w.tx, erased)}
    lost = Counter(row.skill for row in learning.evidence(w.tx, erased) if row.absorbed)
    for skill in skills:
        skill = replace(skill, support=max(0, skill.support - lost[skill.id]))
        if skill.id in erased:
            release(w, skill.id)
        elif skill.id in derived:
            _lose_sources(w, skill, erased)
        elif lost[skill.id]:
            w.amend(skill)


def _lose_sources(w: Writer, skill: Skill, erased: set[str]) -> None:
    sources = tuple(source for source in skill.sources if source not in erased)
    if skill.origin == "written" and not _quotes(w, skill, erased, sources):
        w.rewrite([replace(skill, sources=sources, patterns=(), cues={}, approved_version=None)])
    else:
        _rebuild_later(w, skill, erased)


def _rebuild_later(w: Writer, skill: Skill, erased: set[str]) -> None:
    """Blanks every version now; the next sleep rebuilds the skill from the episodes that remain."""
    sources = tuple(source for source in skill.sources if source not in erased)
    remaining = learning.newest_evidence(
        w.tx, skill.id, succeeded=True, limit=_REMINED + len(erased)
    )
    if others := [row.record for row in remaining if row.record not in erased]:
        w.rewrite([_blank(skill, sources)])
        learning.requeue(w.tx, others[:_REMINED])
    else:
        release(w, skill.id)
        w.remove([skill.id])


def _quotes(w: Writer, skill: Skill, erased: set[str], others: Collection[str]) -> bool:
    """Whether its text has a word that only the erased sources have."""
    lost = erased.intersection(records.source_ids(w.tx, skill.id))
    lost_words, other_words = (
        {word for record in records.by_id(w.tx, ids).values() for word in _words(record)}
        for ids in (lost, others)
    )
    return not (lost_words - other_words).isdisjoint(atoms(f"{skill.name} {skill.text}"))


def _words(record: Record) -> list[str]:
    steps = record.steps if isinstance(record, Episode) else ()
    parts = (f"{step.action} {step.arguments or ''} {step.observation or ''}" for step in steps)
    return atoms(" ".join([record.search_text, *parts]))


def _blank(skill: Skill, sources: tuple[str, ...]) -> Skill:
    """Its identity and standing, and none of its words."""
    kept = (
        *("id", "scope", "at", "recorded", "version", "domain", "capability", "pinned"),
        *("used", "helped", "utility", "initial_utility"),
    )
    return Skill(
        **{name: getattr(skill, name) for name in kept},
        text="",
        name="withdrawn",
        origin="aligned",
        sources=sources,
        status="retired" if skill.status == "retired" else "withdrawn",
    )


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
