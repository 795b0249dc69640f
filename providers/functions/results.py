"""What tools and commands return: the JSON of the wire, with typed attributes in snake case."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic.alias_generators import to_camel

from threadpost.domain.mailbox import MessageState
from threadpost.domain.records import PendingKind, Permissions, Role, TurnEnd, WorkspaceKind
from threadpost.domain.views import Status


class Result(dict[str, Any]):
    """`result.thread_id` is `result["threadId"]`, and None where the hub left that key out."""

    __slots__ = ()

    if not TYPE_CHECKING:  # Else a type checker would accept every misspelling.

        def __getattr__(self, name):
            known = type(self).__annotations__
            if name not in known:
                raise AttributeError(
                    f"A {type(self).__name__} has no `{name}`. It has: {', '.join(known)}."
                )
            return self.get("from" if name == "sender" else to_camel(name))


class Receipt(Result):
    accepted: bool
    thread_id: str
    message_id: str
    sequence: int
    created_at: str
    state: MessageState


class Row(Result):
    thread_id: str
    title: str
    status: Status
    provider: str
    branch: str | None
    workspace_kind: WorkspaceKind
    workspace: str
    updated_at: str
    queued: int
    reason: str | None
    last_turn: TurnEnd | None
    created_by: str | None
    failed: int | None
    terminal: bool | None
    your_last_message: MessageState | None
    # Only the operator sees these.
    project: str | None
    permissions: Permissions | None
    model: str | None


class Siblings(Result):
    self: str
    threads: list[Row]
    next_cursor: str | None


class Created(Result):
    thread_id: str
    title: str
    mode: Literal["started", "proposed"]


class Archived(Result):
    thread_id: str
    archived: bool


class Entry(Result):
    role: Role
    text: str
    at: str
    sender: str | None


class Transcript(Result):
    entries: list[Entry]
    next_cursor: str | None


class Fetched(Result):
    message_id: str
    sequence: int
    sender: str
    text: str


class Inbox(Result):
    messages: list[Fetched]
    more: bool


class Mail(Result):
    message_id: str
    sequence: int
    sender: str
    to: str
    text: str
    state: MessageState
    created_at: str


class Pending(Result):
    id: str
    kind: PendingKind
    thread_id: str
    title: str
    summary: str
    detail: str


class Grant(Result):
    reader: str
    thread_id: str
    granted: bool
