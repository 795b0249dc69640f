"""Each example's agent runs unchanged in a simulation with faults and on a real hub."""

import asyncio
from importlib.util import find_spec

import pytest

from threadpost.hub import Hub

# None is a dependency of Threadpost. `make frameworks` installs them, and runs these examples.
_NEEDS = {"pydantic_ai": "pydantic_ai", "openai_agents": "agents", "langgraph": "langgraph"}
collect_ignore = [f"test_{it}.py" for it, module in _NEEDS.items() if not find_spec(module)]

QUESTION, ANSWER = "How many words are in this?", "6 words"


@pytest.fixture
def ask_in_simulation(sim):
    def ask(agent):
        asker = sim.thread("Asker")

        asker.send(sim.thread("Counter", agent), QUESTION)

        asker.expect(ANSWER)
        asker.expect_nothing()  # However often a fault has the turn run again.

    return ask


@pytest.fixture
def ask_on_real_hub(tmp_path):
    async def ask(agent):
        async with Hub(tmp_path / "home", providers={"counter": agent}, project=tmp_path) as hub:
            asker = await hub.tools(await hub.operator.new(provider="external"))

            await asker.send(await hub.operator.new(provider="counter"), QUESTION)

            inbox = await asker.inbox(wait_seconds=30)
            assert [it.body for it in inbox.messages] == [ANSWER]
            assert await hub.wait_until_idle() == []

    return lambda agent: asyncio.run(ask(agent))
