"""Which faults strike a run, and where.

Slow agents follow probabilistic concurrency testing (PCT). That gives each thread a random
priority, and lowers the running thread's at a few random steps, because most bugs need only one
or two things to happen out of their usual order. Here a low priority is a delay: the others do
all that they can meanwhile, and their deadlines pass.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

from threadpost.testkit.errors import Misuse

CRASH_BEFORE, CRASH_AFTER = "crash-before-commit", "crash-after-commit"
COMMIT_FAILS, AGENT_DIES = "commit-fails", "agent-dies"
BREAKS = (CRASH_BEFORE, CRASH_AFTER, COMMIT_FAILS, AGENT_DIES)
AGENT_SLOW = "agent-slow"
DELAYS = (0.01, 0.1, 1, 10, 60, 600, 3600)

_MOST_BREAKS = _MOST_DELAYS = 12
_BREAK = re.compile(rf"({'|'.join(BREAKS)})@(\d+)")
_DELAY = re.compile(rf"{AGENT_SLOW}@(\d+)\.(\d+)=(\d+(?:\.\d+)?)s")


class Strike(NamedTuple):
    kind: str
    chance: int  # The fault strikes at this one of its kind's chances, counted from 1.
    # Each thread counts its own chances to be slow, so that one delay does not move the others.
    thread: int = 0  # In order of creation, from 1.
    seconds: float = 0

    def __str__(self) -> str:
        if self.kind == AGENT_SLOW:
            return f"{self.kind}@{self.thread}.{self.chance}={self.seconds:g}s"
        return f"{self.kind}@{self.chance}"


def written(faults: Iterable[Strike]) -> str:
    return ",".join(map(str, faults)) or "none"


def parse(text: str) -> list[Strike]:
    strikes = []
    for part in text.split(",") if text != "none" else ():
        if found := _BREAK.fullmatch(part.strip()):
            strikes.append(Strike(found[1], int(found[2])))
        elif found := _DELAY.fullmatch(part.strip()):
            strikes.append(Strike(AGENT_SLOW, int(found[2]), int(found[1]), float(found[3])))
        else:
            raise Misuse(
                f"“{text}” is not a list of faults. Write it as a failure prints it, such as"
                f" `{CRASH_AFTER}@3,{AGENT_SLOW}@2.1=60s`, or `none`."
                f" The kinds are {', '.join(BREAKS)} and {AGENT_SLOW}."
            )
    return strikes


class _Odds:
    """How likely each fault is in one run. Some leave a sort out, so that it hides no other."""

    def __init__(self, seed: int) -> None:
        self._random = random = Random(f"faults {seed}")
        style = random.random()
        # Short conversations need frequent faults, and long ones rare faults to reach their end.
        self._break_rate = 0.2 * 0.02 ** random.random() if style < 0.75 else 0
        self._delay_rate = 0.2 * 0.02 ** random.random() if style > 0.25 else 0
        self._low_priority_rate = 0.5 if self._delay_rate and random.random() < 0.5 else 0
        self._standing_delays: dict[int, float] = {}

    def breaks(self) -> bool:
        return self._random.random() < self._break_rate

    def delay(self, thread: int, begins_turn: bool) -> float:
        if begins_turn:
            if thread not in self._standing_delays:
                self._standing_delays[thread] = self._delay_at(self._low_priority_rate)
            if standing := self._standing_delays[thread]:
                return standing
        return self._delay_at(self._delay_rate)

    def _delay_at(self, rate: float) -> float:
        return self._random.choice(DELAYS) if self._random.random() < rate else 0


class Faults:
    """Random faults for `True`, and exactly those that are written for a text.

    They have their own random numbers, so a run with the same faults given as a text is the same.
    """

    def __init__(self, seed: int, wanted: bool | str, is_survivable: Callable[[], bool]) -> None:
        self.struck: list[Strike] = []
        self.chances: Counter[tuple[str, int]] = Counter()  # By kind and thread.
        self.armed = False
        self.may_delay = False
        self.wanted = bool(wanted)
        self._is_survivable = is_survivable
        planned = parse(wanted) if wanted and isinstance(wanted, str) else []
        self._planned = {(it.kind, it.chance, it.thread): it.seconds for it in planned}
        self._odds = _Odds(seed) if wanted and not isinstance(wanted, str) else None
        self._breaks = self._delays = 0

    def strikes(self, kind: str) -> bool:
        if not self.armed:
            return False
        chance = self.chances[kind, 0] = self.chances[kind, 0] + 1
        if self._odds:
            due = self._odds.breaks() and self._breaks < _MOST_BREAKS
        else:
            due = (kind, chance, 0) in self._planned
        if not (due and self._is_survivable()):
            return False
        self._breaks += 1
        self.struck.append(Strike(kind, chance))
        return True

    def delay(self, thread: int, *, begins_turn: bool = False) -> float:
        """By how many seconds this step of a thread's agent is slow."""
        if not (self.armed and self.may_delay):
            return 0
        chance = self.chances[AGENT_SLOW, thread] = self.chances[AGENT_SLOW, thread] + 1
        if self._odds:
            seconds = self._odds.delay(thread, begins_turn) if self._delays < _MOST_DELAYS else 0
        else:
            seconds = self._planned.get((AGENT_SLOW, chance, thread), 0)
        if seconds:
            self._delays += 1
            self.struck.append(Strike(AGENT_SLOW, chance, thread, seconds))
        return seconds
