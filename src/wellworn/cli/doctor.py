"""`wellworn doctor`: checks the settings, the store and the models, and rebuilds indexes."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from wellworn.api.internal import Ping
from wellworn.base.checks import is_server, refuse_server
from wellworn.base.values import Value
from wellworn.engine.engine import Engine
from wellworn.engine.maintenance import rebuild_passages
from wellworn.engine.scope import Scope
from wellworn.errors import ModelError, StoreError, WellwornError
from wellworn.index import cache
from wellworn.local import EmbedderChoice, Location, Runtime
from wellworn.models.endpoints import Endpoint, default_context, describe
from wellworn.models.protocols import Prompt
from wellworn.models.remote_embedder import TimedEmbedder, patiently
from wellworn.resident import LOG, Call, Resident, Unavailable, status_of
from wellworn.settings import read_environment, settings_file
from wellworn.store import jobs, passages, schema, scopes
from wellworn.store.handle import is_missing

_REBUILD = "Run `wellworn doctor --rebuild`; if that fails, restore a backup."


@dataclass(frozen=True)
class Diagnosis(Value):
    subject: str
    ok: bool
    detail: str


def examine(
    db: Location | None,
    *,
    scope: str | None,
    embedder: EmbedderChoice,
    llm: str | None,
    rebuild: bool,
) -> list[Diagnosis]:
    findings = [_diagnosis("settings", _settings)]
    if not findings[0].ok:
        return findings
    if is_server(url := read_environment().db if db is None else db):
        if rebuild:
            refuse_server(url, "doctor --rebuild")
        return [*findings, *_examine_server(url, scope), _diagnosis("resident", _resident)]
    if db is not None and is_missing(db):
        return [*findings, Diagnosis("store", False, f"There is no store at {db}. Check the path.")]
    try:
        runtime = Runtime(db, llm, embedder, None, None)
    except WellwornError as error:
        return [*findings, Diagnosis("store", False, str(error))]
    with closing(runtime):
        engine = runtime.engine
        if rebuild:
            findings.append(_diagnosis("rebuild", lambda: _rebuild(engine)))
        checks = {
            "store": _store,
            "indexes": _indexes,
            "erasure": _erasure,
            "served": _served,
            "jobs": _jobs,
            "embedder": _embedder,
            "model": _model,
        }
        findings += [_diagnosis(name, check, engine) for name, check in checks.items()]
    return [*findings, _diagnosis("resident", _resident)]


def _examine_server(url: str, scope: str | None) -> Iterator[Diagnosis]:
    """What a client can know: that the server and its store answer, and what the key opens."""
    from wellworn.remote import RemoteBackend

    subject = "server"
    try:
        with closing(RemoteBackend(url, None, "default", ())) as server:
            admission = server.admission()
            yield Diagnosis(subject, True, f"{url} runs release {admission.version}")
            key, subject = admission.key, "store"
            about = f"{key.id} ({key.name}): {key.role} on {key.reach}"
            if scope is not None and not key.opens(scope):
                yield Diagnosis("key", False, f"{about}. It does not open {scope!r}.")
            else:
                yield Diagnosis("key", True, about if key.created else "the server asks for none")
            server.run(Ping())
            yield Diagnosis(subject, True, "it answers. For its indexes, run doctor where it is")
    except WellwornError as error:
        yield Diagnosis(subject, False, str(error))


def _diagnosis(subject: str, check: Callable[..., str], *arguments: Engine) -> Diagnosis:
    try:
        return Diagnosis(subject, True, check(*arguments))
    except WellwornError as error:
        return Diagnosis(subject, False, str(error))


def _scopes(engine: Engine) -> Iterator[Scope]:
    return (Scope(engine, name) for name in engine.store.scope_names())


def _settings() -> str:
    read_environment()
    path: Path = settings_file()
    return str(path) if path.is_file() else f"defaults (there is no {path})"


def _store(engine: Engine) -> str:
    if damage := engine.store.database.check():
        raise StoreError(f"{'; '.join(damage[:3])}. {_REBUILD}")
    return f"format {schema.FORMAT_VERSION}, scopes: {len(engine.store.scope_names()):,}"


def _indexes(engine: Engine) -> str:
    unindexed = unembedded = damaged = 0
    for scope in _scopes(engine):
        with scope.read() as tx:
            scope.settings_in(tx)
            unindexed += passages.count_unindexed(tx)
            unembedded += passages.count_without_vectors(tx) if engine.space.embedder else 0
            damaged += cache.count_damaged_blocks(tx)
    if unembedded and not (unindexed or damaged):
        raise StoreError(
            f"Records without vectors: {unembedded:,}, written while the embedder was down or "
            "switched off. Only their keywords find them until `wellworn sleep` embeds them."
        )
    if unindexed or damaged:
        raise StoreError(
            f"Records without passages: {unindexed:,}; without vectors: {unembedded:,}; "
            f"damaged blocks: {damaged:,}. {_REBUILD}"
        )
    return "every record is indexed"


def _erasure(engine: Engine) -> str:
    if not engine.store.scrub(wait=True):
        raise StoreError("A reader keeps erased bytes in the files. Close it and run this again.")
    return "no scrub is pending"


def _served(engine: Engine) -> str:
    if engine.store.mend_served():
        return "the log was damaged and has been replaced; earlier contexts' ids are unknown to it"
    return "the log of served contexts is sound"


def _jobs(engine: Engine) -> str:
    pending = failed = 0
    for scope in _scopes(engine):
        with scope.read() as tx:
            summary = jobs.summary(tx)
        pending, failed = pending + summary.pending, failed + summary.failed
    if failed:
        raise ModelError(f"Failed: {failed:,}. See `wellworn stats`, then `wellworn retry-jobs`.")
    return f"pending: {pending:,}"


def _embedder(engine: Engine) -> str:
    with patiently():
        vectors, embedder = engine.space.embed(["Does this embedder work?"]), engine.space.embedder
    if vectors is None or embedder is None:
        return "none, so recall is by keywords"
    found = f"{embedder.name}, {vectors.shape[1]} dimensions"
    return f"{found}, {describe(embedder.remote)}" if isinstance(embedder, TimedEmbedder) else found


def _model(engine: Engine) -> str:
    if engine.llm is None:
        return "none configured"
    timeout = engine.settings.llm_timeout.total_seconds()
    engine.llm.complete(
        Prompt("This is a connection test.", "Reply with one word.", None, 1024, timeout=timeout)
    )
    context = engine.settings.llm_context or default_context(engine.llm)
    found = f"it answers; prompts are fitted to {context:,} tokens"
    return f"{found}; {describe(engine.llm)}" if isinstance(engine.llm, Endpoint) else found


def _resident() -> str:
    """Only a hung one is a problem: without a resident, hooks and commands do their own work."""
    try:
        resident = Resident(Call.of_this_process())
    except Unavailable as reason:
        return str(reason)
    log = f"log: {resident.folder}/{LOG}"
    try:
        pid, stores = status_of(resident.address)
    except TimeoutError:
        raise WellwornError(f"It does not answer. The next hook replaces it; {log}") from None
    except OSError:
        return f"not running, until the next hook or recall; {log}"
    return f"process {pid}, stores open: {stores}; socket: {resident.address}; {log}"


def _rebuild(engine: Engine) -> str:
    engine.store.database.rebuild_indexes()
    count = 0
    for scope in _scopes(engine):
        with scope.write() as w:
            cache.discard_all_blocks(w.tx)
            scopes.expire_caches(w.tx)
        count += sum(rebuild_passages(scope))
    return f"records indexed afresh: {count:,}"
