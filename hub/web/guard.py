"""Keeps web pages out: every route checks Host and Origin."""

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class OwnOriginOnly:
    """A foreign Host means DNS rebinding. A foreign Origin may be another port of this machine."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._hosts = {f"{name}:{port}".encode() for name in ("127.0.0.1", "localhost")}
        self._origins = {b"http://" + host for host in self._hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        hosts = [value.lower() for name, value in scope["headers"] if name == b"host"]
        origins = {value.lower() for name, value in scope["headers"] if name == b"origin"}
        if len(hosts) != 1 or hosts[0] not in self._hosts:
            await _refusal("Host", 421)(scope, receive, send)
        elif origins - self._origins:
            await _refusal("Origin", 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal(header: str, status: int) -> JSONResponse:
    detail = f"The {header} header must name this hub, on 127.0.0.1 or localhost."
    return JSONResponse({"reason": "forbidden", "detail": detail}, status_code=status)
