"""A hub without its server: the actors and the tools, over whatever is passed in."""

from threadpost.actors.provider import Providers, Workspaces
from threadpost.actors.system import ActorSystem
from threadpost.domain.config import Config
from threadpost.domain.world import World
from threadpost.mcp_surface.surface import Surface
from threadpost.persistence.executor import Executor


class Core:
    def __init__(
        self,
        config: Config,
        providers: Providers,
        workspaces: Workspaces,
        executor: Executor,
        world: World,
    ) -> None:
        self.system = ActorSystem(config, providers, workspaces, executor, world)
        self.surface = Surface(self.system)

    async def start(self) -> None:
        await self.system.start()
