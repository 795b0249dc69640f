"""Work that a script hands to an OS thread, run so that the seed still fixes the result.

Each job has a real thread, so that thread-local state behaves as in production. But the job and
the loop take turns, and never run at the same time.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import anyio
from anyio._backends._asyncio import AsyncIOBackend, CancelScope
from anyio._core._eventloop import claim_worker_thread, threadlocals

from threadpost.testkit.errors import Misuse

STUCK_SECONDS = 60.0

Callback = Callable[[], object]


class Job(threading.Thread):
    def __init__(self, work: Callback) -> None:
        super().__init__(name="threadpost-job", daemon=True)
        self._work = work
        self._outcome: Future[object] = Future()
        self._to_loop: SimpleQueue[Callback | None] = SimpleQueue()
        self._to_job: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        try:
            self._outcome.set_result(self._work())
        except BaseException as error:
            self._outcome.set_exception(error)
        self._to_loop.put(None)

    def call_back(self, callback: Callback) -> None:
        """On the job's thread: stand still until the loop has done what this callback begins."""
        self._to_loop.put(callback)
        if error := self._to_job.get():
            raise error

    async def drive(
        self, finish: Callable[[Callback], Awaitable[None]], misuse: Callable[[str], Misuse]
    ) -> object:
        """On the loop: run the job to its end, and give each of its callbacks to `finish`."""
        self.start()
        ending: BaseException | None = None
        try:
            while callback := self._to_loop.get(timeout=STUCK_SECONDS):
                try:
                    if ending is None:
                        await finish(callback)
                except BaseException as error:
                    ending = error
                self._to_job.put(ending)
        except Empty:
            raise misuse(
                f"Work in an executor has blocked for {STUCK_SECONDS:g} real seconds. Nothing else"
                " runs meanwhile, so it cannot wait for other work. Use the `live_hub` fixture."
            ) from None
        if ending:
            raise ending
        return self._outcome.result()


class _InOrder(dict[object, None]):
    """A set that is gone through in the order of its additions."""

    def add(self, item: object) -> None:
        self[item] = None

    def discard(self, item: object) -> None:
        self.pop(item, None)

    remove = discard


@cache
def make_anyio_repeatable(loop_type: type[asyncio.AbstractEventLoop]) -> None:
    """anyio has its own pool of threads, and cancels tasks in the order of their addresses.

    It has no public hook for either. On every other type of loop, it works as before.
    """
    in_own_pool, make_scope = AsyncIOBackend.run_sync_in_worker_thread, CancelScope.__init__

    def make_ordered_scope(scope: Any, *args: Any, **kwargs: Any) -> None:
        make_scope(scope, *args, **kwargs)
        if isinstance(asyncio._get_running_loop(), loop_type):
            scope._child_scopes = _InOrder()

    async def run_sync(
        function: Callable[..., Any],
        args: Any,
        abandon_on_cancel: bool = False,
        limiter: Any = None,
    ) -> Any:
        loop = asyncio.get_running_loop()
        if not isinstance(loop, loop_type):
            return await in_own_pool(function, args, abandon_on_cancel, limiter)

        def work() -> Any:
            with claim_worker_thread(AsyncIOBackend, loop):  # For `anyio.from_thread`.
                threadlocals.current_cancel_scope = scope
                return function(*args)

        async with limiter or anyio.to_thread.current_default_thread_limiter():
            with anyio.CancelScope(shield=not abandon_on_cancel) as scope:
                return await loop.run_in_executor(None, copy_context().run, work)

    CancelScope.__init__ = make_ordered_scope  # type: ignore[method-assign,assignment]
    AsyncIOBackend.run_sync_in_worker_thread = staticmethod(run_sync)  # type: ignore[method-assign,assignment]
