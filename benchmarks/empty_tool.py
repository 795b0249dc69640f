"""The limit: an SDK server whose tool does nothing, served exactly as the hub serves its own."""

import asyncio
import socket
from typing import Any

import uvloop
from mcp.server.lowlevel import Server

from threadpost.hub.foreground import calm_the_collector
from threadpost.hub.web.http import http
from threadpost.mcp_surface.server import as_text, stateless


async def nothing(*_: object) -> Any:
    return as_text({}, isError=False, structuredContent={})


async def serve() -> None:
    transport = stateless(
        Server("empty", on_call_tool=nothing, get_tool_input_schema=lambda _: None)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with transport.run(), http(transport.handle_request, listener):
            calm_the_collector()
            print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
            await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve())
