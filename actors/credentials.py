"""Which thread a token belongs to. Holds only what is committed."""

import asyncio
from dataclasses import dataclass, field

from threadpost.domain.effects import SetToken
from threadpost.domain.ids import hash_token


@dataclass(frozen=True, slots=True)
class Credential:
    thread: str
    pulls: bool
    external: bool = False
    contacted: asyncio.Event = field(default_factory=asyncio.Event)


class Credentials:
    def __init__(self) -> None:
        self._by_hash: dict[str, Credential] = {}
        self._hashes: dict[str, str] = {}

    def find(self, token: str) -> Credential | None:
        return self._by_hash.get(hash_token(token))

    def set(self, change: SetToken) -> None:
        if ended := self._hashes.pop(change.thread, None):
            del self._by_hash[ended]
        if change.token_hash:
            self._hashes[change.thread] = change.token_hash
            self._by_hash[change.token_hash] = Credential(
                change.thread, change.pulls, change.external
            )
