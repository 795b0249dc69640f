"""What a function is given for each turn, and how it can end one badly."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from threadpost.actors.provider import AgentFault, Launch
from threadpost.domain.envelope import Letter, prompt_text
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Fault
from threadpost.domain.views import Json
from threadpost.providers.functions.blocking import Waiter, blocking, on_loop
from threadpost.providers.functions.model_tools import (
    Described,
    ModelTool,
    as_function,
    call_for_model,
)
from threadpost.providers.functions.saved import Saved
from threadpost.providers.functions.tools import BlockingTools, ToolCaller, Tools

Message = Letter

TURN_IS_OVER = (
    "This turn is over. Finish its work before the function returns,"
    " and use the `turn` that each call is given."
)


class TurnFailed(AgentFault):
    """Raise it to end a turn in an error. The hub runs the turn again, three tries in all."""

    def __init__(self, detail: object = "") -> None:
        super().__init__(Fault("failed", "Its turn ended in an error.", str(detail)))


class Blocked(AgentFault):
    """Raise it where no work can be done for now. The hub tries again, and counts no try."""

    def __init__(self, reason: object = "") -> None:
        text = str(reason).strip() or "Its provider has reached a usage limit."
        super().__init__(Fault("blocked", text))


@dataclass(frozen=True, slots=True)
class Services:
    """What functions need of the hub that runs them."""

    call: ToolCaller
    offered: Callable[[], Sequence[Described]]
    run_plain: Callable[[Callable[[Waiter], object]], Awaitable[object]]
    on_error: Callable[[str, BaseException], None]
    now: Callable[[], float]
    random: Random
    opened: asyncio.Event | None = None  # Mail in the journal starts turns while a hub opens.
    memories: dict[str, dict[Any, Any]] = field(default_factory=dict)


class Turn(Tools):
    """The mail of one turn, and the tools, for an `async def`."""

    def __init__(
        self,
        launch: Launch,
        services: Services,
        messages: list[Message],
        steered: list[Message],
        model: str | None,
        saved: Saved,
    ) -> None:
        super().__init__(launch.thread, services.call)
        self.messages = messages
        self.model = model
        self.workspace = launch.workspace
        self.random = services.random
        self.memory = services.memories.setdefault(launch.thread, {})
        self.over = self.took_steered = False
        self.outage: Refused | None = None  # It fails the turn, whatever a framework makes of it.
        self._saved = saved
        self._services = services
        self._listener = launch.listener
        self._steered = steered

    @property
    def prompt(self) -> str:
        """The messages in their envelopes, as a model would read them."""
        return prompt_text(self.messages)

    @property
    def now(self) -> float:
        return self._services.now()

    @property
    def state(self) -> dict[str, Any]:
        """JSON that is stored with the turn's end. A turn that is run again starts as before."""
        return self._saved.state

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self._saved.state = state

    def tools(self) -> Sequence[ModelTool]:
        """The tools as a model sees them over MCP, as async functions for an agent framework."""
        return [as_function(tool, self._call_for_model) for tool in self._services.offered()]

    def say(self, text: str) -> None:
        """Add to this thread's own transcript. No sibling gets it."""
        self._check_open()
        self._listener.say(text)

    def work(self, what: str = "Work") -> None:
        """Record the use of another tool, which shows the hub that this is not idle chatter."""
        self._check_open()
        self._listener.tool(str(self.random.random()), what)
        self._listener.worked()

    def take_steered(self) -> list[Message]:
        """The mail steered into this turn since the last call. What is left gets its own call."""
        taken, self._steered[:] = self._steered[:], []
        self.took_steered |= bool(taken)
        return taken

    async def sleep(self, seconds: float) -> None:
        if math.isnan(seconds):  # Such a timer would disorder those of all other threads.
            raise ValueError("`sleep` takes a number of seconds, not NaN.")
        await asyncio.sleep(seconds)

    async def ask(self, summary: str, detail: str = "") -> bool:
        """Wait for the operator's permission."""
        self._check_open()
        return await self._listener.ask(summary, detail) != "deny"

    async def _call_for_model(self, tool: Described, given: Json) -> str:
        if self.outage:
            raise self.outage
        try:
            return await call_for_model(tool, given, self._call, self._saved)
        except Refused as outage:
            self.outage = outage
            raise

    def _call(self, tool: str, arguments: Json) -> Awaitable[Any]:
        self._check_open()
        return self._call_as(self.thread_id, tool, arguments)

    def _check_open(self) -> None:
        if self.over:
            raise RuntimeError(TURN_IS_OVER)


class SyncTurn(BlockingTools):
    """The same for a plain `def`: each call returns its result, with nothing to await."""

    def __init__(self, turn: Turn, wait: Waiter) -> None:
        super().__init__(turn, wait)
        self._turn = turn
        self.messages = turn.messages
        self.model = turn.model
        self.workspace = turn.workspace
        self.random = turn.random
        self.memory = turn.memory

    @property
    def prompt(self) -> str:
        return self._turn.prompt

    @property
    def now(self) -> float:
        return self._turn.now

    @property
    def state(self) -> dict[str, Any]:
        return self._turn.state

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self._turn.state = state

    def tools(self) -> Sequence[ModelTool]:
        """They are async here too, for the loop that a framework's `run_sync` starts."""

        async def call(tool: Described, given: Json) -> str:
            return self._wait(partial(self._turn._call_for_model, tool, given))

        return [as_function(tool, call) for tool in self._turn._services.offered()]

    sleep = blocking(Turn.sleep)
    ask = blocking(Turn.ask)
    say = blocking(on_loop(Turn.say))
    work = blocking(on_loop(Turn.work))
    take_steered = blocking(on_loop(Turn.take_steered))
