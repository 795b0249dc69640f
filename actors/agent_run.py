"""The actor of one agent's run: it starts the agent, and gives it one turn at a time.

It lives as long as the agent does. Its last report is always `Stopped`, also when it raises.
"""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from threadpost.actors.countdown import Countdown
from threadpost.actors.listener import RunListener, storable_fault
from threadpost.actors.outbox import Outbox
from threadpost.actors.provider import Agent, AgentFault, Launch, Providers, Workspaces
from threadpost.actors.runtime import LoopActor, Runtime
from threadpost.domain.decision import Setting
from threadpost.domain.effects import (
    Answer,
    CancelTurn,
    LetGoOn,
    RunTurn,
    StartAgent,
    Steer,
    StopAgent,
)
from threadpost.domain.reports import (
    Background,
    Fault,
    Idled,
    Ready,
    Remark,
    Steered,
    Stopped,
    TurnEnded,
)

CANCEL_SECONDS = 5.0  # An agent that has not ended its turn by then is stopped.
STEER_ANSWER_SECONDS = 5.0  # How long the end of a turn waits for the answer to a steer.

_ACTOR_FAILED = Fault("interrupted", "The agent's actor failed. The hub's log has the cause.")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Surroundings:
    runtime: Runtime
    setting: Setting
    providers: Providers
    workspaces: Workspaces


class AgentRun(LoopActor):
    def __init__(
        self, around: Surroundings, start: StartAgent, contacted: asyncio.Event, outbox: Outbox
    ) -> None:
        runtime, limits = around.runtime, around.setting.config.limits
        super().__init__(runtime)
        self._around = around
        self._start = start
        self._contacted = contacted
        self._outbox = outbox
        self._listener = RunListener(runtime, around.setting, outbox, self._tell)
        self._agent: Agent | None = None
        self._tasks: list[asyncio.Task[Any]] = []
        self._steering: asyncio.Task[Any] | None = None
        # A function has no current folder to lose, so only a worktree can go stale under it.
        self._holds_folder = start.place.base_commit or around.providers.runs_process(
            start.provider
        )
        self._has_run = self._in_turn = self._idle = self._shows_progress = False
        idled, stop = partial(self._tell, Idled()), partial(self._tell, StopAgent(start.thread))
        self._idleness = Countdown(runtime, limits.idle_seconds, idled)
        self._background = Countdown(runtime, limits.background_seconds, idled)
        self._cancelling = Countdown(runtime, CANCEL_SECONDS, stop)

    def on_start(self) -> None:
        self._listener.begin_work()
        self._begin(self._start_agent())

    def on_receive(self, message: object) -> None:
        match message:
            case RunTurn():
                assert not self._in_turn
                self._in_turn, self._idle = True, False
                self._idleness.suspend()
                self._background.suspend()
                self._listener.begin_work()
                self._begin(self._run_turn(message))
            case Ready():
                self._become_idle(message)
            case Steer() if self._in_turn:
                self._steering = self._begin(self._steer(message))
            case CancelTurn() if self._in_turn and self._agent:
                self._agent.cancel()
                self._cancelling.start()
            case Answer():
                self._listener.answer(message)
            case LetGoOn():
                self._listener.alive()
            case Background() if self._idle:
                self._become_idle(message)
            case Idled():
                self._outbox.put(message)
            case StopAgent():
                self._end(None)
            case Fault():
                self._end(message)
            case Exception():
                raise message

    def on_failure(self, *_: object) -> None:
        self._end(_ACTOR_FAILED)

    def _tell(self, message: object) -> None:
        if self.alive:
            self.runtime.send(self.actor_ref, message)

    def _begin(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        task = self.runtime.spawn(work, self._finished)
        self._tasks.append(task)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if task.cancelled():
            if not task.cancelling():  # It raised that itself, which nobody would ever hear of.
                self._tell(RuntimeError("A provider's task was cancelled from within"))
        elif isinstance(error := task.exception(), AgentFault):
            self._tell(error.fault)
        elif outcome := error or task.result():
            self._tell(outcome)

    async def _start_agent(self) -> Ready:
        start, workspaces = self._start, self._around.workspaces
        who = start.thread, start.conversation is not None
        if prepared := await workspaces.prepare(
            start.place, start.provider, self._show_progress, *who
        ):
            self._outbox.put(prepared)
        self._hide_progress()
        launch = Launch(
            start.thread,
            start.place,
            start.conversation,
            self._listener,
            self._contacted,
            start.permissions,
            start.state,
            start.token,
        )
        self._agent = self._around.providers.agent(start.provider, launch)
        return await self._agent.start()

    def _show_progress(self, text: str) -> None:
        self._shows_progress = True
        self._listener.remark(text)

    def _hide_progress(self) -> None:
        if self._shows_progress:
            self._shows_progress = False
            self._outbox.put(Remark(None))

    async def _run_turn(self, turn: RunTurn) -> StopAgent | None:
        assert self._agent
        if self._holds_folder and not self._around.workspaces.is_intact(
            self._start.place, turn.thread
        ):
            if not self._has_run:  # Starting again at once might go on for ever.
                raise AgentFault(Fault("blocked", "Its workspace changed while its agent started."))
            return StopAgent(turn.thread)  # The next run prepares the workspace again.
        self._has_run = True
        ended = await self._agent.run(turn)
        self._in_turn = False  # From here on, a steer is too late and is not passed on.
        if (steering := self._steering) and not steering.done():
            await asyncio.wait([steering], timeout=STEER_ANSWER_SECONDS)
            if steering.cancel():
                await asyncio.wait([steering])
        listener = self._listener
        if listener.in_background or not listener.was_prompted:
            ended = replace(ended, background=listener.in_background, seen=listener.was_prompted)
        # A trip through the inbox would miss the commit that the turn's own sends share, and
        # take a quarter from an embedded hub's rate.
        if self.alive:
            self._become_idle(ended)
        return None

    def _become_idle(self, report: Ready | TurnEnded | Background) -> None:
        self._idle = True
        self._listener.end_work()
        self._listener.was_prompted = False
        self._outbox.put(report, at_once=True)
        self._cancelling.cancel()
        limits = self._idleness, self._background
        limits[self._listener.in_background].start()
        limits[not self._listener.in_background].suspend()

    async def _steer(self, steer: Steer) -> None:
        assert self._agent
        outcome = Steered("unknown")
        try:
            outcome = Steered("taken" if await self._agent.steer(steer.letters) else "refused")
        finally:
            if self.alive:
                self._outbox.put(outcome)

    def _end(self, fault: Fault | None) -> None:
        self.discard()
        for countdown in (self._idleness, self._background, self._cancelling):
            countdown.cancel()
        self._listener.close()
        self._hide_progress()
        self.runtime.spawn(self._close(fault and storable_fault(fault)))

    async def _close(self, fault: Fault | None) -> None:
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        try:
            if tasks:
                await asyncio.wait(tasks, timeout=CANCEL_SECONDS)
            if self._agent:
                await self._agent.close()
        except Exception:
            log.exception("Closing the agent of %s failed", self._start.thread)
        if fault:
            log.info("%s: %s", self._start.thread, fault.reason)
        self._outbox.put(Stopped(fault, seen=self._listener.was_prompted))
