"""A real hub on loopback, on an OS thread of its own, for code that speaks MCP itself."""

import tempfile
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from threadpost.domain.decision import Change
from threadpost.domain.records import EXTERNAL
from threadpost.hub.embedded.hub import Hub
from threadpost.hub.operator import BlockingOperator, Operator
from threadpost.providers.functions.provider import Function
from threadpost.providers.functions.tools import Tools
from threadpost.testkit import scripts
from threadpost.testkit.errors import Misuse, NeverSettles
from threadpost.testkit.stage import DEFAULT_PROJECT, RECORDER, Settings, Stage, check_seconds
from threadpost.testkit.thread import Thread

T = TypeVar("T")


class LiveThread(Thread):
    """Here a message counts as received once the hub has accepted it."""

    _stage: "LiveHub"

    @property
    def url(self) -> str:
        return self._stage.url

    @cached_property
    def token(self) -> str:
        if self.row.provider != EXTERNAL:
            raise Misuse(
                f"“{self.title}” is run by its script, and so has no token."
                " For your own client, make a thread with no script."
            )
        return self._stage.operator.token(self)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


class LiveHub(Stage[LiveThread]):
    """Time is real. A thread with no script is external: it has a token for your client.

    `timeout` is how many seconds `run` and `expect` wait before they fail.
    """

    def __init__(self, config: Settings = None, *, timeout: float = 10) -> None:
        from anyio.from_thread import start_blocking_portal  # Only a live hub needs it.

        start = time.monotonic()
        super().__init__(config, lambda: time.monotonic() - start)
        self.timeout = timeout
        self._changed = threading.Condition()
        self._failure: BaseException | None = None
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="threadpost-"))
            self._folder = Path(folder).resolve()
            self.home = self._folder / "home"
            self._hub = hub = Hub(
                self.home, config=self._config, port=0, on_error=self._script_raised
            )
            self._portal = stack.enter_context(start_blocking_portal())
            self._hub_thread = self._portal.call(threading.current_thread)
            stack.enter_context(self._portal.wrap_async_context_manager(hub))
            hub.core.system.watchers.append(self._committed)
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

    def _call(self, call: partial[Coroutine[Any, Any, T]]) -> T:
        __tracebackhide__ = True
        self._check_callable()
        result: T = self._portal.call(call)
        return result

    def _new_handle(self, thread_id: str) -> LiveThread:
        tools = Tools(thread_id, self._hub.core.surface.call)
        return LiveThread(self, tools, self._call)

    def _unscripted_provider(self) -> str:
        return EXTERNAL

    def _project_folder(self, project: str | None) -> str:
        """A name is a new folder of this hub's, and an absolute path is that folder."""
        folder = self._folder / "projects" / (project or DEFAULT_PROJECT)
        if folder.is_relative_to(self._folder):
            folder.mkdir(parents=True, exist_ok=True)
        return str(folder)

    def _committed(self, change: Change) -> None:
        self._trace.committed(change, all_arrive=True)
        self._check_holds(change)
        self._announce()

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
        if threading.current_thread() is self._hub_thread:
            raise Misuse("In a script, use the tools of its turn: `await turn.send(...)`.")
        self._raise_failure()
