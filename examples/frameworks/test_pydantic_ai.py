"""A pydantic-ai agent as a thread. To use a real model, pass its name in place of the fake."""

import pytest
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def count_words(text: str) -> str:
    """Count the words in a text."""
    return f"{len(text.split())} words"


async def counter(turn):
    agent = Agent(fake_model(turn.messages[0]), tools=[count_words, *turn.tools()])
    return (await agent.run(turn.prompt)).output


def fake_model(message):
    """It counts the words of the message, and sends the count back."""

    def respond(history, _):
        last = history[-1].parts[-1]
        if last.part_kind == "user-prompt":
            part = ToolCallPart("count_words", {"text": message.text})
        elif last.tool_name == "count_words":
            part = ToolCallPart(
                "thread_send", {"threadId": message.sender, "message": last.content}
            )
        else:
            part = TextPart("Done.")
        return ModelResponse([part])

    return FunctionModel(respond)


@pytest.mark.explore(seeds=20, faults=True)
def test_in_a_simulation(ask_in_simulation):
    ask_in_simulation(counter)


def test_on_a_real_hub(ask_on_real_hub):
    ask_on_real_hub(counter)
