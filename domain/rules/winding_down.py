"""Stopping the hub without costing any mail a try."""

from threadpost.domain.decision import Decision
from threadpost.domain.rules import turns


def turns_at_work(d: Decision) -> int:
    """Turns that will end by themselves. One that waits for the operator or a model may not."""
    return sum(
        thread.phase == "turn"
        and not thread.blocked
        and all(pending.kind != "permission" for pending in thread.pending.values())
        for thread in d.state.threads.values()
    )


def stop_agents(d: Decision) -> None:
    for thread in d.state.threads.values():
        turns.stop_agent(d, thread)
