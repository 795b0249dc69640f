"""How a browser proves that it is the operator's.

    ticket   in the link that `threadpost` opens; works once, and briefly
    key      what the ticket buys; the browser keeps it where scripts can use it but not read it
    proof    the key's signature of the tab's nonce, which tells the tab that this is its hub
    pass     the key's signature of this process's challenge; goes with each call

A cookie would go to every port of the host. And whatever takes the hub's port talks to the tabs
that are reconnecting, and can read all that the browser stores for that port. So nothing that it
can read is worth anything to the next hub, and no tab believes it.
"""

import hmac
import secrets
import time
from typing import NamedTuple

from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.views import Json
from threadpost.hub.home import Home, write_privately

TICKET_SECONDS = 300


class Greeting(Result):
    challenge: str
    proof: str


class _Ticket(NamedTuple):
    expires_at: float
    welcome: Json


class ConsoleKeys:
    def __init__(self, home: Home, url: str) -> None:
        self._challenge = secrets.token_urlsafe(16)
        self._file = home.path / "console.key"
        self._url = url
        self._tickets: dict[str, _Ticket] = {}
        try:
            self._seed = self._file.read_text(encoding="ascii")
        except OSError, UnicodeError:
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

    def greet(self, nonce: str = "") -> Greeting:
        return Greeting(challenge=self._challenge, proof=_sign(self._key(), f"proof {nonce}"))

    def accepts(self, given: str) -> bool:
        expected = _sign(self._key(), f"pass {self._challenge}")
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
        return _sign(self._seed, f"key {self._url}")


def _sign(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()
