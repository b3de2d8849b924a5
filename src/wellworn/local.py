"""The backend that runs requests in this process. `HANDLERS` says where each verb's story is."""

import logging
import os
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, TypeAlias

from wellworn.api import agents, internal, reads, writes
from wellworn.api.request import R, Request, cached
from wellworn.base.checks import refuse_server
from wellworn.base.containers import LruCache
from wellworn.engine import jobs
from wellworn.engine.engine import Engine, VectorSpace
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.models import transformer
from wellworn.models.minilm import MiniLM
from wellworn.models.protocols import Embedder, LanguageModel
from wellworn.models.remote_embedder import OpenAIEmbedder, TimedEmbedder
from wellworn.settings import Environment, Settings, read_environment
from wellworn.store import learning, rules, schema
from wellworn.store.handle import Store, is_missing
from wellworn.store.schema import EmbedderMark
from wellworn.upkeep.browse import check_cues
from wellworn.upkeep.worker import Background

Location: TypeAlias = str | os.PathLike[str]
EmbedderChoice: TypeAlias = Embedder | Location | None

AUTO = "auto"

_log = logging.getLogger("wellworn")


class Runtime:
    """Turns the arguments of `Memory` and the environment into a running engine.

    It owns the engine and its background thread, and closes them when collected, or at exit.
    """

    def __init__(
        self,
        db: Location | None,
        llm: LanguageModel | str | None,
        embedder: EmbedderChoice,
        clock: Callable[[], datetime] | None,
        settings: Settings | Mapping[str, Any] | None,
    ) -> None:
        environment = read_environment()
        merged = _merged(environment.settings, settings)
        check_cues(merged.cue_weights)
        if clock is not None and not callable(clock):
            raise InvalidInput("clock must be a function that gives an aware datetime.")
        with ExitStack() as opened:
            model = _language_model(environment.llm if llm is None else llm, opened)
            choice = configured(embedder, environment)
            space = VectorSpace(_timed(choose_embedder(choice, opened), merged))
            store = Store(environment.db if db is None else db, merged.lock_timeout.total_seconds())
            opened.callback(store.close)
            space = _suited_to(store, space, is_auto=_is_auto(choice))
            self.engine = Engine(store, space, model, clock or _system_clock, merged)
            background = Background(self.engine)
            opened.callback(background.close)
            self.engine.wake = background.wake
            self._finalise = weakref.finalize(self, opened.pop_all().close)

    @classmethod
    def without_models(cls, db: Location) -> Self:
        """For work that reads no vector, and so suits a store of any embedder."""
        runtime = cls.__new__(cls)
        store = open_store(db, create=True)
        settings = Settings(background=False)
        runtime.engine = Engine(store, VectorSpace(None), None, _system_clock, settings)
        runtime._finalise = weakref.finalize(runtime, store.close)
        return runtime

    def close(self) -> None:
        self._finalise()


def open_store(db: Location | None, *, create: bool) -> Store:
    """The store without its models, for work that reads no vector."""
    environment = read_environment()
    place = environment.db if db is None else db
    if not create and is_missing(place):
        raise NotFound(f"There is no store at {place}. Check the path.")
    return Store(place, environment.settings.lock_timeout.total_seconds())


def require_store(db: Location | None, call: str) -> None:
    """Refuses a server's address, whether it is given or configured."""
    refuse_server(read_environment().db if db is None else db, call)


def configured(choice: EmbedderChoice, environment: Environment) -> EmbedderChoice:
    """In place of "auto", the embedder that the environment names, if it names one."""
    return (environment.embedder or AUTO) if _is_auto(choice) else choice


def choose_embedder(choice: EmbedderChoice, opened: ExitStack) -> Embedder | None:
    """Reads "auto", "minilm", "none", "PROVIDER:MODEL", a model's folder, or an `Embedder`."""
    if choice is None or isinstance(choice, Embedder):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise InvalidInput("An embedder needs a `name` and a method `embed(texts)`.")
    spec = os.fspath(choice)
    if folder := model_folder(spec):
        return MiniLM(folder)
    if spec.startswith(transformer.PREFIX):
        return transformer.TransformerEmbedder(spec)
    if spec.startswith("openai:"):
        from wellworn.models.providers import resolve_embedder

        remote = resolve_embedder(spec)
        opened.callback(remote.close)
        return remote
    return None if spec == "none" else MiniLM()


def model_folder(spec: str, start: Path = Path()) -> Path | None:
    """The folder that `spec` names from `start`, or `None` if it is an embedder's name."""
    if spec in (AUTO, "minilm", "none") or spec.startswith(("openai:", transformer.PREFIX)):
        return None
    if not (folder := start / Path(spec).expanduser()).is_dir():
        raise InvalidInput(
            f"The embedder {spec!r:.80} is not known. Use 'minilm', 'none', 'openai:MODEL', "
            "'sentence-transformers:MODEL', or the folder that holds the MiniLM model."
        )
    return folder


def _timed(embedder: Embedder | None, settings: Settings) -> Embedder | None:
    if isinstance(embedder, OpenAIEmbedder):
        return TimedEmbedder(embedder, settings.embedder_timeout.total_seconds())
    return embedder


def _is_auto(choice: EmbedderChoice) -> bool:
    return isinstance(choice, str) and choice == AUTO


def _suited_to(store: Store, space: VectorSpace, is_auto: bool) -> VectorSpace:
    with store.database.read() as connection:
        stored = schema.get_meta(connection, "embedder")
    if is_auto and stored and EmbedderMark.from_json(stored).name is None:
        _log.info("This store is keyword-only. `wellworn reindex` gives it an embedder.")
        return VectorSpace(None)
    space.check(stored)
    return space


def _language_model(llm: LanguageModel | str | None, opened: ExitStack) -> LanguageModel | None:
    if llm is None or llm == "none":
        return None
    from wellworn.models.providers import resolve_llm

    model = resolve_llm(llm)
    if isinstance(llm, str) and hasattr(model, "close"):
        opened.callback(model.close)
    return model


def _merged(defaults: Settings, given: Settings | Mapping[str, Any] | None) -> Settings:
    if isinstance(given, Settings):
        unset = vars(Settings())
        given = {name: value for name, value in vars(given).items() if value != unset[name]}
    if not isinstance(given, Mapping | None):
        raise InvalidInput("settings must be a Settings, or a mapping of their names to values.")
    return defaults.updated(given or {})


def _system_clock() -> datetime:
    return datetime.now(UTC)


# Each takes the scope and the request. They are named here, and imported on first use, so that a
# process loads only the features that it needs.
HANDLERS: dict[type[Request[Any]], str] = {
    writes.Remember: "write.remember:remember",
    writes.Ingest: "write.ingest:ingest",
    writes.AddFact: "facts.filing:add_fact",
    writes.RecordEpisode: "write.record:record",
    writes.AddSkill: "learn.skills.written:add_skill",
    writes.GiveFeedback: "write.feedback:feedback",
    writes.Update: "write.update:update",
    internal.UpdateAsShown: "write.update:update",
    writes.Erase: "write.erase:erase",
    writes.EraseScope: "write.erase:erase_scope",
    writes.Sleep: "sleep.cycle:sleep",
    writes.Sync: "directory.sync:sync",
    writes.Configure: "upkeep.browse:configure",
    writes.RetryJobs: "engine.jobs:retry_failed",
    reads.Recall: "recall.search:recall",
    reads.Advise: "recall.advise:advise",
    reads.Ask: "recall.search:ask",
    reads.ReadCore: "directory.core:core",
    reads.Get: "upkeep.browse:get",
    reads.GetHistory: "upkeep.browse:history",
    reads.ListRecords: "upkeep.browse:list_records",
    reads.ListEntities: "upkeep.browse:entities",
    reads.GetEntity: "upkeep.browse:entity",
    reads.GetStats: "upkeep.browse:stats",
    reads.ListScopes: "upkeep.browse:list_scopes",
    reads.MeasureLift: "learn.skills.lift:measure",
    agents.RouteTask: "agents.routing:route",
    agents.ListAgents: "agents.verbs:list_agents",
    agents.Summarise: "agents.verbs:summarise",
    agents.ListExperiences: "agents.verbs:list_experiences",
    agents.Declare: "agents.verbs:declare",
    agents.SetGoal: "agents.goals:set_state",
    agents.Observe: "write.record:log_event",
    agents.Act: "write.record:log_event",
    internal.ReadBrief: "directory.brief:brief",
    internal.ReadFile: "directory.core:read_stored",
    internal.Capture: "write.ingest:capture",
    internal.Upload: "write.ingest:ingest",
    internal.IngestParcel: "write.ingest:ingest",
    internal.PutDocument: "upkeep.key_values:put_document",
    internal.ListDocuments: "upkeep.key_values:list_documents",
    internal.ListSleeps: "sleep.cycle:recent_sleeps",
    internal.CountScopes: "upkeep.inspection:count_scopes",
    internal.Browse: "upkeep.inspection:browse",
    internal.GetSurroundings: "upkeep.inspection:surroundings",
    internal.ReadKnowledge: "upkeep.inspection:knowledge",
    internal.ListServed: "upkeep.inspection:served",
    internal.Subscribe: "agents.experience:subscribe",
    internal.NewWorker: "upkeep.worker:new_worker",
    internal.RunDueJobs: "upkeep.worker:run_due_jobs",
    internal.CloseFiles: "upkeep.browse:close_files",
    internal.Ping: "upkeep.browse:ping",
    internal.CreateKey: "upkeep.keys:create_key",
    internal.RevokeKey: "upkeep.keys:revoke_key",
    internal.ListKeys: "upkeep.keys:list_keys",
    internal.IdentifyKey: "upkeep.keys:identify_key",
    internal.NoteErasure: "upkeep.keys:note_erasure",
    internal.ReadAudit: "upkeep.keys:audit_trail",
}


_RESUME_SECONDS = 1.0


class _Resumed(LruCache[str, float]):
    """When each scope was last checked for unfinished work."""

    def __init__(self) -> None:
        super().__init__(1024)


class LocalBackend:
    def __init__(self, runtime: Runtime, name: str, shared: tuple[str, ...]) -> None:
        self._runtime = runtime
        self.scope = Scope.bind(runtime.engine, name, shared, runtime)
        self._has_resumed = False

    def run(self, request: Request[R]) -> R:
        # A subscription is made on an event loop, so it must not wait for the store.
        if not self._has_resumed and not isinstance(request, internal.Subscribe):
            # A server makes a handle for each request, and need not look again for every one.
            last = self.scope.engine.part(_Resumed).get(self.scope.name)
            if last is None or time.monotonic() - last > _RESUME_SECONDS:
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
            is_behind = learning.has_unread(tx)
            has_unread_turns = bool(rules.unread(tx, 1))
        if has_unread_turns:
            from wellworn.facts.filing import begin_catching_up_on_rules

            begin_catching_up_on_rules(self.scope)
        if is_behind:
            from wellworn.learn.lessons import begin_catching_up

            begin_catching_up(self.scope)
        self._has_resumed = True
        self.scope.engine.part(_Resumed).put(self.scope.name, time.monotonic())


@cached
def handler_of(request: type[Request[Any]]) -> Callable[[Scope, Any], Any]:
    handler: Callable[[Scope, Any], Any] = resolve_name(f"wellworn.{HANDLERS[request]}")
    return handler
