"""Searching 1,000,000 messages, and how long a send takes meanwhile."""

import asyncio
import random
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

from load import Connection, opened, timed
from scale import MESSAGES, THREADS, fill
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support.hub import Hub

ROUNDS = 3
# The text to find, and how many hits it has. Each of the first three reads the whole journal.
SEARCHES = {
    "a text that only the oldest has": ("the oldest message of all", 1),
    "a text that none has": ("every zebra", 0),
    "a text in Cyrillic": ("привет", 0),
    "a common word": ("thread", 100),
}


def give_them_prose(hub: Hub) -> None:
    """A search is slower where its first letter is common, so the texts are cut from the manual."""
    pages = sorted(Path(__file__).resolve().parents[1].glob("docs/*.md"))
    prose = " ".join(page.read_text(encoding="utf-8") for page in pages)
    starts = random.Random(0).choices(range(len(prose) - len(MESSAGE)), k=10_000)
    texts = [prose[start : start + len(MESSAGE)] for start in starts]
    with closing(sqlite3.connect(hub.home.journal)) as journal, journal:
        journal.create_function("prose", 1, lambda number: texts[number % len(texts)])
        journal.execute("UPDATE messages SET text = prose(number)")
        journal.execute("UPDATE messages SET text = 'The oldest message of all' WHERE number = 1")


async def measure() -> AsyncIterator[Line]:
    with unstarted_hub() as hub:
        me, other, _ = fill(hub, THREADS, MESSAGES)
        give_them_prose(hub)
        hub.start()

        def search(text: str, hits: int) -> float:
            start = time.monotonic()
            found = hub.call("search", text=text, folder=str(hub.project))
            assert len(found) == hits, found
            return time.monotonic() - start

        async with opened([Connection(me.url, me.token)]) as (connection,):
            send = connection.caller("thread_send", {"threadId": other.id, "message": MESSAGE})
            alone, meanwhile = await timed(send, 200), []
            for job, wanted in SEARCHES.items():
                taken = []
                for _ in range(ROUNDS):
                    searching = asyncio.create_task(asyncio.to_thread(search, *wanted))
                    while not searching.done():
                        meanwhile += await timed(send, 1)
                    taken.append(searching.result())
                job = f"search of {MESSAGES:,} messages: {job}"
                yield Line(job, median_ms(taken), "ms", "the limit", 1000, "≤", 1)
        delay = max(meanwhile) * 1000 - median_ms(alone)
        yield Line("the longest delay of a send meanwhile", delay, "ms", "the limit", 50, "≤", 1)
