"""The hub's side of `threadpost run`: the commands that a terminal and its companion call."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, get_args

from pydantic import PositiveInt, TypeAdapter

from threadpost.actors.provider import AgentFault
from threadpost.actors.system import ActorSystem
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Closed, TerminalReport, Unwakeable
from threadpost.domain.supervisor import creation, lookup
from threadpost.domain.thread import terminals as rules
from threadpost.domain.validation import Name, Text
from threadpost.domain.views import Json
from threadpost.terminals.exits import close_if_exited, tell
from threadpost.terminals.process import identity, is_alive

_LOOK_SECONDS = 1.0
_LOOKS_BEFORE_LOST = 5  # A companion needs a moment to find a hub that has just started.
_PAUSE_SECONDS = 0.02  # However much mail comes, a companion costs 50 decisions a second at most.

_NO_COMPANION = Unwakeable(
    "Its terminal has lost touch with the hub, so it cannot be woken and its status may be old."
    " Quit it, and open it again with `threadpost run --thread`."
)


_REPORTS = {kind.__name__: TypeAdapter(kind) for kind in get_args(TerminalReport)}


class Terminals:
    def __init__(self, system: ActorSystem, url: str, closing: asyncio.Event):
        self._system = system
        self._url = url
        self._closing = closing
        self._companions: Counter[str] = Counter()
        self._look_again = asyncio.Event()
        self.commands: dict[str, Any] = {
            "terminal_open": self._open,
            "terminal_watch": self._watch,
            "terminal_report": self._report,
        }
        system.runtime.spawn(self._mind_the_silent())

    async def _open(
        self,
        agent: Name,
        pid: PositiveInt,
        folder: str,
        thread: str | None = None,
        title: Text | None = None,
    ) -> Json:
        system = self._system
        if (process := identity(pid)) is None:
            raise Refused("invalid", "The hub cannot see that process. Run both on one machine.")
        opening = rules.Open(agent, title, process)
        if thread is None:
            place, folder = await system.locate(folder), os.path.realpath(folder)
            thread = await system.ask(creation.NewTerminal(lambda _: place, folder, opening))
        else:
            project = (await system.locate(folder)).project
            found = await system.look(lookup.named, lookup.Name(thread, project, "active"))
            thread = found.id
            await close_if_exited(system, thread)
            try:
                await system.workspaces.make(found.place)
            except AgentFault as error:
                raise Refused("unavailable", f"{error} {error.fault.detail}".strip()) from None
            await system.ask_thread(thread, opening)
        self._look_again.set()
        with system.watching(thread) as changed:
            while (start := await system.ask_thread(thread, rules.HandOut())) is None:
                await changed.wait()
                changed.clear()
        return start | {"process": process, "url": self._url}

    async def _watch(self, thread: str, process: str) -> AsyncGenerator[Json]:
        await self._system.look(rules.waiting_mail, thread, process)  # A stream cannot refuse.
        return self._waiting_mail(thread, process)

    async def _waiting_mail(self, thread: str, process: str) -> AsyncGenerator[Json]:
        system, told = self._system, None
        closed = system.runtime.spawn(self._closing.wait())
        self._companions[thread] += 1
        try:
            with system.watching(thread) as changed:
                closed.add_done_callback(lambda _: changed.set())
                while not closed.done():
                    changed.clear()
                    if (waiting := await system.look(rules.waiting_mail, thread, process)) != told:
                        yield (told := waiting)
                    await asyncio.sleep(_PAUSE_SECONDS)
                    await changed.wait()
        finally:
            closed.cancel()
            self._companions -= Counter([thread])
            self._look_again.set()

    async def _report(
        self, thread: str, process: str, number: PositiveInt, reports: list[dict[str, Json]]
    ) -> None:
        """Each report comes as its fields, under the name of its class."""
        try:
            parsed = [_REPORTS[kind].validate_python(it[kind]) for it in reports for kind in it]
        except (KeyError, ValueError):
            raise Refused("invalid", "That is not a report of a terminal.") from None
        await self._system.ask_thread(thread, rules.TerminalReports(process, number, parsed))

    async def _mind_the_silent(self) -> None:
        """A companion tells when its agent has exited. This is for terminals that have none."""
        looks: dict[str, int] = {}
        while True:
            self._look_again.clear()
            with suppress(Refused):
                terminals = await self._system.look(rules.processes)
                looks = {t: looks.get(t, 0) + 1 for t in terminals if not self._companions[t]}
                for thread, count in looks.items():
                    process = terminals[thread]
                    if count > 1 and not is_alive(process):
                        await tell(self._system, thread, process, Closed())
                    elif count == _LOOKS_BEFORE_LOST:
                        await tell(self._system, thread, process, _NO_COMPANION)
                if not looks:
                    await self._look_again.wait()
                    continue
            await asyncio.sleep(_LOOK_SECONDS)
