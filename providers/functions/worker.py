"""Running a plain function on an OS thread of its own, where it may block."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from threadpost.providers.functions.blocking import Waiter


async def run_in_worker(function: Callable[[Waiter], object]) -> object:
    """A cancel reaches the function in its present or next call to the hub, and waits for it."""
    loop = asyncio.get_running_loop()
    cancelled = False
    calls: set[asyncio.Task[Any]] = set()

    async def make[T](call: partial[Coroutine[Any, Any, T]]) -> T:
        if cancelled:
            raise asyncio.CancelledError
        task = loop.create_task(call())
        calls.add(task)
        task.add_done_callback(calls.discard)
        return await task

    def wait[T](call: partial[Coroutine[Any, Any, T]]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(make(call), loop).result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError from None  # Which `except Exception` does not swallow.

    # In a shared pool, a few functions that wait would keep all the others from starting.
    pool = concurrent.futures.ThreadPoolExecutor(1, "threadpost-function")
    outcome = loop.run_in_executor(pool, copy_context().run, function, wait)
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        cancelled = True
        for task in calls:
            task.cancel()
        while not outcome.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([outcome])
        raise
