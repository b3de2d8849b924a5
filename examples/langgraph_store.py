"""A LangGraph graph whose long-term store is Wellworn. It needs the `langgraph` extra."""

from typing import TypedDict
from uuid import uuid4

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

from wellworn import Memory
from wellworn.integrations.langgraph import WellwornStore


class State(TypedDict):
    said: str
    known: list[str]


def listen(state: State, store: BaseStore):
    found = store.search(("notes",), query=state["said"], limit=1)
    store.put(("notes",), str(uuid4()), {"text": state["said"]})
    return {"known": [item.value["text"] for item in found]}


with Memory(":memory:", scope="ana") as memory:
    builder = StateGraph(State).add_node(listen).add_edge(START, "listen")
    graph = builder.compile(store=WellwornStore(memory))
    for said in ("Ramen is my favourite food", "My bike has a flat tyre", "Which food do I like?"):
        print(said, "->", graph.invoke({"said": said})["known"])
