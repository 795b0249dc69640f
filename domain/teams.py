"""Whether a thread has finished, and whether all that it created have."""

from collections.abc import Iterator

from threadpost.domain.phases import AT_WORK
from threadpost.domain.records import ThreadRecord
from threadpost.domain.state import State


def has_finished(thread: ThreadRecord) -> bool:
    """It has no turn, no waking mail that is still to be handled, and no wait of its own.

    To wait for the answer to a question is such a wait.
    """
    waits = thread.wait_until or (thread.pending and thread.awaits_answer)
    return not (thread.mailbox.unhandled or thread.phase in AT_WORK or waits)


def is_stuck(thread: ThreadRecord) -> bool:
    """Nothing that another thread does will let it finish."""
    # A turn that is being stopped ends in seconds, and its notice should come with this news.
    stopped = thread.hold in ("stop", "failing") and thread.phase not in ("cancelling", "stopping")
    return bool(thread.blocked) or stopped or thread.life != "active"


def leads_with_work(state: State, thread: ThreadRecord | None) -> Iterator[ThreadRecord]:
    """It and its creators, where the operator has given them work that is not known to be done."""
    while thread:
        if thread.has_task:
            yield thread
        thread = state.threads.get(thread.created_by or "")


def team(state: State, lead: ThreadRecord) -> list[ThreadRecord]:
    """It, and all that it created."""
    found = [lead]
    for thread in found:
        found += state.children.get(thread.id, {}).values()
    return found


def is_at_work(thread: ThreadRecord) -> bool:
    return thread.life == "active" and not has_finished(thread)


def is_done(threads: list[ThreadRecord]) -> bool:
    return not any(thread.pending or is_at_work(thread) for thread in threads)
