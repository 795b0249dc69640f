"""The workspaces that the actors ask for, on the real disk and with the real git."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpost.actors.provider import blocked
from threadpost.domain.records import Place, PlaceFor
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Prepared
from threadpost.providers.environments import Environments
from threadpost.providers.git.command import GitError
from threadpost.providers.git.jobs import Progress
from threadpost.providers.git.layout import head_name
from threadpost.providers.git.ledger import WorktreeRecord
from threadpost.providers.git.projects import Projects
from threadpost.providers.git.repository import commit_of
from threadpost.providers.git.worktrees import RunCommand, Worktrees

_SET_UP_EARLIER = (
    "Your worktree was set up at the user's commit {commit}, before the commits that threads have"
    " made since. If those changed the dependencies, you will need to install them."
)


class GitWorkspaces(Projects):
    def __init__(self, home: Path, environments: Environments, run: RunCommand) -> None:
        super().__init__(home)
        self.worktrees = Worktrees(home, environments, run)
        # The folder that each thread's agent was started in. A new one may come to have its path.
        self._started_in: dict[str, tuple[int, int] | None] = {}

    async def plan_worktree(self, origin: Place) -> PlaceFor:
        # An agent can dress its plain folder up as a bare repository, but cannot rename it.
        if origin.kind == "folder" and not origin.project.endswith((".git", "/.bare")):
            raise Refused(
                "invalid",
                "A worktree needs a git repository. This folder is in no checkout, and in no bare"
                " repository whose name ends in .git.",
            )
        if own := self.worktrees.record_of(origin):
            head: str | None = own.worktree.head
        else:
            in_worktree = origin.kind == "worktree"
            head = head_name(origin.project, origin.workspace) if in_worktree else "HEAD"
        environment = self.worktrees.environment(origin.project)
        if not (base := head and await commit_of(origin.project, environment, head)):
            raise Refused(
                "invalid", "A worktree starts from HEAD, and this workspace has no commit."
            )
        return self.worktrees.planner(origin, base)

    async def make(self, place: Place) -> None:
        if record := self.worktrees.record_of(place):
            with _blocking():
                await self.worktrees.make(record, lambda _: None, was_used=False)
        _check_it_is_there(place)

    async def prepare(
        self,
        place: Place,
        provider: str,
        progress: Progress,
        thread: str,
        resumes: bool,
    ) -> Prepared | None:
        worktrees, prepared = self.worktrees, None
        if record := worktrees.record_of(place):
            with _blocking():
                await worktrees.make(record, progress, was_used=resumes)
                await worktrees.set_up(worktrees.record_of(place) or record, provider, progress)
                _check_it_is_there(place)
                prepared = self._news(worktrees.record_of(place) or record, place, thread, resumes)
        _check_it_is_there(place)
        self._started_in[thread] = _identity(place.workspace)
        return prepared

    def is_intact(self, place: Place, thread: str) -> bool:
        folder = _identity(place.workspace)
        if folder is None or folder != self._started_in.get(thread):
            return False
        record = self.worktrees.record_of(place)
        return record is None or record.worktree.is_linked()

    def _news(
        self, record: WorktreeRecord, place: Place, thread: str, resumes: bool
    ) -> Prepared | None:
        """What has become of the worktree since this thread was last in it."""
        notices = []
        if (
            record.notice
            and record.seen.get(thread, 0 if resumes else record.remade) < record.remade
        ):
            notices.append(record.notice)
        if (record.remade or record.set_up_at) and record.seen.get(thread) != record.remade:
            if record.set_up_at:
                notices.append(_SET_UP_EARLIER.format(commit=record.set_up_at[:12]))
            record.seen[thread] = record.remade
            self.worktrees.ledger.write(record)
        base = record.base if place.base_commit not in (None, record.base) else None
        return Prepared(" ".join(notices) or None, base) if notices or base else None


@contextmanager
def _blocking() -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise blocked(error.reason, error.detail) from None
    except OSError as error:
        raise blocked(f"Its worktree cannot be made: {error}.") from None


def _check_it_is_there(place: Place) -> None:
    if not os.path.isdir(place.workspace):
        raise blocked(f"Its workspace is gone: put {place.workspace} back.")


def _identity(folder: str) -> tuple[int, int] | None:
    """While a process stands in a deleted folder, no new one gets its number."""
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_dev, found.st_ino
