"""Tells the operator, by a command or a function, when something starts to wait for them."""

import asyncio
import inspect
import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from threadpost.actors.runtime import Runtime
from threadpost.domain.decision import Change
from threadpost.domain.records import PendingKind
from threadpost.domain.text import one_line

_SECONDS = 30.0
_AT_ONCE = 4
_BACKLOG = 100

log = logging.getLogger(__name__)


class Alert(NamedTuple):
    """An item has begun to wait for the operator, or a team has finished the operator's work."""

    kind: PendingKind | Literal["finished"]
    thread_id: str
    summary: str  # One line, which the `on_pending` command gets too.
    pending_id: str | None = None


AlertFunction = Callable[[Alert], object]  # It may be async.


def alerts(change: Change) -> Iterator[Alert]:
    for pending in change.opened:
        thread = change.threads[pending.thread]
        if pending.kind == "held" and thread.hold == "stop":
            continue  # The operator has just done that themselves.
        about = f"{thread.name} asks to run" if pending.kind == "permission" else thread.name
        yield Alert(pending.kind, thread.id, _summary(f"{about}: {pending.summary}"), pending.id)
    for thread in change.finished:
        yield Alert("finished", thread.id, _summary(f"{thread.name} has finished."))


def _summary(words: str) -> str:
    """Our own word comes first, so that no agent's text can be taken for an option."""
    return one_line(f"Threadpost: {words}", 500)


class AlertByFunction:
    """A watcher of changes. Each call is a task, so a function may wait, or use the operator."""

    def __init__(self, function: AlertFunction, runtime: Runtime) -> None:
        self._function = function
        self._runtime = runtime

    def __call__(self, change: Change) -> None:
        for alert in alerts(change):
            self._runtime.spawn(self._call(alert))

    async def _call(self, alert: Alert) -> None:
        try:
            if inspect.isawaitable(result := self._function(alert)):
                await result
        except Exception:
            log.exception("on_pending raised")


class AlertByCommand:
    """A watcher of changes."""

    def __init__(self, command: Sequence[str], runtime: Runtime) -> None:
        self._command = [os.path.expanduser(command[0]), *command[1:]]
        self._runtime = runtime
        self._summaries: deque[str] = deque(maxlen=_BACKLOG)
        self._running = 0

    def __call__(self, change: Change) -> None:
        for alert in alerts(change):
            self._summaries.append(alert.summary)
            if self._running < _AT_ONCE:
                self._running += 1
                self._runtime.spawn(self._run_all())

    async def _run_all(self) -> None:
        try:
            while self._summaries:
                await self._run(self._summaries.popleft())
        finally:
            self._running -= 1

    async def _run(self, summary: str) -> None:
        nothing = asyncio.subprocess.DEVNULL
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command, summary, stdin=nothing, stdout=nothing, stderr=nothing
            )
        except OSError as error:
            log.error("on_pending cannot be run: %s", error.strerror)
            return
        try:
            if status := await asyncio.wait_for(process.wait(), _SECONDS):
                log.error("on_pending exited with status %s", status)
        except TimeoutError:
            log.error("on_pending was ended after %g seconds", _SECONDS)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
