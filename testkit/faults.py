"""Which faults strike a run, and where."""

import re
from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

from threadpost.testkit.errors import Misuse

CRASH_BEFORE, CRASH_AFTER = "crash-before-commit", "crash-after-commit"
COMMIT_FAILS, AGENT_DIES = "commit-fails", "agent-dies"
KINDS = (CRASH_BEFORE, CRASH_AFTER, COMMIT_FAILS, AGENT_DIES)

_MOST_FAULTS = 12
_WRITTEN = re.compile(rf"({'|'.join(KINDS)})@(\d+)")


class Strike(NamedTuple):
    kind: str
    chance: int  # The fault strikes at this one of its kind's chances, counted from 1.


def written(faults: Iterable[Strike]) -> str:
    return ",".join(f"{kind}@{chance}" for kind, chance in faults) or "none"


def parse(text: str) -> list[Strike]:
    found = [_WRITTEN.fullmatch(part.strip()) for part in text.split(",") if text != "none"]
    if not all(found):
        raise Misuse(
            f"“{text}” is not a list of faults. Write it as a failure prints it, such as"
            f" `{CRASH_AFTER}@3,{AGENT_DIES}@1`, or `none`. The kinds are {', '.join(KINDS)}."
        )
    return [Strike(it[1], int(it[2])) for it in found if it]


class Faults:
    """Random faults for `True`, and exactly those that are written for a text.

    They have their own random numbers, so a run with the same faults given as a text is the same.
    """

    def __init__(self, seed: int, wanted: bool | str, is_survivable: Callable[[], bool]) -> None:
        self.struck: list[Strike] = []
        self.chances = dict.fromkeys(KINDS, 0)
        self.armed = False
        self.wanted = bool(wanted)
        self._is_survivable = is_survivable
        self._planned = parse(wanted) if wanted and isinstance(wanted, str) else []
        self._random = Random(f"faults {seed}") if wanted and not isinstance(wanted, str) else None
        # Short conversations need frequent faults, and long ones rare faults to reach their end.
        self._rate = 0.2 * 0.02 ** self._random.random() if self._random else 0

    def strikes(self, kind: str) -> bool:
        if not self.armed:
            return False
        chance = self.chances[kind] = self.chances[kind] + 1
        if self._random:
            due = self._random.random() < self._rate and len(self.struck) < _MOST_FAULTS
        else:
            due = (kind, chance) in self._planned
        if not (due and self._is_survivable()):
            return False
        self.struck.append(Strike(kind, chance))
        return True
