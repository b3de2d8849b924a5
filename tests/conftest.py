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
    home = tmp_path_factory.mktemp("user")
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


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, sqlite_path):
    """An empty store on each database in turn. Mark a test `sqlite_only` to run it once."""
    if request.param == "sqlite":
        return str(sqlite_path)
    return request.getfixturevalue("postgres_url")


def pytest_collection_modifyitems(items):
    def is_unwanted(item):
        on_postgres = hasattr(item, "callspec") and item.callspec.params.get("db") == "postgresql"
        return on_postgres and item.get_closest_marker("sqlite_only")

    items[:] = [item for item in items if not is_unwanted(item)]


@pytest.fixture
def open_memory(db, embedder, clock):
    """Opens handles on one store, `db` unless another is named, and closes them afterwards."""
    with ExitStack() as opened:

        def open_memory(db=db, **options):
            options = {"embedder": embedder, "clock": clock, **options}
            return opened.enter_context(Memory(db, **options))

        yield open_memory


@pytest.fixture
def memory(open_memory):
    return open_memory()


def pytest_sessionfinish(session):
    """CI has every server and browser, so a skipped test there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("WELLWORN_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
