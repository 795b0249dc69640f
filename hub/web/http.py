"""The HTTP server: uvicorn, with the bounds on a request's time and size that it lacks."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

REQUEST_SECONDS = 5.0  # To arrive, on loopback. Its answer may take as long as it needs.
HEAD_BYTES = 64 * 1024
LARGE_BYTES = 128 * 1024
ALL_LARGE_BYTES = 16 * 1024 * 1024  # Of the large requests that are not yet answered, together.

# Longer than clients keep an idle connection, so that none sends a call down one that is closing.
_KEEP_ALIVE_SECONDS = 620


class _BoundedProtocol(HttpToolsProtocol):
    """A request that comes in one piece, as nearly all do, costs no timer."""

    large: dict[_BoundedProtocol, int]
    _arriving = _in_head = False
    _bytes = 0
    _deadline: asyncio.TimerHandle | None = None

    def on_message_begin(self) -> None:
        self._arriving = self._in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head = False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._arriving, self._bytes = False, 0
        self._clear_deadline()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self.large.pop(self, None)
        super().on_response_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if not self._arriving:
            return
        self._bytes += len(data)
        if self._deadline is None:
            late = HTTPStatus.REQUEST_TIMEOUT
            self._deadline = self.loop.call_later(REQUEST_SECONDS, self._refuse, late)
        if self._in_head and self._bytes > HEAD_BYTES:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif self._bytes > LARGE_BYTES and not self.cycle.response_complete:
            self.large[self] = self._bytes
            if sum(self.large.values()) > ALL_LARGE_BYTES:
                self._refuse(HTTPStatus.SERVICE_UNAVAILABLE)

    def connection_lost(self, exc: Exception | None) -> None:
        self.large.pop(self, None)
        self._clear_deadline()
        super().connection_lost(exc)

    def _clear_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _refuse(self, status: HTTPStatus) -> None:
        self.large.pop(self, None)
        if not self.transport.is_closing() and (self._in_head or not self.cycle.response_started):
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
            self.transport.write(f"{head}content-length: 0\r\n\r\n".encode())
        self.transport.close()


@asynccontextmanager
async def http(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    protocol: Any = type("Protocol", (_BoundedProtocol,), {"large": {}})  # One count for a server.
    config = uvicorn.Config(
        app,
        http=protocol,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    # `serve` would take over the signals, and wake ten times a second to see whether to stop.
    server = uvicorn.Server(config)
    config.load()
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield
    finally:
        await server.shutdown()
