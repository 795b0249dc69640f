"""Time, ids and randomness, behind one object that a simulation can replace."""

import io
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom

_POOL_BYTES = 4096
_BYTES_TO_LETTERS = b"abcdefghijkmnpqrstuvwxyz23456789" * 8  # None that looks like another.


class _PooledRandom(SystemRandom):
    """Asking the system for each id would hand the GIL to SQLite's thread in every decision."""

    _pool = io.BytesIO()

    def randbytes(self, n: int) -> bytes:
        if len(drawn := self._pool.read(n)) < n:
            self._pool = io.BytesIO(super().randbytes(_POOL_BYTES + n))
            drawn = self._pool.read(n)
        return drawn


@dataclass(frozen=True, slots=True)
class World:
    """`now` gives seconds since 1970. It only stamps records: waits use the event loop's clock."""

    now: Callable[[], float] = time.time
    random: Random = field(default_factory=_PooledRandom)

    def new_id(self, prefix: str, chars: int) -> str:
        """`prefix`, an underscore, and five random bits for each character."""
        return f"{prefix}_{self.random.randbytes(chars).translate(_BYTES_TO_LETTERS).decode()}"
