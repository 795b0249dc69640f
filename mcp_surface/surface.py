"""The surface actor: it turns a tool call into a message for the supervisor."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

import pykka

from threadpost.actors.keeper import Keeper
from threadpost.actors.runtime import LoopActor, Reply, stopping
from threadpost.actors.supervisor import Command
from threadpost.actors.system import ActorSystem
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import tools as rules
from threadpost.domain.text import one_line, storable
from threadpost.domain.views import Json
from threadpost.mcp_surface import tools
from threadpost.mcp_surface.errands import Errands


@dataclass(slots=True)
class ToolCall:
    caller: str  # From the credential, and from nothing else.
    name: str
    arguments: object


class Surface:
    """The surface actor's address."""

    def __init__(self, system: ActorSystem) -> None:
        self._system = system
        self._errands = Errands(system)
        self._keeper = Keeper(system.runtime, self._start_actor)

    async def start(self) -> None:
        await self._keeper.start()

    def call(self, caller: str, name: str, arguments: object) -> asyncio.Future[Json]:
        """Call a tool as a thread, with arguments as on the wire. The future may hold `Refused`."""
        return self._keeper.ask(ToolCall(caller, name, arguments))

    def offered(self, pulls: bool) -> list[tools.Tool]:
        hidden = {
            "thread_inbox": not pulls,
            "thread_create": self._system.config.create == "disabled",
        }
        return [tool for tool in tools.TOOLS.values() if not hidden.get(tool.name)]

    async def _start_actor(self) -> pykka.ActorRef["SurfaceActor"]:
        return SurfaceActor.start(self._system, self._errands, self._keeper)


class SurfaceActor(LoopActor):
    def __init__(self, system: ActorSystem, errands: Errands, keeper: Keeper) -> None:
        super().__init__(system.runtime)
        self._supervisor = system.supervisor
        self._errands = errands
        self._keeper = keeper

    def on_receive(self, message: ToolCall) -> None:
        caller, errands = message.caller, self._errands
        tool = tools.TOOLS.get(message.name)
        if tool is None:
            name = one_line(storable(message.name))
            raise Refused("invalid", f"There is no tool `{name}`. See the list of tools.")
        match given := tool.arguments.parse(message.arguments):
            case tools.SendArguments() if given.request_id is None:
                send = (caller, given.thread_id, given.message, given.wake, given.notify, None)
                self._supervisor.forward(Command(rules.send, send), self.take_reply())
            case tools.ArchiveArguments():
                archive = Command(rules.archive, (caller, given.thread_id))
                self._supervisor.forward(archive, self.take_reply())
            case tools.SendArguments():
                self._run(errands.send(caller, given))
            case tools.ListArguments():
                self._run(errands.list(caller, given))
            case tools.CreateArguments():
                self._run(errands.create(caller, given))
            case tools.ReadArguments():
                self._run(errands.read(caller, given))
            case tools.InboxArguments():
                self._run(errands.inbox(caller, given))

    def on_failure(self, *_: object) -> None:
        self._keeper.restart()

    def _run(self, errand: Coroutine[Any, Any, Json]) -> None:
        # The errand goes on if its caller leaves, or a retry could overtake its commit.
        self.runtime.spawn(errand, partial(_pass_on, self.take_reply()))


def _pass_on(reply: Reply[Json], errand: asyncio.Task[Json]) -> None:
    if error := stopping() if errand.cancelled() else errand.exception():
        reply.fail(error)
    else:
        reply.set(errand.result())
