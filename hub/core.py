"""A hub without its server: the actors and the tools."""

from threadpost.actors.system import ActorSystem
from threadpost.mcp_surface.surface import Surface


class Core:
    def __init__(self, system: ActorSystem) -> None:
        self.system = system
        self.surface = Surface(system)
