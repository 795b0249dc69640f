"""The operator's API: `POST /api/<command>` with JSON arguments, behind the home's secret.

A browser that is signed in has the same API, with a pass in place of the secret.
"""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, suppress
from typing import Any

from mcp.server.transport_security import RequestBodyLimitMiddleware
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from threadpost.domain.refusals import Refused
from threadpost.domain.results import Entry
from threadpost.domain.validation import Input
from threadpost.hub.commands import arguments_of
from threadpost.hub.core import Core
from threadpost.hub.operator import Operator
from threadpost.hub.web import feed
from threadpost.hub.web.console_api import ConsoleApi, Handler
from threadpost.hub.web.long_calls import while_wanted
from threadpost.hub.web.routes import RENAMED, ROUTES
from threadpost.mcp_surface.server import REQUEST_BYTES, bearer_token, unauthorized

_STATUS = {"forbidden": 401, "missing": 404, "unavailable": 503, "busy": 409}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Caller(Input):
    folder: str | None


class OperatorApi:
    """An ASGI application. It serves `ROUTES`, and the commands that it is given."""

    def __init__(
        self,
        core: Core,
        secret: str,
        console: ConsoleApi,
        closing: asyncio.Event,
        commands: dict[str, Handler],
    ) -> None:
        self._core = core
        self._console = console
        self._secret = secret.encode()
        self._closing = closing
        self._serve = RequestBodyLimitMiddleware(self._respond, REQUEST_BYTES)
        self._commands: dict[str, Handler] = {
            "follow": self._follow,
            **commands,
            **console.commands,
            **console.open_commands,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = bearer_token(scope)
        if (
            secrets.compare_digest(given.encode(), self._secret)
            or self._console.accepts(given)
            or _command(scope) in self._console.open_commands
        ):
            await self._serve(scope, receive, send)
        else:
            detail = "This needs the operator's secret. A thread's token does not work here."
            await unauthorized(detail)(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            result = await self._run(request)
            response = _lines(result) if isinstance(result, AsyncGenerator) else _json(result)
        except Refused as refusal:
            response = _json(refusal.as_json(), _STATUS.get(refusal.reason, 400))
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _run(self, request: Request) -> Any:
        name = _command(request.scope)
        handler = ROUTES[name].unchecked if name in ROUTES else self._commands.get(name)
        if handler is None or request.method != "POST":
            raise Refused("missing", "Commands are called as POST /api/<command>.")
        try:
            given = from_json(await request.body() or b"{}")
        except ValueError as error:
            raise Refused("invalid", f"The request is not valid JSON in UTF-8: {error}.") from None
        if name in ROUTES and isinstance(given, dict):
            folder = _Caller.parse({"folder": given.pop("folder", None)}).folder
            operator = Operator(lambda: self._core.system, lambda project: project or folder)
            given = {RENAMED.get(key, key): value for key, value in given.items()}
            result = handler(operator, **vars(arguments_of(handler).parse(given)))
        else:
            result = handler(**vars(arguments_of(handler).parse(given)))
        if name == "wait":
            return await while_wanted(result, request.receive, self._closing)
        return await result if isinstance(result, Awaitable) else result

    def _follow(self, thread: str) -> AsyncGenerator[list[Entry]]:
        return feed.follow(self._core.system, thread, self._closing)


def _command(scope: Scope) -> str:
    return str(scope["path"].removeprefix("/api/"))


def _json(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, _HEADERS, "application/json")


def _lines(values: AsyncGenerator[Any]) -> Response:
    async def lines() -> AsyncIterator[bytes]:
        # It is too late to refuse, so the stream ends and its reader starts another.
        with suppress(Refused):
            async with aclosing(values):
                async for value in values:
                    yield to_json(value) + b"\n"

    return StreamingResponse(lines(), headers=_HEADERS, media_type="application/x-ndjson")
