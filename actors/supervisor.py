"""The supervisor: the one place where anything is decided, one command after another.

It decides against state that includes what is still being committed, so two calls cannot both
take the last place under a cap. Nothing is answered or acted on before it is on disk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpost.actors.runtime import LoopActor, Reply, Runtime
from threadpost.domain.decision import Change, Decision, Setting
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import turns
from threadpost.domain.state import State
from threadpost.persistence.journal import Journal


@dataclass(slots=True)
class Command:
    """A function from `domain.rules`, and its arguments after the decision."""

    rule: Callable[..., Any]
    args: tuple[Any, ...] = ()


class Supervisor(LoopActor):
    def __init__(
        self,
        runtime: Runtime,
        state: State,
        setting: Setting,
        journal: Journal,
        act: Callable[[Change], None],
        restart: Callable[[], None],
    ) -> None:
        super().__init__(runtime)
        self._state = state
        self._setting = setting
        self._journal = journal
        self._act = act
        self._restart = restart

    def on_start(self) -> None:
        turns.line_up(Decision(self._state, self._setting))

    def on_receive(self, message: Command) -> None:
        decision = Decision(self._state, self._setting)
        answer, refusal = None, None
        try:
            answer = message.rule(decision, *message.args)
        except Refused as refused:
            refusal = refused
        else:
            turns.settle(decision)
        conclude = partial(self._conclude, self.take_reply(), decision.change, answer, refusal)
        self._journal.submit(decision.change, conclude)

    def on_failure(self, *_: object) -> None:
        # The rule may have changed the state halfway, so the next supervisor reads it afresh.
        self._restart()

    def _conclude(
        self,
        reply: Reply[Any],
        change: Change,
        answer: object,
        refusal: Refused | None,
        lost: Refused | None,
    ) -> None:
        if error := lost or refusal:
            reply.fail(error)
        else:
            reply.set(answer)
            self._act(change)
