"""Brings the hub's worktrees to the point where an agent can work in them, a step at a time.

The ledger says which steps are left, so that one that was cut short, or failed, is taken again.
"""

import asyncio
import hashlib
import os
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from threadpost.domain.records import Place, PlaceFor
from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line
from threadpost.providers.environments import Environments
from threadpost.providers.git import making
from threadpost.providers.git.command import GitError
from threadpost.providers.git.jobs import Jobs, Progress
from threadpost.providers.git.layout import Worktree, checkout_place, worktree_around
from threadpost.providers.git.ledger import STEPS, Step, WorktreeLedger, WorktreeRecord
from threadpost.providers.git.repository import Repository
from threadpost.providers.git.submodules import fill_submodules

# Runs a command where a provider's agent would run, passes its output on, and gives its status.
RunCommand = Callable[[str, Place, Sequence[str], Callable[[str], None]], Awaitable[int]]

_OUTPUT_CHARS = 8000


class Worktrees:
    def __init__(self, home: Path, environments: Environments, run: RunCommand) -> None:
        self.ledger = WorktreeLedger(home)
        self.registries: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._being_cleaned: set[str] = set()
        self._home = home
        self._environments = environments
        self._run = run
        self._jobs = Jobs()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._planned: dict[str, WorktreeRecord] = {}

    def _lock(self, worktree: Worktree) -> asyncio.Lock:
        """Held by whoever changes it."""
        return self._locks.setdefault(worktree.path, asyncio.Lock())

    @asynccontextmanager
    async def cleaning(self, worktree: Worktree) -> AsyncIterator[None]:
        """Meanwhile, no agent is started in it."""
        async with self._lock(worktree):
            self._being_cleaned.add(worktree.path)
            try:
                yield
            finally:
                self._being_cleaned.remove(worktree.path)

    def record_of(self, place: Place) -> WorktreeRecord | None:
        """Of the hub's worktree that this place is in. One from before the ledger is ready."""
        if (path := worktree_around(place.workspace)) is None:
            return None
        if (record := self.ledger.read(path)) and record.project == place.project:
            return record
        return WorktreeRecord(place.project, path, place.base_commit) if place.base_commit else None

    def environment(self, project: str) -> dict[str, str]:
        """For git. None of its paths leads into a worktree."""
        return self._environments.of(checkout_place(project))

    async def repository(self, project: str, origin: str | None) -> Repository:
        if not os.path.isdir(project):
            raise GitError(f"Its repository is gone: put {project} back.")
        return await Repository.open(project, origin, self.environment(project))

    def planner(self, origin: Place, base: str) -> PlaceFor:
        """Gives the place of a new thread's worktree, from its id."""
        parent, creators = self._parent_folder(origin), self.record_of(origin)

        def place_for(thread: str) -> Place:
            path = str(parent / thread)
            users = (
                (creators.origin, creators.users_commit) if creators else (origin.workspace, base)
            )
            self._planned[path] = WorktreeRecord(origin.project, path, base, *users)
            return Place(origin.project, path, "worktree", base)

        return place_for

    def _parent_folder(self, origin: Place) -> Path:
        """Beside the checkout, where people look for it, or else beside home."""
        project, home = Path(origin.project), self._home
        checkout = project.parent if project.name == ".git" else project
        digest = hashlib.sha256(origin.project.encode()).hexdigest()[:8]
        for folder, parent in (
            (Path(f"{checkout}.worktrees"), checkout.parent),
            (Path(f"{home}.worktrees", f"{checkout.name}-{digest}"), home.parent),
        ):
            outside = not any(map(folder.is_relative_to, [home, checkout, Path(origin.workspace)]))
            if outside and ".git" not in folder.parts and os.access(parent, os.W_OK):
                return folder
        raise Refused("invalid", f"No worktree can be made beside {checkout} or beside {home}.")

    async def make(self, known: WorktreeRecord, progress: Progress, *, was_used: bool) -> None:
        """Take every step but the set-up. `was_used` is what the thread knows of it."""
        is_made = known.worktree.is_linked() and set(known.steps_left) <= {"setup"}
        if not is_made or known.path in self._being_cleaned:
            await self._jobs.join(known.path, partial(self._make, known, was_used), progress)

    async def set_up(self, known: WorktreeRecord, provider: str, progress: Progress) -> None:
        if "setup" in known.steps_left or known.destination:
            work = partial(self._set_up, known, provider)
            await self._jobs.join((known.path, "setup"), work, progress)

    async def _make(self, known: WorktreeRecord, was_used: bool, progress: Progress) -> None:
        worktree = known.worktree
        async with self._lock(worktree):
            record = self.ledger.read(known.path)
            is_new = record is None and known.path in self._planned
            if record is None:
                record = self._planned.get(known.path, known)
                record.steps_left = [] if was_used or worktree.is_linked() else [*STEPS]
            has_setup = bool(self._environments.settings(record.project).setup)
            repository = await self.repository(record.project, record.origin)
            if not worktree.is_linked():
                progress("Its worktree is being checked out.")
                registry = self.registries[record.project]
                await making.check_out(
                    repository, record, self.ledger, registry, has_setup=has_setup, is_new=is_new
                )
            if "hook" in record.steps_left:
                environment = self._environments.of(_place(record))
                await making.run_hook(repository, worktree, environment, progress)
            if "submodules" in record.steps_left and Path(record.path, ".gitmodules").exists():
                self._done(record, "files", "hook")
                progress("Its worktree's submodules are being checked out.")
                await fill_submodules(repository.checkout, record.path, repository.environment)
            if not has_setup:
                await self._end_detour(record)
                record.steps_left = []
            self._done(record, "files", "hook", "submodules")

    async def _set_up(self, known: WorktreeRecord, provider: str, progress: Progress) -> None:
        async with self._lock(known.worktree):
            record = self.ledger.read(known.path) or known
            command = self._environments.settings(record.project).setup
            if command and "setup" in record.steps_left:
                shown, output = one_line(shlex.join(command)), ""

                def keep_the_end(text: str) -> None:
                    nonlocal output
                    output = (output + text)[-_OUTPUT_CHARS:]

                progress(f"Its worktree is being set up: {shown}")
                if status := await self._run(provider, _place(record), command, keep_the_end):
                    how = f"with status {status}" if status > 0 else f"on signal {-status}"
                    raise GitError(
                        f"Its worktree's set-up failed {how}: {shown}. `read` shows the output.",
                        output.strip(),
                    )
            self._done(record, "setup")
            await self._end_detour(record)

    async def _end_detour(self, record: WorktreeRecord) -> None:
        if record.destination:
            # From here on its files are an agent's, so the set-up must not be taken again.
            self._done(record, *STEPS)
            repository = await self.repository(record.project, record.origin)
            await making.end_detour(repository, record.worktree, record.destination)
            await fill_submodules(repository.checkout, record.path, repository.environment)
            record.destination = None
            self.ledger.write(record)

    def _done(self, record: WorktreeRecord, *steps: Step) -> None:
        record.steps_left = [step for step in record.steps_left if step not in steps]
        self.ledger.write(record)
        self._planned.pop(record.path, None)


def _place(record: WorktreeRecord) -> Place:
    return Place(record.project, record.path, "worktree", record.base)
