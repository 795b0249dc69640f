"""The test kit: its fixture, exploration, a ring of threads beside autogen-core, and its plugin."""

import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from stage import MESSAGE, Line, peer, scratch

ROUNDS = 5
TESTS = 500
SCHEDULES = 1000
THREADS, HOPS = 32, 300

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

# In both rings each member starts with one message, and passes each on until it has sent HOPS.
_OUR_RING = f"""
import time
from threadpost.testkit import Simulation

async def pass_on(turn):
    for message in turn.messages:
        if left[turn.thread_id]:
            left[turn.thread_id] -= 1
            await turn.send(after[turn.thread_id], message.text)

limits = dict(chatter_hops=10**9, unattended_messages=10**9)
with Simulation(config=dict(limits=limits), max_steps=10**9) as sim:
    ring = [sim.thread(str(number), pass_on) for number in range({THREADS})]
    after = dict(zip([it.id for it in ring], [it.id for it in ring[1:] + ring[:1]]))
    left = dict.fromkeys(after, {HOPS})
    start = time.perf_counter()
    for thread in ring:
        sim.operator.send(thread, {MESSAGE!r})
    sim.run()
    seconds = time.perf_counter() - start
    print(sum(len(it.received) for it in ring), seconds)
"""

_AUTOGEN_RING = f"""
import asyncio, time
from dataclasses import dataclass
from autogen_core import (
    MessageContext, RoutedAgent, SingleThreadedAgentRuntime, TopicId, TypeSubscription, AgentId,
    message_handler,
)

@dataclass
class Note:
    text: str

received = 0

class Member(RoutedAgent):
    def __init__(self):
        super().__init__("member")
        self.left = {HOPS}
        self.next = str((int(self.id.key) + 1) % {THREADS})

    @message_handler
    async def pass_on(self, message: Note, ctx: MessageContext) -> None:
        global received
        received += 1
        if self.left:
            self.left -= 1
            await self.publish_message(message, TopicId("ring", self.next))

async def main():
    runtime = SingleThreadedAgentRuntime()
    await Member.register(runtime, "member", Member)
    await runtime.add_subscription(TypeSubscription("ring", "member"))
    for number in range({THREADS}):
        await runtime.try_get_underlying_agent_instance(AgentId("member", str(number)))
    runtime.start()
    start = time.perf_counter()
    for number in range({THREADS}):
        await runtime.publish_message(Note({MESSAGE!r}), TopicId("ring", str(number)))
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


def ring_rate(python: str | Path, program: str) -> float:
    done = subprocess.run([python, "-c", program], check=True, capture_output=True)
    received, seconds = map(float, done.stdout.split())
    assert received == THREADS * (HOPS + 1), received
    return received / seconds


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

    rings = (sys.executable, _OUR_RING), (peer("autogen-core") / "python", _AUTOGEN_RING)
    rounds = [[ring_rate(*ring) for ring in rings] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield Line(f"a simulated ring of {THREADS} threads", ours, "/s", "autogen-core", theirs, "≥", 2)

    plain = "def test_it(): pass"
    unused = extra_seconds(3 * ROUNDS, [plain, *plugin], [plain])
    yield Line(
        "the plugin, in a run that does not use it", unused * 1000, "ms", "the goal", 20, "≤", 1
    )
