"""Opening a durable hub on the caller's own event loop."""

import asyncio
import inspect
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from random import Random
from typing import Any

from threadpost.actors.provider import Provider
from threadpost.domain.config import Config
from threadpost.domain.records import EXTERNAL, Permissions
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Pending, Row
from threadpost.domain.state import State
from threadpost.domain.text import one_line
from threadpost.domain.views import Json, status
from threadpost.hub.commands import Folder
from threadpost.hub.config_file import read_config
from threadpost.hub.core import Core
from threadpost.hub.home import Home
from threadpost.hub.hub import running
from threadpost.hub.lock import locked
from threadpost.hub.on_pending import Alert, AlertFunction
from threadpost.hub.operator import Operator
from threadpost.mcp_surface.surface import Surface
from threadpost.providers.functions.model_tools import Described
from threadpost.providers.functions.provider import Function, FunctionProvider
from threadpost.providers.functions.tools import Target, Tools
from threadpost.providers.functions.turn import Services
from threadpost.providers.functions.worker import run_in_worker
lazy from threadpost.hub.web.server import Serving, serving

log = logging.getLogger(__name__)


def _log_error(thread: str, error: BaseException) -> None:
    log.error("The function of %s raised", thread, exc_info=error)


def _log_alert(alert: Alert) -> None:
    if alert.pending_id:
        log.warning("%s (%s waits for the operator)", alert.summary, alert.pending_id)


class Hub:
    """A hub that runs inside `async with`.

    With a `port` (0 is any free one) it also serves MCP, the CLI and the console on loopback,
    and can run ACP agents. `config` takes the keys of `config.toml`, and replaces that file.
    """

    def __init__(
        self,
        home: str | os.PathLike[str],
        *,
        providers: Mapping[str, Function] | None = None,
        config: Mapping[str, Any] | Config | None = None,
        project: Folder | None = None,
        port: int | None = None,
        on_error: Callable[[str, BaseException], None] = _log_error,
        on_pending: AlertFunction = _log_alert,
    ) -> None:
        if not callable(on_pending):
            raise TypeError("`on_pending` is a function here. A command goes in `config`.")
        self._on_pending = on_pending
        self._naming = asyncio.Lock()
        self._home = Home(home)
        self._config = None if config is None else as_config(config)
        self._port = port
        self._served: Serving | None = None
        self._core: Core | None = None
        self._started = asyncio.Event()
        self._stack = AsyncExitStack()
        self._services = Services(
            self._call,
            lambda: described_tools(self.core.surface),
            run_in_worker,
            on_error,
            time.time,
            Random(),
            self._started,
        )
        self._providers: dict[str, Provider] = {}
        for name, function in (providers or {}).items():
            self.add_provider(name, function)
        folder = os.path.abspath(project or ".")
        self.operator = Operator(
            lambda: self.core.system, lambda other: os.path.abspath(other or folder)
        )

    async def __aenter__(self) -> Hub:
        config = self._config or read_config(self._home)
        async with AsyncExitStack() as stack:
            if self._port is None:
                stack.enter_context(locked(self._home))
                self._core = await stack.enter_async_context(
                    running(self._home, config, None, self._providers, on_pending=self._alert)
                )
            else:
                self._served = await stack.enter_async_context(
                    serving(self._home, config, self._port, self._providers, on_pending=self._alert)
                )
                self._core = self._served.core
            self._stack = stack.pop_all()
        self._started.set()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._stack.aclose()
        finally:
            self._core = self._served = None
            self._started.clear()

    @property
    def core(self) -> Core:
        """The actors themselves. Unlike the rest of this class, they may change in any release."""
        if self._core is None:
            raise RuntimeError("This hub is not running. Use it inside `async with Hub(...)`.")
        return self._core

    @property
    def url(self) -> str:
        """The MCP address."""
        return f"{self._server().url}/mcp"

    def add_provider(self, name: str, function: Function, *, steerable: bool = False) -> None:
        check_provider_name(name, self._providers)
        self._providers[name] = FunctionProvider(function, self._services, steerable=steerable)

    async def thread(
        self,
        title: str,
        *,
        provider: str | None = None,
        model: str | None = None,
        worktree: bool = False,
        permissions: Permissions | None = None,
        project: Folder | None = None,
    ) -> Row:
        """The operator's active thread of this title. If there is none, it is made as given."""
        if not (isinstance(title, str) and (title := one_line(title))):
            raise Refused("invalid", "Give the thread's title, which may not be blank.")
        async with self._naming:
            rows = await self.operator.list(project=project)
            # An agent may give any title to a thread that it creates.
            found = [row for row in rows if row.title == title and not row.created_by]
            if len(found) > 1:
                raise Refused("invalid", f"Several threads are called “{title}”. Rename one.")
            if found:
                return found[0]
            return await self.operator.new(
                title=title,
                provider=provider,
                model=model,
                worktree=worktree,
                permissions=permissions,
                project=project,
            )

    async def tools(self, thread: Target) -> Tools:
        """The tools, called as that thread. An external thread's calls are the program's own."""
        row = await self.operator.show(thread)
        return Tools(row.thread_id, partial(self._call, embedded=row.provider == EXTERNAL))

    async def wait_until_idle(self) -> list[Pending]:
        """Until no thread is `working`. Returns what waits for the operator, and so is not done."""
        await self.core.system.until(_is_idle)
        return await self.operator.pending()

    async def wait_for_shutdown(self) -> None:
        """Until the operator runs `threadpost shutdown`. The hub ends when you leave its block."""
        await self._server().closing.wait()

    def _server(self) -> Serving:
        if self._served is None:
            raise RuntimeError("This hub serves no HTTP. Enter it with `port=0` for any free port.")
        return self._served

    async def _alert(self, alert: Alert) -> None:
        await self._started.wait()  # The function may use the operator.
        if inspect.isawaitable(result := self._on_pending(alert)):
            await result

    def _call(
        self, caller: str, tool: str, arguments: Json, embedded: bool = False
    ) -> asyncio.Future[Json]:
        return self.core.surface.call(caller, tool, arguments, embedded)


def _is_idle(state: State) -> bool:
    return not any(it.life == "active" and status(it) == "working" for it in state.threads.values())


def described_tools(surface: Surface) -> list[Described]:
    """The tools of a thread that the hub runs."""
    return [
        Described(it.name, surface.description(it, external=False), it.input_schema)
        for it in surface.offered(pulls=False)
    ]


def as_config(config: Mapping[str, Any] | Config) -> Config:
    """Raises the refusal `invalid`, naming the key that is wrong."""
    if isinstance(config, Config):
        return config
    return Config.parse(dict(config) if isinstance(config, Mapping) else config)


def check_provider_name(name: object, taken: Mapping[str, object]) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f"A provider's name comes first, and is a text, not {name!r}.")
    if name in taken or name == EXTERNAL:
        raise ValueError(f"There is already a provider “{name}”. Choose another name.")
