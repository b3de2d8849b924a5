"""The backend that runs requests in this process. `HANDLERS` says where each verb's story is."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Self

from wellworn.api import agents, internal, reads, writes
from wellworn.api.request import R, Request, cached
from wellworn.core import jobs
from wellworn.core.scope import Scope
from wellworn.opening import Runtime
from wellworn.store import lessons, rules

# Each takes the scope and the request. They are named here, and imported on first use, so that a
# process loads only the features that it needs.
HANDLERS: dict[type[Request[Any]], str] = {
    writes.Remember: "intake.messages:remember",
    writes.Ingest: "intake.ingest:ingest",
    writes.AddFact: "facts.filing:add_fact",
    writes.RecordEpisode: "intake.episodes:record",
    writes.AddSkill: "learn.skills.written:add_skill",
    writes.GiveFeedback: "intake.feedback:feedback",
    writes.Update: "intake.updates:update",
    writes.Erase: "intake.erasure:erase",
    writes.EraseScope: "intake.erasure:erase_scope",
    writes.Sleep: "sleep.cycle:sleep",
    writes.Sync: "directory.sync:sync",
    writes.Configure: "upkeep.configuration:configure",
    writes.RetryJobs: "core.jobs:retry_failed",
    reads.Recall: "recall.search:recall",
    reads.Advise: "recall.advise:advise",
    reads.Ask: "recall.ask:ask",
    reads.ReadCore: "directory.core:core",
    reads.Get: "upkeep.browse:get",
    reads.GetHistory: "upkeep.browse:history",
    reads.ListRecords: "upkeep.browse:page",
    reads.ListEntities: "upkeep.browse:entities",
    reads.GetEntity: "upkeep.browse:entity",
    reads.GetStats: "upkeep.browse:stats",
    reads.ListScopes: "upkeep.browse:scopes",
    reads.MeasureLift: "learn.skills.lift:measure",
    agents.RouteTask: "agents.routing:route",
    agents.ListAgents: "agents.summaries:names",
    agents.Summarise: "agents.summaries:summary",
    agents.ListExperiences: "agents.summaries:experiences",
    agents.Declare: "agents.declaration:declare",
    agents.SetGoal: "agents.goals:set_state",
    agents.Observe: "intake.episodes:log",
    agents.Act: "intake.episodes:log",
    internal.ReadCoreWithIds: "directory.core:core_with_ids",
    internal.ReadFile: "directory.core:read_stored",
    internal.Capture: "intake.ingest:capture",
    internal.Upload: "intake.ingest:ingest",
    internal.IngestParcel: "intake.ingest:ingest",
    internal.PutDocument: "intake.key_values:put",
    internal.ListDocuments: "intake.key_values:listed",
    internal.ListSleeps: "sleep.cycle:recent_sleeps",
    internal.Subscribe: "agents.subscriptions:subscribe",
    internal.NewWorker: "work.worker:new_worker",
    internal.RunDueJobs: "work.worker:run_due_jobs",
    internal.CloseFiles: "upkeep.browse:close_files",
    internal.Ping: "upkeep.browse:ping",
    internal.CreateKey: "upkeep.keys:create",
    internal.RevokeKey: "upkeep.keys:revoke",
    internal.ListKeys: "upkeep.keys:listed",
    internal.IdentifyKey: "upkeep.keys:identify",
    internal.NoteErasure: "upkeep.keys:note_erasure",
    internal.ReadAudit: "upkeep.keys:audit_trail",
}


class LocalBackend:
    def __init__(self, runtime: Runtime, name: str, shared: tuple[str, ...]) -> None:
        self._runtime = runtime
        self.scope = Scope.bind(runtime.engine, name, shared, runtime)
        self._has_resumed = False

    def run(self, request: Request[R]) -> R:
        # A subscription is made on an event loop, so it must not wait for the store.
        if not self._has_resumed and not isinstance(request, internal.Subscribe):
            self.resume()
        result: R = handler_of(type(request))(self.scope, request)
        return result

    def scoped(self, name: str, shared: tuple[str, ...]) -> Self:
        return type(self)(self._runtime, name, shared)

    def close(self) -> None:
        self._runtime.close()

    def resume(self) -> None:
        """Takes up what an earlier process or release left undone in this scope."""
        jobs.resume(self.scope)
        with self.scope.engine.store.read(self.scope.name) as tx:
            is_behind = lessons.has_unread(tx)
            has_unread_turns = bool(rules.unread(tx, 1))
        if has_unread_turns:
            from wellworn.facts.filing import begin_catching_up_on_rules

            begin_catching_up_on_rules(self.scope)
        if is_behind:
            from wellworn.learn.lessons import begin_catching_up

            begin_catching_up(self.scope)
        self._has_resumed = True


@cached
def handler_of(request: type[Request[Any]]) -> Callable[[Scope, Any], Any]:
    handler: Callable[[Scope, Any], Any] = resolve_name(f"wellworn.{HANDLERS[request]}")
    return handler
