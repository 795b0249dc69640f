"""A live stream of one transcript, for `read --follow`."""

import asyncio
from collections.abc import AsyncIterator

from threadpost.actors.system import ActorSystem
from threadpost.domain import views
from threadpost.domain.decision import Change
from threadpost.domain.views import Json

_BACKLOG = 10_000  # A reader that is this far behind is dropped, so it cannot grow the hub.


async def follow(
    system: ActorSystem, thread: str, closing: asyncio.Event
) -> AsyncIterator[list[Json]]:
    """Yields nothing at first, once it listens, and then the entries that are new or changed."""
    changed: dict[str, Json] = {}
    news = asyncio.Event()

    def watch(change: Change) -> None:
        entries = [views.mail_entry(m, state) for m, state in change.moved if m.thread == thread]
        entries += [views.entry(entry) for entry in change.entries if entry.thread == thread]
        if entries and len(changed) <= _BACKLOG:
            changed.update((entry["id"], entry) for entry in entries)
            news.set()

    system.watchers.append(watch)
    closed = system.runtime.spawn(closing.wait())
    closed.add_done_callback(lambda _: news.set())
    try:
        while not closed.done() and len(changed) <= _BACKLOG:
            entries = list(changed.values())
            changed.clear()
            news.clear()
            yield entries
            await news.wait()
    finally:
        closed.cancel()
        system.watchers.remove(watch)
