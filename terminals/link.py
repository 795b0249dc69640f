"""A companion's line to the hub. Nothing waits for it, and it outlives the hub's restarts."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count

from threadpost.cli.client import Client, Json
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home

_RETRY_SECONDS = 0.5
_KEPT_EVENTS = 2000  # While the hub is down. The oldest go first.


class Link:
    """It never starts a hub: one that the operator has shut down stays down."""

    def __init__(self, home: Home, thread: str, process: str) -> None:
        self._home = home
        self._terminal = {"thread": thread, "process": process}
        self._events: deque[Json] = deque(maxlen=_KEPT_EVENTS)
        self._numbers = count(1)
        self._changed = threading.Condition()

    def start(self, on_doorstep: Callable[[Json | None, str], None]) -> None:
        """`on_doorstep` gets what waits, or None while the hub is away, and the hub's address."""
        threading.Thread(target=self._watch, args=[on_doorstep], daemon=True).start()
        threading.Thread(target=self._send_reports, daemon=True).start()

    def report(self, kind: str, text: str = "", **more: object) -> None:
        with self._changed:
            self._events.append({"number": next(self._numbers), "kind": kind, "text": text, **more})
            self._changed.notify_all()

    def flush(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._events, seconds)

    def _watch(self, on_doorstep: Callable[[Json | None, str], None]) -> None:
        while True:
            if address := self._home.address():
                with suppress(Refused):
                    for doorstep in Client(address).stream("terminal_watch", **self._terminal):
                        on_doorstep(doorstep, address.url)
                on_doorstep(None, address.url)
            time.sleep(_RETRY_SECONDS)

    def _send_reports(self) -> None:
        while True:
            with self._changed:
                event = self._changed.wait_for(lambda: self._events)[0]
            if not self._send(event):
                time.sleep(_RETRY_SECONDS)
                continue
            with self._changed:
                if self._events[0] is event:
                    self._events.popleft()
                self._changed.notify_all()

    def _send(self, event: Json) -> bool:
        """Whether it is dealt with. An event that no hub would take must not hold up the rest."""
        if not (address := self._home.address()):
            return False
        try:
            with closing(Client(address)) as client:
                client.call("terminal_report", event=event, **self._terminal)
        except Refused as refusal:
            return refusal.reason in ("invalid", "missing")
        return True
