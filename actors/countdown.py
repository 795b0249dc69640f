"""A timeout that is cheap to start again. New timers would add a tenth to each quick turn."""

import asyncio
from collections.abc import Callable

from threadpost.actors.runtime import Runtime


class Countdown:
    """It keeps one timer, which on firing waits on for any time that has been added."""

    def __init__(self, runtime: Runtime, seconds: float, on_expiry: Callable[[], None]) -> None:
        self._runtime = runtime
        self._seconds = seconds
        self._on_expiry = on_expiry
        self._started_at: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._started_at = self._runtime.loop.time()
        if self._timer is None:
            self._wait(self._started_at, self._seconds)

    def suspend(self) -> None:
        """Like `cancel`, but it keeps the timer for the next start."""
        self._started_at = None

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _wait(self, started_at: float, seconds: float) -> None:
        self._timer = self._runtime.later(seconds, lambda: self._fired(started_at))

    def _fired(self, started_at: float) -> None:
        self._timer, latest = None, self._started_at
        if latest == started_at:
            self._on_expiry()
        elif latest is not None:
            self._wait(latest, self._seconds - (self._runtime.loop.time() - latest))
