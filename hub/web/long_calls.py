"""For a call that only waits: it ends when its caller hangs up, or the hub closes."""

import asyncio
from collections.abc import Awaitable

from starlette.types import Receive

from threadpost.domain.refusals import Refused


async def while_wanted[T](call: Awaitable[T], receive: Receive, closing: asyncio.Event) -> T:
    """The request has been read, so all that `receive` can still bring is a disconnection."""
    answer = asyncio.ensure_future(call)
    tasks = answer, asyncio.ensure_future(receive()), asyncio.create_task(closing.wait())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise Refused("unavailable", "The hub is stopping.")
        return answer.result()
    finally:
        for task in tasks:
            task.cancel()
