"""Durable sends over MCP, beside the SDK's empty tool and agent-group-mcp."""

import asyncio
import json
import statistics
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from load import LEGACY, MODERN, Call, Connection, opened, per_second
from stage import MESSAGE, Line, bare_environment, peer, scratch, unstarted_hub

CLIENTS = 32
ROUNDS = 25  # Many short ones, because a shared machine changes its speed within a second.
SECONDS = 0.2


@asynccontextmanager
async def process(*command: object, **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        *map(str, command), stdin=pipe, stdout=pipe, **options
    )
    try:
        yield child
    finally:
        child.kill()
        await child.wait()


async def rates(*contenders: Sequence[Call]) -> list[float]:
    """The median of rounds in which they take turns, so that noise meets all alike."""
    rounds = [[await per_second(calls, SECONDS) for calls in contenders] for _ in range(ROUNDS)]
    return [statistics.median(its) for its in zip(*rounds, strict=True)]


async def agent_group(stack: AsyncExitStack) -> list[Call]:
    """It speaks stdio, so each client has a server of its own, on one database."""
    home = stack.enter_context(scratch())
    program = peer("agent-group-mcp") / "agent-bus"

    async def client(number: int) -> Call:
        names = {"AGENT_BUS_NAME": f"agent{number}", "AGENT_BUS_REPO": str(home)}
        options = {"env": bare_environment(home) | names, "stderr": asyncio.subprocess.DEVNULL}
        server = await stack.enter_async_context(process(program, "serve", cwd=home, **options))

        async def request(method: str, params: object) -> None:
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            server.stdin.write(json.dumps(message).encode() + b"\n")
            answer = await server.stdout.readline()
            assert b'"result"' in answer and b'"isError":true' not in answer, answer

        me = {"name": "bench", "version": "1"}
        await request(
            "initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": me}
        )
        server.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        arguments = {"to": f"agent{(number + 1) % CLIENTS}", "body": MESSAGE}
        return lambda: request("tools/call", {"name": "send_message", "arguments": arguments})

    return [await client(0), *await asyncio.gather(*map(client, range(1, CLIENTS)))]


async def measure(with_peer: bool = True) -> AsyncIterator[Line]:
    async with AsyncExitStack() as stack:
        hub = stack.enter_context(unstarted_hub()).start()
        threads = [hub.external() for _ in range(CLIENTS)]
        script = Path(__file__).with_name("empty_tool.py")
        empty = await stack.enter_async_context(process(sys.executable, script))
        empty_url = (await empty.stdout.readline()).decode().strip()
        theirs = [await agent_group(stack)] if with_peer else []

        async def senders(url: str, revision: str) -> list[Call]:
            connections = [Connection(url, thread.token, revision) for thread in threads]
            await stack.enter_async_context(opened(connections))
            return [
                connection.caller("thread_send", {"threadId": to.id, "message": MESSAGE})
                for connection, to in zip(connections, threads[1:] + threads[:1], strict=True)
            ]

        for clients, revision, times_the_peer in (
            (1, MODERN, 5),
            (CLIENTS, MODERN, 8),
            (CLIENTS, LEGACY, 5),
        ):
            contenders = [await senders(url, revision) for url in (threads[0].url, empty_url)]
            ours, limit, *peers = await rates(*(calls[:clients] for calls in contenders + theirs))
            job = f"`thread_send`, {clients} client{'s' * (clients > 1)}, {revision}"
            for rate in peers:
                yield Line(job, ours, "/s", "agent-group-mcp", rate, "≥", times_the_peer)
            yield Line(
                job, ours, "/s", "the empty tool", limit, *(("≥", 0.7) if clients > 1 else ())
            )
