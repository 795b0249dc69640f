"""The reports of an agent's run, on their way to its thread: in order, and never dropped."""

from collections.abc import Callable

from threadpost.actors.runtime import Runtime
from threadpost.domain.reports import Report, Stopped, Wrote

# Sends reports until they are committed, and then calls back.
SendReports = Callable[[list[Report], Callable[[], None]], None]


class Outbox:
    """One batch is under way at a time, so a failed commit cannot let a later report overtake."""

    def __init__(self, runtime: Runtime, send: SendReports, on_stopped: Callable[[], None]) -> None:
        """`on_stopped` is called once the last report, `Stopped`, is committed."""
        self.wanted = True  # False once its thread has given the run up.
        self._runtime = runtime
        self._send = send
        self._on_stopped = on_stopped
        self._waiting: dict[object, Report] = {}
        self._under_way: list[Report] = []

    def put(self, report: Report, *, at_once: bool = False) -> None:
        """Unless `at_once`, it waits a pass of the loop for reports that come with it."""
        if not (at_once or self._waiting):
            self._runtime.loop.call_soon(self._send_waiting)
        # A newer text for an entry replaces one that has not left yet.
        self._waiting[report.entry if isinstance(report, Wrote) else object()] = report
        if at_once:
            self._send_waiting()

    def overtake(self, report: Report) -> None:
        """For what must keep its order among the agent's tool calls, which wait for no batch."""
        self._send([report], lambda: None)

    def _send_waiting(self) -> None:
        if self._waiting and not self._under_way:
            self._under_way, self._waiting = list(self._waiting.values()), {}
            self._send(self._under_way, self._committed)

    def _committed(self) -> None:
        last, self._under_way = self._under_way[-1], []
        if isinstance(last, Stopped):
            self._on_stopped()
        else:
            self._send_waiting()
