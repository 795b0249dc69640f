"""Deleting archived threads for good."""

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.records import Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import lookup
from threadpost.domain.rules.lookup import Ref
from threadpost.domain.views import Json

_DAY_SECONDS = 24 * 60 * 60


def _can_go(thread: Thread) -> bool:
    at_rest = thread.phase == "off" and not thread.terminal_process
    return thread.life in ("archived", "declined") and at_rest


def one(d: Decision, ref: Ref) -> list[Json]:
    thread = lookup.named(d, ref, prefer_archived=True)
    if thread.life != "archived":
        raise Refused("invalid", f"{thread.id} is not archived. Archive it first.")
    if thread.terminal_process:
        raise Refused("busy", f"The terminal of {thread.id} is open. Quit its agent first.")
    if not _can_go(thread):
        raise Refused("busy", f"The agent of {thread.id} is still stopping. Try again in a moment.")
    return [views.operator_row(d.state, thread)]


def older_than(d: Decision, project: str | None, days: float) -> list[Json]:
    """Proposals that were declined go too."""
    return [
        views.operator_row(d.state, thread) | {"status": "archived"}
        for thread in d.state.threads.values()
        if _can_go(thread)
        and project in (None, thread.project)
        and d.now - thread.updated_at >= days * _DAY_SECONDS
    ]


def purge(d: Decision, thread_id: str) -> bool:
    """What it sent to others stays, as part of their transcripts."""
    thread = d.state.threads.get(thread_id)
    if thread is None or not _can_go(thread):
        return False
    d.purge(thread)
    return True
