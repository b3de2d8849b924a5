"""The one way from a request to a `Memory`, for the API, MCP and the inspector alike."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from starlette.requests import HTTPConnection

from wellworn.api.internal import ApiKey, AuditEvent, NoteErasure, Ping, ReadAudit
from wellworn.api.reads import ListScopes
from wellworn.api.request import R, Request, Role
from wellworn.api.results import Erasure
from wellworn.errors import WellwornError
from wellworn.memory import Memory, send


class Refused(WellwornError):
    """A request that the server turns down, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def refuse_unknown(given: Iterable[str], known: Collection[str], what: str) -> None:
    """Refuses a name that the route does not take. A misspelt `scope` would write to another."""
    for name in given:
        if name not in known:
            taken = ", ".join(known) or "none"
            raise Refused(422, f"There is no {what} {name!r:.60} here. This route takes: {taken}.")


@dataclass(frozen=True)
class Caller:
    """Who is asking, and what their key lets them open."""

    key: ApiKey
    _root: Memory
    confirm: Callable[[], None] = lambda: None
    """Raises if the key has been revoked. The guard leaves this to the routes in `calls.VERBS`."""

    @classmethod
    def of(cls, request: HTTPConnection) -> "Caller":
        caller: Caller = request.scope["wellworn.caller"]
        return caller

    def may(self, role: Role) -> bool:
        return get_args(Role).index(self.key.role) >= get_args(Role).index(role)

    def memory(self, role: Role, scope: str | None, shared: Sequence[str] | None) -> Memory:
        """A handle for this role and scope. What is not named is the key's, else the server's."""
        key = self.key
        if not self.may(role):
            raise Refused(403, f"This needs a key that may {role}; this one may only {key.role}.")
        if scope is None:
            scope = self._default_scope()
        if shared is None:
            shared = key.shared or (self._root.shared if key.scopes is None else ())
        shared = [name for name in shared if name]  # `?shared=` asks for none.
        self.check_scope(scope)
        for name in shared:
            if not key.shares(name):
                raise Refused(403, f"This key is not bound to the shared scope {name!r:.80}.")
        return self._root.scoped(scope, shared=shared)

    def check_scope(self, name: str) -> None:
        if not self.key.opens(name):
            raise Refused(
                403,
                f"This key is not bound to the scope {name!r:.80}. It opens {self.key.reach:.300}.",
            )

    def _default_scope(self) -> str:
        if self.key.scopes is None:
            return self._root.scope
        if not self.key.scopes:  # To guess would put one customer's words in another's scope.
            raise Refused(400, f"Name a scope, with ?scope=. This key opens {self.key.reach:.300}.")
        return self.key.scopes[0]

    def memory_for(self, role: Role, request: HTTPConnection) -> Memory:
        query = request.query_params
        refuse_unknown(query, ("scope", "shared"), "query parameter")
        return self.memory(role, query.get("scope"), query.getlist("shared") or None)

    def run(self, memory: Memory, request: Request[R]) -> R:
        """Runs a request on a memory that this caller has been given for it."""
        result = send(memory, request)
        if isinstance(result, Erasure) and not result.dry_run:
            self.note_erasure(memory, result, request.verb.replace("-", " "))
        return result

    def run_on_store(self, request: ListScopes | Ping) -> list[str] | None:
        """These two open no scope, so any key may send them."""
        if isinstance(request, Ping):
            return send(self._root, request)
        return [name for name in self._root.scopes() if self.key.opens(name)]

    def scopes(self) -> list[str]:
        """Those that the key names, written to or not, then the others that it opens."""
        key = self.key
        found = self._root.scopes() if key.scopes is None or key.prefixes else []
        return list(dict.fromkeys([*(key.scopes or ()), *filter(key.opens, found)]))

    def note_erasure(self, memory: Memory, erasure: Erasure, action: str = "erase") -> None:
        send(memory, NoteErasure(self.key.id, action, erasure.counts))

    def trail(self, limit: int) -> list[AuditEvent]:
        if not self.may("admin") or self.key.scopes is not None:
            raise Refused(403, "The audit trail needs an admin key for every scope.")
        return send(self._root, ReadAudit(limit))
