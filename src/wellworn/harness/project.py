"""The scopes of a coding agent: its project's, which also reads the user's personal one."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wellworn.base.checks import is_server
from wellworn.errors import WellwornError
from wellworn.harness.identity import identify, work_tree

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
    notice: str = ""
    """What the user should be told about this folder, at the start of a conversation."""

    @classmethod
    def at(
        cls, start: Path, scope: str | None, directory: Path | None, **options: Any
    ) -> "Project":
        """The project that holds the folder `start`. A relative `directory` is from its top."""
        place = directory and work_tree(start) / directory.expanduser()
        if scope:
            return cls(scope, directory=place, **options)
        found = identify(start)
        options["shared"] = (*options.get("shared", ()), *found.earlier)
        return cls(found.scope, directory=place, notice=found.notice, **options)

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
