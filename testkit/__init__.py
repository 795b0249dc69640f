"""Test conversations between threads: simulated with `sim`, or over real MCP with `live_hub`.

pytest imports this package in every run, so its names load on first use.
"""

lazy from threadpost.hub import Blocked, Message, Refused, SyncTurn, Turn, TurnFailed
lazy from threadpost.testkit import scripts
lazy from threadpost.testkit.errors import BrokenPromise, Misuse, NeverSettles, UnexpectedHold
lazy from threadpost.testkit.exploration import explore
lazy from threadpost.testkit.live import LiveHub, LiveThread
lazy from threadpost.testkit.simulation import Simulation
lazy from threadpost.testkit.thread import Thread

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
