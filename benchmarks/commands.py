"""The whole process of a command, beside importing the MCP SDK; and a hub with nothing to do."""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncIterator

import psutil
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support.hub import THREADPOST, Hub

ROUNDS = 15
IDLE_THREADS = 1000
IDLE_SECONDS = 10


def seconds(hub: Hub, *command: str) -> float:
    start = time.monotonic()
    subprocess.run(command, env=hub.environment, cwd=hub.project, check=True, capture_output=True)
    return time.monotonic() - start


async def measure() -> AsyncIterator[Line]:
    with unstarted_hub() as hub:
        hub.start()
        for number in range(10):
            hub.external(f"Thread {number}")
        commands = {
            "`import mcp`": (sys.executable, "-c", "import mcp"),
            "`threadpost list`": (THREADPOST, "list"),
            "`threadpost send`": (THREADPOST, "send", "Thread 1", MESSAGE),
        }
        rounds = [[seconds(hub, *command) for command in commands.values()] for _ in range(ROUNDS)]
        (against, theirs), *ours = zip(
            commands, map(median_ms, zip(*rounds, strict=True)), strict=True
        )
        for job, taken in ours:
            yield Line(job, taken, "ms", against, theirs, "≤", 0.3)

        for _ in range(IDLE_THREADS - 11):
            hub.new()
        hub.wait_for(hub.new("An idle agent is among them."), "idle")
        process = psutil.Process(hub.process.pid)
        await asyncio.sleep(1)
        process.cpu_percent()
        before = process.num_ctx_switches().voluntary
        await asyncio.sleep(IDLE_SECONDS)
        job = f"an idle hub with {IDLE_THREADS:,} threads"
        yield Line(f"{job}, share of a core", process.cpu_percent(), "%", "the limit", 0.1, "≤", 1)
        wakings = process.num_ctx_switches().voluntary - before
        yield Line(f"{job}, wakings", wakings / IDLE_SECONDS, "/s")
