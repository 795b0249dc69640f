"""What all the ACP agents of one hub share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from threadpost.domain.views import Json
from threadpost.providers.acp.pipe import Pace
from threadpost.providers.starter import Starter

# Given a token and the parameters of an `mcp/message` request, it gives that request's result.
PipedTools = Callable[[str, Any], Awaitable[Json]]


@dataclass(frozen=True)
class Host:
    mcp_url: str
    starter: Starter
    # Set once the hub has its surface actor, which is made after the providers.
    piped_tools: asyncio.Future[PipedTools] = field(default_factory=asyncio.Future)
    pace: Pace = field(default_factory=Pace)
