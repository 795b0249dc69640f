"""A hub inside a program: 32 senders, each message synced and handled in a turn."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from stage import MESSAGE, Line, bare_environment, peer, scratch

SENDERS, EACH, ROUNDS = 32, 300, 5

_TESTS = str(Path(__file__).resolve().parents[1] / "tests")

_AUTOGEN = f"""
import asyncio, sys, time
from dataclasses import dataclass
from autogen_core import AgentId, MessageContext, RoutedAgent, SingleThreadedAgentRuntime
from autogen_core import message_handler

@dataclass
class Note:
    text: str

class Reader(RoutedAgent):
    @message_handler
    async def read(self, message: Note, ctx: MessageContext) -> None:
        pass

async def main(readers):
    runtime = SingleThreadedAgentRuntime()
    await Reader.register(runtime, "reader", lambda: Reader("reader"))
    runtime.start()

    async def send(to, times):
        for _ in range(times):
            await runtime.send_message(Note({MESSAGE!r}), AgentId("reader", str(to % readers)))

    await asyncio.gather(*(send(to, 1) for to in range({SENDERS})))
    start = time.perf_counter()
    await asyncio.gather(*(send(to, {EACH}) for to in range({SENDERS})))
    print({SENDERS * EACH} / (time.perf_counter() - start))

asyncio.run(main(int(sys.argv[1])))
"""

# One thread is its best case: 32 would only queue for its lock.
_PERSIST_QUEUE = f"""
import time, persistqueue

queue = persistqueue.SQLiteAckQueue("queue", auto_commit=True)
start = time.perf_counter()
for _ in range(1000):
    queue.put({MESSAGE!r})
    queue.ack(queue.get())
print(1000 / (time.perf_counter() - start))
"""


async def our_rate(readers: int) -> float:
    from threadpost.hub import Hub, Turn

    handled = 0

    async def read(turn: Turn) -> None:
        nonlocal handled
        handled += len(turn.messages)

    config = {"limits": {"unattended_messages": 10**9}}
    async with Hub("home", providers={"reader": read}, config=config) as hub:
        new = hub.operator.new
        senders = [await hub.tools(await new(provider="external")) for _ in range(SENDERS)]
        recipients = [await new(provider="reader") for _ in range(readers)]

        async def send(number: int, times: int) -> None:
            sender, to = senders[number], recipients[number % readers]
            for _ in range(times):
                await sender.send(to, MESSAGE)

        for times in (1, EACH):
            handled, start = 0, time.perf_counter()
            await asyncio.gather(*(send(number, times) for number in range(SENDERS)))
            await hub.wait_until_idle()
        assert handled == SENDERS * EACH
        return handled / (time.perf_counter() - start)


def rate(*command: str | Path) -> float:
    with scratch() as folder:
        options = {"cwd": folder, "env": bare_environment(folder) | {"PYTHONPATH": _TESTS}}
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout)


async def measure() -> AsyncIterator[Line]:
    """With a reader for each sender, every message has a turn. With one, a turn takes many."""
    programs = (
        (sys.executable, __file__),
        (peer("autogen-core") / "python", "-c", _AUTOGEN),
        (peer("persist-queue") / "python", "-c", _PERSIST_QUEUE),
    )
    for readers in (1, SENDERS):
        rounds = [[rate(*program, str(readers)) for program in programs] for _ in range(ROUNDS)]
        ours, autogen, queue = map(statistics.median, zip(*rounds, strict=True))
        job = f"embedded, {SENDERS} senders to {readers}"
        yield Line(job, ours, "/s", "autogen-core", autogen, "≥", 2)
        yield Line(job, ours, "/s", "persist-queue", queue, "≥", 8)


if __name__ == "__main__":
    print(asyncio.run(our_rate(int(sys.argv[1]))))
