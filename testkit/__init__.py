"""Test conversations between threads: simulated with `sim`, or over real MCP with `live_hub`.

pytest imports this package in every run, so its names load on first use.
"""

from typing import TYPE_CHECKING

from threadpost.hub import FOR_FUNCTIONS, lazy_exports

__all__ = [
    "Blocked",
    "BrokenPromise",
    "LiveHub",
    "LiveThread",
    "Message",
    "Misuse",
    "NeverSettles",
    "Refused",
    "Simulation",
    "SyncTurn",
    "Thread",
    "Turn",
    "TurnFailed",
    "UnexpectedHold",
    "explore",
    "scripts",
]

if TYPE_CHECKING:
    from threadpost.hub import Blocked, Message, Refused, SyncTurn, Turn, TurnFailed
    from threadpost.testkit import scripts
    from threadpost.testkit.errors import BrokenPromise, Misuse, NeverSettles, UnexpectedHold
    from threadpost.testkit.exploration import explore
    from threadpost.testkit.live import LiveHub, LiveThread
    from threadpost.testkit.simulation import Simulation
    from threadpost.testkit.thread import Thread
else:
    _OWN = {
        "BrokenPromise": "testkit.errors",
        "LiveHub": "testkit.live",
        "LiveThread": "testkit.live",
        "Misuse": "testkit.errors",
        "NeverSettles": "testkit.errors",
        "Simulation": "testkit.simulation",
        "Thread": "testkit.thread",
        "UnexpectedHold": "testkit.errors",
        "explore": "testkit.exploration",
    }
    __getattr__ = lazy_exports(__name__, FOR_FUNCTIONS | _OWN)
