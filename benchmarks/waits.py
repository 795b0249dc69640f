"""A hub with 1,000 standing waits, beside one whose 1,000 threads have none."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import psutil
from load import Connection, opened
from sends import rates
from stage import MESSAGE, Line, unstarted_hub

WAITS, CLIENTS = 1000, 32
IDLE_SECONDS = 10


async def measure() -> AsyncIterator[Line]:
    async with AsyncExitStack() as stack:
        hubs = [stack.enter_context(unstarted_hub()).start() for _ in range(2)]
        senders = []
        for hub in hubs:
            # Each is waited for, and never finishes, because it confirms none of its mail.
            busy = [hub.external() for _ in range(CLIENTS)]
            for thread in busy:
                hub.send(thread.id, MESSAGE)
            for number in range(WAITS):
                waiter = hub.external()
                if hub is hubs[0]:
                    waiter.call("thread_wait", threadIds=[busy[number % CLIENTS].id])
            connections = [Connection(it.url, it.token) for it in busy]
            await stack.enter_async_context(opened(connections))
            senders.append(
                [
                    connection.caller("thread_send", {"threadId": to.id, "message": MESSAGE})
                    for connection, to in zip(connections, busy[1:] + busy[:1], strict=True)
                ]
            )
        job, process = f"{WAITS:,} standing waits:", psutil.Process(hubs[0].process.pid)
        before = process.num_ctx_switches().voluntary
        await asyncio.sleep(IDLE_SECONDS)
        wakings = process.num_ctx_switches().voluntary - before
        yield Line(f"{job} wakings while idle", wakings / IDLE_SECONDS, "/s")
        ours, without = (1e6 / rate for rate in await rates(*senders))
        assert sum("waitsFor" in row for row in hubs[0].call("list_threads")) == WAITS
        yield Line(f"{job} a send", ours, "µs", "none", without, "≤", 1.05)
