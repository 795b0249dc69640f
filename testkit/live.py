"""A real hub on loopback, on an OS thread of its own, for code that speaks MCP itself."""

import tempfile
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Concatenate
from urllib.parse import urlsplit

import anyio.to_thread
lazy from anyio.from_thread import start_blocking_portal

from threadpost.domain.decision import Change
from threadpost.domain.ids import OPERATOR
from threadpost.domain.records import EXTERNAL
from threadpost.hub.embedded.hub import Hub
from threadpost.hub.operator import BlockingOperator, Operator
from threadpost.providers.functions.provider import Function
from threadpost.providers.functions.tools import Tools
from threadpost.testkit import scripts
from threadpost.testkit.errors import Misuse, NeverSettles
from threadpost.testkit.stage import DEFAULT_PROJECT, RECORDER, Settings, Stage, check_seconds
from threadpost.testkit.thread import Thread


def _awaitable[**P, T](
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """A method that waits, on an OS thread, so that an async test's own tasks go on meanwhile."""

    async def call(self: object, /, *args: P.args, **kwargs: P.kwargs) -> T:
        __tracebackhide__ = True
        work = partial(method, self, *args, **kwargs)
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)

    return call


class _WatchedHub(Hub):
    """Each time that it is entered, it starts as a new process would, on the same port."""

    watcher: Callable[[Change], None]

    async def __aenter__(self) -> Hub:
        self._services.memories.clear()
        await super().__aenter__()
        self.core.system.watchers.append(self.watcher)
        self._port = urlsplit(self.url).port
        return self


class LiveThread(Thread):
    """Here a message counts as received once the hub has accepted it."""

    _stage: LiveHub

    @property
    def url(self) -> str:
        return self._stage.url

    @cached_property
    def token(self) -> str:
        if self.row.provider != EXTERNAL:
            raise Misuse(
                f"“{self.title}” is run by the hub, and so has no token."
                " For your own client, make a thread with no script."
            )
        return self._stage.operator.token(self)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    expect_async = _awaitable(Thread.expect)
    expect_in_order_async = _awaitable(Thread.expect_in_order)
    expect_nothing_async = _awaitable(Thread.expect_nothing)


class LiveHub(Stage[LiveThread]):
    """Time is real. A thread with no script is external: it has a token for your client.

    `timeout` is how many seconds `run` and `expect` wait before they fail.
    """

    _unscripted_provider = EXTERNAL

    def __init__(self, config: Settings = None, *, timeout: float = 10) -> None:
        start = time.monotonic()
        super().__init__(config, lambda: time.monotonic() - start)
        self.timeout = timeout
        self._changed = threading.Condition()
        self._failure: BaseException | None = None
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="threadpost-"))
            self._folder = Path(folder).resolve()
            self.home = self._folder / "home"
            self._hub = hub = _WatchedHub(
                self.home, config=self._config, port=0, on_error=self._script_raised
            )
            self._portal = stack.enter_context(start_blocking_portal())
            self._hub_thread = self._portal.call(threading.current_thread)
            hub.watcher = self._committed
            self._running = stack.enter_context(ExitStack())
            self._running.enter_context(self._portal.wrap_async_context_manager(hub))
            self.url = hub.url
            commands = Operator(lambda: hub.core.system, self._project_folder)
            self.operator = BlockingOperator(commands, self._call)
            self.provider(RECORDER, scripts.record)
            self._stack = stack.pop_all()

    def provider(self, name: str, script: Function, *, steerable: bool = False) -> None:
        self._check_open()
        self._hub.add_provider(name, script, steerable=steerable)

    def run(self, seconds: float | None = None) -> None:
        """Wait until no thread is working, or for that many real seconds."""
        __tracebackhide__ = True
        if seconds is not None:
            self._wait_until(lambda: False, seconds)
            return
        self._check_callable()
        idle = self._portal.start_task_soon(self._hub.wait_until_idle)
        idle.add_done_callback(lambda _: self._announce())
        try:
            if not self._wait_until(idle.done, None):
                busy = [it.title for it in self.operator.list(all=True) if it.status == "working"]
                raise NeverSettles(f"Still working after {self.timeout:g} s: {', '.join(busy)}.")
        finally:
            idle.cancel()

    def restart(self) -> None:
        """Stop the hub and its agents, and start it from its journal. Addresses and tokens stay."""
        __tracebackhide__ = True
        self._check_callable()
        self._trace.add("command", OPERATOR, "restart")
        self._running.close()
        self._running.enter_context(self._portal.wrap_async_context_manager(self._hub))

    run_async = _awaitable(run)
    restart_async = _awaitable(restart)

    def close(self) -> None:
        """Raises a script's exception that no earlier call has."""
        if not self._closed:
            self._closed = True
            self._stack.close()
            self._raise_failure()

    def _wait_until(self, condition: Callable[[], object], seconds: float | None) -> bool:
        __tracebackhide__ = True
        self._check_callable()
        check_seconds(seconds)
        with self._changed:
            timeout = self.timeout if seconds is None else seconds
            came_true = self._changed.wait_for(lambda: self._failure or condition(), timeout)
        self._raise_failure()
        return bool(came_true)

    def _call[T](self, call: partial[Coroutine[Any, Any, T]]) -> T:
        __tracebackhide__ = True
        self._check_callable()
        result: T = self._portal.call(call)
        return result

    def _new_handle(self, thread_id: str) -> LiveThread:
        return LiveThread(self, Tools(thread_id, self._hub._call), self._call)

    def _project_folder(self, project: str | None) -> str:
        """A name is a new folder of this hub's, and an absolute path is that folder."""
        folder = self._folder / "projects" / (project or DEFAULT_PROJECT)
        if folder.is_relative_to(self._folder):
            folder.mkdir(parents=True, exist_ok=True)
        return str(folder)

    def _committed(self, change: Change) -> None:
        self._trace.committed(change, all_arrive=True)
        for entry in change.entries:
            if entry.role == "hub":  # Such as an agent's exit status, with its last errors.
                self._trace.add("note", entry.thread, entry.text)
        self._check_holds(change)
        self._announce()

    def _in_script(self) -> bool:
        return threading.current_thread() is self._hub_thread

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._announce()

    def _announce(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _raise_failure(self) -> None:
        __tracebackhide__ = True
        if failure := self._failure:
            self._failure = None
            raise failure

    def _check_callable(self) -> None:
        self._check_open()
        if self._in_script():
            raise self._misuse("In a script, use the tools of its turn: `await turn.send(...)`.")
        self._raise_failure()
