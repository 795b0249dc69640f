"""The actor of one thread: it runs that thread's agent over its committed mail, a turn at a time.

It lives as long as the agent does. Its last report is always `Stopped`, also when it raises, and
the supervisor starts the next one from the journal when there is mail.
"""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from threadpost.actors.countdown import Countdown
from threadpost.actors.outbox import Outbox
from threadpost.actors.provider import Agent, AgentFault, Launch, Providers, Workspaces
from threadpost.actors.recorder import Recorder
from threadpost.actors.runtime import LoopActor, Runtime
from threadpost.domain.decision import Setting
from threadpost.domain.effects import (
    Answer,
    CancelTurn,
    RunTurn,
    StartAgent,
    Steer,
    StopAgent,
    Verdict,
)
from threadpost.domain.ids import without_tokens
from threadpost.domain.reports import (
    Asked,
    Fault,
    Idled,
    Ready,
    Stalled,
    Steered,
    Stopped,
    TurnEnded,
    Withdrew,
    Worked,
)
from threadpost.domain.text import clipped, storable

CANCEL_SECONDS = 5.0  # An agent that has not ended its turn by then is stopped.
STEER_ANSWER_SECONDS = 5.0  # How long the end of a turn waits for the answer to a steer.
_OPEN_QUESTIONS = 64
_DETAIL_CHARS = 100_000

_ACTOR_FAILED = Fault("interrupted", "The thread's actor failed. The hub's log has the cause.")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Surroundings:
    runtime: Runtime
    setting: Setting
    providers: Providers
    workspaces: Workspaces


class ThreadActor(LoopActor):
    def __init__(
        self,
        around: Surroundings,
        start: StartAgent,
        contacted: asyncio.Event,
        outbox: Outbox,
    ) -> None:
        super().__init__(around.runtime)
        self._around = around
        self._start = start
        self._contacted = contacted
        self._outbox = outbox
        self._recorder = Recorder(around.runtime, around.setting.world, outbox.put)
        self._agent: Agent | None = None
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._in_turn = False
        self._steering: asyncio.Task[Any] | None = None
        idle_seconds = around.setting.config.limits.idle_seconds
        self._idleness = Countdown(around.runtime, idle_seconds, partial(self._tell, Idled()))
        stop = partial(self._tell, StopAgent(start.thread))
        self._cancelling = Countdown(around.runtime, CANCEL_SECONDS, stop)
        self._questions: dict[int, asyncio.Future[Verdict]] = {}
        self._question_numbers = count(1)

    def on_start(self) -> None:
        self._begin(self._start_agent())

    def on_receive(self, message: object) -> None:
        match message:
            case RunTurn():
                assert not self._in_turn
                self._in_turn = True
                self._idleness.suspend()
                self._begin(self._run_turn(message))
            case Ready():
                self._become_idle(message)
            case Steer() if self._in_turn:
                self._steering = self._begin(self._steer(message))
            case CancelTurn() if self._in_turn and self._agent:
                self._agent.cancel()
                self._cancelling.start()
            case Answer():
                question = self._questions.get(message.question)
                if question and not question.done():
                    question.set_result(message.verdict)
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

    # The agent's `Listener`. These only record, so they need not pass through the inbox.

    def say(self, text: str) -> None:
        if self.actor_ref.is_alive():
            self._recorder.say(text)

    def tool(self, call_id: str, text: str) -> None:
        if self.actor_ref.is_alive():
            self._recorder.tool(call_id, text)

    def worked(self) -> None:
        if self.actor_ref.is_alive():
            self._outbox.put(Worked())

    def stalled(self, reason: str) -> None:
        if self.actor_ref.is_alive():
            self._recorder.flush()
            self._outbox.put(Stalled(reason))

    async def ask(self, summary: str, detail: str) -> Verdict:
        if not self.actor_ref.is_alive() or len(self._questions) >= _OPEN_QUESTIONS:
            return "deny"
        number = next(self._question_numbers)
        question: asyncio.Future[Verdict] = self.runtime.loop.create_future()
        self._questions[number] = question
        self._recorder.flush()
        self._outbox.put(Asked(number, _for_the_record(summary), _for_the_record(detail)))
        try:
            return await question
        finally:
            del self._questions[number]
            if question.cancelled() and self.actor_ref.is_alive():
                self._outbox.put(Withdrew(number))

    def broke(self, fault: Fault) -> None:
        self._tell(fault)

    # Slow work

    def _tell(self, message: object) -> None:
        if self.actor_ref.is_alive():
            self.actor_ref.tell(message)

    def _begin(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        task = self.runtime.spawn(work, self._finished)
        self._tasks[task] = None
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if task.cancelled():
            if not task.cancelling():  # It raised that itself, which nobody would ever hear of.
                self._tell(RuntimeError("A provider's task was cancelled from within"))
        elif isinstance(error := task.exception(), AgentFault):
            self._tell(error.fault)
        elif outcome := error or task.result():
            self._tell(outcome)

    async def _start_agent(self) -> Ready:
        start = self._start
        await self._around.workspaces.prepare(start.place)
        launch = Launch(
            start.thread,
            start.place.workspace,
            start.conversation,
            self,
            self._contacted,
            start.permissions,
            start.token,
        )
        self._agent = self._around.providers.agent(start.provider, launch)
        return await self._agent.start()

    async def _run_turn(self, turn: RunTurn) -> None:
        assert self._agent
        ended = await self._agent.run(turn)
        self._in_turn = False  # From here on, a steer is too late and is not passed on.
        if (steering := self._steering) and not steering.done():
            await asyncio.wait([steering], timeout=STEER_ANSWER_SECONDS)
            if steering.cancel():
                await asyncio.wait([steering])
        # A trip through the inbox would miss the commit that the turn's own sends share.
        if self.actor_ref.is_alive():
            self._become_idle(ended)

    def _become_idle(self, report: Ready | TurnEnded) -> None:
        self._recorder.end_turn()
        self._outbox.put(report, at_once=True)
        self._cancelling.cancel()
        self._idleness.start()

    async def _steer(self, steer: Steer) -> None:
        assert self._agent
        outcome = Steered("unknown")
        try:
            outcome = Steered("taken" if await self._agent.steer(steer.letters) else "refused")
        finally:
            if self.actor_ref.is_alive():
                self._outbox.put(outcome)

    def _end(self, fault: Fault | None) -> None:
        self.discard()
        self._idleness.cancel()
        self._cancelling.cancel()
        self._recorder.flush()
        self.runtime.spawn(self._close(fault))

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
            fault = replace(fault, detail=_for_the_record(fault.detail))
        self._outbox.put(Stopped(fault))


def _for_the_record(text: str) -> str:
    return clipped(without_tokens(storable(text)), _DETAIL_CHARS)
