"""The commands that concern the hub's own process."""

import asyncio
import os

from threadpost.actors.system import ActorSystem
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.hub.web.console_api import Handler


class Lifecycle:
    def __init__(self, system: ActorSystem, url: str, closing: asyncio.Event) -> None:
        self.commands: dict[str, Handler] = {"status": self._status, "shutdown": self._shutdown}
        self._system = system
        self._url = url
        self._closing = closing

    async def _status(self) -> Json:
        return {"url": self._url, "pid": os.getpid(), "version": VERSION}

    async def _shutdown(self, after_turns: bool = False) -> Json:
        async def wind_down() -> None:
            try:
                if after_turns:
                    await self._system.let_turns_end()
            finally:
                self._closing.set()

        self._system.runtime.spawn(wind_down())
        return await self._status()
