"""A LangGraph agent as a thread. To use a real model, bind the tools to it in place of the fake."""

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def count_words(text: str) -> str:
    """Count the words in a text."""
    return f"{len(text.split())} words"


async def counter(turn):
    history = []
    model = fake_model(turn.messages[0], history)

    async def call_model(state):
        history[:] = state["messages"]
        return {"messages": [await model.ainvoke(history)]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", call_model)
    graph.add_node("tools", ToolNode([count_words, *turn.tools()]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    state = await graph.compile().ainvoke({"messages": [("user", turn.prompt)]})
    return state["messages"][-1].text


def fake_model(message, history):
    """It counts the words of the message, and sends the count back."""

    def call(tool, **arguments):
        return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": tool}])

    def answers():
        yield call("count_words", text=message.text)
        yield call("thread_send", threadId=message.sender, message=history[-1].text)
        yield "Done."

    return GenericFakeChatModel(messages=answers())


@pytest.mark.explore(seeds=20, faults=True)
def test_in_a_simulation(ask_in_simulation):
    ask_in_simulation(counter)


def test_on_a_real_hub(ask_on_real_hub):
    ask_on_real_hub(counter)
