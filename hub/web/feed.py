"""Committed changes, gathered for a reader that takes them at its own pace."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from threadpost.actors.system import ActorSystem
from threadpost.domain import results, views
from threadpost.domain.decision import Change
from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.records import EntryRecord

_BACKLOG_CHARS = 1_000_000
_CHARS_PER_ENTRY = 200  # What an entry counts for beside its text, so that their number is bounded.
_PAUSE_SECONDS = 0.02  # However busy the hub is, a reader costs it 50 batches a second at most.

_Written = tuple[EntryRecord | MessageRecord, MessageState | None]


@dataclass(slots=True)
class News:
    """What has changed since the reader last looked."""

    missed: bool = False  # It is not known: the reader is new or far behind, or history is gone.
    pending: bool = False
    threads: set[str] = field(default_factory=set)
    _written: dict[str, _Written] = field(default_factory=dict)
    _chars: int = 0

    def add(self, change: Change, thread: str | None) -> bool:
        """Whether any of it concerns a reader of this thread, or with None of all."""
        if self.missed:
            return False
        if thread is None:
            self.pending |= bool(change.opened or change.closed or change.revised)
            self.threads.update(change.threads)
        written: list[_Written] = [*change.moved, *((entry, None) for entry in change.entries)]
        for record, state in written:
            if thread in (None, record.thread):
                self._written[record.id] = record, state
                self._chars += len(record.text) + _CHARS_PER_ENTRY
        # A reader that has stalled cannot grow the hub, and from here on costs it nothing.
        if self._chars > _BACKLOG_CHARS or change.purged:
            self.missed = True
            self.threads.clear()
            self._written.clear()
        return bool(self.missed or self.threads or self._written)

    def entries(self) -> list[tuple[str, results.Entry]]:
        """Transcript entries that are new or changed, each after the id of its thread."""
        return [(it.thread, views.entry(it, state)) for it, state in self._written.values()]


async def listen(
    system: ActorSystem, ends: Sequence[asyncio.Event], thread: str | None = None
) -> AsyncGenerator[News]:
    """News until one of `ends` is set. The first is `missed`: read the present then."""
    news, arrived = News(missed=True), asyncio.Event()

    def watch(change: Change) -> None:
        if news.add(change, thread):
            arrived.set()

    system.watchers.append(watch)
    waits = [system.runtime.spawn(end.wait(), lambda _: arrived.set()) for end in ends]
    try:
        while not any(wait.done() for wait in waits):
            taken, news = news, News()
            arrived.clear()
            yield taken
            await asyncio.sleep(_PAUSE_SECONDS)
            await arrived.wait()
    finally:
        for wait in waits:
            wait.cancel()
        system.watchers.remove(watch)


async def follow(
    system: ActorSystem, thread: str, closing: asyncio.Event
) -> AsyncGenerator[list[results.Entry]]:
    """One transcript, for `read --follow`: nothing at first, then what is new or changed."""
    async with aclosing(listen(system, [closing], thread)) as feed:
        await anext(feed, None)
        yield []
        async for news in feed:
            if news.missed:
                return  # The reader starts again, and reads the transcript afresh.
            yield [entry for _, entry in news.entries()]
