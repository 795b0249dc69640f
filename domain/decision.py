"""One decision: all that follows from one outside message, as the actors pass it on.

A rule reads the state, and changes it through here, which lists what is to be committed. Every
check comes before the first change, which is why a refusal changes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from threadpost.domain import ids
from threadpost.domain.config import Config
from threadpost.domain.effects import Effect, SetToken
from threadpost.domain.envelope import Letter, seal
from threadpost.domain.history import Query, Unread
from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.phases import TABLE, PhaseEvent
from threadpost.domain.records import (
    EXTERNAL,
    EntryRecord,
    PendingKind,
    PendingRecord,
    Request,
    Role,
    ThreadRecord,
)
from threadpost.domain.state import Project, State
from threadpost.domain.text import one_line
from threadpost.domain.world import World

# Sends a message within the present step: to a thread's actor, or with None to the supervisor.
Tell = Callable[[str | None, object], None]

_SUMMARY_CHARS = 300


class Catalog(Protocol):
    """What the rules need to know about providers."""

    def check(self, provider: str, model: str | None = None, project: str | None = None) -> None:
        """Raises the refusal `invalid` where it is unknown, not installed, or lacks the model."""

    def installed(self) -> list[str]: ...

    def is_boxed(self, provider: str) -> bool:
        """Whether its agents run behind a launcher."""

    def default(self) -> str:
        """The provider of a thread that names none. Raises `invalid` where there is none."""

    def runs_process(self, provider: str) -> bool: ...


@dataclass(slots=True)
class Setting:
    """What the rules go by, and is not in the journal."""

    config: Config
    world: World
    catalog: Catalog
    paused: int = 0  # While any caller has paused the hub, it starts no turn.
    failures: dict[str, list[float]] = field(default_factory=dict)  # Of each thread's actor.


class Change:
    """What a decision wrote, and what follows from it."""

    def __init__(self) -> None:  # Made for each decision, where a dataclass's factories are slow.
        self.threads: dict[str, ThreadRecord] = {}
        self.projects: list[Project] = []
        self.accepted: list[MessageRecord] = []
        self.moved: list[tuple[MessageRecord, MessageState]] = []
        self.entries: list[EntryRecord] = []
        self.opened: list[PendingRecord] = []
        self.closed: list[PendingRecord] = []
        self.grants: list[tuple[str, str, bool]] = []
        self.requests: list[Request] = []
        self.states: list[ThreadRecord] = []
        self.revised: list[PendingRecord] = []
        self.purged: list[str] = []
        self.adopted: list[ThreadRecord] = []  # Their project has changed.
        # With all that they created, these have done their task.
        self.finished: list[ThreadRecord] = []
        self.effects: list[Effect] = []


class Decision:
    def __init__(
        self, state: State, setting: Setting, recalled: dict[Query[Any], Any], tell: Tell
    ) -> None:
        self.tell = tell
        self.state = state
        self.setting = setting
        self.limits = setting.config.limits
        self.world = setting.world
        self.now = setting.world.now()
        self.recalled = recalled
        self.change = Change()
        # The thread whose actor decides, or else the supervisor.
        self.owner: ThreadRecord | None = None

    def tell_supervisor(self, message: object) -> None:
        self.tell(None, message)

    def recall[T](self, query: Query[T]) -> T:
        """Like a check, this must come before the first change or message."""
        if query not in self.recalled:
            raise Unread(query)
        result: T = self.recalled[query]
        return result

    def then(self, effect: Effect) -> None:
        self.change.effects.append(effect)

    # For a thread's actor

    def save(self, thread: ThreadRecord) -> None:
        assert thread is self.owner, "Only a thread's own actor may change it"
        self.change.threads[thread.id] = thread

    def shift(self, thread: ThreadRecord, event: PhaseEvent) -> bool:
        """Whether the event has a place in the thread's phase, and so has led to the next."""
        if phase := TABLE[thread.phase].get(event):
            thread.phase = phase
            self.save(thread)
        return phase is not None

    def touch(self, thread: ThreadRecord) -> None:
        """Save it as the most recently updated thread."""
        thread.updated_at = self.now
        thread.rank = self.state.last_rank + 1
        self.state.file(thread)
        self.save(thread)

    def accept(self, thread: ThreadRecord, message: MessageRecord) -> None:
        thread.sequence, self.state.last_number = message.sequence, message.number
        thread.mailbox.add(message)
        self.change.accepted.append(message)
        self.change.moved.append((message, message.state))
        self.touch(thread)

    def move(self, message: MessageRecord, state: MessageState) -> None:
        """Save a message, in this state or a new one."""
        thread = self.state.threads[message.thread]
        # Done mail leaves the mailbox when it is saved with no notice owed.
        if state != message.state or state == "done":
            thread.mailbox.move(message, state)
        self.change.moved.append((message, state))
        self.save(thread)

    def letter(self, to: ThreadRecord, message: MessageRecord) -> Letter:
        sender = self.state.threads.get(message.sender)
        return seal(message, sender.name if sender else "", to)

    def write(
        self, thread: ThreadRecord, role: Role, text: str, entry_id: str | None = None
    ) -> None:
        entry_id = entry_id or self.world.new_id("entry", ids.ENTRY_ID_CHARS)
        entry = EntryRecord(thread.id, entry_id, thread.sequence, role, text, self.now)
        self.change.entries.append(entry)

    def open(
        self,
        thread: ThreadRecord,
        kind: PendingKind,
        summary: str,
        detail: str = "",
        request: int = 0,
        offers: str = "[]",
    ) -> PendingRecord:
        while (pending_id := self.world.new_id("ask", ids.PENDING_ID_CHARS)) in self.state.pending:
            pass
        summary = one_line(summary, _SUMMARY_CHARS)
        pending = PendingRecord(
            pending_id, kind, thread.id, summary, detail, self.now, request, offers
        )
        self.state.add_pending(pending)
        self.change.opened.append(pending)
        self.touch(thread)
        return pending

    def revise(self, pending: PendingRecord) -> None:
        self.state.add_pending(pending)
        self.change.revised.append(pending)

    def close(self, pending: PendingRecord) -> None:
        thread = self.state.threads[pending.thread]
        del self.state.pending[pending.id], thread.pending[pending.id]
        self.change.closed.append(pending)
        self.touch(thread)

    def close_all(self, thread: ThreadRecord, kind: PendingKind) -> None:
        for pending in [it for it in thread.pending.values() if it.kind == kind]:
            self.close(pending)

    def keep_state(self, thread: ThreadRecord, state: str | None) -> None:
        """It may be long, so it is written only when it changes."""
        if state is not None and state != thread.state:
            thread.state = state
            self.change.states.append(thread)

    def new_token(self, thread: ThreadRecord) -> str:
        token = self.world.new_id("tpt", ids.TOKEN_CHARS)
        self.set_token(thread, ids.hash_token(token))
        return token

    def set_token(self, thread: ThreadRecord, token_hash: str | None) -> None:
        thread.token_hash = token_hash
        self.then(SetToken(thread.id, token_hash, thread.pulls, thread.provider == EXTERNAL))
        self.save(thread)

    # For the supervisor

    def add(self, thread: ThreadRecord) -> None:
        thread.updated_at, thread.rank = self.now, self.state.last_rank + 1
        self.state.file(thread)
        self.change.threads[thread.id] = thread

    def count_unattended(self, project: Project, count: int) -> None:
        assert self.owner is None
        if project.unattended != count:
            project.unattended = count
            self.change.projects.append(project)

    def grant(self, reader: str, thread: str, granted: bool) -> None:
        assert self.owner is None
        readable = self.state.grants.setdefault(reader, set())
        (readable.add if granted else readable.discard)(thread)
        self.change.grants.append((reader, thread, granted))

    def purge(self, thread: ThreadRecord) -> None:
        del self.state.threads[thread.id], self.state.projects[thread.project].inactive[thread.id]
        self.state.children.get(thread.created_by or "", {}).pop(thread.id, None)
        for readable in self.state.grants.values():
            readable.discard(thread.id)
        self.then(SetToken(thread.id, None, thread.pulls))
        self.change.purged.append(thread.id)
