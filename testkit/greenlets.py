"""Running a plain function so that it can wait for the simulation, with no OS thread."""

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from functools import partial
from typing import Any, cast

from greenlet import getcurrent, greenlet

from threadpost.providers.functions.blocking import Waiter
from threadpost.providers.functions.turn import TURN_IS_OVER
from threadpost.testkit.loop import VirtualLoop, running_loop


async def run_in_greenlet(function: Callable[[Waiter], object]) -> object:
    """Each call that the function makes is handed out to this coroutine, which awaits it.

    As on an OS thread of its own, the function sees no running loop and may start one, and once
    it is cancelled, so is every call that it makes.
    """
    loop = cast("VirtualLoop", asyncio.get_running_loop())

    def wait[T](call: partial[Coroutine[Any, Any, T]]) -> T:
        if script.dead:
            raise RuntimeError(TURN_IS_OVER)
        if getcurrent() is not script:
            raise loop.misuse(
                "A plain script used its turn on another OS thread, which no seed could repeat."
                " Write the script as an `async def`, or use the `live_hub` fixture."
            )
        assert script.parent
        # Scripts share one OS thread, so another's `run_sync` would find this one's loop.
        if own_loop := asyncio._get_running_loop():
            asyncio.set_event_loop(None)
        try:
            with running_loop(None):
                result: T = script.parent.switch(call)
            return result
        finally:
            if own_loop:
                asyncio.set_event_loop(own_loop)

    script = greenlet(function)
    script.gr_context = copy_context()
    cancelled: BaseException | None = None
    go_on = partial(script.switch, wait)
    while True:
        with running_loop(None):
            handed_out = go_on()
        if script.dead:
            break
        try:
            if cancelled:
                raise asyncio.CancelledError
            go_on = partial(script.switch, await handed_out())
        except BaseException as error:
            go_on = partial(script.throw, error)
            if isinstance(error, asyncio.CancelledError):
                cancelled = error
    if cancelled:
        raise cancelled
    return handed_out
