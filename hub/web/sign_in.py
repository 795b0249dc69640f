"""How a browser proves that it is the operator's.

    ticket   in the link that `threadpost` opens; works once, and briefly
    key      what the ticket buys; the browser keeps it for this port alone, and never sends it
    pass     the key's signature of this process's challenge; goes with each call

A cookie would go to every port of the host. And a tab that is reconnecting talks to whatever has
taken the hub's port, so what it sends must be worth nothing to the next hub.
"""

import hmac
import secrets
import time
from typing import NamedTuple

from threadpost.domain.refusals import Refused
from threadpost.domain.views import Json
from threadpost.hub.home import Home, write_privately

TICKET_SECONDS = 300


class _Ticket(NamedTuple):
    expires_at: float
    welcome: Json


class ConsoleKeys:
    def __init__(self, home: Home, url: str) -> None:
        self.challenge = secrets.token_urlsafe(16)
        self._file = home.path / "console.key"
        self._url = url
        self._tickets: dict[str, _Ticket] = {}
        try:
            self._seed = self._file.read_text(encoding="ascii")
        except (OSError, UnicodeError):
            self._seed = ""

    def new_ticket(self, welcome: Json) -> str:
        """`welcome` goes to the browser that redeems it."""
        if not self._seed:
            self.replace_key()
        now, ticket = time.time(), secrets.token_urlsafe(24)
        self._tickets = {text: it for text, it in self._tickets.items() if it.expires_at > now}
        self._tickets[ticket] = _Ticket(now + TICKET_SECONDS, welcome)
        return ticket

    def redeem(self, ticket: str) -> Json:
        found = self._tickets.pop(ticket, None)
        if found is None or found.expires_at <= time.time():
            raise Refused("forbidden", "This link has been used, or has expired.")
        return found.welcome | {"key": self._key()}

    def accepts(self, given: str) -> bool:
        expected = _sign(self._key(), self.challenge)
        return bool(self._seed) and secrets.compare_digest(given.encode(), expected.encode())

    def replace_key(self) -> None:
        """Signs every browser out."""
        seed = secrets.token_urlsafe(32)
        try:
            write_privately(self._file, seed)
        except OSError as error:
            detail = f"{self._file} cannot be written: {error.strerror}."
            raise Refused("unavailable", detail) from None
        self._seed, self._tickets = seed, {}

    def _key(self) -> str:
        # A key that is left in the browser for a port that the hub has given up opens nothing.
        return _sign(self._seed, self._url)


def _sign(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()
