"""The actors of one hub, joined to their journal. Everything else talks to them through this."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Concatenate

from threadpost.actors.agent_run import Surroundings
from threadpost.actors.credentials import Credentials
from threadpost.actors.deciding import Directory, Look
from threadpost.actors.ledger import Ledger
from threadpost.actors.provider import Providers, Workspaces
from threadpost.actors.runs import Runs
from threadpost.actors.runtime import HubFailure, Ref, Runtime
from threadpost.domain import views
from threadpost.domain.config import Config
from threadpost.domain.decision import Change, Setting
from threadpost.domain.effects import SetToken
from threadpost.domain.history import Query
from threadpost.domain.messages import Call
from threadpost.domain.records import EXTERNAL, Place
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Row
from threadpost.domain.state import State
from threadpost.domain.supervisor import lookup, operator, projects, supervision
from threadpost.domain.thread import progress
from threadpost.domain.world import World
from threadpost.persistence import queries
from threadpost.persistence.executor import Executor

Watcher = Callable[[Change], None]

_STOP_SECONDS = 15.0

log = logging.getLogger(__name__)


class ActorSystem:
    def __init__(
        self,
        config: Config,
        providers: Providers,
        workspaces: Workspaces,
        executor: Executor,
        world: World,
    ) -> None:
        self.config = config
        self.workspaces = workspaces
        self.world = world
        self.runtime = Runtime()
        self.credentials = Credentials()
        self.providers = providers
        self.watchers: list[Watcher] = []  # Each gets every change, once it is on disk.
        self._setting = Setting(config, world, providers)
        self._ledger = Ledger(self.runtime, self._setting, executor, self._act, self._take_up)
        self._directory = Directory(self.runtime, self._ledger)
        around = Surroundings(self.runtime, self._setting, providers, workspaces)
        self._runs = Runs(around, self._directory, self.credentials)
        self.read = self._ledger.journal.read

    @property
    def supervisor(self) -> Ref:
        return self._directory.find(None)

    async def start(self) -> None:
        """Take up the work that the journal shows."""
        state = await self._ledger.load()
        for thread in state.threads.values():
            if thread.pulls:
                external = thread.provider == EXTERNAL
                self.credentials.set(SetToken(thread.id, thread.token_hash, True, external))
        # A step for each thread, so that one whose actor fails cannot keep the hub down.
        threads, ask, find = supervision.with_work(state), self.runtime.ask, self._directory.find
        steps = [ask(self.supervisor, supervision.TakeUp(hub_started=True))]
        steps += (ask(find(thread), progress.Recover()) for thread in threads)
        outcomes = await asyncio.gather(*steps, return_exceptions=True)
        for address, outcome in zip([None, *threads], outcomes, strict=True):
            if address and isinstance(outcome, HubFailure):
                self._directory.insist(address, progress.Recover())
            elif isinstance(outcome, BaseException):
                raise outcome

    def ask[T](self, message: Call[T]) -> asyncio.Future[T]:
        """The answer comes once all that the message has caused is on disk."""
        return self.runtime.ask(self.supervisor, message)

    def ask_thread[T](self, thread: str, message: Call[T]) -> asyncio.Future[T]:
        return self.ask(operator.ToThread(lookup.ThreadName(thread), message))

    def look[**P, T](
        self, view: Callable[Concatenate[State, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return self.runtime.ask(self.supervisor, Look(lambda state: view(state, *args, **kwargs)))

    def recall[T](self, query: Query[T]) -> asyncio.Future[T]:
        """This checks no one's right to anything: ask the supervisor first."""
        return self.read(queries.run, query)

    async def rows(self, threads: list[str]) -> list[Row]:
        return await self.with_branches(await self.look(views.rows, threads))

    async def with_branches(self, rows: list[Row]) -> list[Row]:
        workspaces = dict.fromkeys(row.workspace for row in rows if row.workspace_kind != "folder")
        branches = {path: await self.workspaces.branch(path) for path in workspaces}
        for row in rows:
            row.branch = branches.get(row.workspace)
        return rows

    async def locate(self, folder: str) -> Place:
        """Where a folder belongs. Threads from before a `git init` there join that project."""
        place = await self.workspaces.locate(folder)
        strays, found = await self.look(projects.strays, place), {}
        for theirs in dict.fromkeys(strays.values()):
            with suppress(Refused):
                if (now := await self.workspaces.locate(theirs)).project == place.project:
                    found[theirs] = now
        if found:
            await self.ask(
                projects.Adopt({t: found[it] for t, it in strays.items() if it in found})
            )
        return place

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No turn starts inside this block."""
        self._setting.paused += 1
        try:
            yield
        finally:
            self._setting.paused -= 1
            self._directory.insist(None, supervision.Resume())

    @contextmanager
    def watching(self, thread: str | None = None) -> Iterator[asyncio.Event]:
        """An event that is set whenever a change to this thread, or with None any, is on disk."""
        changed = asyncio.Event()

        def watch(change: Change) -> None:
            if thread in change.threads if thread else change.threads:
                changed.set()

        self.watchers.append(watch)
        try:
            yield changed
        finally:
            self.watchers.remove(watch)

    async def until(self, holds: Callable[[State], object], seconds: float | None = None) -> None:
        """Wait until that is true of the state, or the time is up."""
        with suppress(TimeoutError), self.watching() as changed:
            async with asyncio.timeout(seconds):
                while not await self.look(holds):
                    await changed.wait()
                    changed.clear()

    async def stop_agents(self) -> None:
        """Stop every agent, and start no more. Turns that this cuts short lose no try."""
        self._setting.paused += 1
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self.ask(supervision.StopAgents())
                await self._runs.none_left.wait()
        except (TimeoutError, Refused) as error:
            log.error("The agents' stop could not be recorded: %r", error)

    async def close(self) -> None:
        await asyncio.gather(*self.runtime.halt(), return_exceptions=True)
        await self._ledger.journal.close()

    def crash(self) -> None:
        """Drop everything that is not committed, as the death of the process would."""
        self.runtime.halt()
        self._ledger.journal.abandon()

    def _take_up(self) -> None:
        self.runtime.send_first(self.supervisor, supervision.TakeUp(hub_started=False), None)

    def _act(self, change: Change) -> None:
        for effect in change.effects:
            self._runs.carry_out(effect)
        for watcher in tuple(self.watchers):
            watcher(change)
