"""For a call that only waits: it ends when its caller hangs up, or the hub closes."""

import asyncio

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadpost.domain.refusals import Refused

_CLOSING = Refused("unavailable", "The hub is stopping.")


async def while_wanted(
    app: ASGIApp, closing: asyncio.Event, scope: Scope, receive: Receive, send: Send
) -> None:
    arrived, answering = asyncio.Event(), asyncio.Event()

    async def receive_request() -> Message:
        if not (message := await receive()).get("more_body"):
            arrived.set()
        return message

    async def send_answer(message: Message) -> None:
        answering.set()
        await send(message)

    async def hang_up() -> None:
        await arrived.wait()
        await receive()  # After the request, only a disconnection can come.

    call = asyncio.ensure_future(app(scope, receive_request, send_answer))
    tasks = call, asyncio.create_task(hang_up()), asyncio.create_task(closing.wait())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if call.done() or answering.is_set():
            await call
            return
    finally:
        for task in tasks:
            task.cancel()
    await JSONResponse(_CLOSING.as_json(), 503)(scope, receive, send)
