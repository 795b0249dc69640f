"""The state that the actors decide on, kept in step with the journal.

Decisions are made against state that includes what is still being committed, so two calls cannot
both take the last place under a cap. Nothing is answered or acted on before it is on disk.
"""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from threadpost.actors.runtime import HubFailure, Ref, Reply, Runtime, answer, stopping
from threadpost.domain.decision import Change, Decision, Setting, Tell
from threadpost.domain.history import Query
from threadpost.domain.refusals import Refused
from threadpost.domain.state import State
from threadpost.persistence import queries
from threadpost.persistence.executor import Executor
from threadpost.persistence.journal import Journal

_READ_AGAIN_SECONDS = 1.0

log = logging.getLogger(__name__)


class Ledger:
    def __init__(
        self,
        runtime: Runtime,
        setting: Setting,
        executor: Executor,
        on_commit: Callable[[Change], None],
        on_reload: Callable[[], None],
    ) -> None:
        self.journal = Journal(executor, self._roll_back, runtime.has_messages)
        self._runtime = runtime
        self._setting = setting
        self._on_commit = on_commit
        self._on_reload = on_reload
        self._state = State()
        self._decision: Decision | None = None
        self._loading: asyncio.Task[None] | None = None
        self._recalled: dict[Query[Any], Any] = {}
        self._parked: dict[Query[Any], list[tuple[Ref, object, Reply[Any]]]] = {}
        runtime.end_step = self._end_step
        runtime.pause(True)

    async def load(self) -> State:
        self._state = await self.journal.read(queries.load_state)
        self._loading = None
        self._runtime.pause(False)
        return self._state

    def decision(self, tell: Tell) -> Decision:
        """That of the present step."""
        if self._decision is None:
            self._decision = Decision(self._state, self._setting, self._recalled, tell)
        return self._decision

    def park(self, query: Query[Any], ref: Ref, message: object) -> None:
        """Give the message to its actor again, once the journal has answered the query."""
        if query not in self._parked:
            self._parked[query] = []
            self.journal.read(queries.run, query).add_done_callback(partial(self._unpark, query))
        self._parked[query].append((ref, message, self._runtime.take_reply()))

    def _unpark(self, query: Query[Any], read: asyncio.Future[Any]) -> None:
        if not (error := stopping() if read.cancelled() else read.exception()):
            self._recalled[query] = read.result()
        # With no other step between them, the result cannot grow old.
        for ref, message, reply in self._parked.pop(query):
            if error:
                reply.fail(error)
            else:
                self._runtime.send_first(ref, message, reply)
        self._recalled.clear()

    def _end_step(self, reply: Reply[Any] | None, value: object, refusal: Refused | None) -> None:
        decision, self._decision = self._decision, None
        if decision is None:
            answer(reply, value, refusal)
        elif refusal and (isinstance(refusal, HubFailure) or decision.change.threads):
            answer(reply, None, refusal)
            self._roll_back()
        else:
            change = decision.change
            self.journal.submit(change, partial(self._committed, reply, value, refusal, change))

    def _committed(
        self,
        reply: Reply[Any] | None,
        value: object,
        refusal: Refused | None,
        change: Change,
        lost: Refused | None,
    ) -> None:
        answer(reply, value, lost or refusal)
        if not (lost or refusal or self._runtime.halted):
            self._on_commit(change)

    def _roll_back(self) -> None:
        """The state is ahead of the disk, or changed halfway, so it is read afresh."""
        self._runtime.pause(True)
        if self._loading is None:
            self._loading = self._runtime.spawn(self._load_again())

    async def _load_again(self) -> None:
        while True:
            try:
                await self.load()
                return self._on_reload()
            except Refused as refusal:
                log.error("The state could not be read again: %s", refusal.detail)
                self._runtime.refuse_calls(refusal)
                await asyncio.sleep(_READ_AGAIN_SECONDS)
