"""The demo's agent: it speaks ACP to the hub and calls the tools over MCP, as a real one does."""

import asyncio
import uuid
from typing import Any, cast

import acp
import httpx2
from acp import schema
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from threadpost.cli.demo import script


class ScriptedAgent:
    _hub: acp.Client
    _server: schema.HttpMcpServer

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
        headers = {header.name: header.value for header in self._server.headers}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(self._server.url, http_client=http)) as tools,
        ):

            async def tool(name: str, /, **arguments: Any) -> dict[str, Any]:
                result = await tools.call_tool(name, arguments)
                if result.is_error:
                    raise RuntimeError(result.content)
                return cast("dict[str, Any]", result.structured_content)

            said = await script.take_turn(prompt[0].text, tool)
        text = schema.TextContentBlock(type="text", text=said)
        update = schema.AgentMessageChunk(session_update="agent_message_chunk", content=text)
        await self._hub.session_update(session_id=session_id, update=update)
        return acp.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    asyncio.run(acp.run_agent(cast("acp.Agent", ScriptedAgent())))
