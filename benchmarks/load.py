"""Clients that cost little, so that on two cores a server's speed is what is measured."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

MODERN, LEGACY = "2026-07-28", "2025-11-25"

Call = Callable[[], Awaitable[object]]


class Connection:
    """One kept-alive connection to an MCP server."""

    def __init__(self, url: str, token: str, revision: str = MODERN) -> None:
        self._host = url.split("/")[2]
        self._token = token
        self._revision = revision

    async def open(self) -> None:
        self._reader, self._writer = await asyncio.open_connection(*self._host.split(":"))

    def close(self) -> None:
        self._writer.close()

    def caller(self, tool: str, arguments: dict[str, Any]) -> Call:
        params: dict[str, Any] = {"name": tool, "arguments": arguments}
        if self._revision == MODERN:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        request = (
            f"POST /mcp HTTP/1.1\r\nHost: {self._host}\r\nAuthorization: Bearer {self._token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: {self._revision}\r\nMcp-Method: tools/call\r\n"
            f"Mcp-Name: {tool}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

        async def call() -> bytes:
            self._writer.write(request)
            head = await self._reader.readuntil(b"\r\n\r\n")
            length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
            answer = await self._reader.readexactly(length)
            assert b'"result"' in answer and b'"isError":true' not in answer, answer
            return answer

        return call


@asynccontextmanager
async def opened(connections: Sequence[Connection]) -> AsyncIterator[Sequence[Connection]]:
    for connection in connections:
        await connection.open()
    try:
        yield connections
    finally:
        for connection in connections:
            connection.close()


async def per_second(calls: Sequence[Call], seconds: float) -> float:
    """Each client waits for its answer before it calls again."""

    async def keep_calling(call: Call) -> int:
        count = 0
        while time.monotonic() < start + seconds:
            await call()
            count += 1
        return count

    start = time.monotonic()
    counts = await asyncio.gather(*map(keep_calling, calls))
    return sum(counts) / (time.monotonic() - start)


async def timed(call: Call, times: int, pause_seconds: float = 0) -> list[float]:
    taken = []
    for _ in range(times):
        start = time.monotonic()
        await call()
        taken.append(time.monotonic() - start)
        await asyncio.sleep(pause_seconds)
    return taken
