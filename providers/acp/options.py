"""What the starter of an agent decides about its session. It loads without the ACP SDK."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from threadpost.domain.records import Permissions
from threadpost.domain.views import Json
from threadpost.providers.acp.tool_calls import ToolCall

Handler = Callable[[Any], Awaitable[Any]]


@dataclass(frozen=True)
class SessionOptions:
    # The entry for our MCP server, given the agent's answer to `initialize`.
    mcp_server: Callable[[Any], Json]
    # Added to `session/new`, `session/resume` and `session/load`.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    modes: Mapping[Permissions, str] = field(default_factory=dict)
    # Further methods that the agent may call. Each takes the parameters and gives the result.
    handlers: Mapping[str, Handler] = field(default_factory=dict)
    # Whether a request is granted, once, without asking the operator.
    grants: Callable[[Permissions, ToolCall], bool] = lambda _level, _call: False


def http_server(url: str, token: str) -> Json:
    headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
    return {"type": "http", "name": "threadpost", "url": url, "headers": headers}
