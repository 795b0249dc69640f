"""A hub behind its HTTP server, on loopback."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from starlette.types import ASGIApp, Receive, Scope, Send

from threadpost.actors.provider import Provider
from threadpost.domain.config import Config
from threadpost.domain.version import VERSION
from threadpost.hub import hub
from threadpost.hub.core import Core
from threadpost.hub.home import Address, Home
from threadpost.hub.lock import locked
from threadpost.hub.on_pending import AlertFunction
from threadpost.hub.search import Search
from threadpost.hub.usage import UsageTotals
from threadpost.hub.web.api import OperatorApi
from threadpost.hub.web.console_api import ConsoleApi
from threadpost.hub.web.console_files import ConsoleFiles
from threadpost.hub.web.guard import OwnOriginOnly
from threadpost.hub.web.http import http
from threadpost.hub.web.lifecycle import Lifecycle
from threadpost.hub.web.port import listen
from threadpost.hub.web.sign_in import ConsoleKeys
from threadpost.mcp_surface.server import McpEndpoint
from threadpost.providers.environments import Environments
from threadpost.terminals.commands import Terminals

# `threadpost serve`, a command that needed a hub, or a program that embeds one.
StartedBy = Literal["serve", "command", "program"]


@dataclass(frozen=True)
class Serving:
    core: Core
    url: str
    closing: asyncio.Event  # Set when the operator asks for a shutdown, or home is deleted.


@asynccontextmanager
async def serving(
    home: Home,
    config: Config,
    port: int | None,
    providers: dict[str, Provider] | None = None,
    *,
    started_by: StartedBy = "program",
    on_pending: AlertFunction | None = None,
) -> AsyncIterator[Serving]:
    """`port` 0 is any free one, and None the one that this home had last."""
    environments = Environments(home.path, config, None if started_by == "command" else os.environ)
    with locked(home), listen(home.last_port() if port is None else port) as listener:
        port = listener.getsockname()[1]
        url, secret = f"http://127.0.0.1:{port}", secrets.token_urlsafe(32)
        closing = asyncio.Event()
        address = Address(url, os.getpid(), VERSION, secret)
        try:
            async with hub.running(
                home,
                config,
                f"{url}/mcp",
                providers,
                environments,
                embedded=started_by == "program",
                on_lost=closing.set,
                on_pending=on_pending,
            ) as core:
                tools = McpEndpoint(core.surface, core.system.credentials)
                console = ConsoleApi(core, url, ConsoleKeys(home, url), closing)
                commands = {
                    **Lifecycle(core.system, environments, url, closing).commands,
                    **Terminals(core.system, environments, url, closing).commands,
                    "search": Search(core.system, home.journal).search,
                    "usage": UsageTotals(core.system).of_projects,
                }
                api = OperatorApi(core, secret, console, closing, commands)
                routes = _routes(tools, api)
                async with tools.running(), http(OwnOriginOnly(routes, port), listener):
                    try:
                        home.announce(address, port)
                        yield Serving(core, url, closing)
                    finally:
                        closing.set()
                        # Agents go first: one that lost its tools could end its turn in vain.
                        await core.system.stop_agents()
        finally:
            home.withdraw(address)


def _routes(tools: McpEndpoint, api: OperatorApi) -> ASGIApp:
    console = ConsoleFiles()

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path in ("/mcp", "/mcp/"):
            await tools(scope, receive, send)
        elif path.startswith("/api/"):
            await api(scope, receive, send)
        else:
            await console(scope, receive, send)

    return route
