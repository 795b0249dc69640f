"""The surface actor: it turns each tool call into one message for the supervisor."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpost.actors.provider import AgentFault
from threadpost.actors.runtime import LoopActor, Ref, Reply, stopping
from threadpost.actors.system import ActorSystem
from threadpost.domain import results
from threadpost.domain.history import LastSent
from threadpost.domain.refusals import Refused
from threadpost.domain.state import State
from threadpost.domain.supervisor import creation, lookup
from threadpost.domain.supervisor import tools as rules
from threadpost.domain.text import one_line, storable
from threadpost.mcp_surface import tools

_WORKTREE_SECONDS = 20  # Well within the minute after which agents give up on a call.
_MODE_SECONDS = 10  # A call can overtake the report that its terminal has begun a turn.


@dataclass(slots=True)
class CallTool:
    caller: str  # From the credential, and from nothing else.
    name: str
    arguments: object
    embedded: bool = False  # The program that embeds the hub makes it, as the operator would.


class Surface:
    """The surface actor's address."""

    def __init__(self, system: ActorSystem) -> None:
        self._system = system
        self._ref = SurfaceActor.start(system, self)

    def ref(self) -> Ref:
        if not self._ref.is_alive():
            self._ref = SurfaceActor.start(self._system, self)
        return self._ref

    def call(
        self, caller: str, name: str, arguments: object, embedded: bool = False
    ) -> asyncio.Future[Any]:
        """Call a tool as a thread, with arguments as on the wire. The future may hold `Refused`."""
        return self._system.runtime.ask(self._ref, CallTool(caller, name, arguments, embedded))

    def offered(self, pulls: bool) -> list[tools.Tool]:
        hidden = {
            "thread_inbox": not pulls,
            "thread_create": self._system.config.create == "disabled",
        }
        return [tool for tool in tools.TOOLS.values() if not hidden.get(tool.name)]

    def description(self, tool: tools.Tool, external: bool) -> str:
        words = (external and tool.for_external) or tool.description
        return words.replace("{providers}", ", ".join(self._system.providers.installed()))


class SurfaceActor(LoopActor):
    def __init__(self, system: ActorSystem, surface: Surface) -> None:
        super().__init__(system.runtime)
        self._system = system
        self._surface = surface

    def successor(self) -> Ref:
        return self._surface.ref()

    def on_receive(self, message: CallTool) -> None:
        tool = tools.TOOLS.get(message.name)
        if tool is None:
            name = one_line(storable(message.name))
            raise Refused("invalid", f"There is no tool `{name}`. See the list of tools.")
        call = tool.message(message.caller, **vars(tool.arguments.parse(message.arguments)))
        if message.embedded and isinstance(call, rules.Send | creation.Create):
            call.attended = True
        slowly = _SLOW.get(tool.message)
        if slowly and not (isinstance(call, rules.FetchMail) and not call.wait_seconds):
            done = partial(_pass_on, self.runtime.take_reply())
            self.runtime.spawn(slowly(self._system, call), done)
        else:
            self.runtime.send(self._system.supervisor, call)


def _pass_on(reply: Reply[Any], task: asyncio.Task[Any]) -> None:
    if error := stopping() if task.cancelled() else task.exception():
        reply.fail(error)
    else:
        reply.set(task.result())


async def _list(system: ActorSystem, call: rules.List) -> results.Siblings:
    page = await system.ask(call)
    me = await system.look(lookup.caller, call.caller)
    if me.workspace_kind != "folder":
        page.self_branch = await system.workspaces.branch(me.workspace)
    rows = {row.thread_id: row for row in await system.with_branches(page.threads)}
    for thread, state in (await system.recall(LastSent(call.caller, tuple(rows)))).items():
        rows[thread].your_last_message = state
    return page


async def _create(system: ActorSystem, call: creation.Create) -> results.Created:
    def knows_mode(state: State) -> bool:
        return call.caller not in state.threads or creation.knows_mode(state.threads[call.caller])

    await system.until(knows_mode, _MODE_SECONDS)
    if call.worktree:
        me = await system.look(lookup.caller, call.caller)
        try:
            is_plain = me.workspace_kind == "folder"  # It may have become a repository since.
            origin = await system.locate(me.workspace) if is_plain else me.place
            call.plan = await system.workspaces.plan_worktree(origin)
        except Refused as refusal:
            call.plan = refusal
    created = await system.ask(call)
    if call.worktree and created.mode == "started":
        # The thread exists by now. If its worktree is slow or fails, its status says so.
        with suppress(AgentFault, TimeoutError, Refused):
            thread = await system.look(lookup.named, lookup.ThreadName(created.thread_id))
            async with asyncio.timeout(_WORKTREE_SECONDS):
                await system.workspaces.make(thread.place)
    return created


async def _inbox(system: ActorSystem, call: rules.FetchMail) -> results.Inbox:
    with system.watching(call.caller) as changed:
        page = await system.ask(call)
        deadline = system.runtime.loop.time() + call.wait_seconds
        while not page.messages:
            try:
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
            except TimeoutError:
                break
            changed.clear()
            me = await system.look(lookup.caller, call.caller)
            if me.terminal and me.phase != "terminal_working":
                break  # Its turn was cancelled, so no model would see what is fetched now.
            page = await system.ask(call)
    return page


# These need the workspace, or time, as well as the supervisor's decision.
_SLOW: dict[object, Callable[[ActorSystem, Any], Any]] = {
    rules.List: _list,
    creation.Create: _create,
    rules.FetchMail: _inbox,
}
