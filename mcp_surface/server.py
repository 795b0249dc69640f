"""The tools over MCP's Streamable HTTP, behind bearer tokens."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import to_json
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from threadpost.actors.credentials import Credential, Credentials
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.mcp_surface import tools
from threadpost.mcp_surface.surface import Surface

# Enough for the longest message that the config can allow, with every character escaped.
REQUEST_BYTES = 4 * 1024 * 1024

CREDENTIAL = "threadpost.credential"

Context = ServerRequestContext[Any, Any]


def bearer_token(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"authorization":
            scheme, _, token = value.decode("latin-1").partition(" ")
            return str(token.strip()) if scheme.lower() == "bearer" else ""
    return ""


def unauthorized(detail: str) -> JSONResponse:
    body = {"reason": "forbidden", "detail": detail}
    return JSONResponse(body, status_code=401, headers={"WWW-Authenticate": "Bearer"})


def stateless(server: Server[Any]) -> StreamableHTTPSessionManager:
    """With no sessions, a client outlives a restart of the hub."""
    server.middleware.clear()  # The SDK's default is a tracing span, which nothing here collects.
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES
    )


class McpEndpoint:
    """An ASGI application. Serve it inside `running()`."""

    def __init__(self, surface: Surface, credentials: Credentials) -> None:
        self._surface = surface
        self._credentials = credentials
        self.server = self._server(tools.INSTRUCTIONS)
        self._transport = stateless(self.server)
        self._for_external = stateless(self._server(tools.EXTERNAL_INSTRUCTIONS))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._transport.run(), self._for_external.run():
            yield

    def _server(self, instructions: str) -> Server[Any]:
        return Server(
            tools.SERVER_NAME,
            version=VERSION,
            instructions=instructions,
            # No argument is mirrored in a header, so the SDK need not look for one.
            get_tool_input_schema=lambda _: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        credential = self._credentials.find(bearer_token(scope))
        if credential is None:
            detail = "Send a thread's current token as `Authorization: Bearer <token>`."
            await unauthorized(detail)(scope, receive, send)
        else:
            scope[CREDENTIAL] = credential
            transport = self._for_external if credential.external else self._transport
            await transport.handle_request(scope, receive, send)

    async def _list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        surface, caller = self._surface, _contact(context)
        offered = surface.offered(caller.pulls)
        return types.ListToolsResult(
            tools=[_described(it, surface.description(it, caller.external)) for it in offered]
        )

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Any:
        caller = _contact(context).thread
        try:
            result = await self._surface.call(caller, params.name, params.arguments or {})
        except Refused as refusal:
            return as_text(refusal.as_json(), isError=True)
        return as_text(result, isError=False, structuredContent=result)


def _contact(context: Context) -> Credential:
    assert context.request
    credential: Credential = context.request.scope[CREDENTIAL]
    credential.contacted.set()
    return credential


def as_text(value: Json, **fields: object) -> Json:
    """A tool's result. The SDK checks it on the way out, so building its model first is waste."""
    block = {"type": "text", "text": to_json(value).decode()}
    return {"content": [block], "resultType": "complete", **fields}


def _described(tool: tools.Tool, description: str) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=description,
        input_schema=tool.input_schema,
        # Codex runs a tool without asking where it is neither destructive nor open to the world.
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
        ),
        # Without this, Claude hides the tool behind a search.
        _meta={"anthropic/alwaysLoad": True},
    )
