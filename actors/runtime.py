"""pykka actors on one asyncio loop. This is the only module that uses pykka's private hooks.

The runtime works in steps. A step takes one message from outside, and then all that the actors
`tell` each other because of it, until their inboxes are empty. So a call and its consequences
can be committed together, and a race has one winner.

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
from typing import Any

import pykka
from pykka._envelope import Envelope
from pykka.messages import _ActorStop

from threadpost.domain.refusals import Refused

Ref = pykka.ActorRef[Any]

_STEPS_AT_ONCE = 64  # Then the sockets have their go.

log = logging.getLogger(__name__)


class HubFailure(Refused):
    """An actor raised in the step of this call."""

    def __init__(self) -> None:
        detail = "The hub failed on this call, and nothing changed. Its log has the cause."
        super().__init__("unavailable", detail)


def stopping() -> Refused:
    return Refused("unavailable", "The hub is stopping. Try again in a moment.")


class Reply[T](pykka.Future[T], ABC):
    """Where the answer to an `ask` goes: to `set`, or else to `fail`.

    Subclasses skip pykka's `__init__`, which only prepares hooks for a blocking `get`.
    """

    @abstractmethod
    def fail(self, error: BaseException) -> None: ...

    def set_exception(self, exc_info: Any = None) -> None:
        error: Any = (exc_info or sys.exc_info())[1]
        self.fail(error)


class AwaitedReply[T](Reply[T]):
    """Await `result`. A caller that has left is no error."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.result: asyncio.Future[Any] = asyncio.Future(loop=loop)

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


def answer(reply: Reply[Any] | None, value: object, refusal: Refused | None) -> None:
    if reply and refusal:
        reply.fail(refusal)
    elif reply:
        reply.set(value)


class Runtime:
    """All the tasks, timers and actors of one hub, so that they can end together."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.halted = False
        self.end_step = answer
        # Dicts keep their order, which a repeatable simulation needs.
        self.actors: dict[LoopActor, None] = {}
        self._tasks: dict[asyncio.Task[Any], Callable[[asyncio.Task[Any]], None] | None] = {}
        self._outside: deque[tuple[LoopActor, object, Any]] = deque()
        self._inside: deque[tuple[LoopActor, object]] = deque()
        self._reply: Reply[Any] | None = None
        self._in_step = self._paused = self._awake = False

    def spawn[T](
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

    def ask(self, ref: Ref, message: object) -> asyncio.Future[Any]:
        reply: AwaitedReply[Any] = AwaitedReply(self.loop)
        self.send(ref, message, reply)
        return reply.result

    def send(self, ref: Any, message: object, reply: Reply[Any] | None = None) -> None:
        """pykka's `tell` and `ask`, but a stopped actor passes its message to its successor."""
        if self._in_step and reply is None:
            self._inside.append((ref.actor_inbox.actor, message))
        elif self.halted:
            answer(reply, None, stopping())
        else:
            self._outside.append((ref.actor_inbox.actor, message, reply))
            if not self._awake:
                self._wake()

    def send_first(self, ref: Any, message: object, reply: Reply[Any] | None) -> None:
        """Take its step at once, before all that waits."""
        if self._paused:
            self.send(ref, message, reply)
        else:
            self._step(ref.actor_inbox.actor, message, reply)

    def take_reply(self) -> Reply[Any]:
        """Answer the present step later, in place of with a handler's return value."""
        reply, self._reply = self._reply, None
        assert reply
        return reply

    def has_messages(self) -> bool:
        return bool(self._outside)

    def pause(self, paused: bool) -> None:
        self._paused = paused or self.halted
        self._wake()

    def refuse_calls(self, refusal: Refused) -> None:
        waiting, self._outside = self._outside, deque(it for it in self._outside if not it[2])
        for _, _, reply in waiting:
            answer(reply, None, refusal)

    def halt(self) -> list[asyncio.Task[Any]]:
        """Stop everything where it stands. Returns the tasks, which are cancelled."""
        self.halted = self._paused = True
        for actor in list(self.actors):
            actor.discard()
        self.refuse_calls(stopping())
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        return tasks

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        if on_done := self._tasks.pop(task):
            on_done(task)

    def _wake(self) -> None:
        if not self._awake:
            self._awake = True
            self.loop.call_soon(self._work)

    def _work(self) -> None:
        left = _STEPS_AT_ONCE
        try:
            while left and self._outside and not self._paused:
                left -= 1
                self._step(*self._outside.popleft())
        finally:
            self._awake = False
            if self._outside and not self._paused:
                self._wake()

    def _step(self, actor: LoopActor, message: object, reply: Reply[Any] | None) -> None:
        """The first handler that returns a value gives the answer. A `Refused` is one too."""
        self._reply, self._in_step, inside = reply, True, self._inside
        value, refusal, failure = None, None, None
        try:
            while True:
                if not actor.alive and (successor := actor.successor()):
                    inbox: Any = successor.actor_inbox
                    actor = inbox.actor
                if type(message) is _ActorStop:
                    actor.discard()
                elif actor.alive and (returned := actor.on_receive(message)) is not None:
                    value = returned if value is None else value
                if not inside:
                    break
                actor, message = inside.popleft()
        except Refused as refused:
            refusal = refused
        except Exception:
            log.exception("%s failed", type(actor).__name__)
            refusal, failure = HubFailure(), sys.exc_info()
        inside.clear()
        self._in_step = False
        self.end_step(self._reply, value, refusal)
        if failure:
            actor.discard()
            actor.on_failure(*failure)


class _Inbox:
    """An actor's way into the runtime's queues."""

    actor: LoopActor

    def put(self, envelope: Envelope[Any], /) -> None:
        reply: Any = envelope.reply_to
        self.actor.runtime.send(self.actor.actor_ref, envelope.message, reply)


class LoopActor(pykka.Actor):
    """An actor that raises is stopped, and `on_failure` is called, under `ask` too."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime
        self.alive = True

    def successor(self) -> Ref | None:
        """Who takes the messages that were on their way when this actor stopped."""
        return None

    def discard(self) -> None:
        pykka.ActorRegistry.unregister(self.actor_ref)
        self.actor_stopped.set()
        self.alive = False
        self.runtime.actors.pop(self, None)

    @staticmethod
    def _create_actor_inbox() -> Any:
        return _Inbox()

    @staticmethod
    def _create_future() -> Reply[Any]:
        return AwaitedReply()

    def _start_actor_loop(self) -> None:
        inbox: Any = self.actor_inbox
        inbox.actor = self
        if not self.runtime.halted:
            self.runtime.actors[self] = None
            self.on_start()
        else:
            self.discard()
