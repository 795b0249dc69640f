"""The two kinds of actor that decide: the supervisor, and one for each thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadpost.actors.ledger import Ledger
from threadpost.actors.runtime import HubFailure, LoopActor, Ref, Reply, Runtime
from threadpost.domain.decision import Decision
from threadpost.domain.history import Unread
from threadpost.domain.messages import supervisor_rule, thread_rule
from threadpost.domain.state import State

# Importing a module enters its rules.
from threadpost.domain.supervisor import creation, operator, projects, slots, supervision  # noqa: F401
from threadpost.domain.thread import turns

_THREAD_ACTORS = 1000  # Beyond these, the oldest is stopped until its thread has another message.
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 5.0


@dataclass(slots=True)
class Look:
    """A read of the state, answered once all that it saw is on disk."""

    view: Callable[[State], object]


class Directory:
    """Finds an actor by its thread's id, or the supervisor by None. It starts them on demand."""

    def __init__(self, runtime: Runtime, ledger: Ledger) -> None:
        self.runtime = runtime
        self.ledger = ledger
        self._refs: dict[str | None, Ref] = {}

    def find(self, address: str | None) -> Ref:
        return self._refs.get(address) or self._start(address)

    def tell(self, address: str | None, message: object) -> None:
        self.runtime.send(self.find(address), message)

    def forget(self, address: str | None, ref: Ref) -> None:
        if self._refs.get(address) is ref:
            del self._refs[address]

    def _start(self, address: str | None) -> Ref:
        if len(self._refs) > _THREAD_ACTORS:
            self._refs.pop(next(filter(None, self._refs))).stop(block=False)
        kind = Supervisor if address is None else ThreadActor
        ref = self._refs[address] = kind.start(self, address)
        return ref

    def insist(
        self,
        address: str | None,
        message: object,
        then: Callable[[], object] = lambda: None,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Ask until it is committed. For the hub's own messages, which no caller sends again."""
        _Insistence(self, address, message, then, is_wanted).send()


@dataclass(eq=False)
class _Insistence(Reply[object]):
    directory: Directory
    address: str | None
    message: object
    then: Callable[[], object]
    is_wanted: Callable[[], bool]
    seconds: float = _FIRST_RETRY_SECONDS
    failures: int = 0

    def send(self) -> None:
        if self.is_wanted():
            self.directory.runtime.send(self.directory.find(self.address), self.message, self)
        else:
            self.then()

    def set(self, value: object = None) -> None:
        self.then()

    def fail(self, error: BaseException) -> None:
        """A disk can mend. A message that fails on after its actor was given up cannot."""
        self.failures += isinstance(error, HubFailure)
        if self.failures > supervision.RESTARTS + 1:
            self.then()
        else:
            self.directory.runtime.later(self.seconds, self.send)
            self.seconds = min(self.seconds * 2, _LONGEST_RETRY_SECONDS)


class _Decider(LoopActor):
    def __init__(self, directory: Directory, address: Any) -> None:
        super().__init__(directory.runtime)
        self.address = address
        self._directory = directory

    def successor(self) -> Ref:
        self._directory.forget(self.address, self.actor_ref)
        return self._directory.find(self.address)

    def on_receive(self, message: object) -> object:
        directory = self._directory
        try:
            return self.decide(directory.ledger.decision(directory.tell), message)
        except Unread as unread:
            directory.ledger.park(unread.args[0], self.actor_ref, message)
            return None

    def decide(self, d: Decision, message: object) -> object:
        raise NotImplementedError


class Supervisor(_Decider):
    """It owns the projects, the caps, the agents' slots and the grants, and limits restarts."""

    def decide(self, d: Decision, message: object) -> object:
        d.owner = None
        if type(message) is Look:
            return message.view(d.state)
        return supervisor_rule[type(message)](d, message)


class ThreadActor(_Decider):
    """It owns one thread's mailbox, and the phase of its turns."""

    def decide(self, d: Decision, message: object) -> object:
        if (me := d.state.threads.get(self.address)) is None:
            return None  # It has been purged, and this comes from one of its timers.
        d.owner = me
        answer = thread_rule[type(message)](d, me, message)
        turns.advance(d, me)
        return answer

    def on_failure(self, *_: object) -> None:
        failed = supervision.ActorFailed(self.address, self.runtime.loop.time())
        self._directory.insist(None, failed)
