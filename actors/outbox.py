"""A thread actor's reports, on their way to the supervisor: in order, and never dropped."""

import asyncio
from collections.abc import Awaitable, Callable

from threadpost.actors.runtime import Runtime
from threadpost.domain.reports import Report, Wrote


class Outbox:
    """One batch is under way at a time, so a failed commit cannot let a later report overtake."""

    def __init__(self, runtime: Runtime, send: Callable[[list[Report]], Awaitable[None]]) -> None:
        self._runtime = runtime
        self._send = send
        self._waiting: dict[object, Report] = {}
        self._sender: asyncio.Task[None] | None = None

    def put(self, report: Report) -> None:
        # A newer text for an entry replaces one that has not left yet.
        self._waiting[report.entry if isinstance(report, Wrote) else object()] = report
        if self._sender is None:
            self._sender = self._runtime.spawn(self._send_all())

    async def emptied(self) -> None:
        if self._sender:
            await asyncio.shield(self._sender)

    async def _send_all(self) -> None:
        while self._waiting:
            reports, self._waiting = list(self._waiting.values()), {}
            await self._send(reports)
        self._sender = None
