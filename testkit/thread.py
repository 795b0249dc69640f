"""A test's handle on one thread: its tools, its mail, and assertions about that mail."""

import re
from collections.abc import Callable
from typing import Any

from threadpost.domain.ids import NOT_THREADS
from threadpost.domain.results import Row, Status
from threadpost.providers.functions.blocking import Waiter
from threadpost.providers.functions.tools import BlockingTools, Target, Tools, id_of
from threadpost.providers.functions.turn import Message
from threadpost.testkit.stage import Stage

# The exact text, a pattern to search it for, or a test of the whole message.
Wanted = str | re.Pattern[str] | Callable[[Message], object]
Messages = list[Message]

_MESSAGES_SHOWN = 20


class Thread(BlockingTools):
    """Each message meets at most one expectation, so two `expect`s need two messages."""

    def __init__(self, stage: Stage[Any], tools: Tools, wait: Waiter) -> None:
        super().__init__(tools, wait)
        self.id = tools.thread_id
        self._stage = stage
        self._received = stage._trace.received[self.id]
        # Places in `_received`. No search needs to start before the first that is unclaimed.
        self._claimed: set[int] = set()
        self._first_unclaimed = 0

    def __repr__(self) -> str:
        return f"<Thread {self.title!r} {self.id}>"

    @property
    def title(self) -> str:
        return self._stage._trace.name(self.id)

    @property
    def received(self) -> Messages:
        """Each message once, in order of arrival."""
        return self._received[:]

    @property
    def deliveries(self) -> Messages:
        """The same with every repeat."""
        return self._stage._trace.deliveries[self.id][:]

    @property
    def row(self) -> Row:
        rows = self._stage.operator.rows([self.id])  # One look, so it misses no brief state.
        return rows[0] if rows else self._stage.operator.show(self.id)

    @property
    def status(self) -> Status:
        return self.row.status

    def expect(
        self,
        wanted: Wanted | None = None,
        *,
        sender: Target | None = None,
        within: float | None = None,
    ) -> Message:
        """Run until such a message has arrived, and return it."""
        __tracebackhide__ = True
        return self._received[self._claim(wanted, sender, within, start=0)]

    def expect_in_order(
        self, *wanted: Wanted, sender: Target | None = None, within: float | None = None
    ) -> Messages:
        """Other mail may come between them. `within` is the time for each."""
        __tracebackhide__ = True
        places = [-1]
        for it in wanted:
            places.append(self._claim(it, sender, within, start=places[-1] + 1))
        return [self._received[place] for place in places[1:]]

    def expect_nothing(self, *, within: float | None = None) -> None:
        """Run, and fail if any mail has arrived that no expectation took."""
        __tracebackhide__ = True
        self._stage.run(seconds=within)
        if len(self._claimed) < len(self._received):
            raise AssertionError(f"{self.title} expected nothing more. {self._listing()}")

    def _claim(
        self, wanted: Wanted | None, sender: Target | None, within: float | None, start: int
    ) -> int:
        __tracebackhide__ = True
        matches = _matcher(wanted)
        name = sender and id_of(sender)
        sender_id = name and (name if name in NOT_THREADS else self._stage._thread_id(name))
        place = max(start, self._first_unclaimed)

        def arrived() -> bool:
            nonlocal place
            while place < len(self._received):
                it = self._received[place]
                if place not in self._claimed and sender_id in (None, it.sender) and matches(it):
                    return True
                place += 1
            return False

        if not self._stage._wait_until(arrived, within):
            raise AssertionError(
                f"{self.title} expected {_described(wanted)}"
                + (f" from {self._stage._trace.name(sender_id)}" if sender_id else "")
                + (f" after {self._received[start - 1].text!r}" if start else "")
                + (f" within {within:g} s." if within is not None else ".")
                + f" {self._listing()}"
            )
        self._claimed.add(place)
        while self._first_unclaimed in self._claimed:
            self._first_unclaimed += 1
        return place

    def _listing(self) -> str:
        name, earlier = self._stage._trace.name, max(len(self._received) - _MESSAGES_SHOWN, 0)
        lines = [
            f"  from {name(it.sender)}: {it.text[:200]!r}"
            + " (already expected)" * (place in self._claimed)
            for place, it in enumerate(self._received[earlier:], earlier)
        ]
        if earlier:
            lines.insert(0, f"  … {earlier:,} earlier")
        row = self.row
        state = f"It is {row.status}, with {row.queued} queued. {row.reason or ''}".strip()
        return "\n".join(
            ["It has received:" if lines else "It has received nothing.", *lines, state]
        )


def _matcher(wanted: Wanted | None) -> Callable[[Message], object]:
    if wanted is None or isinstance(wanted, str):
        return lambda message: wanted in (None, message.text)
    if isinstance(wanted, re.Pattern):
        return lambda message: wanted.search(message.text)
    if callable(wanted):
        return wanted
    raise TypeError(
        f"Expect a text, a compiled pattern or a function of a message, not {wanted!r}."
    )


def _described(wanted: Wanted | None) -> str:
    if isinstance(wanted, str):
        return repr(wanted)
    if isinstance(wanted, re.Pattern):
        return f"a match for {wanted.pattern!r}"
    return f"a message that passes `{getattr(wanted, '__name__', wanted)}`" if wanted else "mail"
