"""The test kit: fixture, exploring, planted bugs, 32 threads beside autogen-core, plugin."""

import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

from stage import MESSAGE, Line, peer, scratch

from threadpost.testkit import Simulation, explore

ROUNDS = 3
TESTS = 500
SCHEDULES = 1000
SEEDS_FOR_A_BUG = 200
THREADS, TALKS = 32, 10
HOPS = TALKS * (THREADS - 1)  # So that both shapes have as many messages.

_PLANTED_BUGS = Path(__file__).resolve().parents[1] / "examples/test_planted_bugs.py"

# Three threads, and twenty messages: the test's, then nineteen between two scripts.
_EXPLORED = f"""
import pytest

@pytest.mark.explore(seeds={SCHEDULES}, faults=FAULTS)
def test_conversation(sim):
    async def pass_on(turn):
        for message in turn.messages:
            number = int(message.text) + 1
            to = author if number == 20 else pair[number % 2]
            await turn.send(to, str(number), request_id=message.id)

    author = sim.thread("Author")
    pair = [sim.thread("Even", pass_on), sim.thread("Odd", pass_on)]
    author.send(pair[1], "1")
    sim.run()
    assert [message.text for message in author.received] == ["20"]
"""

# Each program prints how many messages arrived, and in how many seconds. Its argument is a shape:
#   ring   every member starts with one message, and passes each on to the next member
#   table  in each round every member writes to all the others, waiting for each call to return
_OURS = f"""
import gc, sys, time
from threadpost.testkit import Simulation

async def ring(turn):
    for message in turn.messages:
        if turn.memory.setdefault("left", {HOPS}):
            turn.memory["left"] -= 1
            await turn.send(others[turn.thread_id][0], message.text)

async def table(turn):
    memory = turn.memory
    memory["heard"] = memory.get("heard", 0) + len(turn.messages)
    while (done := memory.get("done", 0)) < {TALKS} and memory["heard"] > done * {THREADS - 1}:
        memory["done"] = done + 1
        for other in others[turn.thread_id]:
            await turn.send(other, {MESSAGE!r})

limits = dict(chatter_hops=10**9, unattended_messages=10**9)
with Simulation(config=dict(limits=limits)) as sim:
    ids = [sim.thread(str(number), globals()[sys.argv[1]]).id for number in range({THREADS})]
    others = dict((it, ids[at + 1 :] + ids[:at]) for at, it in enumerate(ids))
    gc.collect()  # Else the first full collection of what was imported may fall in the timed part.
    start = time.perf_counter()
    for thread in ids:
        sim.operator.send(thread, {MESSAGE!r})
    sim.run()
    seconds = time.perf_counter() - start
    print(sum(len(it.received) for it in sim.threads), seconds)
"""

# Its `send_message` waits for the handler, which in a ring would nest: there it publishes.
_AUTOGEN = f"""
import asyncio, gc, sys, time
from dataclasses import dataclass
from autogen_core import (
    AgentId, MessageContext, RoutedAgent, SingleThreadedAgentRuntime, TopicId, TypeSubscription,
    message_handler,
)

@dataclass
class Note:
    text: str

received, shape = 0, sys.argv[1]
ids = [AgentId("member", str(number)) for number in range({THREADS})]

class Member(RoutedAgent):
    def __init__(self):
        super().__init__("member")
        at = ids.index(self.id)
        self.others, self.left = ids[at + 1 :] + ids[:at], {HOPS}

    @message_handler
    async def hear(self, message: Note, ctx: MessageContext) -> None:
        global received
        received += 1
        if shape == "ring" and self.left:
            self.left -= 1
            await self.publish_message(message, TopicId("mail", self.others[0].key))
        elif shape == "table" and ctx.sender is None:
            for other in self.others * {TALKS}:
                await self.send_message(message, other)

async def main():
    runtime = SingleThreadedAgentRuntime()
    await Member.register(runtime, "member", Member)
    await runtime.add_subscription(TypeSubscription("mail", "member"))
    for member in ids:
        await runtime.try_get_underlying_agent_instance(member)
    runtime.start()
    gc.collect()
    start = time.perf_counter()
    for member in ids:
        await runtime.publish_message(Note({MESSAGE!r}), TopicId("mail", member.key))
    await runtime.stop_when_idle()
    print(received, time.perf_counter() - start)

asyncio.run(main())
"""


def pytest_seconds(folder: Path, test: str, *options: str) -> float:
    """A whole pytest process, with no other project's plugin."""
    (folder / "test_it.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *options]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def extra_seconds(rounds: int, more: list[str], less: list[str]) -> float:
    """The median of what one run takes beyond another, in rounds in which they take turns."""
    with scratch() as one, scratch() as other:
        return statistics.median(
            pytest_seconds(one, *more) - pytest_seconds(other, *less) for _ in range(rounds)
        )


def rate(python: str | Path, program: str, shape: str) -> float:
    done = subprocess.run([python, "-c", program, shape], check=True, capture_output=True)
    received, seconds = map(float, done.stdout.split())
    assert received == THREADS * (HOPS + 1), received
    return received / seconds


def seeds_to_find(protocol: Callable[..., None]) -> int:
    """How many seeds `explore` runs up to the first that fails, or `SCHEDULES` if none does."""
    for seed in range(SCHEDULES):
        try:
            with Simulation(seed, faults=True) as sim:
                protocol(sim, mended=False)
        except AssertionError:
            break
    return seed + 1


def many_tests(fixture: str) -> str:
    # Both import the kit, which a run pays for once and not for each test.
    return (
        "import pytest\nimport threadpost.testkit.items\n"
        f"@pytest.mark.parametrize('number', range({TESTS}))\n"
        f"def test_it(number, {fixture}): {'sim.run()' if fixture else 'pass'}\n"
    )


async def measure() -> AsyncIterator[Line]:
    plugin = ["-p", "threadpost"]
    each = extra_seconds(3, [many_tests("sim"), *plugin], [many_tests(""), *plugin]) / TESTS
    yield Line("the `sim` fixture, for each test", each * 1000, "ms", "the goal", 5, "≤", 1)

    for faults in (False, True):
        with scratch() as folder:
            seconds = pytest_seconds(folder, _EXPLORED.replace("FAULTS", str(faults)), *plugin)
        job = f"{SCHEDULES:,} schedules of 3 threads and 20 messages{', with faults' * faults}"
        yield Line(job, seconds, "s", "the goal", 10, "≤", 1)

    for protocol in runpy.run_path(str(_PLANTED_BUGS))["PROTOCOLS"]:
        explore(partial(protocol, mended=True), seeds=SEEDS_FOR_A_BUG, faults=True)
        job = f"seeds to find a planted bug: {protocol.__name__.replace('_', ' ')}"
        yield Line(job, seeds_to_find(protocol), "seeds", "the goal", SEEDS_FOR_A_BUG, "≤", 1)

    programs = (sys.executable, _OURS), (peer("autogen-core") / "python", _AUTOGEN)
    for shape, words in (("table", "all writing to all"), ("ring", "in a ring")):
        rounds = [[rate(*program, shape) for program in programs] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        job = f"messages of {THREADS} simulated threads, {words}"
        yield Line(job, ours, "/s", "autogen-core", theirs, "≥", 2)

    plain = "def test_it(): pass"
    unused = extra_seconds(5 * ROUNDS, [plain, *plugin], [plain])
    yield Line(
        "the plugin, in a run that does not use it", unused * 1000, "ms", "the goal", 20, "≤", 1
    )
