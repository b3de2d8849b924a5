"""Takes what is being erased out of skills, and keeps them in service where the rest allows.

It runs inside the erasure's transaction, so it asks no model. A version stays if the remaining
episodes show its steps. Otherwise the skill is drafted afresh from them.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import replace

from wellworn.engine.writer import Writer
from wellworn.learn import shared_lessons
from wellworn.learn.skills import approval, audit, drafting, known_facts, mining, sharing
from wellworn.learn.skills.mining import Cluster
from wellworn.learn.skills.on_write import release, shelve
from wellworn.learn.skills.procedures import step_line, with_text, without_facts
from wellworn.learn.skills.revision import STAND_INS, least_support
from wellworn.learn.skills.serving import all_skills
from wellworn.learn.skills.traces import Trace, atoms
from wellworn.records import Episode, Record, Skill
from wellworn.store import learning, records, scopes
from wellworn.text.terms import terms

_REMINED = 100
_STANDING = (
    *("id", "scope", "at", "recorded", "version", "domain", "capability", "pinned"),
    *("used", "helped", "utility", "initial_utility"),
)


def withdraw(w: Writer, source_ids: Collection[str]) -> None:
    """Takes back what records about to be erased have taught, here and in shared scopes."""
    erased = set(source_ids)
    for name in sharing.targets(w.tx):
        target = w.into(name)
        if offers := sharing.offers_of(w, target, erased):
            loss = _Loss(target, set(offers))
            shared_lessons.withdraw(target, offers)
            # First, since a shared word is readable only while three scopes use it.
            target.remove(offers)
            loss.apply()
    _Loss(w, erased).apply()


def unlearn(w: Writer, episode_ids: Collection[str]) -> None:
    """As `withdraw`, for episodes that stay but are about to lose some of their steps."""
    withdraw(w, episode_ids)
    drop_erased_facts(w, set(episode_ids))
    absorbed = [row.record for row in learning.evidence(w.tx, episode_ids) if row.absorbed]
    learning.assign(w.tx, episode_ids, None)
    shelve(w, absorbed, archived=False)


def drop_erased_facts(w: Writer, going: Set[str] = frozenset()) -> None:
    """Takes the words of facts that the scope no longer has out of every version of its skills.

    A fact can also go with the message that stated it, so this compares texts, and takes no ids.
    Nothing is rebuilt from the episodes in `going`.
    """
    for skill in all_skills(w.tx):
        versions = _history(w, skill)
        if not (erased := known_facts.erased_quotes(w.tx, versions)):
            continue
        cleaned = [
            without_facts(old, [id_ for id_, text in old.facts.items() if (id_, text) in erased])
            for old in versions
        ]
        if not _may_restate(cleaned, {text for _, text in erased}):
            w.rewrite(cleaned)
            continue
        # What came before the first quote never saw the fact, and aligning does not reword.
        first = min(old.version for old in versions if not erased.isdisjoint(old.facts.items()))
        safe = [old for old in cleaned if old.version < first or _is_only_aligned(cleaned, old)]
        _rebuild(w, skill, safe, going)


def _is_only_aligned(versions: Sequence[Skill], last: Skill) -> bool:
    return all(old.origin == "aligned" for old in versions if old.version <= last.version)


def _may_restate(versions: Sequence[Skill], facts: Collection[str]) -> bool:
    """Whether a model, or a person who edited the skill, may have put a fact in other words."""
    if any(version.origin == "model" for version in versions):
        return True
    learned = {word for v in versions if v.origin == "aligned" for word in terms(v.text)}
    added = {word for v in versions if v.origin == "written" for word in terms(v.text)} - learned
    return not added.isdisjoint(terms(" ".join(facts)))


class _Loss:
    """What one scope's skills lose with some records. It is made while those can still be read."""

    def __init__(self, w: Writer, erased: set[str]) -> None:
        self._w, self._erased = w, erased
        self._skills = all_skills(w.tx)
        rows = learning.evidence(w.tx, erased) if self._skills else []
        self._support = Counter(row.skill for row in rows if row.absorbed)
        derived = records.derived_from(w.tx, erased) if self._skills else []
        self._lost_words = {
            skill.id: _words(self._read(erased.intersection(records.source_ids(w.tx, skill.id))))
            for skill in derived
            if isinstance(skill, Skill) and skill.id not in erased
        }

    def apply(self) -> None:
        w = self._w
        for skill in self._skills:
            skill = replace(skill, support=max(0, skill.support - self._support[skill.id]))
            if skill.id in self._erased:
                release(w, skill.id)
            elif skill.id in self._lost_words:
                needed = (skill.version, approval.last_approved(skill))
                # A rejected version stays so that it is not proposed again.
                versions = [
                    v for v in _history(w, skill) if v.version in needed or v.status == "rejected"
                ]
                # An earlier version lists only its own episodes, and later ones may show it too.
                cleaned = (
                    self._cleaned(v, v.sources) or self._cleaned(v, (*v.sources, *skill.sources))
                    for v in versions
                )
                _rebuild(w, skill, list(filter(None, cleaned)), self._erased)
            elif self._support[skill.id]:
                w.amend(skill)

    def _read(self, ids: Collection[str]) -> list[Record]:
        traces = _traces(self._w, ids)
        others = set(ids).difference(trace.id for trace in traces)
        return [*(trace.episode for trace in traces), *records.by_id(self._w.tx, others).values()]

    def _cleaned(self, version: Skill, among: Sequence[str]) -> Skill | None:
        """The version with nothing that only the erased records taught. `None` if it has to go."""
        sources = tuple(source for source in dict.fromkeys(among) if source not in self._erased)
        version = replace(version, sources=sources)
        if version.origin == "model" or not version.text:  # A model may have reworded anything.
            return None
        lost = self._lost_words[version.id] - _words(self._read(sources))
        if version.origin == "written":
            is_clean = lost.isdisjoint(atoms(f"{version.name} {version.text}"))
            return replace(version, patterns=(), cues={}) if is_clean else None
        steps = (step_line(step, 0, ()) for step in version.procedure)
        case = _redraft(self._w, version, _traces(self._w, sources))
        if case is None or not lost.isdisjoint(atoms(" ".join(steps))):
            return None
        followers = replace(case, skill=version).followers(case.successes)
        if len({trace.witness for trace in followers}) < case.least_support:
            return None
        return _confirmed(version, case.skill, lost)


def _confirmed(old: Skill, draft: Skill, lost: set[str]) -> Skill:
    """`old` with its steps. One episode can teach its other parts, so the draft must have them."""
    is_described = old.description == draft.description or old.description in draft.patterns
    kept = replace(
        old,
        name=old.name if lost.isdisjoint(atoms(old.name.replace("-", " "))) else draft.name,
        description=old.description if is_described else draft.description,
        preconditions=tuple(line for line in old.preconditions if line in draft.preconditions),
        pitfalls=tuple(line for line in old.pitfalls if line in draft.pitfalls),
        patterns=tuple(each for each in old.patterns if each in draft.patterns) or draft.patterns,
        cues=draft.cues,
    )
    return with_text(kept)


def _rebuild(w: Writer, skill: Skill, kept: list[Skill], erased: Set[str]) -> None:
    """Replaces the skill's history with the versions that may stay, or else with a new draft."""
    rows = learning.newest_evidence(w.tx, skill.id, succeeded=True, limit=_REMINED + len(erased))
    successes = [row.record for row in rows if row.record not in erased][:_REMINED]
    ancestry = set(records.source_ids(w.tx, skill.id)) - erased
    served = approval.numbered(kept, approval.last_approved(skill))
    if not (latest := approval.numbered(kept, skill.version)):
        latest = _back_to(served, skill) if served else _stand_in(w, skill, successes, erased)
    elif not served and not approval.is_approved(latest):
        latest = approval.waiting(latest, latest.status, None)
    if latest is None:
        release(w, skill.id)
        w.remove([skill.id])
        return
    w.rewrite([*(version for version in kept if version.version < latest.version), latest])
    if served or latest.version == skill.version:
        records.add_sources(w.tx, skill.id, ancestry)
    if latest.origin != "written":
        learning.requeue(w.tx, successes)
    if not approval.version_in_service(latest):  # Its episodes are recalled in its place.
        behind = learning.episodes_behind(w.tx, skill.id)
        shelve(w, [row.record for row in behind if row.absorbed and not row.origin], archived=False)


def _back_to(served: Skill, skill: Skill) -> Skill:
    """The version in service becomes the latest, since the one that awaited approval has to go."""
    standing = {name: getattr(skill, name) for name in (*_STANDING, "support", "metadata")}
    number = skill.version + 1
    again = replace(replace(served, **standing), version=number, first_version=number)
    return approval.successor(skill, again, is_held=False)


def _stand_in(w: Writer, skill: Skill, successes: list[str], erased: Set[str]) -> Skill | None:
    """A skill from the remaining episodes alone. `None` if they are too few to teach one."""
    failures = [row.record for row in learning.newest_evidence(w.tx, skill.id, False, _REMINED)]
    traces = _traces(w, {*successes, *failures} - erased)
    if (case := _redraft(w, skill, traces)) is None:
        return None
    sources = tuple(trace.id for trace in (*case.failures, *case.successes))
    checks = audit.computed_checks(case)
    is_held = w.settings.skill_approval or not approval.is_approved(skill)
    blank = replace(_blank(skill), sources=sources)
    if skill.status == "withdrawn" or not (case.skill.procedure and audit.admits(checks)):
        # Only a sleep, perhaps with a model, can make a skill of these episodes.
        return approval.waiting(blank, blank.status, None) if is_held else blank
    if skill.origin == "model":
        scopes.put_state(w.tx, STAND_INS, [*scopes.get_state(w.tx, STAND_INS, []), skill.id])
    others = [other for other in all_skills(w.tx) if other.id != skill.id]
    draft = replace(
        case.skill,
        name=mining.free_name(case.skill, others),
        sources=sources,
        audit=checks,
        support=skill.support,
        version=skill.version + 1,
        first_version=skill.version + 1,
        recorded=w.now,
    )
    return approval.successor(blank, draft, is_held=is_held)


def _redraft(w: Writer, skill: Skill, traces: list[Trace]) -> audit.AuditCase | None:
    """What these episodes teach by themselves. `None` if too few of them succeeded."""
    cluster = Cluster(None, traces)
    won, lost = cluster.successes, cluster.failures
    least = least_support(w.settings, won)
    if len({trace.witness for trace in won}) < least:
        return None
    draft = drafting.draft(replace(_blank(skill), name=""), won, lost)
    return audit.AuditCase(draft, won, lost, draft.procedure, least)


def _blank(skill: Skill) -> Skill:
    """Its identity and standing, and none of its words."""
    return Skill(
        **{name: getattr(skill, name) for name in _STANDING},
        text="",
        name="withdrawn",
        origin="aligned",
        status="retired" if skill.status == "retired" else "withdrawn",
    )


def _history(w: Writer, skill: Skill) -> list[Skill]:
    history = records.history(w.tx, skill) if skill.version > 1 else [skill]
    return [version for version in history if isinstance(version, Skill)]


def _traces(w: Writer, ids: Collection[str]) -> list[Trace]:
    return mining.read_traces(w.tx, learning.evidence(w.tx, ids)) if ids else []


def _words(found: Iterable[Record]) -> set[str]:
    words = set()
    for record in found:
        steps = record.steps if isinstance(record, Episode) else ()
        parts = (f"{step.action} {step.arguments or ''} {step.observation or ''}" for step in steps)
        words.update(atoms(" ".join([record.search_text, *parts])))
    return words
