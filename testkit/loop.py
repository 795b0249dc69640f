"""An asyncio loop with no I/O, whose clock jumps to the next timer.

Callbacks keep asyncio's order, on which correct code may rely. What varies from seed to seed is
how long things take, as in life.
"""

import asyncio
import gc
import math
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from heapq import heappop, heappush
from itertools import count
from typing import Any, NoReturn

from threadpost.domain.refusals import Refused
from threadpost.testkit.errors import Misuse, NeverSettles

_ROUNDS_OF_CANCELLING = 5  # A task may wait again while it cleans up.


class Background(float):
    """A delay whose timer does not count as something left to do."""

    def __sub__(self, elapsed: float) -> "Background":
        return Background(float(self) - elapsed)


class _Handle:
    """There are several for each message, so it does without asyncio's and even `__init__`."""

    __slots__ = ("call", "context")

    call: tuple[Any, ...]  # The callback, and then its arguments.
    context: Context

    def cancel(self) -> None:
        self.call = ()

    def cancelled(self) -> bool:
        return not self.call


# When it is due, its place among equals, and a callback or else a future to finish.
_Timer = tuple[float, int, _Handle | asyncio.Future[None]]


class VirtualLoop(asyncio.AbstractEventLoop):
    def __init__(self, max_steps: int, explain_unsettled: Callable[[], str]) -> None:
        self.now = 0.0
        self.steps = 0
        self._max_steps = max_steps
        self._explain_unsettled = explain_unsettled
        self._ready: deque[_Handle] = deque()
        self._timers: list[_Timer] = []
        self._background: list[_Timer] = []
        self._order = count()
        self._failure: BaseException | None = None
        self._running = False
        self._closed = False

    def fail(self, error: BaseException) -> None:
        """Make the present run raise this. What follows from a first failure is not reported."""
        self._failure = self._failure or error

    def pause(self, seconds: float) -> asyncio.Future[None]:
        """`asyncio.sleep` at a third of the cost."""
        future: asyncio.Future[None] = asyncio.Future(loop=self)
        heappush(self._timers, (self.now + seconds, next(self._order), future))
        return future

    def run(self, until: Callable[[], object] | None = None, seconds: float | None = None) -> bool:
        """Whether `until` came true before `seconds` had passed, or else nothing was left to do."""
        __tracebackhide__ = True
        deadline = math.inf if seconds is None else self.now + seconds
        last_step = self.steps + self._max_steps
        with self._in_charge():
            while True:
                self._run_ready(last_step)
                if self._failure:
                    failure, self._failure = self._failure, None
                    raise failure
                if until and until():
                    return True
                if self.steps >= last_step:
                    raise NeverSettles(self._explain_unsettled())
                if not self._start_next_timer(deadline):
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
                if not (tasks := asyncio.all_tasks(self)):
                    break
                for task in tasks:
                    task.cancel()
        self._closed = True
        for queue in (self._ready, self._timers, self._background):
            queue.clear()

    def _run_ready(self, last_step: int) -> None:
        ready, steps = self._ready, self.steps
        while ready and steps < last_step:
            handle = ready.popleft()
            steps += 1
            if handle.call:
                try:
                    handle.context.run(*handle.call)
                except Exception as error:
                    self.fail(error)
        self.steps = steps

    def _start_next_timer(self, deadline: float) -> bool:
        timers = self._timers
        due = _first_due(timers)
        if due == deadline == math.inf:
            return False
        if self._background and self._background[0][0] < due:
            timers = self._background
        if not timers or timers[0][0] > deadline:
            return False
        self.now, _, waiter = heappop(timers)
        if isinstance(waiter, _Handle):
            self._ready.append(waiter)
        else:
            waiter.set_result(None)
        return True

    @contextmanager
    def _in_charge(self) -> Iterator[None]:
        """An async test's own loop stands aside meanwhile, through asyncio's extension hooks."""
        outer = asyncio._get_running_loop()
        task = outer and asyncio.current_task(outer)
        if outer and task:
            asyncio._leave_task(outer, task)
        asyncio._set_running_loop(self)
        # The collector would run finalizers at moments that no seed fixes. It is slow here, too.
        was_collecting = gc.isenabled()
        gc.disable()
        self._running = True
        try:
            yield
        finally:
            self._running = False
            if was_collecting:
                gc.enable()
            asyncio._set_running_loop(outer)
            if outer and task:
                asyncio._enter_task(outer, task)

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
        timers = self._background if type(delay) is Background else self._timers
        heappush(timers, (self.now + max(delay, 0), next(self._order), handle))
        return handle

    def call_at(self, when: float, *call: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        return self.call_later(when - self.now, *call, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:  # type: ignore[override]
        return asyncio.Task(coro, loop=self, **options)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # A crash refuses calls whose callers it has just cancelled.
        if error and not (isinstance(error, Refused) and error.reason == "unavailable"):
            self.fail(error)

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return self._running

    def is_closed(self) -> bool:
        return self._closed

    def _no_outside(self, *_: Any, **__: Any) -> NoReturn:
        raise Misuse(
            "A simulation has no sockets, processes or OS threads, which no seed could repeat."
            " Fake that part of the script, or use the `live_hub` fixture."
        )

    run_in_executor = call_soon_threadsafe = getaddrinfo = add_reader = add_writer = _no_outside  # type: ignore[assignment]
    create_connection = create_server = create_unix_connection = sock_connect = _no_outside
    subprocess_exec = subprocess_shell = _no_outside


def _first_due(timers: list[_Timer]) -> float:
    while timers and timers[0][2].cancelled():
        heappop(timers)
    return timers[0][0] if timers else math.inf
