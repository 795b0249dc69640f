"""The real hub under a seeded scheduler, with virtual time."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from random import Random
from typing import Any

from greenlet import getcurrent, greenlet

from threadpost.actors.system import ActorSystem
from threadpost.domain.ids import OPERATOR
from threadpost.domain.phases import IN_TURN
from threadpost.domain.refusals import Refused
from threadpost.domain.text import counted
from threadpost.hub.embedded.hub import check_provider_name
from threadpost.hub.operator import BlockingOperator, Operator
from threadpost.providers.functions.blocking import Waiter
from threadpost.providers.functions.provider import Function
from threadpost.providers.functions.tools import Tools
from threadpost.testkit import scripts
from threadpost.testkit.agents import ScriptProvider
from threadpost.testkit.errors import Misuse, NeverSettles
from threadpost.testkit.faults import written
from threadpost.testkit.greenlets import run_in_greenlet
from threadpost.testkit.loop import VirtualLoop
from threadpost.testkit.machine import Machine
from threadpost.testkit.stage import DEFAULT_PROJECT, RECORDER, Settings, Stage, check_seconds
from threadpost.testkit.thread import Thread
from threadpost.testkit.timing import Timing

MAX_STEPS = 500_000

# The commands and tools that change nothing.
_READS = frozenset(
    {"show", "list", "rows", "titles", "pending", "grants", "purgeable"}
    | {"read", "read_page", "messages", "messages_page", "conversation", "stuck_mail"}
)


class Simulation(Stage[Thread]):
    """Time passes only inside its calls, and the same seed gives the same run.

    `config` takes the keys of `config.toml`. `faults` is True for random ones, or the list that
    a failure printed. One run may take `max_steps` callbacks before it counts as never settling.
    """

    def __init__(
        self,
        seed: int = 0,
        config: Settings = None,
        *,
        faults: bool | str = False,
        max_steps: int = MAX_STEPS,
    ) -> None:
        if not isinstance(seed, int):
            raise Misuse(f"The seed is a whole number, not {seed!r}.")
        self.seed = seed
        explain = partial(self._explain_unsettled, max_steps)
        timing = Timing(seed)
        self._loop = loop = VirtualLoop(max_steps, explain, timing.step)  # type: ignore[abstract]
        super().__init__(config, loop.time)
        self._machine = Machine(
            loop,
            seed,
            timing,
            self._config,
            faults,
            self._trace,
            self._check_holds,
            self._script_raised,
        )
        commands = Operator(self._system, lambda project: f"/{project or DEFAULT_PROJECT}")
        self.operator = BlockingOperator(commands, self._command)
        self._waits: dict[greenlet, Waiter] = {}  # Of the functions that `at_once` runs.
        self._commands = 0  # How many of the operator's are under way.
        self.provider(RECORDER, scripts.record)

    @property
    def now(self) -> float:
        """Virtual seconds since the start."""
        return self._loop.now

    @property
    def random(self) -> Random:
        """Seeded random numbers, which are also those of `turn.random`."""
        return self._machine.services.random

    @property
    def faults(self) -> str:
        """The faults that have struck, as `faults=` and `--sim-faults` take them."""
        return written(self._machine.faults.struck)

    def provider(self, name: str, script: Function, *, steerable: bool = False) -> None:
        self._check_open()
        check_provider_name(name, self._machine.providers)
        self._machine.providers[name] = ScriptProvider(script, self._machine, steerable=steerable)

    def run(self, seconds: float | None = None) -> None:
        """Run until nothing is left to do, or for exactly that much virtual time."""
        __tracebackhide__ = True
        self._wait_until(None, seconds)

    def run_until(self, condition: Callable[[], object], *, within: float | None = None) -> None:
        """Run until `condition()` is true. It may read anything, but change nothing."""
        __tracebackhide__ = True
        if not self._wait_until(condition, within):
            end = "nothing was left to do" if within is None else f"{within:g} s had passed"
            raise AssertionError(f"The condition was still false when {end}.")

    def at_once[T](self, *calls: Callable[[], T]) -> list[T]:
        """Make several of the test's calls side by side. Returns their results, in order."""
        __tracebackhide__ = True

        def make(call: Callable[[], T], wait: Waiter) -> T:
            self._waits[getcurrent()] = wait
            try:
                return call()
            finally:
                del self._waits[getcurrent()]

        async def at_once() -> list[Any]:
            each = (run_in_greenlet(partial(make, call)) for call in calls)
            return await asyncio.gather(*each, return_exceptions=True)

        results = self._call(partial(at_once))
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results

    def crash(self) -> None:
        """The hub and its agents die, and the hub starts again from its journal."""
        __tracebackhide__ = True
        self._check_callable()
        self._loop.call_soon(self._machine.crash, "it crashes")
        self._wait_until(lambda: self._machine.is_up, None)

    def close(self) -> None:
        """What was received, the trace and the diagram can still be read afterwards."""
        if not self._closed:
            self._check_callable()
            self._closed = True
            self._machine.close()

    def report(self) -> str:
        struck = self._machine.faults.struck
        faults = f", with {counted(len(struck), 'fault')}: {self.faults}" if struck else ""
        return f"Seed {self.seed}{faults}\n{super().report()}"

    def _wait_until(self, condition: Callable[[], object] | None, seconds: float | None) -> bool:
        __tracebackhide__ = True
        self._check_callable()
        check_seconds(seconds)
        machine = self._machine
        machine.faults.armed = machine.faults.wanted
        # A test that counts time says how long its agents take, so none is slow meanwhile.
        machine.faults.may_delay = seconds is None
        if seconds is not None:
            machine.end_delays()
        try:
            came_true = self._loop.run(condition, seconds)
        finally:
            machine.faults.armed = False
        if not came_true and self._loop.settled:
            machine.promises.settled(machine.in_slots)
            self._loop.run(seconds=0)  # Raises what that found.
        return came_true

    def _call[T](self, call: partial[Coroutine[Any, Any, T]]) -> T:
        """No fault strikes during the test's own call, since a test cannot be run again."""
        __tracebackhide__ = True
        if wait := self._waits.get(getcurrent()):
            return wait(call)
        if self._loop.is_running() and not self._in_script() and call.func.__name__ in _READS:
            return self._read_for_condition(call)
        self._check_callable()
        result: T = self._run_call(call).result()
        return result

    def _read_for_condition[T](self, call: partial[Coroutine[Any, Any, T]]) -> T:
        """Time passes only if the hub must end a commit first. A fault may strike that commit."""
        __tracebackhide__ = True
        self._machine.disk.reads_at_once = True
        try:
            task = self._run_call(call)
            while task.cancelled() or _is_outage(task.exception()):
                task = self._run_call(call)
        finally:
            self._machine.disk.reads_at_once = False
        return task.result()

    def _run_call[T](self, call: partial[Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        __tracebackhide__ = True
        if not self._machine.is_up:
            self._loop.run(lambda: self._machine.is_up)
        task = self._loop.create_task(call())
        if not self._loop.run(task.done):
            raise NeverSettles(f"The hub never answered `{call.func.__name__}`.")
        return task

    def _command[T](self, call: partial[Coroutine[Any, Any, T]]) -> T:
        __tracebackhide__ = True
        command, promises = call.func.__name__, self._machine.promises
        if command in _READS or command == "wait":
            return self._call(call)
        if getcurrent() not in self._waits:
            self._check_callable()
        if command not in ("send", "new"):  # Those show in the trace by themselves.
            first = call.args[1] if call.args[1:] else ""
            self._trace.add("command", OPERATOR, command, str(getattr(first, "thread_id", first)))
        promises.operator_acts = True
        self._commands += 1
        try:
            return self._call(call)
        finally:
            self._commands -= 1
            promises.operator_acted(command)
            promises.operator_acts = self._commands > 0

    def _system(self) -> ActorSystem:
        assert self._machine.core
        return self._machine.core.system

    def _new_handle(self, thread_id: str) -> Thread:
        return Thread(self, Tools(thread_id, self._machine.call), self._call)

    def _in_script(self) -> bool:
        return self._loop.in_callback

    def _fail(self, error: BaseException) -> None:
        self._loop.fail(error)

    def _script_raised(self, thread: str, error: BaseException) -> None:
        # An agent that a failed commit has refused ends its turn in an error, and is run again.
        if not (self._machine.faults.struck and _is_outage(error)):
            super()._script_raised(thread, error)

    def _check_callable(self) -> None:
        self._check_open()
        if self._loop.is_running():
            raise self._misuse(
                "A script cannot drive the simulation that runs it, and a condition can only read."
                " In a script, use the tools of its turn: `turn.send(...)`, not `thread.send(...)`."
            )

    def _explain_unsettled(self, max_steps: int) -> str:
        busy = [
            thread.name + (f" (blocked: {thread.blocked})" if thread.blocked else "")
            for thread in self._trace.threads.values()
            if thread.phase in IN_TURN or thread.mailbox.waking
        ]
        return (
            f"The run has not settled after {max_steps:,} steps, at {self.now:,.0f} virtual"
            f" seconds. Still at work: {', '.join(busy) or 'a task that a script started'}."
            " End the loop, run for a limited time with `run(seconds=...)`, or raise `max_steps`."
        )


def _is_outage(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_outage, error.exceptions))
    return isinstance(error, Refused) and error.reason == "unavailable"
