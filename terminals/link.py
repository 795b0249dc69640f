"""A companion's line to the hub. Nothing waits for it, and it outlives the hub's restarts."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from itertools import count
from typing import Any, Protocol

from threadpost.domain.refusals import Refused
from threadpost.domain.reports import TerminalReport
from threadpost.domain.views import Json

_RETRY_SECONDS = 0.5
_KEPT_CALLS = 2000  # While the hub is down. The oldest go first.


class HubClient(Protocol):
    """The operator's API, as the CLI reaches it."""

    def call(self, command: str, /, **arguments: object) -> Any: ...
    def stream(self, command: str, /, **arguments: object) -> Iterator[Any]: ...
    def close(self) -> None: ...


FindHub = Callable[[], tuple[HubClient, str] | None]  # A client and its URL, if a hub runs.


class Link:
    """It never starts a hub: one that the operator has shut down stays down."""

    def __init__(self, find_hub: FindHub, thread: str, process: str) -> None:
        self._find_hub = find_hub
        self._terminal = {"thread": thread, "process": process}
        self._calls: deque[Json] = deque(maxlen=_KEPT_CALLS)
        self._numbers = count(1)
        self._changed = threading.Condition()

    def start(self, on_mail: Callable[[Json, str], None]) -> None:
        """`on_mail` gets what waits, nothing while the hub is away, and the hub's address."""
        threading.Thread(target=self._watch, args=[on_mail], daemon=True).start()
        threading.Thread(target=self._send_reports, daemon=True).start()

    def report(self, *reports: TerminalReport) -> None:
        named = [{type(report).__name__: asdict(report)} for report in reports]
        with self._changed:
            self._calls.append({"number": next(self._numbers), "reports": named})
            self._changed.notify_all()

    def flush(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._calls, seconds)

    def _watch(self, on_mail: Callable[[Json, str], None]) -> None:
        while True:
            if hub := self._find_hub():
                client, url = hub
                with suppress(Refused):
                    for waiting in client.stream("terminal_watch", **self._terminal):
                        on_mail(waiting, url)
                on_mail({}, url)
            time.sleep(_RETRY_SECONDS)

    def _send_reports(self) -> None:
        while True:
            with self._changed:
                call = self._changed.wait_for(lambda: self._calls)[0]
            if not self._send(call):
                time.sleep(_RETRY_SECONDS)
                continue
            with self._changed:
                if self._calls[0] is call:
                    self._calls.popleft()
                self._changed.notify_all()

    def _send(self, call: Json) -> bool:
        """Whether it is dealt with. A call that no hub would take must not hold up the rest."""
        if not (hub := self._find_hub()):
            return False
        try:
            with closing(hub[0]) as client:
                client.call("terminal_report", **call, **self._terminal)
        except Refused as refusal:
            return refusal.reason in ("invalid", "missing")
        return True
