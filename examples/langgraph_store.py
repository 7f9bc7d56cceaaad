"""A LangGraph graph whose store outlives its process. Needs memstream[langgraph], and no model.

python examples/langgraph_store.py "My bicycle is a green Brompton."
python examples/langgraph_store.py "What do I ride?"
"""

import sys
import uuid
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

import memstream


class State(TypedDict, total=False):
    user: str
    said: str
    reply: str


def respond(state: State, *, store: BaseStore) -> State:
    namespace = (state["user"], "notes")
    if not state["said"].endswith("?"):
        store.put(namespace, uuid.uuid4().hex, {"text": state["said"]})
        return {"reply": "Noted."}
    found = store.search(namespace, query=state["said"], limit=1)
    return {"reply": found[0].value["text"] if found else "I have no notes."}


with memstream.connect() as client:
    builder = StateGraph(State).add_node(respond).add_edge(START, "respond")
    graph = builder.compile(store=memstream.LangGraphStore(client))
    print(graph.invoke({"user": "kim", "said": sys.argv[1]})["reply"])
