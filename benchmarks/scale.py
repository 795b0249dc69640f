"""A journal of 10,000 threads and 1,000,000 messages, beside a nearly empty one."""

import asyncio
import sqlite3
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, closing

import psutil
from load import Call, Connection, opened, timed
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support.hub import Hub
from support.mcp_client import McpClient
from threadpost.persistence import columns

THREADS, MESSAGES = 10_000, 1_000_000
FEW_THREADS, FEW_MESSAGES = 30, 3000  # Enough to fill the same pages of results.
ROUNDS, CALLS, STARTS = 10, 50, 5


def fill(hub: Hub, threads: int, messages: int) -> list[McpClient]:
    """Copies a real thread, and gives each copy done mail. Returns three that have tokens."""
    hub.start()
    clients = [hub.external() for _ in range(3)]
    hub.shutdown()
    ids = [client.id for client in clients] + [
        f"thread_{n * 7919 % 100_003}" for n in range(3, threads)
    ]
    key = columns.project_key(str(hub.project / ".git"))
    with closing(sqlite3.connect(hub.home.journal)) as journal, journal:
        for table, names in (("threads", columns.THREAD), ("activity", columns.ACTIVITY)):
            copied = ", ".join({"id": "?", "token_hash": "NULL"}.get(it, it) for it in names)
            journal.executemany(
                f"INSERT INTO {table} ({columns.listed(names)})"
                f" SELECT {copied} FROM {table} WHERE id = ?",
                [(thread, ids[0]) for thread in ids[3:]],
            )
        journal.execute("UPDATE activity SET sequence = ?1, handed_out = ?1", [messages // threads])
        journal.executemany(
            f"INSERT INTO messages ({columns.listed(columns.MESSAGE)}, project_key)"
            f" VALUES (?, ?, ?, ?, ?, ?, 1, ?, {key})",
            (
                (
                    n + 1,
                    f"msg_{n:020}",
                    ids[n % threads],
                    n // threads + 1,
                    ids[n % 3],
                    MESSAGE,
                    time.time(),
                )
                for n in range(messages)
            ),
        )
        journal.execute(
            "INSERT INTO last_sent SELECT thread, sender, max(number) FROM messages GROUP BY 1, 2"
        )
    return clients


def start_seconds(hub: Hub) -> float:
    start = time.monotonic()
    hub.start()
    return time.monotonic() - start


async def tools(stack: AsyncExitStack, hub: Hub, clients: list[McpClient]) -> dict[str, Call]:
    me, written_to, read = clients
    hub.call("grant", reader=me.id, thread=read.id)
    for _ in range(10):
        read.send(me, MESSAGE)
    (connection,) = await stack.enter_async_context(opened([Connection(me.url, me.token)]))
    calls = {
        "thread_send": {"threadId": written_to.id, "message": MESSAGE},
        "thread_list": {},
        "thread_read": {"threadId": read.id},
        "thread_inbox": {},
    }
    return {tool: connection.caller(tool, arguments) for tool, arguments in calls.items()}


async def measure() -> AsyncIterator[Line]:
    async with AsyncExitStack() as stack:
        large, small = hubs = [stack.enter_context(unstarted_hub()) for _ in range(2)]
        clients = [fill(large, THREADS, MESSAGES), fill(small, FEW_THREADS, FEW_MESSAGES)]
        starts: list[list[float]] = [[], []]
        for _ in range(STARTS):
            for hub, taken in zip(hubs, starts, strict=True):
                hub.kill()
                taken.append(start_seconds(hub))
        where, against = "1,000,000 stored:", "nearly empty"
        yield Line(
            f"{where} start-up", median_ms(starts[0]), "ms", against, median_ms(starts[1]), "≤", 1.3
        )

        callers = [await tools(stack, hub, its) for hub, its in zip(hubs, clients, strict=True)]
        for tool in callers[0]:
            rounds = [
                [median_ms(await timed(calls[tool], CALLS)) for calls in callers]
                for _ in range(ROUNDS)
            ]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            yield Line(f"{where} `{tool}`", ours, "ms", against, theirs, "≤", 1.3)
        megabytes = psutil.Process(large.process.pid).memory_info().rss / 1e6
        yield Line(f"{where} memory", megabytes, "MB", "the limit", 150, "≤", 1)
        for command in ("list", "pending"):
            seconds = await timed(lambda: asyncio.to_thread(large.run, command), 3)  # noqa: B023
            yield Line(f"{where} `threadpost {command}`", median_ms(seconds), "ms")
