"""The one way from a request to a `Memory`, for the API, MCP and the inspector alike."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from starlette.requests import HTTPConnection

from wellworn.api.internal import Event, Key, NoteErasure, ReadAudit
from wellworn.api.reads import ListScopes
from wellworn.api.request import R, Request, Role
from wellworn.errors import WellwornError
from wellworn.memory import Memory, send
from wellworn.results import Erasure


class Refused(WellwornError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refuse_unknown(given: Iterable[str], known: Collection[str], what: str) -> None:
    """Ignored, a misspelt `scope` would write to another, and `dry_run` would be no dry run."""
    for name in given:
        if name not in known:
            taken = ", ".join(known) or "none"
            raise Refused(422, f"There is no {what} {name!r:.60} here. This route takes: {taken}.")


@dataclass(frozen=True)
class Caller:
    key: Key
    _root: Memory

    @classmethod
    def of(cls, request: HTTPConnection) -> "Caller":
        caller: Caller = request.scope["wellworn.caller"]
        return caller

    def may(self, role: Role) -> bool:
        return get_args(Role).index(self.key.role) >= get_args(Role).index(role)

    def memory(self, role: Role, scope: str | None, shared: Sequence[str] | None) -> Memory:
        """What is not named is the key's, or for a key to every scope, the server's."""
        key = self.key
        if not self.may(role):
            raise Refused(403, f"This needs a key that may {role}; this one may only {key.role}.")
        if scope is None:
            scope = key.scopes[0] if key.scopes else self._root.scope
        if shared is None:
            shared = key.shared or (() if key.scopes else self._root.shared)
        shared = [name for name in shared if name]  # `?shared=` asks for none.
        if key.scopes is not None and not (
            scope in key.scopes and {*shared} <= {*key.scopes, *key.shared}
        ):
            raise Refused(403, "This key is not bound to that scope. Ask for one that is.")
        return self._root.scoped(scope, shared=shared)

    def memory_for(self, role: Role, request: HTTPConnection) -> Memory:
        query = request.query_params
        refuse_unknown(query, ("scope", "shared"), "query parameter")
        return self.memory(role, query.get("scope"), query.getlist("shared") or None)

    def run(self, memory: Memory, request: Request[R]) -> R:
        """Runs a request on a memory that this caller has been given for it."""
        if isinstance(request, ListScopes):
            return cast(R, self.scopes())
        result = send(memory, request)
        if isinstance(result, Erasure):
            self.note_erasure(memory, result, request.verb.replace("-", " "))
        return result

    def scopes(self) -> list[str]:
        return self._root.scopes() if self.key.scopes is None else list(self.key.scopes)

    def note_erasure(self, memory: Memory, erasure: Erasure, action: str = "erase") -> None:
        send(memory, NoteErasure(self.key.id, action, erasure.counts))

    def trail(self, limit: int) -> list[Event]:
        if not self.may("admin") or self.key.scopes is not None:
            raise Refused(403, "The audit trail needs an admin key for every scope.")
        return send(self._root, ReadAudit(limit))
