"""Time, ids and randomness, behind one object that a simulation can replace."""

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom


@dataclass(frozen=True, slots=True)
class World:
    """`now` gives seconds since 1970. It only stamps records: waits use the event loop's clock."""

    now: Callable[[], float] = time.time
    random: Random = field(default_factory=SystemRandom)

    def new_id(self, prefix: str, chars: int) -> str:
        """`prefix`, an underscore, and five random bits for each character."""
        letters = base64.b32encode(self.random.randbytes(chars * 5 // 8 + 1))
        return f"{prefix}_{letters[:chars].decode().lower()}"
