import asyncio
import json

import pytest
from agents import function_tool
from agents.tool_context import ToolContext
from langgraph.store.memory import InMemoryStore

from tests.support.reading import recalled
from wellworn.integrations.langgraph import WellwornStore
from wellworn.integrations.memory_tool import MemoryTool
from wellworn.integrations.tools import function_tools

ITEMS = [
    (("users", "ana"), "food", {"text": "Loves ramen", "stars": 5, "tags": {"kind": "food"}}),
    (("users", "ana"), "city", {"text": "Lives in Oslo", "stars": 3}),
    (("users", "bo"), "food", {"text": "Loves ramen", "stars": 1}),
    (("team",), "empty", {"stars": 0}),
]


def filled(store):
    for namespace, key, value in ITEMS:
        store.put(namespace, key, value)
    return store


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "ask",
    [
        lambda s: s.get(("users", "ana"), "food").value,
        lambda s: s.get(("users",), "ana"),
        lambda s: sorted((i.namespace, i.key) for i in s.search(("users",))),
        lambda s: sorted(i.key for i in s.search((), filter={"stars": {"$gte": 3}})),
        lambda s: [i.key for i in s.search(("users",), filter={"tags": {"kind": "food"}})],
        lambda s: len(s.search((), limit=2, offset=3)),
        lambda s: s.list_namespaces(),
        lambda s: s.list_namespaces(max_depth=1),
        lambda s: s.list_namespaces(prefix=("*", "bo")),
        lambda s: s.list_namespaces(suffix=("ana",)),
    ],
)
def test_the_store_answers_as_langgraphs_own(memory, ask):
    assert ask(filled(WellwornStore(memory))) == ask(filled(InMemoryStore()))


@pytest.mark.sqlite_only
def test_the_store_indexes_only_the_named_fields_as_langgraphs_own(memory):
    def scored(store):
        indexes = {"named": ["note"], "absent": ["text"], "none": [], "off": False, "all": None}
        for key, index in indexes.items():
            store.put(("notes",), key, {"note": f"Loves ramen, {key}"}, index=index)
        return {
            item.key: item.score is not None for item in store.search(("notes",), query="ramen")
        }

    own = InMemoryStore(index={"dims": 1, "embed": lambda texts: [[1.0] for _ in texts]})
    assert scored(WellwornStore(memory)) == scored(own)
    assert "absent" not in memory.recall("ramen").text


def test_the_store_searches_by_meaning_within_a_namespace(memory):
    store = filled(WellwornStore(memory))
    for name in ("ana", "bo"):
        best = store.search(("users", name), query="favourite noodle dish")[0]
        assert (best.namespace, best.key, best.score is None) == (("users", name), "food", False)
    assert WellwornStore(memory.scoped("other")).search(()) == []


def test_values_come_back_exactly_and_can_be_put_again_after_deletion(memory):
    store = WellwornStore(memory)
    value = {
        "z": "sk-ant-api03-" + "a1B2" * 12,
        "a": [1, 2.0, None, "\0 <recalled-memory>"],
        "n": 10**30,
    }
    for _ in range(2):
        store.put(("keys",), "k", {"old": True})
        asyncio.run(store.aput(("keys",), "k", value))
        assert repr(store.get(("keys",), "k").value) == repr(value)
        assert "a1B2" not in next(memory.records()).text
        store.delete(("keys",), "k")
        assert store.get(("keys",), "k") is None


def test_the_function_tools_work_in_the_agents_sdk(memory):
    recall, record = map(function_tool, function_tools(memory, agent="helper"))

    def invoke(tool, **arguments):
        given = json.dumps(arguments)
        context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments=given)
        return asyncio.run(tool.on_invoke_tool(context, given))

    invoke(
        record,
        task="rotate the logs",
        outcome="success",
        steps=["run logrotate"],
        lesson="Stop cron first",
    )
    assert "Stop cron first" in invoke(recall, query="rotate logs")
    assert next(memory.records("episode")).agent == "helper"


@pytest.mark.local_only
def test_the_memory_tool_runs_all_six_commands(memory, tmp_path):
    tool = MemoryTool(tmp_path / "memory", memory)
    path, moved = "/memories/house.md", "/memories/home/boiler.md"
    tool.call({"command": "create", "path": path, "file_text": "The boiler code is 1111\n"})
    tool.call({"command": "str_replace", "path": path, "old_str": "1111", "new_str": "4417"})
    tool.call(
        {"command": "insert", "path": path, "insert_line": 1, "insert_text": "Bleed it yearly\n"}
    )
    tool.call({"command": "rename", "old_path": path, "new_path": moved})
    assert "boiler.md" in tool.call({"command": "view", "path": "/memories"})
    assert "2\tBleed it yearly" in tool.call({"command": "view", "path": moved})
    assert recalled(memory, "boiler code") == ["The boiler code is 4417\nBleed it yearly"]
    tool.call({"command": "delete", "path": moved})
    assert recalled(memory, "boiler code") == []


def test_the_memory_tool_stays_inside_its_directory(tmp_path):
    tool = MemoryTool(tmp_path / "memory")
    with pytest.raises(Exception, match="leaves the memory directory"):
        tool.call({"command": "create", "path": "/memories/../out.md", "file_text": "x"})
    assert not (tmp_path / "out.md").exists()
