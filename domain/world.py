"""Time, ids and randomness, behind one object that a simulation can replace."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom

_BYTES_TO_LETTERS = b"abcdefghijkmnpqrstuvwxyz23456789" * 8  # None that looks like another.


@dataclass(frozen=True, slots=True)
class World:
    """`now` gives seconds since 1970. It only stamps records: waits use the event loop's clock."""

    now: Callable[[], float] = time.time
    random: Random = field(default_factory=SystemRandom)

    def new_id(self, prefix: str, chars: int) -> str:
        """`prefix`, an underscore, and five random bits for each character."""
        return f"{prefix}_{self.random.randbytes(chars).translate(_BYTES_TO_LETTERS).decode()}"
