"""Carries out the effects of a committed decision: agents' runs, timers and tokens."""

import asyncio
from collections.abc import Callable

from threadpost.actors.agent_run import AgentRun, Surroundings
from threadpost.actors.credentials import Credentials
from threadpost.actors.deciding import Directory
from threadpost.actors.outbox import Outbox
from threadpost.actors.runtime import Ref
from threadpost.domain.effects import AbandonAgent, Effect, Rest, SetToken, StartAgent, StopAgent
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
        self._rests: dict[str, asyncio.TimerHandle] = {}

    def carry_out(self, effect: Effect) -> None:
        thread = effect.thread
        match effect:
            case SetToken():
                self._credentials.set(effect)
            case StartAgent():
                self._start(effect)
            case Rest():
                if earlier := self._rests.get(thread):
                    earlier.cancel()
                later = self._around.runtime.later
                self._rests[thread] = later(effect.seconds, lambda: self._end_rest(thread))
            case AbandonAgent() if thread in self._runs:
                self._runs[thread][1].abandon()
                self.carry_out(StopAgent(thread))
            # A run that has just ended still reports so, and the rules take it from there.
            case _ if (run := self._runs.get(thread)) and run[0].is_alive():
                run[0].tell(effect)

    def _end_rest(self, thread: str) -> None:
        del self._rests[thread]
        self._directory.insist(thread, progress.Rested())

    def _start(self, start: StartAgent) -> None:
        def report(reports: list[Report], then: Callable[[], None]) -> None:
            self._directory.insist(start.thread, progress.Reports(reports), then)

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
