"""What the hooks of one session must remember between runs. It holds ids and digests, no text."""

import hashlib
import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from wellworn.harness.project import Project

_log = logging.getLogger("wellworn")


class Shown(msgspec.Struct):
    """Written by the start and prompt hooks."""

    ids: list[str] = []
    contexts: dict[str, str] = {}
    """The id of the context that was injected, by a digest of its prompt."""
    is_compacted: bool = False


class Captured(msgspec.Struct):
    """Written by the stop hooks, which run in the background and so have a file of their own."""

    offset: int = 0
    """Where the transcript's last task starts: its work may not have ended."""


class Session:
    def __init__(self, project: Project, session_id: str) -> None:
        self.id = session_id
        store = project.db or os.environ.get("WELLWORN_DB")
        self._name = digest(f"{store}\n{project.scope}\n{session_id}")
        self.shown = Shown()
        self.captured = Captured()
        with suppress(OSError, msgspec.MsgspecError):
            self.shown = msgspec.json.decode(self._path(Shown).read_bytes(), type=Shown)
        with suppress(OSError, msgspec.MsgspecError):
            self.captured = msgspec.json.decode(self._path(Captured).read_bytes(), type=Captured)

    def save(self, part: Shown | Captured) -> None:
        """A failure only warns: the hook's work stands, and a later hook may repeat it."""
        path = self._path(type(part))
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(part))
            draft.replace(path)
        except OSError as error:
            _log.warning(
                "This session's progress was not saved, so a context may be repeated (%s). "
                "Set WELLWORN_SESSIONS to a folder that can be written.",
                error,
            )

    def _path(self, part: type) -> Path:
        folder = os.environ.get("WELLWORN_SESSIONS") or user_cache_path("wellworn") / "sessions"
        return Path(folder) / f"{self._name}-{part.__name__.lower()}.json"


def digest(text: str) -> str:
    return hashlib.blake2b(text.strip().encode(errors="replace"), digest_size=12).hexdigest()
