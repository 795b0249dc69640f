"""Carries out the effects of a committed decision: agents' runs, timers and tokens."""

import asyncio
from collections.abc import Callable

from threadpost.actors.agent_run import AgentRun, Surroundings
from threadpost.actors.credentials import Credentials
from threadpost.actors.deciding import Directory
from threadpost.actors.outbox import Outbox
from threadpost.actors.runtime import Ref
from threadpost.domain.effects import (
    AbandonAgent,
    Effect,
    SetTimer,
    SetToken,
    StartAgent,
    StopAgent,
)
from threadpost.domain.reports import Report
from threadpost.domain.thread import progress


class Runs:
    def __init__(self, around: Surroundings, directory: Directory, credentials: Credentials):
        self.none_left = asyncio.Event()
        self.none_left.set()
        self._around = around
        self._directory = directory
        self._credentials = credentials
        self._runs: dict[str, tuple[Ref, Outbox]] = {}
        self._timers: dict[tuple[str, str], asyncio.TimerHandle] = {}

    def carry_out(self, effect: Effect) -> None:
        if type(effect) is SetToken:
            self._credentials.set(effect)
        elif type(effect) is StartAgent:
            self._start(effect)
        elif type(effect) is SetTimer:
            self._set_timer(effect)
        elif run := self._runs.get(effect.thread):
            if type(effect) is AbandonAgent:
                run[1].wanted = False
                effect = StopAgent(effect.thread)
            # A run that has just ended still reports so, and the rules take it from there.
            self._around.runtime.send(run[0], effect)

    def _set_timer(self, timer: SetTimer) -> None:
        def fire() -> None:
            del self._timers[key]
            self._directory.insist(None if timer.for_supervisor else timer.thread, timer.message)

        key = timer.thread, timer.name
        if earlier := self._timers.pop(key, None):
            earlier.cancel()
        if timer.seconds is not None:
            self._timers[key] = self._around.runtime.later(timer.seconds, fire)

    def _start(self, start: StartAgent) -> None:
        def is_wanted() -> bool:
            return outbox.wanted

        def report(reports: list[Report], then: Callable[[], None]) -> None:
            self._directory.insist(start.thread, progress.Reports(reports), then, is_wanted)

        def on_stopped() -> None:
            if self._runs.get(start.thread) is run:
                del self._runs[start.thread]
            if not self._runs:
                self.none_left.set()

        credential = self._credentials.find(start.token)
        assert credential
        outbox = Outbox(self._around.runtime, report, on_stopped)
        run = AgentRun.start(self._around, start, credential.contacted, outbox), outbox
        self._runs[start.thread] = run
        self.none_left.clear()
