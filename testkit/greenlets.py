"""Running a plain function so that it can wait for the simulation, with no OS thread."""

from collections.abc import Callable, Coroutine
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from greenlet import greenlet

from threadpost.providers.functions.blocking import Wait

T = TypeVar("T")


async def run_in_greenlet(function: Callable[[Wait], object]) -> object:
    """Each call that the function makes is handed out to this coroutine, which awaits it."""

    def wait(call: partial[Coroutine[Any, Any, T]]) -> T:
        assert script.parent
        result: T = script.parent.switch(call)
        return result

    script = greenlet(function)
    script.gr_context = copy_context()
    handed_out = script.switch(wait)
    while not script.dead:
        try:
            result = await handed_out()
        except BaseException as error:
            handed_out = script.throw(error)
        else:
            handed_out = script.switch(result)
    return handed_out
