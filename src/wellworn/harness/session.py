"""What the hooks of one conversation must remember between runs: ids and digests, and no text."""

import hashlib
import logging
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock
from platformdirs import user_cache_path

from wellworn.api.results import Served
from wellworn.harness.adapters import Moment
from wellworn.harness.project import Project
from wellworn.learn.steps import Action
from wellworn.records import Step

_KEPT_SECONDS = 30 * 86_400
_LOCK_SECONDS = 2
_OWN_FILE = re.compile(r"[\da-f]{24}-(?:[\da-f]{24}|shown|captured)\.[\w-]+")

_log = logging.getLogger("wellworn")


class Injection(msgspec.Struct, omit_defaults=True):
    """One text that the model was given."""

    moment: Moment
    at: float
    tokens: int
    served: list[Served]
    agent: str = ""
    cue: str = ""
    """A digest of the prompt or the tool call that brought it up."""
    turn: int = 0
    is_forgotten: bool = False
    """The model no longer has it, as after a compaction."""
    episode: str = ""
    """The task that it was given in, once that has been captured."""

    @property
    def ids(self) -> list[str]:
        return [each.id for each in self.served if not each.withheld]


class State(msgspec.Struct, omit_defaults=True):
    id: str = ""
    harness: str = ""
    injections: list[Injection] = []
    turn: int = 0
    """How many prompts there have been."""
    due_a_brief: set[str] = set()
    """The agents that have lost their context, or never had it, and have not been told since."""
    is_compacting: bool = False
    compacted: float = 0.0
    """When the main conversation was last compacted."""
    subagent: str = ""
    """The one that is running, in a harness that does not say."""
    errors: set[str] = set()
    """Digests of the errors met, for which no fix was known."""
    bookmarks: dict[str, str] = {}
    """By a digest of each transcript's path, where its last task starts. It may not have ended."""
    credited: dict[str, float | None] = {}
    """The outcome that each trial was last given."""

    def known_to(self, agent: str) -> list[Injection]:
        return [each for each in self.injections if each.agent == agent and not each.is_forgotten]


class Session:
    def __init__(self, folder: Path, project: Project, session_id: str) -> None:
        self.id = session_id
        name = digest(f"{project.db}\n{session_id}")
        self._path = folder / f"{digest(project.scope)}-{name}.json"
        self.state = _read(self._path) or State(session_id)
        self._has_warned = False

    @contextmanager
    def editing(self) -> Iterator[State]:
        """Hooks run side by side, so a change is made to the latest state, under a lock.

        A failure only warns: the hook's work stands, and a later hook may repeat it.
        """
        with ExitStack() as held:
            with self._warning():
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                lock = FileLock(self._path.with_name("sessions.lock"), timeout=_LOCK_SECONDS)
                held.enter_context(lock)
            self.state = _read(self._path) or self.state
            yield self.state
            with self._warning():
                draft = self._path.with_suffix(".draft")
                draft.write_bytes(msgspec.json.encode(self.state))
                draft.replace(self._path)

    def clear_old(self) -> None:
        """Deletes the files of conversations that have long been idle, in any project."""
        with suppress(OSError):
            for path in self._path.parent.iterdir():
                if _OWN_FILE.fullmatch(path.name) and _changed(path) < time.time() - _KEPT_SECONDS:
                    path.unlink(missing_ok=True)

    @contextmanager
    def _warning(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                _log.warning(
                    "This session's progress was not saved, so a context may be repeated (%s). "
                    "Set WELLWORN_SESSIONS to a folder that can be written.",
                    error,
                )
            self._has_warned = True


def sessions_folder(cwd: str, variables: Mapping[str, str]) -> Path:
    named = variables.get("WELLWORN_SESSIONS")
    return cwd / Path(named).expanduser() if named else user_cache_path("wellworn") / "sessions"


def latest_sessions(folder: Path, scope: str) -> Iterator[State]:
    """A project's conversations, the latest first."""
    paths = sorted(folder.glob(f"{digest(scope)}-*.json"), key=_changed, reverse=True)
    return filter(None, map(_read, paths))


def digest(text: str) -> str:
    return hashlib.blake2b(text.strip().encode(errors="replace"), digest_size=12).hexdigest()


def cue_of_prompt(text: str) -> str:
    """The same for a prompt as it is typed and as it is stored."""
    from wellworn.text.secrets import mask

    return digest(re.sub(r"\s+", " ", mask(text[:2_000])).strip()[:200])


def cue_of_step(step: Step) -> str:
    """The same for a tool call as a hook gets it and as its transcript has it."""
    action = Action(step)
    return cue_of_prompt(action.line or " ".join(action.edited_files) or step.action)


def _read(path: Path) -> State | None:
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=State)
    return None


def _changed(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0.0
