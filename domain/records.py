"""The records that the journal stores. A field that `__init__` takes is a column."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from threadpost.domain.mailbox import Mailbox
from threadpost.domain.phases import WITH_AGENT, Phase

EXTERNAL = "external"

Permissions = Literal["ask", "workspace", "allow"]
WorkspaceKind = Literal["checkout", "worktree", "folder"]
Life = Literal["proposed", "declined", "active", "archived"]
Activity = Literal["idle", "working", "asking"]
Hold = Literal["stop", "chatter_hops", "unattended_messages", "failing"]
TurnEnd = Literal["completed", "cancelled", "refused", "cut_short", "interrupted", "failed"]
Role = Literal["operator", "thread", "hub", "agent", "tool"]
PendingKind = Literal["permission", "proposal", "held", "question", "blocked", "failed", "stalled"]


width: Callable[[Permissions], int] = get_args(Permissions).index


@dataclass(frozen=True, slots=True)
class Place:
    """Where a thread works. `base_commit` is set for a worktree that the hub is to make."""

    project: str
    workspace: str
    kind: WorkspaceKind
    base_commit: str | None = None


# Where a new thread will work, given its id: a new worktree is named after it.
PlaceFor = Callable[[str], Place]


@dataclass(frozen=True, slots=True)
class PendingRecord:
    """Something that waits for the operator."""

    id: str
    kind: PendingKind
    thread: str
    summary: str
    detail: str
    created_at: float
    request: int = 0  # Where its agent waits for the answer: the number that the run gave it.
    offers: str = "[]"  # As JSON: a permission's `Options`, or a question's choices.


@dataclass(slots=True, eq=False)
class ThreadRecord:
    id: str
    project: str
    title: str  # Empty until its first message names it.
    provider: str
    model: str | None
    permissions: Permissions
    workspace: str
    workspace_kind: WorkspaceKind
    base_commit: str | None
    created_by: str | None
    life: Life
    updated_at: float = 0
    rank: int = 0  # Orders updates, which a clock that jumps cannot.
    sequence: int = 0
    handed_out: int = 0  # The highest sequence that `thread_inbox` has returned.
    hold: Hold | None = None
    token_hash: str | None = None
    conversation: str | None = None
    last_turn: TurnEnd | None = None

    # The agent's run is stored too, so that a state that is read again carries on with it.
    phase: Phase = "off"
    can_steer: bool = False
    lacks_tools: bool = False

    blocked: str | None = None
    blocked_at_start: bool = False
    setbacks: int = 0  # Failures in a row, which lengthen the next rest.

    hops: int = 0  # The length of the tool-less chain that its next message would end.
    worked: bool = False  # It has used a tool that is not ours since it last wrote to anyone.

    # A terminal keeps a thread that is its own, and gives a borrowed one back to the hub.
    terminal: Literal["own", "borrowed"] | None = None
    terminal_process: str | None = None  # Set while the terminal is open.
    subfolder: str | None = None  # Where it was opened: agents file conversations by folder.
    unwakeable: str | None = None  # Why it cannot be woken.
    last_report: int = 0  # Its number.
    terminal_mode: Permissions | None = None

    retry_at: float | None = None  # Only to be shown: a rest goes by the loop's clock.
    retiring: Literal["", "model", "level", "stop"] = ""  # Why its agent ends after this turn.
    has_background: bool = False  # Work that it started goes on, also beside a later turn.
    remark: str | None = None
    has_task: bool = False  # The operator has given it work, and has not heard of its end.
    wait_for: str = ""  # The ids in its `thread_wait`, with spaces between them.
    wait_until: float | None = None

    tokens: int = 0
    cost: float | None = None
    context_percent: float | None = None

    state: str | None = field(init=False, default=None)  # What its provider keeps between turns.
    mailbox: Mailbox = field(init=False, default_factory=Mailbox)
    pending: dict[str, PendingRecord] = field(init=False, default_factory=dict)

    @property
    def name(self) -> str:
        return self.title or "Untitled"

    @property
    def pulls(self) -> bool:
        """Whether it takes its mail with `thread_inbox`, in place of turns that the hub runs."""
        return self.terminal is not None or self.provider == EXTERNAL

    @property
    def has_agent(self) -> bool:
        return self.phase in WITH_AGENT

    @property
    def asks(self) -> bool:
        """Whether its agent waits for the operator's answer."""
        return any(pending.request for pending in self.pending.values())

    @property
    def awaits_answer(self) -> bool:
        """Whether it has left a question, whose answer will come as mail."""
        return any(it.kind == "question" and not it.request for it in self.pending.values())

    @property
    def own_branch(self) -> str | None:
        """That of a worktree which was made for it."""
        is_own = self.base_commit and self.workspace.endswith(f"/{self.id}")
        return f"threadpost/{self.id}" if is_own else None

    def item(self, kind: PendingKind) -> PendingRecord | None:
        return next((it for it in self.pending.values() if it.kind == kind), None)

    @property
    def place(self) -> Place:
        return Place(self.project, self.workspace, self.workspace_kind, self.base_commit)

    @property
    def agent_place(self) -> Place:
        """Where its agent starts."""
        return replace(self.place, workspace=self.subfolder or self.workspace)


@dataclass(frozen=True, slots=True)
class EntryRecord:
    """A part of a transcript that is not mail. Writing its id again replaces its text."""

    thread: str
    id: str
    sequence: int  # It stands after the thread's message of this sequence.
    role: Role
    text: str
    created_at: float


@dataclass(frozen=True, slots=True)
class Request:
    """The first result of a call that carried a `requestId`."""

    sender: str
    id: str
    fingerprint: str
    result: str
