"""A provider whose agent is a Python function, called once for each turn."""

import asyncio
import inspect
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

from threadpost.actors.provider import Agent, AgentFault, Launch
from threadpost.domain.effects import RunTurn
from threadpost.domain.reports import Ready, TurnEnded
from threadpost.providers.functions.saved import Saved
from threadpost.providers.functions.turn import Message, Services, SyncTurn, Turn, TurnFailed

Function = Callable[[Turn], Awaitable[object]] | Callable[[SyncTurn], object]

_COMPLETED = TurnEnded("completed")
_SHAPE = "Write it as `async def script(turn): ...` or `def script(turn): ...`."


class FunctionProvider:
    runs_process = False

    def __init__(self, function: Function, services: Services, *, steerable: bool) -> None:
        _check_shape(function)
        self.function: Callable[[Any], Any] = function
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self.services = services
        self.steerable = steerable

    def missing(self) -> None:
        return None

    def agent(self, launch: Launch) -> Agent:
        return FunctionAgent(self, launch, self.services)


class FunctionAgent:
    def __init__(self, provider: FunctionProvider, launch: Launch, services: Services) -> None:
        self._provider = provider
        self._launch = launch
        self._services = services
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[Any] | None = None
        self._cancelled = False
        self._steered: list[Message] = []
        self._no_call = asyncio.Event()
        self._no_call.set()

    async def start(self) -> Ready:
        if self._services.opened:
            await self._services.opened.wait()
        return Ready(can_steer=self._provider.steerable)

    async def run(self, turn: RunTurn) -> TurnEnded:
        task = self._task = asyncio.current_task(self._loop)
        assert task
        self._no_call.clear()
        messages = first = list(turn.letters)
        saved = Saved(turn.state, turn.letters, self._launch.listener)
        state = state_if_cancelled = None
        try:
            # Steered mail counts as handled when the turn ends, so none may be left unseen.
            while messages and not self._cancelled:
                call = Turn(
                    self._launch, self._services, messages, self._steered, turn.model, saved
                )
                state = await self._handle(call, saved)
                # A cancel ends the turn's own mail for good, but has steered mail come again.
                if messages is first and not call.took_steered:
                    state_if_cancelled = state
                messages, self._steered = self._steered, []
        finally:
            cancelled = self._cancelled
            self._task, self._cancelled, self._steered = None, False, []
            self._no_call.set()
        if cancelled:
            return TurnEnded("cancelled", state=state_if_cancelled)
        return _COMPLETED if state is None else TurnEnded("completed", state=state)

    async def _handle(self, turn: Turn, saved: Saved) -> str | None:
        """One call of the function. Returns what is to be stored, if the turn ends here."""
        __tracebackhide__ = True
        try:
            try:
                await self.call_function(turn)
            except asyncio.CancelledError:
                assert self._task
                if not self._cancelled or self._task.uncancel():
                    raise
            except Exception:
                if not turn.outage:
                    raise
            if turn.outage:
                raise turn.outage
            return saved.to_commit()
        except AgentFault, asyncio.CancelledError, GeneratorExit, KeyboardInterrupt:
            raise
        except BaseException as error:  # `pytest.fail` and `sys.exit` raise no `Exception`.
            failure = TurnFailed("".join(traceback.format_exception_only(error)))
            self._services.on_error(turn.thread_id, error)
            raise failure from error
        finally:
            turn.over = True

    async def call_function(self, turn: Turn) -> None:
        """A text that it returns goes into its transcript."""
        __tracebackhide__ = True
        provider = self._provider
        self._launch.listener.prompted()
        said = await (provider.function(turn) if provider.is_async else self._call_plain(turn))
        if isinstance(said, str) and not turn.outage:
            turn.say(said)

    async def steer(self, letters: list[Message]) -> bool:
        if self._task is None or self._cancelled:
            return False
        self._steered += letters
        return True

    def cancel(self) -> None:
        if self._task and not self._cancelled:
            self._task.cancel()
        self._cancelled = True

    async def close(self) -> None:
        # A function cannot be killed, and the thread's next turn must not start beside it.
        await self._no_call.wait()

    async def _call_plain(self, turn: Turn) -> object:
        __tracebackhide__ = True
        function = self._provider.function
        result = await self._services.run_plain(lambda wait: function(SyncTurn(turn, wait)))
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError(
                "A plain function returned a coroutine. Make it an `async def` that awaits it,"
                " or bind its other arguments with `functools.partial`."
            )
        return result


def _check_shape(function: object) -> None:
    if not callable(function):
        if inspect.iscoroutine(function):
            function.close()
            raise TypeError(f"Pass the function `{function.__name__}` itself, without calling it.")
        raise TypeError(f"{function!r} is not a function. {_SHAPE}")
    name = getattr(function, "__name__", repr(function))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"`{name}` yields, so its body would never run. {_SHAPE}")
    try:
        inspect.signature(function).bind("turn")
    except TypeError:
        raise TypeError(f"`{name}` must take one argument, the turn. {_SHAPE}") from None
