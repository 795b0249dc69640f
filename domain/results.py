"""What tools and commands return. Each is the JSON of the wire, with typed attributes."""

import re
from collections.abc import Container
from typing import Any, Literal, Self, dataclass_transform

from threadpost.domain.envelope import Letter, Notice
from threadpost.domain.mailbox import MessageState
from threadpost.domain.records import PendingKind, Permissions, Role, TurnEnd, WorkspaceKind

Status = Literal["stopped", "idle", "working", "waiting", "blocked", "archived"]


@dataclass_transform(kw_only_default=True, eq_default=False)
class Result(dict[str, Any]):
    """`result.thread_id` is `result["threadId"]`. A field with a default is left out if None."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        keys = {name: _key(name) for name in cls.__annotations__}
        cls.__init__ = _initializer(keys, optional=vars(cls))  # type: ignore[method-assign]
        for name, key in keys.items():
            setattr(cls, name, _field(key))
        if "id" not in keys and "thread_id" in keys:
            cls.id = property(_no_id)  # type: ignore[attr-defined]


def _initializer(keys: dict[str, str], optional: Container[str]) -> Any:
    """Compiled as a dataclass's is. A loop over the fields made a long list a third slower."""
    parameters = (f"{name}=None" if name in optional else name for name in keys)
    lines = [f"def __init__(_result, /, *, {', '.join(parameters)}):"]
    for name, key in keys.items():
        condition = f"if {name} is not None: " if name in optional else ""
        lines.append(f"    {condition}_result[{key!r}] = {name}")
    defined: dict[str, Any] = {}
    exec("\n".join(lines), defined)
    return defined["__init__"]


def _no_id(result: Result) -> None:
    raise AttributeError(f"A {type(result).__name__} has no `id`. It has `thread_id`.")


def _key(name: str) -> str:
    return "from" if name == "sender" else re.sub("_(.)", lambda found: found[1].upper(), name)


def _field(key: str) -> property:
    def put(self: Result, value: object) -> None:
        self[key] = value

    return property(lambda self: self.get(key), put)


class Receipt(Result):
    accepted: bool
    thread_id: str
    message_id: str
    sequence: int
    created_at: str
    state: MessageState
    granted: list[str] | None = None  # The threads that the operator's message lets it read.


class Usage(Result):
    tokens: int
    context_percent: int | None = None
    cost: float | None = None  # In US dollars.


class StandingWait(Result):
    thread_ids: list[str]
    until: str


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
    reason: str | None = None
    last_turn: TurnEnd | None = None
    created_by: str | None = None
    failed: int | None = None
    terminal: bool | None = None
    your_last_message: MessageState | None = None
    context_percent: int | None = None
    # Only the operator sees these.
    project: str | None = None
    permissions: Permissions | None = None
    model: str | None = None
    usage: Usage | None = None
    waits_for: StandingWait | None = None
    retry_at: str | None = None


class Siblings(Result):
    self: str
    self_title: str
    self_branch: str | None
    threads: list[Row]
    next_cursor: str | None = None


class Created(Result):
    thread_id: str
    title: str
    mode: Literal["started", "proposed"]


class Archived(Result):
    thread_id: str
    archived: bool


class Waiting(Result):
    waiting: bool
    until: str


class Entry(Result):
    id: str
    role: Role
    text: str
    at: str
    sender: str | None = None
    state: MessageState | None = None
    continues: bool | None = None


class Transcript(Result):
    entries: list[Entry]
    next_cursor: str | None = None


class Fetched(Result):
    message_id: str
    sequence: int
    sender: str
    text: str

    def of(self, letter: Letter) -> Self:
        """A caller in Python also has what follows, which would only lengthen the JSON."""
        self._letter = letter
        return self

    @property
    def body(self) -> str:
        """The text without its envelope."""
        return self._letter.text

    @property
    def notice(self) -> Notice | None:
        return self._letter.notice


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


class MailPage(Result):
    messages: list[Mail]
    next: int | None = None


class PermissionOptions(Result):
    """The agent's own words for each way to allow its request."""

    once: str | None = None
    always: str | None = None


class Proposal(Result):
    proposed_by: str | None
    provider: str
    model: str | None
    permissions: Permissions
    worktree: bool


class Pending(Result):
    id: str
    kind: PendingKind
    thread_id: str
    summary: str
    detail: str
    title: str
    project: str
    created_at: str
    options: PermissionOptions | None = None
    choices: list[str] | None = None
    proposal: Proposal | None = None
    # Once it is answered:
    approved: bool | None = None
    chosen: str | None = None


class Waited(Result):
    outcome: Literal["finished", "needs_you", "timeout"]
    answer: str | None
    pending: list[Pending]
    last_turn: TurnEnd | None = None


class OpenTurn(Result):
    thread_id: str
    title: str
    ends_by_itself: bool


class Grant(Result):
    reader: str
    thread_id: str
    granted: bool
