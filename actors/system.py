"""The actors of one hub, joined to their journal. Everything else talks to them through this."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import pykka

from threadpost.actors.agent_run import AgentRun, Surroundings
from threadpost.actors.credentials import Credentials
from threadpost.actors.history import History
from threadpost.actors.keeper import Keeper
from threadpost.actors.outbox import Outbox
from threadpost.actors.provider import Providers, Workspaces
from threadpost.actors.runtime import Runtime
from threadpost.actors.supervisor import Command, Supervisor
from threadpost.domain.config import Config
from threadpost.domain.decision import Change, Decision, Setting
from threadpost.domain.effects import Effect, Rest, SetToken, StartAgent
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Report
from threadpost.domain.rules import progress, winding_down
from threadpost.domain.views import Json
from threadpost.domain.world import World
from threadpost.persistence import queries
from threadpost.persistence.executor import Executor
from threadpost.persistence.journal import Journal

P = ParamSpec("P")
T = TypeVar("T")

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
        self.supervisor = Keeper(self.runtime, self._start_supervisor)
        self._journal = Journal(executor, on_failure=self.supervisor.restart)
        self.history = History(self._journal)
        self.watchers: list[Watcher] = []  # Each gets every change, once it is on disk.
        self._setting = Setting(config, world, providers)
        self._around = Surroundings(self.runtime, self._setting, providers, workspaces)
        self._threads: dict[str, pykka.ActorRef[AgentRun]] = {}
        self._rests: dict[str, asyncio.TimerHandle] = {}
        self._no_runs = asyncio.Event()

    async def start(self) -> None:
        """Take up the work that the journal shows."""
        self._no_runs.set()
        await self.supervisor.start()
        await self.decide(progress.recover)

    def decide(
        self, rule: Callable[Concatenate[Decision, P], T], *args: P.args, **_: P.kwargs
    ) -> asyncio.Future[T]:
        """Have the supervisor run a rule. The answer comes once its changes are on disk."""
        return self.supervisor.ask(Command(rule, args))

    async def with_branches(self, rows: list[Json]) -> list[Json]:
        workspaces = dict.fromkeys(r["workspace"] for r in rows if r["workspaceKind"] != "folder")
        branches = {path: await self.workspaces.branch(path) for path in workspaces}
        for row in rows:
            row["branch"] = branches.get(row["workspace"])
        return rows

    async def let_turns_end(self) -> None:
        """Start no more turns, and wait for those that will end by themselves."""
        log.info("Winding down")
        self._setting.paused = True
        with self.watching() as changed:
            while await self.decide(winding_down.turns_at_work):
                await changed.wait()
                changed.clear()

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

    async def stop_agents(self) -> None:
        """Stop every agent, and start no more. Turns that this cuts short lose no try."""
        self._setting.paused = True
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await self.decide(winding_down.stop_agents)
                await self._no_runs.wait()
        except (TimeoutError, Refused) as error:
            log.error("The agents' stop could not be recorded: %r", error)

    async def close(self) -> None:
        await asyncio.gather(*self.runtime.halt(), return_exceptions=True)
        await self._journal.close()

    def crash(self) -> None:
        """Drop everything that is not committed, as the death of the process would."""
        self.runtime.halt()
        self._journal.abandon()

    async def _start_supervisor(self) -> pykka.ActorRef[Supervisor]:
        state = await self._journal.read(queries.load_state)
        for thread in state.threads.values():
            if thread.pulls:
                self.credentials.set(SetToken(thread.id, thread.token_hash, thread.pulls))
        return Supervisor.start(
            self.runtime, state, self._setting, self._journal, self._act, self.supervisor.restart
        )

    def _act(self, change: Change) -> None:
        if self.runtime.halted:
            return
        for effect in change.effects:
            self._carry_out(effect)
        for watcher in tuple(self.watchers):
            watcher(change)

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case SetToken():
                self.credentials.set(effect)
            case StartAgent():
                self._start_thread_actor(effect)
            case Rest():
                if earlier := self._rests.get(effect.thread):
                    earlier.cancel()
                wake = partial(self._end_rest, effect.thread)
                self._rests[effect.thread] = self.runtime.later(effect.seconds, wake)
            case _:
                # An actor that has just ended still reports so, and the rules take it from there.
                actor = self._threads.get(effect.thread)
                if actor and actor.is_alive():
                    actor.tell(effect)

    def _end_rest(self, thread: str) -> None:
        del self._rests[thread]
        self.supervisor.insist(Command(progress.rested, (thread,)))

    def _start_thread_actor(self, start: StartAgent) -> None:
        def report(reports: list[Report], then: Callable[[], None]) -> None:
            self.supervisor.insist(Command(progress.take_reports, (start.thread, reports)), then)

        def on_stopped() -> None:
            if self._threads.get(start.thread) is actor:
                del self._threads[start.thread]
            if not self._threads:
                self._no_runs.set()

        credential = self.credentials.find(start.token)
        assert credential
        outbox = Outbox(self.runtime, report, on_stopped)
        actor = AgentRun.start(self._around, start, credential.contacted, outbox)
        self._threads[start.thread] = actor
        self._no_runs.clear()
