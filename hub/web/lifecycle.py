"""The commands that concern the hub's own process."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator

from threadpost.actors.system import ActorSystem
from threadpost.domain import views
from threadpost.domain.config import Variable, Word
from threadpost.domain.refusals import Refused
from threadpost.domain.results import OpenTurn, Result
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.hub.web.console_api import Handler
from threadpost.providers.environments import Environments

log = logging.getLogger(__name__)


class WindingDown(Result):
    waits_for: list[OpenTurn] | None = None
    cuts_short: list[OpenTurn] | None = None


class Lifecycle:
    def __init__(
        self, system: ActorSystem, environments: Environments, url: str, closing: asyncio.Event
    ) -> None:
        self.commands: dict[str, Handler] = {
            "status": self._status,
            "shutdown": self._shutdown,
            "share_environment": self._share_environment,
        }
        self._system = system
        self._environments = environments
        self._url = url
        self._closing = closing
        self._offered: set[str] = set()  # Spares asking git about them at each `send`.

    def _status(self) -> Json:
        return {"url": self._url, "pid": os.getpid(), "version": VERSION}

    async def _share_environment(
        self, folder: str, variables: dict[Variable, Word], replace: bool = True
    ) -> None:
        """Each character stands for a byte, since a shell's variables need not be UTF-8."""
        if not replace and (self._environments.has_base or folder in self._offered):
            return
        place = await self._system.locate(folder)
        if replace or not self._environments.knows(place.project):
            try:
                decoded = {_decoded(name): _decoded(value) for name, value in variables.items()}
                await asyncio.to_thread(self._environments.remember, place, decoded)
            except UnicodeEncodeError:
                raise Refused("invalid", "`variables` should be bytes, read as Latin-1.") from None
            except OSError as error:
                detail = f"This shell's environment cannot be written to home: {error.strerror}."
                raise Refused("unavailable", detail) from None
        self._offered.add(folder)

    def _shutdown(self, after_turns: bool = False) -> Json | AsyncGenerator[WindingDown]:
        if after_turns:
            return self._wind_down()
        self._closing.set()
        return self._status()

    async def _wind_down(self) -> AsyncGenerator[WindingDown]:
        """If its caller goes away, the stream ends, and with it the pause."""
        system = self._system
        told: list[OpenTurn] = []
        log.info("Winding down")
        with system.paused(), system.watching() as changed:
            while True:
                changed.clear()
                turns = await system.look(views.open_turns)
                if not (awaited := [turn for turn in turns if turn.ends_by_itself]):
                    break
                if awaited != told:
                    yield WindingDown(waits_for=(told := awaited))
                await changed.wait()
            yield WindingDown(cuts_short=turns)
            self._closing.set()
            await system.stop_agents()


def _decoded(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))
