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


def send_alerts(function: AlertFunction, runtime: Runtime, change: Change) -> None:
    """Each call is a task, so a function may wait, or use the operator."""

    async def call(alert: Alert) -> None:
        try:
            if inspect.isawaitable(result := function(alert)):
                await result
        except Exception:
            log.exception("on_pending raised")

    for alert in alerts(change):
        runtime.spawn(call(alert))


class AlertCommand:
    """The `on_pending` command of the config, as an `AlertFunction`."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = [os.path.expanduser(command[0]), *command[1:]]
        self._summaries: deque[str] = deque(maxlen=_BACKLOG)
        self._at_once = asyncio.Semaphore(_AT_ONCE)

    async def __call__(self, alert: Alert) -> None:
        self._summaries.append(alert.summary)
        if not self._at_once.locked():
            async with self._at_once:
                while self._summaries:
                    await self._run(self._summaries.popleft())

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
