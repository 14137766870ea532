"""LangGraph with its SQLite checkpointer, at its defaults: one thread for each task."""

# mypy: disable-error-code="import-not-found"

import sys
from typing import Any

from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from benchmarks.peers.job import KEY, MODEL, SYSTEM, serve, task, write_file


def main(url: str) -> None:
    model = ChatAnthropic(model=MODEL, api_key=KEY, base_url=url, max_tokens=4096).bind_tools([write_file])

    def agent(state: Any) -> Any:
        return {"messages": [model.invoke([("system", SYSTEM), *state["messages"]])]}

    plan = StateGraph(MessagesState).add_node("agent", agent).add_node("tools", ToolNode([write_file]))
    plan.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    with SqliteSaver.from_conn_string("checkpoints.sqlite") as saver:
        graph = plan.compile(checkpointer=saver)

        def do(number: int) -> None:
            thread = {"configurable": {"thread_id": str(number)}}
            graph.invoke({"messages": [("user", task(number))]}, thread)

        serve(do)


if __name__ == "__main__":
    main(sys.argv[1])
