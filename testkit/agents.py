"""Scripts as simulated agents: they take varying time, can die, and are watched."""

import asyncio
from dataclasses import replace

from threadpost.actors.provider import Agent, AgentFault, Launch
from threadpost.domain.effects import RunTurn
from threadpost.domain.reports import Fault, Ready, TurnEnded
from threadpost.domain.views import Json
from threadpost.providers.functions.provider import Function, FunctionAgent, FunctionProvider
from threadpost.providers.functions.turn import Message, Turn
from threadpost.testkit import scripts
from threadpost.testkit.faults import AGENT_DIES
from threadpost.testkit.machine import Machine


class ScriptProvider(FunctionProvider):
    def __init__(self, script: Function, machine: Machine, *, steerable: bool) -> None:
        super().__init__(script, machine.services, steerable=steerable)
        # Few tests mean to meet the default of `limits.agents`, but one that sets it does.
        limited = "agents" in machine.config.limits.model_fields_set
        self.runs_process = limited and script is not scripts.record
        self._machine = machine

    def agent(self, launch: Launch) -> Agent:
        return _ScriptAgent(self, launch, self._machine)


class _ScriptAgent(FunctionAgent):
    def __init__(self, provider: ScriptProvider, launch: Launch, machine: Machine) -> None:
        super().__init__(provider, launch, replace(machine.services, call=self._call))
        self._machine = machine
        self._core = machine.core
        self._thread = launch.thread
        # The test itself speaks for a thread that only records, so that one is never slow.
        self._may_be_slow = machine.faults.wanted and provider.function is not scripts.record
        self._number = self._may_be_slow and list(machine.trace.threads).index(launch.thread) + 1
        self._called = False  # The script has been called in the present turn.

    async def start(self) -> Ready:
        if self._provider.runs_process:
            self._machine.in_slots.add(self._thread)
            self._machine.promises.agents_running(len(self._machine.in_slots))
        await self._take_time()
        return await super().start()

    async def run(self, turn: RunTurn) -> TurnEnded:
        machine, thread = self._machine, self._thread
        machine.promises.turn_began(thread)
        self._called, ended = False, None
        try:
            ended = await super().run(turn)
        except AgentFault as error:
            why = error.fault.detail or error.fault.reason
            machine.trace.add("turn", thread, f"ends its turn {error.fault.kind}: {why}")
            raise
        finally:
            if self._core is machine.core:
                machine.promises.turn_ended(thread, confirmed=ended is not None)
        if ended.how == "cancelled":
            machine.trace.add("turn", thread, "has its turn cancelled")
        return ended

    async def call_function(self, turn: Turn) -> None:
        __tracebackhide__ = True
        await self._take_time()
        if self._machine.faults.armed:
            await self._maybe_slow(begins_turn=True)
            await self._maybe_die()
        if self._provider.function is scripts.record:
            # The test speaks for this thread, so what it sends next is no agent's chatter.
            self._launch.listener.worked()
        if not self._called:
            self._called = True
            self._witness(turn.messages + self._steered)
        await super().call_function(turn)
        if self._machine.faults.armed:
            await self._maybe_die()

    async def steer(self, letters: list[Message]) -> bool:
        taken = await super().steer(letters)
        if taken and self._called:
            self._witness(letters)
        return taken

    async def close(self) -> None:
        await super().close()
        if self._core is self._machine.core:
            self._machine.in_slots.discard(self._thread)

    async def _call(self, caller: str, tool: str, arguments: Json) -> Json:
        if self._machine.faults.armed:
            await self._maybe_slow()
        if self._core is not self._machine.core:
            raise asyncio.CancelledError  # The script outlived the crash by catching its cancel.
        seconds = self._machine.timing.step(self._thread)
        result = await self._machine.call(caller, tool, arguments, seconds)
        if self._machine.faults.armed:
            await self._maybe_die()
            await self._maybe_slow()
        return result

    def _witness(self, letters: list[Message]) -> None:
        for letter in letters:
            self._machine.trace.delivered(self._thread, letter)
            self._machine.promises.delivered(self._thread, letter)

    def _take_time(self) -> asyncio.Future[None]:
        return self._machine.loop.pause(self._machine.timing.step(self._thread))

    async def _maybe_slow(self, *, begins_turn: bool = False) -> None:
        faults = self._machine.faults
        if self._may_be_slow and (seconds := faults.delay(self._number, begins_turn=begins_turn)):
            await self._machine.delay(self._thread, seconds)

    async def _maybe_die(self) -> None:
        if self._machine.faults.strikes(AGENT_DIES):
            self._machine.trace.add("fault", self._thread, "its agent dies")
            self._launch.listener.broke(Fault("interrupted", "Its agent died."))
            await asyncio.Future()  # The hub cancels what is left of it.
