"""Slow work that several callers may be waiting for."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

Progress = Callable[[str], None]


class _Job:
    def __init__(self, work: Callable[[Progress], Coroutine[Any, Any, None]]) -> None:
        self.callers: list[Progress] = []
        self.progress: str | None = None
        self.task = asyncio.create_task(work(self._report))

    def _report(self, text: str) -> None:
        self.progress = text
        for tell in self.callers:
            tell(text)


class Jobs:
    """A job runs once for all who ask while it runs, and is cancelled when the last one leaves."""

    def __init__(self) -> None:
        self._running: dict[Hashable, _Job] = {}

    async def join(
        self,
        key: Hashable,
        work: Callable[[Progress], Coroutine[Any, Any, None]],
        progress: Progress,
    ) -> None:
        job = self._running.get(key)
        if job is None or job.task.done():
            job = self._running[key] = _Job(work)
        job.callers.append(progress)
        try:
            if job.progress:
                progress(job.progress)
            await asyncio.shield(job.task)
        finally:
            job.callers.remove(progress)
            if not job.callers:
                if self._running.get(key) is job:
                    del self._running[key]
                if job.task.cancel():
                    await asyncio.wait([job.task])
