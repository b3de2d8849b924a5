"""Keeps a scope's lessons in step with its episodes.

A lesson is a fact, one for each error. It holds its latest occurrences, from which its fixes and
counts derive. Its triggers derive from `first_runs`, which also knows the runs that went well.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count, takewhile

from wellworn.engine.maintenance import record_batches
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import WellwornError
from wellworn.learn import lesson_text
from wellworn.learn.fixes import Encounter, encounters
from wellworn.learn.marks import (
    ANY_ARGUMENT,
    REWORDED,
    TriggerKey,
    marks_of,
    note_scripts,
    trigger_keys,
)
from wellworn.learn.outputs import Error, generalised, keywords
from wellworn.learn.shell import Command, parse
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Episode, Fact, Lesson, Occurrence, Record, Trigger
from wellworn.store import learning, records, tombstones
from wellworn.store.transaction import Transaction

_MAX_STEPS = 1_000
"""Of a longer episode, the latest steps are read."""

_TOPIC_WORDS = 12
_TOPICS = {"test": "run the tests", "lint": "lint and check", "build": "build"}

_UNKNOWN_WORD = re.compile(r"(?i)(?:unknown|invalid|no such) (?:sub)?(?:command|choice|task)")

_RUNS = 10
_OCCURRENCES = 12
_MAX_TRIGGERS = 12
_PASSES_TO_LAPSE = 3
_FAILURES_WITHOUT_FIX = 3
"""A step that has failed this often is worth a warning, even with no fix to offer."""


class EpisodeEvidence:
    """What one episode shows about errors and first runs, worked out without the store."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        teaches = episode.status not in ("retired", "pending", "forgotten")
        steps = episode.steps[-_MAX_STEPS:] if teaches else ()
        self.actions = [a for a in read_actions(steps) if not a.was_refused]
        self.encounters = encounters(self.actions)
        self.first_runs: dict[str, tuple[TriggerKey, int, Error | None]] = {}
        """By hashed key: the key, the place of its first run, and the error that it gave."""
        scripts: dict[str, str] = {}
        for place, action in enumerate(self.actions):
            note_scripts(action, scripts)
            if not action.has_run:
                continue
            for key, command in trigger_keys(action, scripts):
                if _was_reached(action, command):
                    error = action.error if command in (None, action.culprit) else None
                    self.first_runs.setdefault(hashed(key.text), (key, place, error))

    def marks_through(self, place: int) -> set[str]:
        """The marks of the step at `place`, and of those that succeeded before it."""
        earlier = (
            own for own, a in zip(self._marks[:place], self.actions, strict=False) if not a.failed
        )
        return self._marks[place].union(*earlier)

    @cached_property
    def _marks(self) -> list[set[str]]:
        return [marks_of(action) for action in self.actions]

    def occurrence(self, met: Encounter) -> Occurrence:
        return Occurrence(
            episode=self.episode.id,
            at=self.episode.at,
            error=met.error.message,
            step=met.name,
            particulars=met.particulars,
            fix=met.fix,
            tried_in_vain=tuple(dict.fromkeys(met.tried_in_vain))[:4],
        )

    def keywords(self, met: Encounter) -> str:
        """Words by which a recall of the topic finds the lesson, where the error's would not."""
        task = generalised(self.episode.text[:300])
        words = re.sub(r"<\w+>", "", task).split()
        check = met.action.culprit.check if met.action.culprit else None
        topic = words if len(words) <= _TOPIC_WORDS else []
        return " ".join([_TOPICS.get(check or "", ""), *topic]).strip()


def learn(w: Writer, episodes: Sequence[Episode]) -> list[EpisodeEvidence]:
    """Takes in episodes that are new or changed, in place of what they taught before."""
    learning.begin_reading(w.tx, min(records.seqs(w.tx, [e.id for e in episodes]).values()))
    found = [EpisodeEvidence(episode) for episode in episodes]
    for evidence in found:
        learning.drop_first_runs(w.tx, [evidence.episode.id])
        learner = _Learner(w.tx, evidence)
        changed = list(learner.changed())
        learning.put_first_runs(w.tx, evidence.episode, learner.runs)
        for old, new in changed:
            save(w, old, new)
    return found


class _Learner:
    """Works out what one episode does to a scope's lessons. It writes nothing."""

    def __init__(self, tx: Transaction, evidence: EpisodeEvidence) -> None:
        self._tx, self._evidence, self._episode = tx, evidence, evidence.episode
        keys = [*evidence.first_runs, *(error_keys(met.error)[0] for met in evidence.encounters)]
        found = learning.lessons_with_keys(tx, keys) if keys else []
        taught = learning.learned(records.derived_from(tx, [self._episode.id]))
        self._known = {f.id: f for f in (*found, *taught) if f.domain == self._episode.domain}
        self._known |= {fact.id: fact for fact in taught}
        self._prevented = dict(self._prevented_errors())
        # A run that passed because the fix was used says nothing about the step without it.
        spared = {t.key for id_ in self._prevented for t in _lesson_of(self._known[id_]).triggers}
        self.runs = {
            self._run_key(key): error_keys(error)[0] if error else None
            for key, (_, _, error) in evidence.first_runs.items()
            if error or key not in spared
        }

    def changed(self) -> Iterator[tuple[Fact | None, Fact]]:
        """Each lesson as it was, and as it should be. One with no occurrences is to go."""
        untouched = dict(self._known)
        for met in self._evidence.encounters:
            lesson_id = new_lesson_id(self._tx, met.error, self._episode.domain)
            old = untouched.pop(lesson_id, None)
            new = self._with_encounter(old or self._blank(lesson_id, met), met)
            if old or not _has_lapsed(_lesson_of(new)):
                yield old, new
        for old in untouched.values():
            if (new := self._without_encounter(old)) != old:
                yield old, new

    def _prevented_errors(self) -> Iterator[tuple[str, Occurrence]]:
        """The lessons whose fix the episode used from the start, and so avoided the error."""
        met = {error_keys(each.error)[0] for each in self._evidence.encounters}
        for fact in self._known.values():
            lesson = _lesson_of(fact)
            if lesson.signature in met:
                continue
            runs = (self._evidence.first_runs.get(t.key) for t in lesson.triggers)
            places = [place for _, place, error in filter(None, runs) if error is None]
            done = self._evidence.marks_through(min(places)) if places else set()
            if fix := next((f for f in lesson.fixes if f.marks and done.issuperset(f.marks)), None):
                # The episodes that met the error and fixed it may all have aged out by now.
                like = min(lesson.occurrences, key=lambda each: (not each.fix, each.prevented))
                here = replace(like, episode=self._episode.id, at=self._episode.at, reason=None)
                yield fact.id, replace(here, fix=fix, tried_in_vain=(), prevented=True)

    def _blank(self, lesson_id: str, met: Encounter) -> Fact:
        return replace(
            blank_lesson(lesson_id, self._episode, met), keywords=self._evidence.keywords(met)
        )

    def _with_encounter(self, fact: Fact, met: Encounter) -> Fact:
        """The lesson after an episode that hit its error."""
        signature = error_keys(met.error)[0]
        here = {
            hashed_key: key
            for hashed_key, (key, _, error) in self._evidence.first_runs.items()
            # A warning names the error that is coming, which a hint alone cannot.
            if error and error.is_whole and error_keys(error)[0] == signature
            if _can_cause(key, error)
        }
        known = {trigger.key: trigger for trigger in _lesson_of(fact).triggers}
        for hashed_key, key in here.items():
            counted = self._recounted(Trigger(hashed_key, key.name, 0, 0), signature)
            if (
                counted.failed > 1
                or hashed_key in known
                or _warns_after_one_failure(met, key, counted)
            ):
                known.pop(hashed_key, None)
                known[hashed_key] = counted
        triggers = [t for t in known.values() if t.key not in here or lesson_text.warns(t)]
        return with_evidence(fact, self._episode.id, self._evidence.occurrence(met), triggers)

    def _without_encounter(self, fact: Fact) -> Fact:
        """The lesson after an episode that ran one of its triggers, and did not hit the error."""
        signature = _lesson_of(fact).signature
        triggers = [
            self._recounted(t, signature) if self._run_key(t.key) in self.runs else t
            for t in _lesson_of(fact).triggers
        ]
        # A script that passes with another word after it does have subcommands.
        triggers = [t for t in triggers if not (t.passed_since and t.step.endswith(ANY_ARGUMENT))]
        return with_evidence(fact, self._episode.id, self._prevented.get(fact.id), triggers)

    def _recounted(self, trigger: Trigger, signature: str) -> Trigger:
        """The trigger with its failures and runs counted again, this episode's included."""
        key = self._run_key(trigger.key)
        earlier = learning.latest_runs(self._tx, key, _RUNS)
        errors = [run.error for run in earlier if run.episode != self._episode.id]
        if len(errors) < _RUNS and signature not in errors:  # It was learned in another store.
            errors = [signature] * trigger.failed + errors
        failures = [error == signature for error in (*errors, self.runs[key])][-_RUNS:]
        passes = len(list(takewhile(lambda failed: not failed, reversed(failures))))
        return replace(trigger, failed=sum(failures), runs=len(failures), passed_since=passes)

    def _run_key(self, key: str) -> str:
        return run_key(key, self._episode.domain)


def _can_cause(key: TriggerKey, error: Error) -> bool:
    """Whether this kind of step could be what gave the error."""
    if error.missing_program:
        return generalised(key.mention or "") == error.missing_program
    if key.name.endswith(ANY_ARGUMENT):
        return error.is_about_setup and not _UNKNOWN_WORD.search(error.line)
    if key.mention is None:
        return True
    return key.text.startswith("script") and f"'{key.mention}'" in error.line


def _warns_after_one_failure(met: Encounter, key: TriggerKey, trigger: Trigger) -> bool:
    """Whether one episode is enough to expect the error again: the step has never once passed."""
    if trigger.runs > 1 or met.fix is None or not met.fix.marks:
        return False
    if any(REWORDED in mark for mark in met.fix.marks):
        return False  # The next query or script will be another one.
    if met.action.culprit is None:
        is_alike = key.level == 2 or not met.action.is_request  # One tool calls every endpoint.
        return is_alike and met.action.effect == "run" and not met.particulars
    # What was installed or started may well still be there next time.
    may_last = any(command.effect == "run" for step in met.fix.before for command in parse(step))
    if may_last or met.action.culprit.script:
        return False
    return met.error.is_about_setup and key.level >= _blamed_level(met.action.culprit, met.error)


def _blamed_level(command: Command, error: Error) -> int:
    """How closely another step must match to fail too: by operands, options or only name."""
    is_named = any(word in error.line for word in command.operands)
    shared = keywords(" ".join(command.operands)) & keywords(error.line)
    if is_named or shared or command.is_request:
        return 2
    return int(any(len(option) > 2 and option in error.line for option in command.options))


def blank_lesson(lesson_id: str, like: Record, met: Encounter) -> Fact:
    place = {name: getattr(like, name) for name in ("scope", "at", "recorded", "domain")}
    lesson = Lesson("", *error_keys(met.error))
    return Fact(id=lesson_id, text="", entity=met.name, type="lesson", lesson=lesson, **place)


def new_lesson_id(tx: Transaction, error: Error, domain: str | None) -> str:
    """An id that is the same in every store, so that a team's copies merge.

    An erased one is not used again.
    """
    ids = (f"{learning.LESSON_ID_PREFIX}{hashed(error.signature, domain, str(n))}" for n in count())
    return next(id_ for id_ in ids if not tombstones.is_buried(tx, id_.encode()))


def _lesson_of(fact: Fact) -> Lesson:
    assert fact.lesson is not None
    return fact.lesson


def with_evidence(
    fact: Fact, episode_id: str, occurrence: Occurrence | None, triggers: Sequence[Trigger]
) -> Fact:
    """The lesson with this episode's part replaced."""
    known = _lesson_of(fact).occurrences
    others = [each for each in known if each.episode != episode_id]
    own = [_with_known_reason(occurrence, known)] if occurrence else []
    return _derived_from(fact, [*others, *own], triggers)


def _with_known_reason(occurrence: Occurrence, known: Sequence[Occurrence]) -> Occurrence:
    """An episode that is read again keeps its reason, if its error and its fix are the same."""
    story = (occurrence.episode, occurrence.error, occurrence.fix)
    same = (each for each in known if (each.episode, each.error, each.fix) == story)
    earlier = next((each.reason for each in same if each.reason is not None), occurrence.reason)
    return replace(occurrence, reason=occurrence.reason or earlier)


def add_reason(w: Writer, lesson_id: str, occurrence: Occurrence, reason: str) -> None:
    """Notes a model's reason on an occurrence, unless that has changed or gone meanwhile."""
    for fact in learning.learned(records.by_id(w.tx, [lesson_id]).values()):
        lesson = _lesson_of(fact)
        if occurrence in lesson.occurrences:
            explained = replace(occurrence, reason=reason)
            kept = tuple(explained if each == occurrence else each for each in lesson.occurrences)
            w.amend(replace(fact, lesson=replace(lesson, occurrences=kept)))


def _derived_from(
    fact: Fact, occurrences: Sequence[Occurrence], triggers: Sequence[Trigger]
) -> Fact:
    """The lesson with its fixes, text and status derived from its latest occurrences."""
    ordered = sorted(occurrences, key=lambda each: each.at)
    met = [each for each in ordered if not each.prevented][-_OCCURRENCES:]
    if not met:
        return replace(fact, lesson=replace(_lesson_of(fact), occurrences=()))
    prevented = [each for each in ordered if each.prevented][-_OCCURRENCES:]
    kept = tuple(each for each in ordered if each in met or each in prevented)
    lesson = replace(
        _lesson_of(fact),
        error=met[-1].error,
        triggers=tuple(triggers[-_MAX_TRIGGERS:]),
        fixes=lesson_text.best_fixes(kept),
        occurrences=kept,
    )
    status = fact.status
    if status in ("active", "withdrawn"):
        status = "withdrawn" if _has_lapsed(lesson) and not fact.pinned else "active"
    return replace(
        fact,
        lesson=lesson,
        text=fact.text if lesson.edited else lesson_text.stored_text(lesson),
        status=status,
        support=len(kept),
        sources=tuple(each.episode for each in kept),
    )


def _has_lapsed(lesson: Lesson) -> bool:
    """What used to fail now passes without the fix, or nothing is left to advise."""
    if any(trigger.passed_since >= _PASSES_TO_LAPSE for trigger in lesson.triggers):
        return not any(
            lesson_text.warns(t) and t.failed > 1 and t.runs > t.failed for t in lesson.triggers
        )
    is_habit = any(
        lesson_text.warns(t) and t.failed >= _FAILURES_WITHOUT_FIX for t in lesson.triggers
    )
    return not (lesson.fixes or lesson.edited or is_habit)


def save(w: Writer, old: Fact | None, new: Fact) -> None:
    """Stores a changed lesson: as a new version if its text changed, and not at all if empty."""
    if not _lesson_of(new).occurrences:
        w.remove([new.id])
        return
    if old is None:
        w.add(new)
    elif old.text == new.text:
        w.amend(new)
    else:
        latest = _lesson_of(new).occurrences[-1].at
        w.revise(replace(new, at=max(old.at, latest), change="updated"))
    _index_lesson(w, new)


def _index_lesson(w: Writer, fact: Fact) -> None:
    lesson = _lesson_of(fact)
    keys = [lesson.signature, lesson.family, *(trigger.key for trigger in lesson.triggers)]
    keys += dict.fromkeys(outline_key(each.step, each.error) for each in lesson.occurrences)
    learning.put_lesson_keys(w.tx, fact.id, keys)


def withdraw(w: Writer, ids: Collection[str]) -> None:
    """Rebuilds each lesson without these episodes, and without the versions that may quote them."""
    gone = set(ids)
    learning.drop_first_runs(w.tx, gone)
    for fact in learning.learned(records.derived_from(w.tx, gone)):
        lesson = _lesson_of(fact)
        left = [each for each in lesson.occurrences if each.episode not in gone]
        met = [each for each in left if not each.prevented]
        # A prevented occurrence only repeats the words of one that met the error.
        fixes = {each.fix.marks for each in met if each.fix}
        left = [
            each for each in left if not each.prevented or (each.fix and each.fix.marks in fixes)
        ]
        left = [_reworded_like(each, met) for each in left]
        triggers = [t for t in lesson.triggers if _still_fails(w.tx, fact, t, met)]
        rebuilt = _derived_from(fact, left, triggers)
        if fact.id in gone or not met:
            w.remove([fact.id])
        else:
            entity = lesson_text.usual_step(_lesson_of(rebuilt))
            _index_lesson(w, w.rewrite([replace(rebuilt, entity=entity, keywords="")]))


def _reworded_like(occurrence: Occurrence, met: Sequence[Occurrence]) -> Occurrence:
    if not occurrence.prevented or occurrence.fix is None:
        return occurrence
    like = next(each for each in met if each.fix and each.fix.marks == occurrence.fix.marks)
    return replace(like, episode=occurrence.episode, at=occurrence.at, prevented=True, reason=None)


def _still_fails(tx: Transaction, fact: Fact, trigger: Trigger, left: Sequence[Occurrence]) -> bool:
    """A trigger that was counted in other scopes has no runs here, and stays with their offers."""
    runs = learning.latest_runs(tx, run_key(trigger.key, fact.domain), _RUNS)
    names = {each.step for each in left}
    return any(run.error for run in runs) or (not runs and trigger.step in names)


def reword(w: Writer, fact: Fact, text: str) -> Fact:
    """A person's text stands from now on. Going back to the learned text hands it back."""
    lesson = replace(_lesson_of(fact), edited=text != lesson_text.stored_text(_lesson_of(fact)))
    at = max(fact.at, w.now)
    return w.revise(replace(fact, text=text, lesson=lesson, at=at, change="corrected"))


def merge(w: Writer, ours: Fact, theirs: Fact) -> None:
    """Pools the evidence of two stores that each changed the lesson."""
    own, other = _lesson_of(ours), _lesson_of(theirs)
    occurrences = {each.episode: each for each in (*other.occurrences, *own.occurrences)}
    pooled = [_with_known_reason(each, other.occurrences) for each in occurrences.values()]
    triggers = {trigger.key: trigger for trigger in (*other.triggers, *own.triggers)}
    base = replace(ours, text=theirs.text, lesson=other) if other.edited else ours
    save(w, ours, _derived_from(base, pooled, list(triggers.values())))


def catch_up(scope: Scope, most: int = 2**31) -> None:
    """Reads the episodes that were stored in format 1, oldest first."""
    with scope.read() as tx:
        unread = learning.unread_episodes(tx, most)
    for seqs in record_batches(scope, unread, most=10):
        with scope.read() as tx:
            episodes = records.by_seq(tx, seqs).values()
        with scope.write(prepare=drafts(scope, episodes)) as w:
            learning.begin_reading(w.tx, w.tx.last_seq + 1)
            learning.mark_read(w.tx, seqs[-1])
            current = (found for _, found in sorted(records.by_seq(w.tx, seqs).items()))
            if still_there := [found for found in current if isinstance(found, Episode)]:
                learn(w, still_there)


def begin_catching_up(scope: Scope) -> None:
    """Gives an upgraded store some advice at once. Sleep does the rest, or all if this fails."""
    with suppress(WellwornError):
        catch_up(scope, most=50)


def drafts(scope: Scope, episodes: Iterable[Record]) -> list[Fact]:
    """The lessons that these episodes will probably add or reword, to embed before the write."""
    found: list[Fact] = []
    for evidence in (EpisodeEvidence(e) for e in episodes if isinstance(e, Episode) and e.steps):
        if evidence.encounters:
            with scope.read() as tx:
                changes = _Learner(tx, evidence).changed()
                found += [new for old, new in changes if not old or old.text != new.text]
    return found


def has_fix_in(lesson: Lesson, done: set[str]) -> bool:
    """Whether steps with these marks have already done what one of its fixes does."""
    return any(fix.marks and done.issuperset(fix.marks) for fix in lesson.fixes)


# The keys under which lessons and runs are indexed


def hashed(*parts: str | None) -> str:
    return hashlib.blake2b("\n".join(p or "" for p in parts).encode(), digest_size=8).hexdigest()


def error_keys(error: Error) -> tuple[str, str]:
    """The index keys of the error itself, and of its family."""
    return hashed("error", error.signature), hashed("family", error.family)


def run_key(trigger_key: str, domain: str | None) -> str:
    """The key under which a trigger's runs are counted. Each domain counts its own."""
    return trigger_key if domain is None else hashed(trigger_key, domain)


def outline_key(step: str, message: str) -> str:
    """Equal for one step's errors of one length, among which some may differ by only a name."""
    return hashed("outline", step, str(len(message.split())))


def _was_reached(action: Action, command: Command | None) -> bool:
    """Whether the command ran, and was not cut off by the failure of an earlier one."""
    if command is None or action.culprit is None:
        return True
    return action.commands.index(command) <= action.commands.index(action.culprit)
