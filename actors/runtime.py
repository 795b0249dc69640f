"""pykka actors on one asyncio loop. This is the only module that uses pykka's private hooks.

A handler never blocks or awaits: slow work is a task, whose result comes back as a message.
pykka's own loop is not used, because it blocks, keeps an actor alive that raised under `ask`,
and can call the global `stop_all`.
"""

import asyncio
import logging
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

import pykka
from pykka._envelope import Envelope as Envelope
from pykka.messages import ProxyCall, ProxyGetAttr, ProxySetAttr, _ActorStop

from threadpost.domain.refusals import Refused

T = TypeVar("T")

_MESSAGES_PER_DRAIN = 64  # Then the other actors, and the sockets, have their go.
_PYKKAS_MESSAGES = frozenset({_ActorStop, ProxyCall, ProxyGetAttr, ProxySetAttr})

log = logging.getLogger(__name__)


class Reply(pykka.Future[T], ABC):
    """Where the answer to an `ask` goes: to `set`, or else to `fail`.

    Subclasses skip pykka's `__init__`, which only prepares hooks for a blocking `get`.
    """

    @abstractmethod
    def fail(self, error: BaseException) -> None: ...

    def set_exception(self, exc_info: Any = None) -> None:
        error: Any = (exc_info or sys.exc_info())[1]
        self.fail(error)


class AwaitedReply(Reply[T]):
    """Await `result`. A caller that has left is no error."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """Pass the loop where it is at hand: before Python 3.12, finding it is a system call."""
        self.result: asyncio.Future[Any] = asyncio.Future(loop=loop or asyncio.get_running_loop())

    def get(self, *, timeout: float | None = None) -> T:
        if not self.result.done():
            raise RuntimeError("Blocking would stop the loop that is to answer: await `result`.")
        answer: T = self.result.result()
        return answer

    def set(self, value: T | None = None) -> None:
        if not self.result.done():
            self.result.set_result(value)

    def fail(self, error: BaseException) -> None:
        if not self.result.done():
            self.result.set_exception(error)


class Runtime:
    """All the tasks, timers and actors of one hub, so that they can end together."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.halted = False
        # Dicts keep their order, which a repeatable simulation needs.
        self.actors: dict[LoopActor, None] = {}
        self._tasks: dict[asyncio.Task[Any], Callable[[asyncio.Task[Any]], None] | None] = {}

    def spawn(
        self,
        work: Coroutine[Any, Any, T],
        on_done: Callable[[asyncio.Task[T]], None] | None = None,
    ) -> asyncio.Task[T]:
        task = self.loop.create_task(work)
        self._tasks[task] = on_done
        task.add_done_callback(self._task_done)
        if self.halted:
            task.cancel()
        return task

    def later(self, seconds: float, action: Callable[[], object]) -> asyncio.TimerHandle:
        return self.loop.call_later(seconds, lambda: self.halted or action())

    def halt(self) -> list[asyncio.Task[Any]]:
        """Stop everything where it stands. Returns the tasks, which are cancelled."""
        self.halted = True
        for actor in list(self.actors):
            for envelope in actor.discard():
                if isinstance(envelope.reply_to, Reply):
                    envelope.reply_to.fail(stopping())
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        return tasks

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        if on_done := self._tasks.pop(task):
            on_done(task)


def stopping() -> Refused:
    return Refused("unavailable", "The hub is stopping. Try again in a moment.")


class _Inbox:
    wake: Callable[[], object]

    def __init__(self) -> None:
        self.envelopes: deque[Envelope[Any]] = deque()
        self.asleep = False  # Its actor has started, and no drain is due.

    def put(self, envelope: Envelope[Any], /) -> None:
        self.envelopes.append(envelope)
        if self.asleep:
            self.asleep = False
            self.wake()

    def get(self) -> Envelope[Any]:
        return self.envelopes.popleft()

    def empty(self) -> bool:
        return not self.envelopes


class LoopActor(pykka.Actor):
    """An actor that raises is stopped, and `on_failure` is called, under `ask` too.

    A `Refused` under `ask` is an answer, not a failure.
    """

    actor_inbox: _Inbox

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime
        self._reply: Any = None

    def take_reply(self) -> Reply[Any]:
        """Answer the present `ask` later, in place of with the handler's return value."""
        reply: Reply[Any] = self._reply
        self._reply = None
        return reply

    def discard(self) -> list[Envelope[Any]]:
        """Stop at once, without `on_stop`. Returns the messages that it has not handled."""
        pykka.ActorRegistry.unregister(self.actor_ref)
        self.actor_stopped.set()
        self.runtime.actors.pop(self, None)
        unhandled = list(self.actor_inbox.envelopes)
        self.actor_inbox.envelopes.clear()
        return unhandled

    @classmethod
    def behind(cls, ref: pykka.ActorRef[Any]) -> "LoopActor":
        actor: LoopActor | None = ref._actor_weakref()
        assert actor
        return actor

    @staticmethod
    def _create_actor_inbox() -> _Inbox:
        return _Inbox()

    @staticmethod
    def _create_future() -> Reply[Any]:
        return AwaitedReply()

    def _start_actor_loop(self) -> None:
        self.runtime.actors[self] = None
        self.actor_inbox.wake = partial(self.runtime.loop.call_soon, self._drain)
        self.runtime.loop.call_soon(self._drain, True)

    def _stop(self) -> None:
        self.runtime.actors.pop(self, None)
        super()._stop()

    def _drain(self, starting: bool = False) -> None:
        inbox, stopped, left = self.actor_inbox, self.actor_stopped, _MESSAGES_PER_DRAIN
        try:
            if starting and not stopped.is_set():
                self.on_start()
            while inbox.envelopes and left and not stopped.is_set():
                left -= 1
                self._handle(inbox.envelopes.popleft())
        except Exception:
            self._fail()
        if not inbox.envelopes:
            inbox.asleep = True
        elif not stopped.is_set():
            inbox.wake()

    def _handle(self, envelope: Envelope[Any]) -> None:
        message, self._reply = envelope.message, envelope.reply_to
        try:
            if type(message) in _PYKKAS_MESSAGES:
                answer = self._handle_receive(message)
            else:
                answer = self.on_receive(message)
        except Refused as refusal:
            if self._reply is None:
                raise
            self.take_reply().fail(refusal)
        else:
            if self._reply is not None:
                self.take_reply().set(answer)

    def _fail(self) -> None:
        log.exception("%s failed", type(self).__name__)
        pykka.ActorRegistry.unregister(self.actor_ref)
        self.actor_stopped.set()
        self.runtime.actors.pop(self, None)
        if self._reply is not None:
            detail = "The hub failed on this call, and nothing changed. Its log has the cause."
            self.take_reply().fail(Refused("unavailable", detail))
        self.on_failure(*sys.exc_info())
