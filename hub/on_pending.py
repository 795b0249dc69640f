"""Runs the config's `on_pending` command when something starts to wait for the operator."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from threadpost.actors.runtime import Runtime
from threadpost.domain.decision import Change
from threadpost.domain.text import one_line

_SECONDS = 30.0
_AT_ONCE = 4
_BACKLOG = 100

log = logging.getLogger(__name__)


class OnPending:
    """A watcher of changes."""

    def __init__(self, command: Sequence[str], runtime: Runtime) -> None:
        self._command = [os.path.expanduser(command[0]), *command[1:]]
        self._runtime = runtime
        self._summaries: deque[str] = deque(maxlen=_BACKLOG)
        self._running = 0

    def __call__(self, change: Change) -> None:
        for pending in change.opened:
            thread = change.threads[pending.thread]
            if pending.kind == "held" and thread.hold == "stop":
                continue  # The operator has just done that themselves.
            # Our own words come first, so that no agent's text can be taken for an option.
            about = f"{thread.name} asks to run" if pending.kind == "permission" else thread.name
            self._summaries.append(one_line(f"Threadpost: {about}: {pending.summary}", 500))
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
