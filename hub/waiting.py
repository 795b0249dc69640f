"""The operator's `wait`."""

import asyncio
from contextlib import suppress
from typing import Literal

from threadpost.actors.system import ActorSystem
from threadpost.domain import teams, views
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Waited
from threadpost.domain.state import State
from threadpost.persistence import queries

_PAUSE_SECONDS = 0.02  # However busy the hub is, a waiter costs it 50 looks a second at most.


async def wait_for_team(
    system: ActorSystem, lead: str | None, project: str | None, seconds: float | None
) -> Waited:
    with system.watching() as changed:
        waited = await system.look(_how_it_stands, lead, project)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while waited.outcome == "timeout":
                    await asyncio.sleep(_PAUSE_SECONDS)
                    await changed.wait()
                    changed.clear()
                    waited = await system.look(_how_it_stands, lead, project)
    if lead:
        waited.answer = await system.read(queries.last_answer, lead)
    return waited


def _how_it_stands(state: State, lead: str | None, project: str | None) -> Waited:
    if lead and lead not in state.threads:
        raise Refused("missing", f"{lead} has been purged.")
    team = teams.team(state, state.threads[lead]) if lead else state.threads_of(project or "")
    pending = [views.pending(state, item) for thread in team for item in thread.pending.values()]
    # The hub cannot make a client or a closed terminal read its mail.
    at_work = any(teams.is_at_work(t) for t in team if lead or t.terminal_process or not t.pulls)
    last_turn = state.threads[lead].last_turn if lead else None
    outcome: Literal["finished", "needs_you", "timeout"] = "timeout" if at_work else "finished"
    was_cut_off = (
        lead
        and team[0].life != "active"
        and (team[0].mailbox.unhandled or last_turn == "cancelled")
    )
    if pending or was_cut_off or (not at_work and last_turn in ("refused", "cut_short")):
        outcome = "needs_you"
    return Waited(outcome=outcome, answer=None, pending=pending, last_turn=last_turn)
