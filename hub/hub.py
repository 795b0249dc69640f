"""The hub of one home folder, with its journal on disk and its agents."""

import os
import sqlite3
from collections import ChainMap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from threadpost.actors.provider import Provider
from threadpost.domain.config import Config
from threadpost.domain.refusals import Refused
from threadpost.domain.world import World
from threadpost.hub.core import Core
from threadpost.hub.home import Home
from threadpost.hub.on_pending import OnPending
from threadpost.persistence import files
from threadpost.persistence.executor import FileExecutor
from threadpost.providers.acp.host import Host
from threadpost.providers.acp.provider import AcpProvider
from threadpost.providers.catalog import ProviderCatalog
from threadpost.providers.environments import Environments
from threadpost.providers.git.workspaces import GitWorkspaces
from threadpost.providers.processes import Processes
from threadpost.providers.programs import programs


@asynccontextmanager
async def running(
    home: Home,
    config: Config,
    mcp_url: str | None,
    providers: dict[str, Provider] | None = None,
    environments: Environments | None = None,
) -> AsyncIterator[Core]:
    """Run a hub on a home that is `locked`. ACP agents need an `mcp_url` to call back."""
    environments = environments or Environments(home.path, config, os.environ)
    async with AsyncExitStack() as stack:
        agents: dict[str, Provider] = {}
        if mcp_url:
            processes = Processes(home.path)
            await processes.end_leftovers()
            stack.push_async_callback(processes.close)
            host = Host(mcp_url, processes, config.limits.start_seconds)
            for name, program in programs(config, home.path, os.environ).items():
                agents[name] = AcpProvider(program, host)
        # Not a copy: the test kit adds providers while its hub runs.
        everyone = agents if providers is None else ChainMap(providers, agents)
        catalog = ProviderCatalog(everyone, config.default_provider)
        core = await _started(home, config, catalog, environments)
        stack.push_async_callback(core.system.close)
        stack.push_async_callback(core.system.stop_agents)
        yield core


async def _started(
    home: Home, config: Config, catalog: ProviderCatalog, environments: Environments
) -> Core:
    try:
        files.make_ready(home.journal)
        executor = await FileExecutor.open(home.journal)
        core = Core(config, catalog, GitWorkspaces(home.path), executor, World())
        if config.on_pending:
            core.system.watchers.append(OnPending(config.on_pending, core.system.runtime))
        try:
            await core.start()
        except BaseException:
            await core.system.close()
            raise
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused(
            "unavailable", f"{home.journal} cannot be opened: {cause}. See `threadpost doctor`."
        ) from None
    return core
