import itertools
import os
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.model_server import model_server  # noqa: F401
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.resident import session_residents, with_resident  # noqa: F401
from wellworn import Memory, MiniLM

os.environ["WELLWORN_RESIDENT"] = "off"  # Also for fixtures that outlast a test.

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
hypothesis_settings.load_profile("seeded")


# The tests in these files that use `memory` or `open_memory` also run through a server, unless they
# are marked `local_only`.
CONTRACT = (
    *("core/test_remember.py", "core/test_recall.py", "core/test_resending.py"),
    *("core/test_outcomes.py", "core/test_updates.py", "core/test_erasure.py"),
    *("core/test_scopes.py", "facts/test_keys.py", "facts/test_replacing.py"),
    *("agents/test_agents.py", "harness/test_advise.py", "harness/test_frameworks.py"),
    *("imports/test_files.py", "imports/test_chats.py", "core/test_contract.py"),
    *("imports/test_other_memories.py", "imports/test_traces.py"),
    *("imports/test_notes.py", "imports/test_documents.py"),
)


# pytest's own numbering lists all the earlier folders each time.
_USERS = itertools.count()


class Clock:
    """A clock that moves only when told to."""

    def __init__(self):
        self.now = datetime(2026, 6, 1, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


@pytest.fixture(autouse=True)
def isolated_user(tmp_path_factory, monkeypatch):
    """No test reads the developer's settings or store, or uses their API keys."""
    home = tmp_path_factory.mktemp(f"user-{next(_USERS)}", numbered=False)
    for name in list(os.environ):
        if name.startswith(("WELLWORN_", "OPENAI_", "ANTHROPIC_")) and "TEST" not in name:
            monkeypatch.delenv(name)
    (home / "settings.toml").touch()
    monkeypatch.setenv("WELLWORN_CONFIG", str(home / "settings.toml"))
    monkeypatch.setenv("WELLWORN_DB", str(home / "memory.db"))
    monkeypatch.setenv("WELLWORN_SESSIONS", str(home / "sessions"))
    monkeypatch.setenv("WELLWORN_RESIDENT", "off")
    return home


@pytest.fixture(scope="session")
def embedder():
    return MiniLM()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def sqlite_path(tmp_path):
    return tmp_path / "store" / "memory.db"


@pytest.fixture(params=["sqlite", "postgresql", "remote"])
def db(request, sqlite_path):
    """An empty store on each database in turn. Mark a test `sqlite_only` to leave out PostgreSQL.

    In the remote turn it is the SQLite store that `open_memory` puts behind a server.
    """
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    return str(sqlite_path)


def _turn(item):
    return item.callspec.params.get("db") if hasattr(item, "callspec") else None


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        if _turn(item) == "remote":
            is_contract = item.path.as_posix().endswith(CONTRACT)
            is_local = item.get_closest_marker("local_only")
            return is_contract and "open_memory" in item.fixturenames and not is_local
        return not (_turn(item) == "postgresql" and item.get_closest_marker("sqlite_only"))

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def shared_server():
    from tests.support.service import SharedServer

    with SharedServer().running() as server:
        yield server


@pytest.fixture
def open_memory(request, db, embedder, clock):
    """Opens handles on one store, `db` unless another is named, and closes them afterwards."""
    is_remote = _turn(request.node) == "remote"
    server = request.getfixturevalue("shared_server") if is_remote else None
    with ExitStack() as opened:

        def open_memory(db=db, **options):
            options = {"embedder": embedder, "clock": clock, **options}
            memory = opened.enter_context(Memory(db, **options))
            if server:
                url = opened.enter_context(server.serve(memory))
                return opened.enter_context(Memory(url, scope=memory.scope, shared=memory.shared))
            return memory

        yield open_memory


@pytest.fixture
def memory(open_memory):
    return open_memory()


def pytest_sessionfinish(session):
    """CI has every server and browser, so a skipped test there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("WELLWORN_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
