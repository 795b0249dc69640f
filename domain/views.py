"""Records as callers see them."""

import json
from datetime import datetime, timedelta
from typing import Any

from threadpost.domain import results
from threadpost.domain.ids import CONTINUES, HUB, OPERATOR
from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.phases import AT_REST, AT_WORK, IN_BACKGROUND, IN_TURN
from threadpost.domain.records import (
    EXTERNAL,
    EntryRecord,
    Hold,
    PendingRecord,
    Role,
    ThreadRecord,
    width,
)
from threadpost.domain.results import Row, Status
from threadpost.domain.state import State

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1)
_ROLES: dict[str, Role] = {OPERATOR: "operator", HUB: "hub"}

HOLD_REASONS: dict[Hold, str] = {
    "stop": "It was stopped. Its mail is held until it is released.",
    "chatter_hops": (
        "Its mail is held until it is released: agents kept replying to each other"
        " without using any other tool (limits.chatter_hops)."
    ),
    "unattended_messages": (
        "Its mail is held until it is released: this project has passed many messages"
        " with no person taking part (limits.unattended_messages)."
    ),
    "failing": "Its mail is held until it is released: its actor keeps failing. See the hub's log.",
}


def iso(seconds: float) -> str:
    return (_EPOCH + timedelta(0, seconds)).isoformat("T", "milliseconds") + "Z"


def status(thread: ThreadRecord) -> Status:
    if thread.life in ("archived", "declined"):
        return "archived"
    if thread.hold or thread.phase == "terminal_asking" or (thread.pending and thread.asks):
        return "waiting"
    if thread.blocked:
        return "blocked"
    can_be_rung = thread.terminal_process and not thread.unwakeable
    if thread.phase in AT_WORK or (thread.mailbox.waking and (can_be_rung or not thread.pulls)):
        return "working"
    if thread.pending and thread.item("question"):
        return "waiting"
    is_there = thread.phase == "ready" or thread.terminal_process or thread.provider == EXTERNAL
    return "idle" if is_there else "stopped"


def reason(state: State, thread: ThreadRecord) -> str | None:
    """These words go to the operator and to siblings alike, so they never quote a transcript."""
    if thread.life == "archived":
        return None
    if thread.pending and thread.asks:
        what = "a permission request" if thread.item("permission") else "its question"
        return f"It waits for an answer to {what}."
    if thread.hold:
        return HOLD_REASONS[thread.hold]
    if thread.terminal and not thread.terminal_process:
        return "Its terminal is closed. Mail stays queued until it is opened again."
    if thread.phase == "terminal_asking":
        return "It waits for an answer in its terminal."
    if thread.blocked:
        return thread.blocked
    if thread.pending and (stalled := thread.item("stalled")):
        return stalled.summary
    if thread.id in state.in_line:
        return "Its turn waits for another agent to finish (limits.agents)."
    if thread.mailbox.waking and not thread.pulls:
        if thread.phase == "resting":
            return "Its last turn did not finish, and is about to be tried again."
        if thread.phase in ("off", "ready"):
            return "The hub is restarting, and starts its turn afterwards."
    if thread.phase in IN_BACKGROUND:
        return "Its turn has ended, and work that it started goes on in the background."
    if thread.pending and thread.item("question"):
        return "It has asked a question, which is not answered yet."
    if thread.wait_until:
        whom = f" for {thread.wait_for.replace(' ', ', ')}, at most" if thread.wait_for else ""
        return f"It waits{whom} until {iso(thread.wait_until)}."
    if thread.lacks_tools:
        return "Its agent has never asked for the Threadpost tools, so it may be unable to reply."
    return thread.remark or thread.unwakeable


def row(state: State, thread: ThreadRecord) -> Row:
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
        context_percent=None if thread.context_percent is None else round(thread.context_percent),
    )


def operator_row(state: State, thread: ThreadRecord) -> Row:
    shown = row(state, thread)
    shown.project = thread.project
    shown.permissions = max(thread.permissions, thread.terminal_mode or "ask", key=width)
    if thread.model:
        shown.model = thread.model
    if thread.tokens or thread.cost or shown.context_percent:
        percent, cost = shown.context_percent, thread.cost and round(thread.cost, 6)
        shown.usage = results.Usage(tokens=thread.tokens, context_percent=percent, cost=cost)
    if thread.wait_until:
        until = iso(thread.wait_until)
        shown.waits_for = results.StandingWait(thread_ids=thread.wait_for.split(), until=until)
    if thread.retry_at and thread.phase in AT_REST:
        shown.retry_at = iso(thread.retry_at)
    return shown


def rows(state: State, thread_ids: list[str]) -> list[Row]:
    """The rows of those that the operator can see as threads."""
    found = map(state.threads.get, thread_ids)
    return [operator_row(state, t) for t in found if t and t.life in ("active", "archived")]


def listed(state: State, project: str | None, archived: bool) -> list[Row]:
    projects = [p for p in state.projects.values() if project in (None, p.id)]
    threads = [t for p in projects for t in (p.inactive if archived else p.active).values()]
    return rows(state, [t.id for t in sorted(threads, key=lambda thread: -thread.rank)])


def receipt(message: MessageRecord) -> results.Receipt:
    return results.Receipt(
        accepted=True,
        thread_id=message.thread,
        message_id=message.id,
        sequence=message.sequence,
        created_at=iso(message.created_at),
        state=message.state,
    )


def mail(message: MessageRecord) -> results.Mail:
    return results.Mail(
        message_id=message.id,
        sequence=message.sequence,
        sender=message.sender,
        to=message.thread,
        text=message.text,
        state=message.state,
        created_at=iso(message.created_at),
    )


def role_of(sender: str) -> Role:
    return _ROLES.get(sender, "thread")


def entry(it: EntryRecord | MessageRecord, state: MessageState | None = None) -> results.Entry:
    at = iso(it.created_at)
    if isinstance(it, EntryRecord):
        continues = it.id.endswith(CONTINUES) or None
        return results.Entry(id=it.id, role=it.role, text=it.text, at=at, continues=continues)
    role, state = role_of(it.sender), state or it.state
    return results.Entry(id=it.id, role=role, text=it.text, at=at, sender=it.sender, state=state)


def pending(state: State, record: PendingRecord) -> results.Pending:
    thread, offers = state.threads[record.thread], json.loads(record.offers)
    shown = results.Pending(
        id=record.id,
        kind=record.kind,
        thread_id=thread.id,
        summary=record.summary,
        detail=record.detail,
        title=thread.name,
        project=thread.project,
        created_at=iso(record.created_at),
    )
    if record.kind == "permission":
        shown.options = results.PermissionOptions(once=offers[0], always=offers[1])
    elif record.kind == "question":
        shown.choices = offers
    elif record.kind == "proposal":
        shown.proposal = results.Proposal(
            proposed_by=thread.created_by,
            provider=thread.provider,
            model=thread.model,
            permissions=thread.permissions,
            worktree=thread.own_branch is not None,
        )
    return shown


def all_pending(state: State) -> list[results.Pending]:
    return [pending(state, record) for record in state.pending.values()]


def open_turns(state: State) -> list[results.OpenTurn]:
    """Those that the hub runs. One that waits for the operator or for a model may never end."""
    return [
        results.OpenTurn(thread_id=t.id, title=t.name, ends_by_itself=not (t.blocked or t.asks))
        for t in state.threads.values()
        if t.phase in IN_TURN or t.phase == "background"
    ]
