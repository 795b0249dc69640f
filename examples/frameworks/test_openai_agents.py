"""An openai-agents agent as a thread. To use a real model, pass its name in place of the fake."""

import pytest
from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call


def count_words(text: str) -> str:
    """Count the words in a text."""
    return f"{len(text.split())} words"


async def counter(turn):
    tools = [function_tool(it) for it in (count_words, *turn.tools())]
    agent = Agent("Counter", model=fake_model(turn.messages[0]), tools=tools)
    result = await Runner.run(agent, turn.prompt, run_config=RunConfig(tracing_disabled=True))
    return result.final_output


def fake_model(message):
    """It counts the words of the message, and sends the count back."""

    def send_count(call):
        arguments = {"threadId": message.sender, "message": call.input[-1]["output"]}
        return [function_call("thread_send", arguments, call_id="2")]

    count = function_call("count_words", {"text": message.text}, call_id="1")
    return ScriptedModel([[count], ModelStep.respond(send_count), [assistant_message("Done.")]])


@pytest.mark.explore(seeds=20, faults=True)
def test_in_a_simulation(ask_in_simulation):
    ask_in_simulation(counter)


def test_on_a_real_hub(ask_on_real_hub):
    ask_on_real_hub(counter)
