"""The scopes of a coding agent: its project's, which also reads the user's personal one."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wellworn.base.checks import MAX_LABEL_CHARS, is_server
from wellworn.errors import WellwornError

if TYPE_CHECKING:
    from wellworn.memory import Memory
    from wellworn.records import Kind

PERSONAL = "personal"

_log = logging.getLogger("wellworn")


@dataclass(frozen=True)
class Project:
    """What the MCP server and the hooks are told, and so have in common."""

    scope: str
    personal: str = PERSONAL
    shared: tuple[str, ...] = ()
    db: str | None = None
    embedder: str = "auto"
    llm: str | None = None
    directory: Path | None = None
    kinds: "list[Kind] | None" = None

    @classmethod
    def at(
        cls, start: Path, scope: str | None, directory: Path | None, **options: Any
    ) -> "Project":
        """The project that holds the folder `start`. A relative `directory` is from its top."""
        place = directory and work_tree(start) / directory.expanduser()
        return cls(scope or project_scope(start), directory=place, **options)

    def open(self, **settings: Any) -> "Memory":
        """`settings` apply to a local store. A server has its own."""
        from wellworn.memory import Memory
        from wellworn.settings import read_environment

        return Memory(
            self.db,
            scope=self.scope,
            shared=(*self.shared, self.personal),
            embedder=self.embedder,
            llm=self.llm,
            settings=None if is_server(self.db or read_environment().db) else settings,
        )

    def sync(self, memory: "Memory") -> None:
        """A directory that cannot be synced is reported, and holds nothing else up."""
        if self.directory is None:
            return
        try:
            for conflict in memory.sync(self.directory, kinds=self.kinds).conflicts:
                _log.warning("%s: %s", conflict.path, conflict.message)
        except WellwornError as error:
            _log.warning("The directory was not synced. %s", error)


def project_scope(start: Path) -> str:
    """One name for a repository's folders and worktrees. Outside git, the folder's own."""
    name = f"project:{_main_worktree(work_tree(start)).as_posix()}"
    if len(name) > MAX_LABEL_CHARS or not name.isprintable():
        return f"project:{hashlib.sha256(name.encode(errors='surrogateescape')).hexdigest()[:32]}"
    return name


def work_tree(start: Path) -> Path:
    """The top of the git work tree that holds `start`, or else `start`."""
    start = start.resolve()
    return next((place for place in (start, *start.parents) if (place / ".git").exists()), start)


def _main_worktree(tree: Path) -> Path:
    """Read from git's own files, which is quicker than running git and works without it."""
    with suppress(OSError, ValueError):
        own = tree / (tree / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
        common = (own / (own / "commondir").read_text("utf-8").strip()).resolve()
        return common.parent if common.name == ".git" else common
    return tree
