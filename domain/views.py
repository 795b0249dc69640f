"""Records as callers see them."""

from datetime import UTC, datetime
from typing import Any

from threadpost.domain import results
from threadpost.domain.ids import CONTINUES, HUB, OPERATOR
from threadpost.domain.mailbox import Message, MessageState
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import Entry, Hold, Pending, Role, Thread
from threadpost.domain.results import Row, Status
from threadpost.domain.state import State

Json = dict[str, Any]

_ROLES: dict[str, Role] = {OPERATOR: "operator", HUB: "hub"}

HOLD_REASONS: dict[Hold, str] = {
    "stop": "The operator stopped it. Its mail is held until they release it.",
    "chatter_hops": (
        "Its mail is held for the operator: agents kept replying to each other"
        " without using any other tool (limits.chatter_hops)."
    ),
    "unattended_messages": (
        "Its mail is held for the operator: this project has passed many messages"
        " since they last took part (limits.unattended_messages)."
    ),
    "failing": "Its mail is held for the operator: its actor keeps failing. See the hub's log.",
}


def iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC).isoformat('T', 'milliseconds')[:-6]}Z"


def status(thread: Thread) -> Status:
    if thread.life in ("archived", "declined"):
        return "archived"
    if thread.pending:
        return "waiting"
    if thread.terminal:
        return _terminal_status(thread)
    if thread.pulls:
        return "idle"
    if thread.blocked:
        return "blocked"
    if thread.phase == "starting" or thread.phase in IN_TURN or thread.mailbox.waking:
        return "working"
    return "idle" if thread.phase == "ready" else "stopped"


def _terminal_status(thread: Thread) -> Status:
    if not thread.terminal_process:
        return "stopped"
    if thread.phase == "terminal_asking":
        return "waiting"
    if thread.blocked:
        return "blocked"
    rung = thread.mailbox.waking and not thread.unwakeable
    return "working" if rung or thread.phase == "terminal_working" else "idle"


def _terminal_reason(thread: Thread) -> str | None:
    if not thread.terminal_process:
        return "Its terminal is closed. Mail stays queued until the operator opens it again."
    if thread.phase == "terminal_asking":
        return "It waits for the operator to answer in its terminal."
    return thread.blocked or thread.unwakeable


def reason(state: State, thread: Thread) -> str | None:
    if thread.life == "archived":
        return None
    if thread.pending and thread.asks:
        return "It waits for the operator to answer a permission request."
    if thread.hold:
        return HOLD_REASONS[thread.hold]
    if thread.terminal:
        return _terminal_reason(thread)
    if thread.blocked:
        return thread.blocked
    if thread.id in state.in_line:
        return "Its turn waits for another agent to finish (limits.agents)."
    if thread.phase == "resting" and thread.mailbox.waking:
        return "Its last turn did not finish, and is about to be tried again."
    if thread.lacks_tools:
        return "Its agent has never asked for the Threadpost tools, so it may be unable to reply."
    return None


def row(state: State, thread: Thread) -> Row:
    """`branch` is left for the caller, who can ask the workspace."""
    mailbox = thread.mailbox
    return Row(
        thread_id=thread.id,
        title=thread.name,
        status=status(thread),
        provider=thread.provider,
        branch=None,
        workspace_kind=thread.workspace_kind,
        workspace=thread.workspace,
        updated_at=iso(thread.updated_at),
        queued=mailbox.count("queued") + mailbox.count("held"),
        reason=reason(state, thread),
        last_turn=thread.last_turn,
        created_by=thread.created_by,
        failed=mailbox.count("failed") or None,
        terminal=True if thread.terminal else None,
    )


def operator_row(state: State, thread: Thread) -> Row:
    shown = row(state, thread)
    shown.project, shown.permissions = thread.project, thread.permissions
    if thread.model:
        shown.model = thread.model
    return shown


def rows(state: State, thread_ids: list[str]) -> list[Row]:
    """The rows of those that the operator can see as threads."""
    found = map(state.threads.get, thread_ids)
    return [operator_row(state, t) for t in found if t and t.life in ("active", "archived")]


def listed(state: State, project: str | None, archived: bool) -> list[Row]:
    projects = [p for p in state.projects.values() if project in (None, p.id)]
    threads = [t for p in projects for t in (p.inactive if archived else p.active).values()]
    return rows(state, [t.id for t in sorted(threads, key=lambda thread: -thread.rank)])


def receipt(message: Message) -> results.Receipt:
    return results.Receipt(
        accepted=True,
        thread_id=message.thread,
        message_id=message.id,
        sequence=message.sequence,
        created_at=iso(message.created_at),
        state=message.state,
    )


def mail(message: Message) -> results.Mail:
    return results.Mail(
        message_id=message.id,
        sequence=message.sequence,
        sender=message.sender,
        to=message.thread,
        text=message.text,
        state=message.state,
        created_at=iso(message.created_at),
    )


def entry(it: Entry | Message, state: MessageState | None = None) -> results.Entry:
    at = iso(it.created_at)
    if isinstance(it, Entry):
        continues = it.id.endswith(CONTINUES) or None
        return results.Entry(id=it.id, role=it.role, text=it.text, at=at, continues=continues)
    role, state = _ROLES.get(it.sender, "thread"), state or it.state
    return results.Entry(id=it.id, role=role, text=it.text, at=at, sender=it.sender, state=state)


def pending(state: State, record: Pending) -> results.Pending:
    thread = state.threads[record.thread]
    return results.Pending(
        id=record.id,
        kind=record.kind,
        thread_id=thread.id,
        summary=record.summary,
        detail=record.detail,
        title=thread.name,
        project=thread.project,
        created_at=iso(record.created_at),
    )


def all_pending(state: State) -> list[results.Pending]:
    return [pending(state, record) for record in state.pending.values()]
