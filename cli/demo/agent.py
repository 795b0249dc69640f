"""The demo's agent: it speaks ACP to the hub and calls the tools over MCP, as a real one does."""

import asyncio
import sys
import uuid
from typing import Any, cast

import acp
import httpx2
from acp import schema
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from threadpost.cli.demo import script
from threadpost.cli.demo.turn import DemoTurn


class ScriptedAgent:
    _hub: acp.Client
    _server: schema.HttpMcpServer

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._turn: asyncio.Task[None] | None = None

    def on_connect(self, hub: acp.Client) -> None:
        self._hub = hub

    async def initialize(self, **_: Any) -> acp.InitializeResponse:
        can = schema.AgentCapabilities(mcp_capabilities=schema.McpCapabilities(http=True))
        return acp.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=can)

    async def new_session(
        self, mcp_servers: list[schema.HttpMcpServer], **_: Any
    ) -> acp.NewSessionResponse:
        (self._server,) = mcp_servers
        return acp.NewSessionResponse(session_id=uuid.uuid4().hex)

    async def prompt(
        self, session_id: str, prompt: list[schema.TextContentBlock], **_: Any
    ) -> acp.PromptResponse:
        self._turn = asyncio.create_task(self._take_turn(session_id, prompt[0].text))
        await asyncio.wait([self._turn])
        if self._turn.cancelled():
            return acp.PromptResponse(stop_reason="cancelled")
        self._turn.result()
        return acp.PromptResponse(stop_reason="end_turn")

    async def cancel(self, **_: Any) -> None:
        if self._turn:
            self._turn.cancel()

    async def _take_turn(self, session_id: str, prompt: str) -> None:
        headers = {header.name: header.value for header in self._server.headers}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(self._server.url, http_client=http)) as tools,
        ):
            turn = DemoTurn(prompt, self._hub, session_id, tools, watched=self._live)
            await script.take_turn(turn)


if __name__ == "__main__":
    asyncio.run(acp.run_agent(cast("acp.Agent", ScriptedAgent(live="--live" in sys.argv))))
