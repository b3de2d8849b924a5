"""Stores what a transcript has gained, and tells what was injected how the work went."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from wellworn.api.results import Context, Served
from wellworn.errors import NotFound, WellwornError
from wellworn.harness.adapters import Event
from wellworn.harness.pauses import Pauses
from wellworn.harness.session import Injection, Session, cue_of_prompt, cue_of_step, digest
from wellworn.harness.transcripts import capture_new, steps_since, subagent_transcripts
from wellworn.learn import lesson_text
from wellworn.learn.lessons import error_keys
from wellworn.learn.marks import marks_of
from wellworn.learn.steps import Action, read_actions
from wellworn.memory import Memory
from wellworn.records import Episode, Fact, Lesson, Record, Step
from wellworn.text.markers import OPENING

_LATEST_STEPS = 200


def capture(memory: Memory, event: Event, session: Session, pauses: Pauses) -> None:
    """The next capture leaves out what was said during a pause, by its time."""
    if pauses.is_paused:
        return
    name, transcript, conversation = _transcript_of(event)
    bookmark = session.state.bookmarks.get(name, "")
    stored = capture_new(memory, transcript, bookmark, conversation, pauses.periods)
    ids = dict.fromkeys(id_ for id_ in stored.receipt.ids if id_.startswith("epi"))
    episodes = [found for found in _records(memory, list(ids)) if isinstance(found, Episode)]
    with session.editing() as state:
        state.bookmarks[name] = stored.bookmark
        _place(state.injections, episodes, event.agent)
    _credit(memory, session, episodes, event.agent)


def capture_subagents(memory: Memory, event: Event, session: Session, pauses: Pauses) -> None:
    """Each has ended by the time that its parent stops, so it is read once."""
    for path in subagent_transcripts(event.transcript or Path()):
        own = replace(event, transcript=path)
        if _transcript_of(own)[0] not in session.state.bookmarks:
            capture(memory, own, session, pauses)


def has_inherited(event: Event) -> bool:
    """Whether a subagent starts with its parent's history, and so with what that was given."""
    if event.transcript is None or event.transcript.suffix != ".jsonl":
        return False
    with suppress(OSError), event.transcript.open("rb") as file:
        return any(OPENING.encode() in line for line in file)
    return False


def latest_steps(event: Event, session: Session) -> list[Step]:
    """Those since the start of the last task that was captured. A transcript may not exist yet."""
    name, transcript, conversation = _transcript_of(event)
    with suppress(WellwornError, OSError, ValueError):
        bookmark = session.state.bookmarks.get(name, "")
        return steps_since(transcript, bookmark, conversation)[-_LATEST_STEPS:]
    return []


def _transcript_of(event: Event) -> tuple[str, Path, str]:
    """Its bookmark's name, its path, and the conversation to read if it holds many."""
    transcript, conversation = event.transcript or Path(), event.agent or event.session
    return digest(f"{transcript} {conversation}"), transcript, conversation


def _records(memory: Memory, ids: Sequence[str]) -> Iterator[Record]:
    for id_ in ids:
        with suppress(NotFound):  # It has been erased.
            yield memory.get(id_)


# What becomes of the records that were injected.


def _place(injections: Sequence[Injection], episodes: Sequence[Episode], agent: str) -> None:
    """Finds the task in which each was given: the latest that has its prompt or its tool call."""
    waiting = [each for each in injections if each.cue and not each.episode and each.agent == agent]
    for episode in reversed(episodes if waiting else ()):
        cues = {cue_of_prompt(episode.text), *map(cue_of_step, episode.steps)}
        for injection in waiting:
            if not injection.episode and injection.cue in cues:
                injection.episode = episode.id


def _credit(memory: Memory, session: Session, episodes: Sequence[Episode], agent: str) -> None:
    """A task gives each record one outcome. A later capture of the same task replaces it."""
    own = [each for each in session.state.injections if each.agent == agent]
    listed = [id_ for each in own if not (each.cue or each.is_forgotten) for id_ in each.ids]
    briefed = [found for found in _records(memory, listed if episodes else ()) if _lesson(found)]
    changed: dict[str, float | None] = {}
    for episode in episodes:
        placed = [each for each in own if each.episode == episode.id]
        for name, (served, outcome) in _trials(memory, episode, placed, briefed).items():
            trial = f"ctx_{digest(episode.id + name)}"
            if session.state.credited.get(trial) != outcome:
                memory.feedback(Context(id=trial, scope=memory.scope, withheld=served), outcome)
                changed[trial] = outcome
    if changed:
        with session.editing() as state:
            state.credited |= changed


def _trials(
    memory: Memory, episode: Episode, placed: Sequence[Injection], briefed: Sequence[Record]
) -> dict[str, tuple[tuple[Served, ...], float | None]]:
    """Advice is judged by what the agent did next, and all else by how the task ended."""
    actions = [action for action in read_actions(episode.steps) if action.has_run]
    trials: dict[str, tuple[tuple[Served, ...], float | None]] = {}

    def judge(record: Record, helped: bool | None) -> None:
        served = Served(record.scope, record.id, record.version)
        trials[record.id] = (served,), None if helped is None else float(helped)

    for record in briefed:
        judge(record, _helped_in_advance(record, episode, actions))
    for injection in placed:
        for record in _records(memory, injection.ids):
            if injection.moment != "prompt":
                judge(record, _helped_at_a_step(memory, record, episode, actions, injection.cue))
            elif _lesson(record):
                judge(record, _helped_in_advance(record, episode, actions))
    rest = (each for injection in placed for each in injection.served if each.id not in trials)
    if served := tuple(rest):
        trials[""] = served, episode.outcome
    return trials


def _helped_in_advance(record: Record, episode: Episode, actions: Sequence[Action]) -> bool | None:
    """A lesson that came before the task counts only if the task ran what it is about."""
    lesson = _lesson(record) or Lesson("")
    names = {each.step for each in lesson.occurrences}
    for place, action in enumerate(actions):
        if _signature(action) == lesson.signature:
            return _was_followed_and_worked(lesson, episode, actions[place:])
        if any(command.name in names for command in action.acting) or action.name in names:
            done = set().union(*map(_what_it_does, actions[: place + 1]))
            if any(done >= fix for fix in _earlier_fixes(lesson, episode)):
                return True
    return None


def _helped_at_a_step(
    memory: Memory, record: Record, episode: Episode, actions: Sequence[Action], cue: str
) -> bool | None:
    places = [n for n, action in enumerate(actions) if cue_of_step(action.step) == cue]
    if lesson := _lesson(record):
        start = next((n for n in places if actions[n].failed), min(places, default=len(actions)))
        return _was_followed_and_worked(lesson, episode, actions[start:])
    # A rule helped if the work went on, and did not break it again.
    later = [a for a in actions[min(places, default=len(actions)) + 1 :] if a.acting or a.edits]
    planned = (Step(a.step.action, arguments=a.step.arguments) for a in later[:_LATEST_STEPS])
    # A rule about order, such as "lint before committing", is kept by a step that came between.
    earlier = [action.step for action in later] if " before " in record.text else []
    advice = (memory.advise(step, earlier=earlier, track=False) for step in planned)
    return all(record.id != item.id for each in advice for item in each.items) if later else None


def _was_followed_and_worked(
    lesson: Lesson, episode: Episode, actions: Sequence[Action]
) -> bool | None:
    """`actions` start with the step that was advised on. With none after it, nothing is known."""
    fixes = _earlier_fixes(lesson, episode)
    later = [action for action in actions[1:] if action.effect != "read"]
    if not fixes or not later:
        return None
    errors = {lesson.signature, _signature(actions[0]) or lesson.signature}
    done = accumulate(map(_what_it_does, later), lambda so_far, own: so_far | own)
    followed = next((n for n, marks in enumerate(done) if any(marks >= fix for fix in fixes)), None)
    if followed is None:
        return False
    tries = [action for action in later[followed:] if action.name == actions[0].name]
    return _signature((tries or later[followed:])[0]) not in errors


def _earlier_fixes(lesson: Lesson, episode: Episode) -> list[set[str]]:
    """What each fix does, leaving out what the lesson has learned from this very task."""
    known = [each for each in lesson.occurrences if each.episode != episode.id]
    return [_ends(fix.marks) for fix in lesson_text.best_fixes(known) if fix.marks]


def _what_it_does(action: Action) -> set[str]:
    return _ends(marks_of(action))


def _ends(marks: Iterable[str]) -> set[str]:
    """`uv` of "pytest uv": advice counts as followed on another command too."""
    return {mark.rpartition(" ")[2] for mark in marks}


def _signature(action: Action) -> str | None:
    return error_keys(action.error)[0] if action.error else None


def _lesson(record: Record) -> Lesson | None:
    return record.lesson if isinstance(record, Fact) else None
