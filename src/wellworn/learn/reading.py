"""What one episode shows about errors and first runs, and the keys under which that is filed."""

import hashlib
import re
from functools import cached_property

from wellworn.learn import marks
from wellworn.learn.errors import Error, generalised
from wellworn.learn.fixes import Encounter, encounters
from wellworn.learn.marks import Key
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Episode
from wellworn.records.lesson import Occurrence

MAX_STEPS = 1_000
"""Of a longer episode, the latest steps are read."""

_TOPIC_WORDS = 12
_TOPICS = {"test": "run the tests", "lint": "lint and check", "build": "build"}


def hashed(*parts: str | None) -> str:
    return hashlib.blake2b("\n".join(p or "" for p in parts).encode(), digest_size=8).hexdigest()


def error_keys(error: Error) -> tuple[str, str]:
    """Of the error itself, and of its family."""
    return hashed("error", error.signature), hashed("family", error.family)


def run_key(trigger_key: str, domain: str | None) -> str:
    """Each domain counts its own runs."""
    return trigger_key if domain is None else hashed(trigger_key, domain)


def outline_key(step: str, message: str) -> str:
    """Equal for one step's errors of one length, among which some may differ by only a name."""
    return hashed("outline", step, str(len(message.split())))


class Reading:
    """What one episode shows, worked out without the store."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        teaches = episode.status not in ("retired", "pending", "forgotten")
        steps = episode.steps[-MAX_STEPS:] if teaches else ()
        self.actions = [a for a in read_actions(steps) if not a.was_refused]
        self.encounters = encounters(self.actions)
        self.first_runs: dict[str, tuple[Key, int, Error | None]] = {}
        """By hashed key: the key, the place of its first run, and the error that it gave."""
        scripts: dict[str, str] = {}
        for place, action in enumerate(self.actions):
            marks.note_scripts(action, scripts)
            for key, command in marks.trigger_keys(action, scripts) if action.has_run else ():
                if _was_reached(action, command):
                    error = action.error if command in (None, action.culprit) else None
                    self.first_runs.setdefault(hashed(key.text), (key, place, error))

    def marks_through(self, place: int) -> set[str]:
        """Of the steps that succeeded before this one, and of this one."""
        earlier = (
            own for own, a in zip(self._marks[:place], self.actions, strict=False) if not a.failed
        )
        return self._marks[place].union(*earlier)

    @cached_property
    def _marks(self) -> list[set[str]]:
        return [marks.marks(action) for action in self.actions]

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
        """Lets a recall of the topic find it, where the error's own words would not."""
        task = generalised(self.episode.text[:300])
        words = re.sub(r"<\w+>", "", task).split()
        check = met.action.culprit.check if met.action.culprit else None
        topic = words if len(words) <= _TOPIC_WORDS else []
        return " ".join([_TOPICS.get(check or "", ""), *topic]).strip()


def _was_reached(action: Action, command: Command | None) -> bool:
    if command is None or action.culprit is None:
        return True
    return action.commands.index(command) <= action.commands.index(action.culprit)
