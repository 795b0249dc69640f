"""The hub of one home folder, with its journal on disk and its agents."""

import os
from collections import ChainMap
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from threadpost.actors.provider import Provider
from threadpost.actors.system import ActorSystem
from threadpost.domain.config import Config
from threadpost.domain.world import World
from threadpost.hub.admin.backups import explained
from threadpost.hub.core import Core
from threadpost.hub.home import Home, Owner
from threadpost.hub.on_pending import AlertCommand, AlertFunction, send_alerts
from threadpost.persistence import files, schema
from threadpost.persistence.anchored import AnchoredExecutor
from threadpost.persistence.executor import Executor, FileExecutor
from threadpost.providers.acp.host import Host
from threadpost.providers.acp.provider import AcpProvider
from threadpost.providers.catalog import ProviderCatalog
from threadpost.providers.environments import Environments
from threadpost.providers.git.workspaces import GitWorkspaces
from threadpost.providers.processes import Processes
from threadpost.providers.programs import programs
from threadpost.providers.starter import Starter
lazy from threadpost.mcp_surface.piped import PipedTools


@asynccontextmanager
async def running(
    home: Home,
    config: Config,
    mcp_url: str | None,
    providers: dict[str, Provider] | None = None,
    environments: Environments | None = None,
    *,
    embedded: bool = True,
    on_lost: Callable[[], None] = lambda: None,
    on_pending: AlertFunction | None = None,
) -> AsyncIterator[Core]:
    """Run a hub on a home that is `locked`. ACP agents need an `mcp_url` to call back.

    Once its journal or its lock is deleted, it refuses all work and calls `on_lost`.
    """
    environments = environments or Environments(home.path, config, os.environ)
    async with AsyncExitStack() as stack:
        processes = Processes(home.path)
        stack.push_async_callback(processes.close)
        known = programs(config, home.path)
        port = urlsplit(mcp_url or "").port or 0
        starter = Starter(known, environments, processes, port, config.limits.start_seconds)
        agents: dict[str, Provider] = {}
        if mcp_url:
            await processes.end_leftovers()
            host = Host(mcp_url, starter)
            agents = {name: AcpProvider(program, host) for name, program in known.items()}
        # Not a copy: the test kit adds providers while its hub runs.
        everyone = agents if providers is None else ChainMap(providers, agents)
        catalog = ProviderCatalog(everyone, config.default_provider)
        with explained(f"{home.journal} cannot be opened", "See `threadpost doctor`."):
            executor = await _open_journal(home, on_lost)
            workspaces = GitWorkspaces(home.path, environments, starter.run)
            core = Core(ActorSystem(config, catalog, workspaces, executor, World()))
            stack.push_async_callback(core.system.close)
            home.claim(Owner(os.getpid(), embedded, has_port=bool(mcp_url)))
            command = AlertCommand(config.on_pending) if config.on_pending else None
            for function in filter(None, [command, on_pending]):
                core.system.watchers.append(partial(send_alerts, function, core.system.runtime))
            if mcp_url:
                host.piped_tools.set_result(PipedTools(core.surface, core.system.credentials))
            await core.system.start()
        stack.push_async_callback(core.system.stop_agents)
        yield core


async def _open_journal(home: Home, on_lost: Callable[[], None]) -> Executor:
    files.make_ready(home.journal)
    executor = await FileExecutor.open(home.journal)
    await executor.run(schema.format_of)  # The first read makes the write-ahead log.
    anchors = home.journal, Path(f"{home.journal}-wal"), home.lock
    return AnchoredExecutor(executor, anchors, on_lost)
