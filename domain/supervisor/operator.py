"""The operator's commands: those that the supervisor decides, and the way of the others."""

from dataclasses import dataclass, replace

from threadpost.domain import results, views
from threadpost.domain.decision import Decision
from threadpost.domain.messages import Attended, Call, supervisor_rule
from threadpost.domain.phases import AT_REST
from threadpost.domain.records import ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.state import State
from threadpost.domain.supervisor import lookup
from threadpost.domain.supervisor.lookup import ThreadName
from threadpost.domain.thread import commands, consent

_DAY_SECONDS = 24 * 60 * 60


@dataclass(slots=True)
class ToThread[T](Call[T]):
    name: ThreadName
    message: Call[T]


@supervisor_rule
def to_thread(d: Decision, it: ToThread) -> None:  # type: ignore[type-arg]
    d.tell(lookup.named(d.state, it.name).id, it.message)


@dataclass(slots=True)
class ToAll(Call[list[str]]):
    """For every active thread that it would change."""

    message: commands.Stop | commands.Release


@supervisor_rule
def to_all(d: Decision, it: ToAll) -> list[str]:
    threads = [thread for thread in d.state.threads.values() if thread.life == "active"]
    if isinstance(it.message, commands.Release):
        for project in d.state.projects.values():
            d.count_unattended(project, 0)
        threads = [t for t in threads if t.hold or t.phase in AT_REST or t.mailbox.count("failed")]
    for thread in threads:
        d.tell(thread.id, it.message)
    return [thread.id for thread in threads]


@supervisor_rule
def to_owner_of_pending(d: Decision, it: consent.Decide) -> None:
    pending = lookup.item(d.state, it.pending)
    d.tell(pending.thread, replace(it, pending=pending.id))


@supervisor_rule
def attended(d: Decision, it: Attended) -> None:
    thread = d.state.threads[it.thread]
    d.count_unattended(d.state.projects[thread.project], 0)
    for mentioned in d.state.mentioned(thread, it.text):
        d.grant(thread.id, mentioned, True)


@dataclass(slots=True)
class SetGrant(Call[results.Grant]):
    reader: ThreadName
    thread: ThreadName
    granted: bool


@supervisor_rule
def grant(d: Decision, it: SetGrant) -> results.Grant:
    reader, thread = lookup.named(d.state, it.reader), lookup.named(d.state, it.thread)
    if reader is thread:
        raise Refused("self", "A thread needs no grant for its own conversation.")
    if reader.project != thread.project:
        raise Refused("other_project", "Those threads are in different projects.")
    d.grant(reader.id, thread.id, it.granted)
    return results.Grant(reader=reader.id, thread_id=thread.id, granted=it.granted)


@dataclass(slots=True)
class Purge(Call[bool]):
    """What it sent to others stays, as part of their transcripts."""

    thread: str


@supervisor_rule
def purge(d: Decision, it: Purge) -> bool:
    thread = d.state.threads.get(it.thread)
    if thread is None or not _can_go(thread):
        return False
    d.purge(thread)
    return True


def _can_go(thread: ThreadRecord) -> bool:
    at_rest = not (thread.has_agent or thread.terminal_process)
    return thread.life in ("archived", "declined") and at_rest


def purgeable(state: State, name: ThreadName) -> list[results.Row]:
    thread = lookup.named(state, name)
    if thread.life != "archived":
        raise Refused("invalid", f"{thread.id} is not archived. Archive it first.")
    if thread.terminal_process:
        raise Refused("busy", f"The terminal of {thread.id} is open. Quit its agent first.")
    if not _can_go(thread):
        raise Refused("busy", f"The agent of {thread.id} is still stopping. Try again in a moment.")
    return [views.operator_row(state, thread)]


def purgeable_since(
    state: State, project: str | None, now: float, days: float
) -> list[results.Row]:
    """Proposals that were declined go too."""
    return [
        views.operator_row(state, thread)
        for thread in state.threads.values()
        if _can_go(thread)
        and project in (None, thread.project)
        and now - thread.updated_at >= days * _DAY_SECONDS
    ]
