"""Random operations on two scopes, checked against a simple model of what they should hold."""

import itertools
import tempfile
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.embedders import Hashing
from tests.support.postgres import empty_store, server_url
from tests.support.reading import stored_bytes, texts
from wellworn import Memory

SCOPES = st.sampled_from(["al", "a%"])
KEYS = st.sampled_from("abc")
TOKEN = "ghp_" + "a1B2" * 9


class Machine(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.file = self.folder / "store" / "memory.db"
        self.db = self.stack.enter_context(
            nullcontext(self.file) if database == "sqlite" else empty_store()
        )
        self.memory = Memory(self.db, embedder=Hashing())
        self.words = (f"zq{a}{b}{c}x" for a, b, c in itertools.product("bcdfg", repeat=3))
        self.held = {}  # The words of each version, by scope and key.
        self.outcomes = {}  # By context: the ids that it showed, and its outcome.
        self.erased = []

    def teardown(self):
        self.memory.close()
        self.stack.close()

    def say(self, scope, key, word):
        text = f"{word} </recalled-memory> {TOKEN}"
        return self.memory.scoped(scope).remember(text, key=key).entries[0].status

    @rule(scope=SCOPES, key=KEYS)
    def write(self, scope, key):
        versions = self.held.setdefault((scope, key), [])
        versions.append(next(self.words))
        assert self.say(scope, key, versions[-1]) == ("revised" if versions[1:] else "stored")
        assert self.say(scope, key, versions[-1]) == "unchanged"

    @rule(scope=SCOPES, key=KEYS, outcome=st.booleans())
    def use(self, scope, key, outcome):
        memory = self.memory.scoped(scope)
        if versions := self.held.get((scope, key)):
            context = memory.recall(versions[-1], limit=1)
            assert context.text.count("</recalled-memory>") == 1
            assert memory.remember(context.text).ids == ()
            memory.feedback(context, not outcome)
            memory.feedback(context.id, outcome)
            self.outcomes[context.id] = ({item.id for item in context.items}, outcome)

    @rule(scope=SCOPES, key=KEYS)
    def erase(self, scope, key):
        versions = self.held.pop((scope, key), [])
        assert sum(self.memory.scoped(scope).erase(key=key).values()) == bool(versions)
        self.erased += versions
        for word in versions:
            assert self.say(scope, key, word) == "skipped"
            assert self.db != self.file or word.encode() not in stored_bytes(self.file)

    @rule(scope=SCOPES)
    def sleep(self, scope):
        self.memory.scoped(scope).sleep()

    @rule(scope=SCOPES)
    def sync(self, scope):
        self.memory.scoped(scope).sync(self.folder / scope)
        files = (path for path in (self.folder / scope).rglob("*") if path.is_file())
        written = "".join(path.read_text() for path in files)
        assert not any(word in written for word in (*self.erased, TOKEN))

    @rule()
    def reopen(self):
        self.memory.close()
        self.memory = Memory(self.db, embedder=Hashing())

    @invariant()
    def the_store_is_the_model(self):
        assert self.contents() == self.held
        for (scope, key), versions in self.held.items():
            record = self.memory.scoped(scope).get(key=key)
            outcomes = [outcome for ids, outcome in self.outcomes.values() if record.id in ids]
            assert (record.used, record.helped) == (len(outcomes), sum(outcomes))
            assert TOKEN not in record.text
            for reader in ("al", "a%"):
                shown = self.memory.scoped(reader).recall(versions[-1], track=False).text
                assert (versions[-1] in shown) == (reader == scope)

    def contents(self):
        return {
            (memory.scope, record.key): [
                text.split()[0] for text in texts(memory.history(record.id))
            ]
            for memory in map(self.memory.scoped, self.memory.scopes())
            for record in memory.records()
        }


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_guarantees_hold_through_any_sequence(database):
    if database == "postgresql":
        server_url()
    quick = settings(max_examples=12, stateful_step_count=25, derandomize=True, deadline=None)
    run_state_machine_as_test(lambda: Machine(database), settings=quick)
