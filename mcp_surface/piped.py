"""The same tools over an agent's ACP pipe (`mcp/message`), for a box with no route to the hub."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import anyio
from mcp.server.runner import modern_error_data, modern_on_request
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import INVALID_REQUEST

from threadpost.actors.credentials import Credential, Credentials
from threadpost.domain.views import Json
from threadpost.mcp_surface.server import CREDENTIAL, McpEndpoint
from threadpost.mcp_surface.surface import Surface

_TRANSPORT = TransportContext(kind="acp", can_send_request=False)


class PipedTools:
    def __init__(self, surface: Surface, credentials: Credentials) -> None:
        self._serve = modern_on_request(McpEndpoint(surface, credentials).server, {})
        self._credentials = credentials

    async def __call__(self, token: str, message: Any) -> Json:
        """The token is the hub's own note of whose pipe it is. The agent never sees it."""
        try:
            return {"result": await self._result(token, message)}
        except Exception as error:
            return {"error": modern_error_data(error).model_dump(mode="json", exclude_none=True)}

    async def _result(self, token: str, message: Any) -> Json:
        if (credential := self._credentials.find(token)) is None:
            raise MCPError(INVALID_REQUEST, "This agent's run has ended.")
        match message:
            case {"requestId": str(request_id), "method": str(method), "params": {"_meta": {}}}:
                carrier = ServerMessageMetadata(request_context=_Request({CREDENTIAL: credential}))
                return await self._serve(_Exchange(request_id, carrier), method, message["params"])
        raise MCPError(INVALID_REQUEST, "It needs `requestId`, `method` and `params._meta`.")


class _Request(NamedTuple):
    """As much of an HTTP request as the tools read."""

    scope: dict[str, Credential]


@dataclass
class _Exchange:
    """The SDK's `DispatchContext` for one request, to which the tools send only their answer."""

    request_id: str
    message_metadata: ServerMessageMetadata
    transport: TransportContext = _TRANSPORT
    can_send_request: bool = False
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(self, method: str, *_: Any, **__: Any) -> NoReturn:
        raise NoBackChannelError(method)

    async def notify(self, *_: Any, **__: Any) -> None:
        return None

    async def progress(self, *_: Any, **__: Any) -> None:
        return None
