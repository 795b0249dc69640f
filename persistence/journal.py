"""Group commit: one writer, and a batch is whatever arrived during the last commit."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate

from threadpost.domain.decision import Change
from threadpost.domain.refusals import Refused
from threadpost.persistence.batch import Batch, Values
from threadpost.persistence.executor import Executor

Reader = Callable[[sqlite3.Connection], Any]

# Called with None once a change is on disk, or with the refusal if it never will be.
OnCommit = Callable[[Refused | None], None]

log = logging.getLogger(__name__)


class Journal:
    def __init__(
        self, executor: Executor, on_failure: Callable[[], None], more_is_coming: Callable[[], bool]
    ) -> None:
        """`on_failure` must stop all deciding at once: the state is then ahead of the disk."""
        self._loop = asyncio.get_running_loop()
        self._executor = executor
        self._on_failure = on_failure
        self._more_is_coming = more_is_coming
        self._written: dict[str, Values] = {}
        self._batch = Batch(self._written)
        self._outcomes: list[OnCommit] = []
        self._reads: list[tuple[Reader, asyncio.Future[Any]]] = []
        self._committing = False
        self._writer: asyncio.Task[None] | None = None

    def submit(self, change: Change, outcome: OnCommit) -> None:
        """Outcomes come in order. Even a decision that wrote nothing waits for what it saw."""
        self._batch.add(change)
        if self._outcomes or self._committing or self._batch:
            self._outcomes.append(outcome)
            self._wake()
        else:
            outcome(None)

    def read[**P, T](
        self,
        query: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> asyncio.Future[T]:
        """Run a query after everything that was submitted before it."""
        future: asyncio.Future[T] = self._loop.create_future()
        self._reads.append((lambda connection: query(connection, *args, **kwargs), future))
        self._wake()
        return future

    async def close(self) -> None:
        if self._writer:
            await self._writer
        await self._executor.close()

    def abandon(self) -> None:
        """Drop what is not yet committed, as the death of the process would."""
        if self._writer:
            self._writer.cancel()

    def _wake(self) -> None:
        if self._writer is None:
            self._writer = self._loop.create_task(self._work())

    async def _work(self) -> None:
        while self._outcomes or self._reads:
            if self._more_is_coming():
                await asyncio.sleep(0)  # A quick turn's end then shares the sync of the next sends.
            reads, self._reads = self._reads, []
            if self._outcomes:
                await self._commit()
            if reads:
                await self._answer(reads)
        self._writer = None

    async def _commit(self) -> None:
        batch, outcomes = self._batch, self._outcomes
        self._batch, self._outcomes = Batch(self._written), []
        refusal = None
        if batch:
            self._committing = True
            try:
                await self._executor.run(batch.commit)
            except Exception as error:
                log.error("A commit failed: %s", error)
                refusal = _unavailable("written", error)
                # What was decided meanwhile stands on what has just been lost.
                outcomes += self._outcomes
                self._written.clear()
                self._batch, self._outcomes = Batch(self._written), []
                self._on_failure()
            self._committing = False
        for outcome in outcomes:
            try:
                outcome(refusal)
            except Exception:
                log.exception("Acting on a commit failed")

    async def _answer(self, reads: list[tuple[Reader, asyncio.Future[Any]]]) -> None:
        try:
            results = await self._executor.run(partial(_run_all, [query for query, _ in reads]))
        except Exception as error:
            results = [error] * len(reads)
        for (_, future), result in zip(reads, results, strict=True):
            if future.done():
                continue
            if isinstance(result, sqlite3.Error):
                future.set_exception(_unavailable("read", result))
            elif isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


def _run_all(queries: list[Reader], connection: sqlite3.Connection) -> list[Any]:
    results = []
    for query in queries:
        try:
            results.append(query(connection))
        except Exception as error:
            results.append(error)
    return results


def _unavailable(verb: str, error: Exception) -> Refused:
    return Refused(
        "unavailable", f"The journal cannot be {verb} ({error}). Nothing changed: try again later."
    )
