"""`threadpost mcp`: the hub's tools over stdio. Each call finds the hub anew, so it may restart."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from threadpost.cli import launcher
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Home

_RESTART_SECONDS = 5.0  # A hub that the operator restarts has their environment, and ours may not.
_POLL_SECONDS = 0.05


def serve(home: Home, token: str) -> None:
    asyncio.run(_Bridge(home, token).serve())


class _Bridge:
    def __init__(self, home: Home, token: str) -> None:
        self._home = home
        self._token = token

    async def serve(self) -> None:
        server = Server(
            "threadpost",
            version=VERSION,
            instructions=await self._with_hub(_instructions, patience_seconds=0),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        try:
            listed = await self._with_hub(lambda hub: hub.list_tools())
        except Refused as refusal:
            raise MCPError(types.INTERNAL_ERROR, refusal.detail) from None
        return types.ListToolsResult(tools=listed.tools)

    async def _call_tool(self, _: object, call: types.CallToolRequestParams) -> Any:
        request = types.CallToolRequest(
            params=types.CallToolRequestParams(name=call.name, arguments=call.arguments)
        )
        try:
            # `call_tool` would list the tools as well, to check a schema that they do not have.
            return await self._with_hub(
                lambda hub: hub.session.send_request(request, types.CallToolResult)
            )
        except Refused as refusal:
            text = types.TextContent(text=json.dumps(refusal.as_json()))
            return types.CallToolResult(content=[text], is_error=True)

    async def _with_hub[T](
        self, use: Callable[[Client], Awaitable[T]], patience_seconds: float = _RESTART_SECONDS
    ) -> T:
        url = await asyncio.to_thread(self._hub_url, patience_seconds)
        statuses: list[int] = []

        async def note(response: httpx2.Response) -> None:
            statuses.append(response.status_code)

        try:
            async with (
                httpx2.AsyncClient(
                    headers={"Authorization": f"Bearer {self._token}"},
                    event_hooks={"response": [note]},
                    timeout=None,
                    trust_env=False,  # A proxy must not see the token.
                    verify=False,  # There is no TLS on loopback, and loading its roots is slow.
                ) as http,
                Client(streamable_http_client(f"{url}/mcp", http_client=http)) as hub,
            ):
                return await use(hub)
        except* MCPError, httpx2.HTTPError:
            raise _refusal(statuses) from None

    def _hub_url(self, patience_seconds: float) -> str:
        deadline = time.monotonic() + patience_seconds
        while not (hub := launcher.find(self._home)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if not hub and os.environ.get("THREADPOST_THREAD"):
            raise Refused("unavailable", "No hub runs, and only the operator may start one.")
        return (hub or launcher.connect(self._home)).address.url


async def _instructions(hub: Client) -> str | None:
    return hub.instructions


def _refusal(statuses: list[int]) -> Refused:
    if 401 in statuses:
        return Refused(
            "forbidden",
            "THREADPOST_TOKEN is not a current token of this hub."
            " The operator gets one with `threadpost token THREAD`.",
        )
    if 413 in statuses:
        return Refused("oversized", "The call is too large. Put long content in a file.")
    return Refused(
        "unavailable", "The hub did not answer. Call again, with a `requestId` to act only once."
    )
