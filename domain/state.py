"""The present: every thread, and all work that is still open.

Any actor may read it. A thread's record and mailbox are changed only by that thread's actor, and
the projects, slots, grants and the index of waits only by the supervisor.
"""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field

from threadpost.domain.ids import mentions
from threadpost.domain.records import PendingRecord, ThreadRecord


@dataclass(slots=True, eq=False)
class Project:
    id: str
    unattended: int = 0  # Waking mail since the operator last acted here.

    # Oldest update first.
    active: OrderedDict[str, ThreadRecord] = field(init=False, default_factory=OrderedDict)
    inactive: dict[str, ThreadRecord] = field(init=False, default_factory=dict)


class State:
    def __init__(self) -> None:
        self.threads: dict[str, ThreadRecord] = {}
        self.projects: dict[str, Project] = {}
        self.pending: dict[str, PendingRecord] = {}
        self.slots: dict[str, ThreadRecord] = {}  # Their agents count against `limits.agents`.
        self.in_line: dict[str, int] = {}  # Threads that need a slot, with their oldest message.
        self.terminals: dict[str, ThreadRecord] = {}  # Threads whose terminal is open.
        self.grants: dict[str, set[str]] = {}  # The threads that each reader may read.
        self.waits: dict[str, Collection[str]] = {}  # The threads that each waiter waits for.
        self.waiters: dict[str, dict[str, None]] = {}  # The same, the other way round.
        self.children: dict[str, dict[str, ThreadRecord]] = {}  # What each thread has created.
        self.last_number = 0
        self.last_rank = 0

    def project(self, project_id: str) -> Project:
        if project_id not in self.projects:
            self.projects[project_id] = Project(project_id)
        return self.projects[project_id]

    def threads_of(self, project_id: str) -> list[ThreadRecord]:
        project = self.projects.get(project_id)
        return [*project.active.values(), *project.inactive.values()] if project else []

    def file(self, thread: ThreadRecord) -> None:
        """Index a thread as the newest of its project."""
        project = self.project(thread.project)
        if thread.life == "active" and thread.id in project.active:
            project.active.move_to_end(thread.id)
        else:
            self.threads[thread.id] = thread
            if thread.created_by:
                self.children.setdefault(thread.created_by, {})[thread.id] = thread
            project.active.pop(thread.id, None)
            project.inactive.pop(thread.id, None)
            (project.active if thread.life == "active" else project.inactive)[thread.id] = thread
        self.last_rank = thread.rank
        if thread.terminal_process:
            self.terminals[thread.id] = thread
        elif self.terminals:
            self.terminals.pop(thread.id, None)

    def set_wait(self, waiter: str, threads: Collection[str] | None) -> None:
        for thread in self.waits.pop(waiter, ()):
            del self.waiters[thread][waiter]
            if not self.waiters[thread]:
                del self.waiters[thread]
        if threads is not None:
            self.waits[waiter] = threads
            for thread in threads:
                self.waiters.setdefault(thread, {})[waiter] = None

    def mentioned(self, reader: ThreadRecord, text: str) -> list[str]:
        """The siblings that the operator lets it read by writing this to it."""
        siblings = self.projects[reader.project].active
        return [it for it in dict.fromkeys(mentions(text)) if it in siblings and it != reader.id]

    def terminal_showing(self, thread: ThreadRecord) -> ThreadRecord | None:
        """The thread whose open terminal has this one's conversation."""
        if thread.conversation is None:
            return None
        alike = (t for t in self.terminals.values() if t.conversation == thread.conversation)
        return next(alike, None)

    def add_pending(self, pending: PendingRecord) -> None:
        self.pending[pending.id] = self.threads[pending.thread].pending[pending.id] = pending
