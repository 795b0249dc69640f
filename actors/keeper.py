"""A lasting address for an actor that is started again whenever it fails."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import pykka

from threadpost.actors.runtime import AwaitedReply, Envelope, LoopActor, Reply, Runtime, stopping
from threadpost.domain.refusals import Refused

_FIRST_WAIT_SECONDS = 0.01
_LONGEST_WAIT_SECONDS = 1.0
_CALM_SECONDS = 5.0  # An actor that lived this long is started again without a wait.
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 5.0

log = logging.getLogger(__name__)


class Keeper:
    """Messages wait while there is no actor, and pass from a failed one to the next.

    The actor's `on_failure` must call `restart`.
    """

    def __init__(
        self, runtime: Runtime, start_actor: Callable[[], Awaitable[pykka.ActorRef[Any]]]
    ) -> None:
        self.runtime = runtime
        self._start_actor = start_actor
        self._actor: LoopActor | None = None
        self._waiting: list[Envelope[Any]] = []
        self._started_at = 0.0
        self._wait_seconds = 0.0

    async def start(self) -> None:
        self._actor = LoopActor.behind(await self._start_actor())
        self._started_at = self.runtime.loop.time()
        for envelope in self._waiting:
            self._actor.actor_inbox.put(envelope)
        self._waiting = []

    def ask(self, message: object) -> asyncio.Future[Any]:
        reply: AwaitedReply[Any] = AwaitedReply(self.runtime.loop)
        self.forward(message, reply)
        return reply.result

    def insist(self, message: object, then: Callable[[], object] = lambda: None) -> None:
        """Ask until it is not refused. For the hub's own messages, which no caller sends again."""
        self.forward(message, _Insistence(self, message, then))

    def forward(self, message: object, reply: Reply[Any]) -> None:
        if self.runtime.halted:
            reply.fail(stopping())
        elif self._actor:
            self._actor.actor_inbox.put(Envelope(message, reply))
        else:
            self._waiting.append(Envelope(message, reply))

    def restart(self) -> None:
        if self._actor:
            self._waiting, self._actor = self._actor.discard(), None
            if self.runtime.loop.time() - self._started_at > _CALM_SECONDS:
                self._wait_seconds = 0
            self.runtime.spawn(self._start_again())

    async def _start_again(self) -> None:
        try:
            while not self._actor:
                await asyncio.sleep(self._wait_seconds)
                longer = max(self._wait_seconds * 2, _FIRST_WAIT_SECONDS)
                self._wait_seconds = min(longer, _LONGEST_WAIT_SECONDS)
                try:
                    await self.start()
                except Refused as refusal:
                    log.error("An actor could not be started again: %s", refusal.detail)
                    self._refuse_waiting(refusal)
        finally:
            self._refuse_waiting(stopping())

    def _refuse_waiting(self, refusal: Refused) -> None:
        waiting, self._waiting = self._waiting, []
        for envelope in waiting:
            if isinstance(envelope.reply_to, Reply):
                envelope.reply_to.fail(refusal)


class _Insistence(Reply[object]):
    _seconds = _FIRST_RETRY_SECONDS

    def __init__(self, keeper: Keeper, message: object, then: Callable[[], object]) -> None:
        self._keeper = keeper
        self._message = message
        self._then = then

    def set(self, value: object = None) -> None:
        self._then()

    def fail(self, error: BaseException) -> None:
        keeper = self._keeper
        keeper.runtime.later(self._seconds, partial(keeper.forward, self._message, self))
        self._seconds = min(self._seconds * 2, _LONGEST_RETRY_SECONDS)
