"""An asyncio loop with no I/O, whose clock jumps to the next timer.

Callbacks keep asyncio's order, on which correct code may rely. What varies from seed to seed is
how long things take, as in life.
"""

import asyncio
import gc
import math
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, NoReturn

from threadpost.domain.refusals import Refused
from threadpost.testkit.errors import Misuse, NeverSettles
from threadpost.testkit.workers import Callback, Job, make_anyio_repeatable

_ROUNDS_OF_CANCELLING = 5  # A task may wait again while it cleans up.
_BUSY_STEPS, _BUSY_SECONDS = 1000, 0.01  # So many steps without a pause take so long.


class IdleDelay(float):
    """A delay whose timer does not count as something left to do."""

    def __sub__(self, elapsed: float) -> IdleDelay:
        return IdleDelay(float(self) - elapsed)


class _Handle:
    """There are several for each message, so it does without asyncio's and even `__init__`."""

    __slots__ = ("call", "context")

    call: tuple[Any, ...]  # The callback, and then its arguments.
    context: Context

    def cancel(self) -> None:
        self.call = ()

    def cancelled(self) -> bool:
        return not self.call


class _Task(asyncio.Task[Any]):
    """asyncio and anyio keep tasks in sets, whose order would else follow their addresses."""

    def __init__(self, number: int, work: Coroutine[Any, Any, Any], **options: Any) -> None:
        self._number = number
        super().__init__(work, **options)

    def __hash__(self) -> int:
        return self._number


# When it is due, its place among equals, and a callback or else a future to finish.
_Timer = tuple[float, int, _Handle | asyncio.Future[None]]


class VirtualLoop(asyncio.AbstractEventLoop):
    def __init__(
        self, max_steps: int, explain_unsettled: Callable[[], str], job_seconds: Callable[[], float]
    ) -> None:
        make_anyio_repeatable(VirtualLoop)
        self.now = 0.0
        self.steps = 0
        self.in_callback = False
        self._job_seconds = job_seconds
        self._task_numbers = count()
        self._max_steps = max_steps
        self._explain_unsettled = explain_unsettled
        self._ready: deque[_Handle] = deque()
        self._timers: list[_Timer] = []
        self._background: list[_Timer] = []
        self._order = count()
        self._timers_started = 0
        self._failure: BaseException | None = None
        self._thread: int | None = None  # The OS thread that runs it, while one does.
        self._closed = False

    def fail(self, error: BaseException) -> None:
        """Make the present run raise this. What follows from a first failure is not reported."""
        self._failure = self._failure or error

    def misuse(self, text: str) -> Misuse:
        """An error to raise in a script. It fails the run even where a framework catches it."""
        self.fail(error := Misuse(text))
        return error

    def end_all(self) -> None:
        """Cancel every task and drop every timer, as the death of a process does."""
        for task in self._tasks():
            task.cancel()
        self._timers.clear()
        self._background.clear()

    def pause(self, seconds: float) -> asyncio.Future[None]:
        """`asyncio.sleep` at a third of the cost."""
        future: asyncio.Future[None] = asyncio.Future(loop=self)
        heappush(self._timers, (self.now + seconds, next(self._order), future))
        return future

    def run(self, until: Callable[[], object] | None = None, seconds: float | None = None) -> bool:
        """Whether `until` came true before `seconds` had passed, or else nothing was left to do.

        `until` may run the loop itself, to read from the hub.
        """
        __tracebackhide__ = True
        deadline = math.inf if seconds is None else self.now + seconds
        last_step = self.steps + self._max_steps
        with self._in_charge():
            while True:
                self._run_ready(min(last_step, self.steps + _BUSY_STEPS))
                if self._failure:
                    failure, self._failure = self._failure, None
                    raise failure
                before = self._timers_started
                if until and until():
                    return True
                if self.steps >= last_step:
                    raise NeverSettles(self._explain_unsettled())
                if self.now > deadline:
                    return False
                if self._ready:
                    self._pass_busy_time()
                elif self._timers_started == before and not self._start_next_timer(deadline):
                    if seconds is not None:
                        self.now = deadline
                    return False

    @property
    def settled(self) -> bool:
        return not self._ready and _first_due(self._timers) == math.inf

    def close(self) -> None:
        with self._in_charge():
            for _ in range(_ROUNDS_OF_CANCELLING):
                self._run_ready(self.steps + self._max_steps)
                if not (tasks := self._tasks()):
                    break
                for task in tasks:
                    task.cancel()
        self._closed = True
        for queue in (self._ready, self._timers, self._background):
            queue.clear()

    def _run_ready(self, last_step: int) -> None:
        ready, steps = self._ready, self.steps
        self.in_callback = True
        try:
            while ready and steps < last_step:
                handle = ready.popleft()
                steps += 1
                if handle.call:
                    try:
                        handle.context.run(*handle.call)
                    except Exception as error:
                        self.fail(error)
        finally:
            self.steps, self.in_callback = steps, False

    def _start_next_timer(self, deadline: float) -> bool:
        timers = self._timers
        due = _first_due(timers)
        if due == deadline == math.inf:
            return False
        if self._background and self._background[0][0] < due:
            timers = self._background
        if not timers or timers[0][0] > deadline:
            return False
        self._timers_started += 1
        self.now, _, waiter = heappop(timers)
        if isinstance(waiter, _Handle):
            self._ready.append(waiter)
        else:
            waiter.set_result(None)
        return True

    def _pass_busy_time(self) -> None:
        """Code that spins until a timer fires, as anyio does to cancel, would else never end."""
        until = self.now + _BUSY_SECONDS
        if not self._start_next_timer(until):
            self.now = until

    def _tasks(self, first: int = 0) -> list[asyncio.Task[Any]]:
        return sorted((it for it in asyncio.all_tasks(self) if hash(it) >= first), key=hash)

    @contextmanager
    def _in_charge(self) -> Iterator[None]:
        hooks, before = sys.get_asyncgen_hooks(), self._thread
        with collector_paused(), running_loop(self):
            sys.set_asyncgen_hooks(None, self._close_generator)
            self._thread = threading.get_ident()
            try:
                yield
            finally:
                self._thread = before
                sys.set_asyncgen_hooks(*hooks)

    def _close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        if self._thread == threading.get_ident():  # Else the collector chose the moment.
            self.create_task(generator.aclose())

    async def _run_job(self, work: Callback) -> object:
        await self.pause(self._job_seconds())
        return await Job(work).drive(self._finish, self.misuse)

    async def _finish(self, callback: Callback) -> None:
        """A job may go on to block until a task that it began has ended, so that comes first."""
        first = next(self._task_numbers)
        callback()
        if begun := self._tasks(first):
            await asyncio.wait(begun)

    # What asyncio's tasks, futures and timeouts ask of a loop

    def time(self) -> float:
        return self.now

    def call_soon(self, *call: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        handle = _Handle()
        handle.call, handle.context = call, copy_context() if context is None else context
        self._ready.append(handle)
        return handle

    def call_later(self, delay: float, *call: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        handle = _Handle()
        handle.call, handle.context = call, copy_context() if context is None else context
        timers = self._background if type(delay) is IdleDelay else self._timers
        heappush(timers, (self.now + max(delay, 0), next(self._order), handle))
        return handle

    def call_at(self, when: float, *call: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        return self.call_later(when - self.now, *call, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        return _Task(next(self._task_numbers), coro, loop=self, **options)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # A crash refuses calls whose callers it has just cancelled.
        if error and not (isinstance(error, Refused) and error.reason == "unavailable"):
            self.fail(error)

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return self._thread is not None

    def is_closed(self) -> bool:
        return self._closed

    def get_task_factory(self) -> None:
        return None

    def run_in_executor(self, executor: object, function: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        return self.create_task(self._run_job(partial(function, *args)))

    def call_soon_threadsafe(self, *call: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        if self._closed:
            raise RuntimeError("Event loop is closed")
        if self._thread == threading.get_ident():
            return self.call_soon(*call, context=context)
        if not isinstance(job := threading.current_thread(), Job):
            raise self.misuse(
                "An OS thread that a script started called into the simulation, at a moment that"
                " no seed could repeat. Use `asyncio.to_thread`, or the `live_hub` fixture."
            )
        job.call_back(partial((copy_context() if context is None else context).run, *call))
        return _Handle()


def _refuse(name: str, loop: VirtualLoop, *_: Any, **__: Any) -> NoReturn:
    raise loop.misuse(
        f"A script needs the event loop's `{name}`. A simulation has no sockets, processes or"
        " signals, which no seed could repeat. Fake that part, or use the `live_hub` fixture."
    )


for _name in vars(asyncio.AbstractEventLoop).keys() - vars(VirtualLoop).keys():
    if not _name.startswith("_"):
        setattr(VirtualLoop, _name, lambda *it, _name=_name, **named: _refuse(_name, *it, **named))


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would run finalizers at moments that no seed fixes, and walk what is still in use."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def running_loop(loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """The present loop, such as an async test's, stands aside, by asyncio's extension hooks."""
    outer = asyncio._get_running_loop()
    task = outer and asyncio.current_task(outer)
    if outer and task:
        asyncio._leave_task(outer, task)
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(outer)
        if outer and task:
            asyncio._enter_task(outer, task)


def _first_due(timers: list[_Timer]) -> float:
    while timers and timers[0][2].cancelled():
        heappop(timers)
    return timers[0][0] if timers else math.inf
