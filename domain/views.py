"""Records as callers see them."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from threadpost.domain.ids import CONTINUES, NOT_THREADS
from threadpost.domain.mailbox import Message, MessageState
from threadpost.domain.records import Entry, Hold, Pending, Thread
from threadpost.domain.state import State

Json = dict[str, Any]
Status = Literal["stopped", "idle", "working", "waiting", "blocked", "archived"]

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
}


def iso(seconds: float) -> str:
    return f"{_whole_second(int(seconds))}.{int(seconds % 1 * 1000):03}Z"


@lru_cache(maxsize=64)
def _whole_second(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


def status(thread: Thread) -> Status:
    if thread.life == "archived":
        return "archived"
    if thread.pending:
        return "waiting"
    if thread.terminal:
        return _terminal_status(thread)
    if thread.pulls:
        return "idle"
    if thread.blocked:
        return "blocked"
    if thread.phase in ("starting", "turn") or thread.mailbox.waking:
        return "working"
    return "idle" if thread.phase == "ready" else "stopped"


def _terminal_status(thread: Thread) -> Status:
    if not thread.terminal_process:
        return "stopped"
    if thread.activity == "asking":
        return "waiting"
    if thread.blocked:
        return "blocked"
    rung = thread.mailbox.waking and not thread.deaf
    return "working" if rung or thread.activity == "working" else "idle"


def _terminal_reason(thread: Thread) -> str | None:
    if not thread.terminal_process:
        return "Its terminal is closed. Mail stays queued until the operator opens it again."
    if thread.activity == "asking":
        return "It waits for the operator to answer in its terminal."
    return thread.blocked or thread.deaf


def reason(state: State, thread: Thread) -> str | None:
    if thread.life == "archived":
        return None
    if any(pending.kind == "permission" for pending in thread.pending.values()):
        return "It waits for the operator to answer a permission request."
    if thread.hold:
        return HOLD_REASONS[thread.hold]
    if thread.terminal:
        return _terminal_reason(thread)
    if thread.blocked:
        return thread.blocked
    if thread.id in state.in_line:
        return "Its turn waits for another agent to finish (limits.agents)."
    if thread.resting and thread.mailbox.waking:
        return "Its last turn did not finish, and is about to be tried again."
    if thread.lacks_tools:
        return "Its agent has never asked for the Threadpost tools, so it may be unable to reply."
    return None


def row(state: State, thread: Thread) -> Json:
    """`branch` is left for the caller, who can ask the workspace."""
    mailbox = thread.mailbox
    shown: Json = {
        "threadId": thread.id,
        "title": thread.name,
        "status": status(thread),
        "provider": thread.provider,
        "branch": None,
        "workspaceKind": thread.workspace_kind,
        "workspace": thread.workspace,
        "updatedAt": iso(thread.updated_at),
        "queued": mailbox.count("queued") + mailbox.count("held"),
    }
    where_they_apply = {
        "reason": reason(state, thread),
        "lastTurn": thread.last_turn,
        "createdBy": thread.created_by,
        "failed": mailbox.count("failed"),
        "terminal": thread.terminal is not None,
    }
    return shown | {key: value for key, value in where_they_apply.items() if value}


def operator_row(state: State, thread: Thread) -> Json:
    shown = row(state, thread) | {"project": thread.project, "permissions": thread.permissions}
    return shown | {"model": thread.model} if thread.model else shown


def receipt(message: Message) -> Json:
    return {
        "accepted": True,
        "threadId": message.thread,
        "messageId": message.id,
        "sequence": message.sequence,
        "createdAt": iso(message.created_at),
        "state": message.state,
    }


def mail(message: Message, state: MessageState) -> Json:
    return {
        "messageId": message.id,
        "sequence": message.sequence,
        "from": message.sender,
        "to": message.thread,
        "text": message.text,
        "state": state,
        "createdAt": iso(message.created_at),
    }


def mail_entry(message: Message, state: MessageState) -> Json:
    return {
        "id": message.id,
        "role": message.sender if message.sender in NOT_THREADS else "thread",
        "text": message.text,
        "at": iso(message.created_at),
        "from": message.sender,
        "state": state,
    }


def entry(record: Entry) -> Json:
    shown = {
        "id": record.id,
        "role": record.role,
        "text": record.text,
        "at": iso(record.created_at),
    }
    return shown | {"continues": True} if record.id.endswith(CONTINUES) else shown


def pending(state: State, record: Pending) -> Json:
    thread = state.threads[record.thread]
    return {
        "id": record.id,
        "kind": record.kind,
        "threadId": thread.id,
        "summary": record.summary,
        "detail": record.detail,
        "title": thread.name,
        "project": thread.project,
        "createdAt": iso(record.created_at),
    }
