"""Plain calls for async methods, so that each signature is written once."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, Protocol


class Waiter(Protocol):
    """Makes a call on the hub's loop, and returns its result."""

    def __call__[T](self, call: partial[Coroutine[Any, Any, T]], /) -> T: ...


class Blocking:
    def __init__(self, inner: object, wait: Waiter) -> None:
        self._inner = inner
        self._wait = wait


def blocking[**P, T](
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking, P], T]:
    @wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True  # pytest then shows the caller's line.
        return self._wait(partial(method, self._inner, *args, **kwargs))

    return call


def on_loop[**P, T](function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """For what needs no await, but must not run on another OS thread than the hub's."""

    @wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return call
