"""Whether a thread has finished, and whether all that it created have."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from threadpost.domain import results, views
from threadpost.domain.phases import AT_WORK
from threadpost.domain.records import Thread
from threadpost.domain.state import State


def has_finished(thread: Thread) -> bool:
    """It has no turn, no waking mail that is still to be handled, and no wait of its own."""
    return not (thread.mailbox.unhandled or thread.phase in AT_WORK or thread.wait_until)


def is_stuck(thread: Thread) -> bool:
    """Nothing that another thread does will let it finish."""
    return bool(thread.blocked) or thread.hold in ("stop", "failing") or thread.life != "active"


def leads_with_work(state: State, thread: Thread | None) -> Iterator[Thread]:
    """It and its creators, where the operator has given them work that is not known to be done."""
    while thread:
        if thread.has_task:
            yield thread
        thread = state.threads.get(thread.created_by or "")


class Standing(NamedTuple):
    at_work: bool
    pending: list[results.Pending]

    @property
    def is_done(self) -> bool:
        return not (self.at_work or self.pending)


def standing(state: State, lead: str | None, project: str | None) -> Standing:
    """Of a thread and all that it created, or with no `lead` of a whole project."""
    found = state.projects.get(state.threads[lead].project if lead else project or "")
    team = [*found.active.values(), *found.inactive.values()] if found else []
    if lead:
        children: dict[str | None, list[Thread]] = defaultdict(list)
        for thread in team:
            children[thread.created_by].append(thread)
        team = [state.threads[lead]]
        for thread in team:
            team += children[thread.id]
    # The hub cannot make a client or a closed terminal read its mail.
    runs = (t for t in team if t.id == lead or not t.pulls or t.terminal_process)
    return Standing(
        any(thread.life == "active" and not has_finished(thread) for thread in runs),
        [views.pending(state, item) for thread in team for item in thread.pending.values()],
    )
