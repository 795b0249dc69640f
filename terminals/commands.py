"""The hub's side of `threadpost run`: the commands that a terminal and its companion call."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_args

from pydantic import PositiveInt, TypeAdapter

from threadpost.actors.provider import AgentFault
from threadpost.actors.system import ActorSystem
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Closed, TerminalReport, Unwakeable
from threadpost.domain.results import Result
from threadpost.domain.supervisor import creation, lookup
from threadpost.domain.thread import terminals as rules
from threadpost.domain.validation import Name, Text
from threadpost.domain.views import Json
from threadpost.providers.environments import Environments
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


class Opened(Result):
    """What names a terminal in each later call."""

    thread: str
    process: str


class OpeningStep(Result):
    """`terminal_start` gives any number with `progress`, and then `failure` or all the rest."""

    progress: str | None = None
    failure: str | None = None
    start: rules.Start | None = None
    url: str | None = None
    variables: dict[str, str] | None = None
    background_seconds: float | None = None


class Terminals:
    def __init__(
        self, system: ActorSystem, environments: Environments, url: str, closing: asyncio.Event
    ):
        self._system = system
        self._environments = environments
        self._url = url
        self._closing = closing
        self._companions: Counter[str] = Counter()
        self._look_again = asyncio.Event()
        self.commands: dict[str, Any] = {
            "terminal_open": self._open,
            "terminal_start": self._start,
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
        worktree: bool = False,
    ) -> Opened:
        system = self._system
        if (process := identity(pid)) is None:
            raise Refused("invalid", "The hub cannot see that process. Run both on one machine.")
        opening = rules.Open(agent, title, process)
        origin = await system.locate(folder)
        if thread is not None:
            name = lookup.ThreadName(thread, origin.project, "active")
            thread = (await system.look(lookup.named, name)).id
            await close_if_exited(system, thread)
            await system.ask_thread(thread, opening)
        elif worktree:
            place_for = await system.workspaces.plan_worktree(origin)
            thread = await system.ask(creation.NewTerminal(place_for, None, opening))
        else:
            folder = os.path.realpath(folder)
            thread = await system.ask(creation.NewTerminal(lambda _: origin, folder, opening))
        self._look_again.set()
        return Opened(thread=thread, process=process)

    async def _start(self, thread: str, process: str) -> AsyncGenerator[OpeningStep]:
        await self._system.look(rules.waiting_mail, thread, process)  # A stream cannot refuse.
        return self._steps(thread, process)

    async def _steps(self, thread: str, process: str) -> AsyncGenerator[OpeningStep]:
        """A reader that goes away, as on Ctrl-C, ends the set-up."""
        steps: asyncio.Queue[OpeningStep] = asyncio.Queue()
        work = asyncio.create_task(self._get_ready(thread, process, steps.put_nowait))
        try:
            with self._in_touch(thread):
                while "progress" in (step := await steps.get()):
                    yield step
                yield step
        finally:
            work.cancel()

    async def _get_ready(
        self, thread: str, process: str, say: Callable[[OpeningStep], None]
    ) -> None:
        system = self._system
        try:
            me = await system.look(lookup.named, lookup.ThreadName(thread, None, "active"))
            prepared = await system.workspaces.prepare(
                me.place,
                me.provider,
                lambda text: say(OpeningStep(progress=text)),
                thread=thread,
                resumes=me.conversation is not None,
            )
            if prepared:
                await tell(system, thread, process, prepared)
            with system.watching(thread) as changed:
                while (start := await system.ask_thread(thread, rules.HandOut())) is None:
                    await changed.wait()
                    changed.clear()
            say(
                OpeningStep(
                    start=start,
                    url=self._url,
                    variables=self._environments.overrides(me.place),
                    background_seconds=system.config.limits.background_seconds,
                )
            )
        except AgentFault as error:
            again = f"To try again: `threadpost run {me.provider} --thread {thread}`."
            say(
                OpeningStep(
                    failure="\n".join(filter(None, [str(error), error.fault.detail, again]))
                )
            )
        except Exception as error:
            say(OpeningStep(failure=f"The hub could not start the terminal: {error}"))

    @contextmanager
    def _in_touch(self, thread: str) -> Iterator[None]:
        self._companions[thread] += 1
        try:
            yield
        finally:
            self._companions -= Counter([thread])
            self._look_again.set()

    async def _watch(self, thread: str, process: str) -> AsyncGenerator[Json]:
        await self._system.look(rules.waiting_mail, thread, process)  # A stream cannot refuse.
        return self._waiting_mail(thread, process)

    async def _waiting_mail(self, thread: str, process: str) -> AsyncGenerator[Json]:
        system, told = self._system, None
        closed = system.runtime.spawn(self._closing.wait())
        try:
            with self._in_touch(thread), system.watching(thread) as changed:
                closed.add_done_callback(lambda _: changed.set())
                while not closed.done():
                    changed.clear()
                    if (waiting := await system.look(rules.waiting_mail, thread, process)) != told:
                        yield (told := waiting)
                    await asyncio.sleep(_PAUSE_SECONDS)
                    await changed.wait()
        finally:
            closed.cancel()

    async def _report(
        self, thread: str, process: str, number: PositiveInt, reports: list[dict[str, Json]]
    ) -> None:
        """Each report comes as its fields, under the name of its class."""
        try:
            parsed = [_REPORTS[kind].validate_python(it[kind]) for it in reports for kind in it]
        except KeyError, ValueError:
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
