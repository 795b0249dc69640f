"""Serves the console's page. It holds no data, so it needs no sign-in."""

from pathlib import Path

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

# Should agents' text ever get into the page as markup, it could still run and fetch nothing.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-cache",
}


class ConsoleFiles:
    """An ASGI application. It reads them once, so an upgrade cannot mix two versions."""

    def __init__(self) -> None:
        self._responses = {
            f"/{file.name}".removesuffix("index.html"): Response(
                file.read_bytes(), headers=_HEADERS, media_type=_TYPES[file.suffix]
            )
            for file in Path(__file__).with_name("static").iterdir()
            if file.suffix in _TYPES
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._responses.get(scope["path"])
        if (b"service-worker", b"script") in scope["headers"]:
            # The console has none. Another program left it on this port, and it could use the key.
            response = Response(status_code=404, headers={"Clear-Site-Data": '"storage"'})
        elif response is None or scope["method"] not in ("GET", "HEAD"):
            body = {"reason": "missing", "detail": "The console is at /, and the tools at /mcp."}
            response = JSONResponse(body, status_code=404)
        await response(scope, receive, send)
