"""Removes a worktree and its branch, where no work would be lost with them."""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpost.domain.text import counted
from threadpost.providers.git import making
from threadpost.providers.git.command import GitError
from threadpost.providers.git.inspection import inspecting
from threadpost.providers.git.layout import BRANCH_PREFIX, Worktree, git_dir_of, worktree_around
from threadpost.providers.git.ledger import WorktreeRecord
from threadpost.providers.git.repository import Checkout, Repository
from threadpost.providers.git.submodules import submodule_with_own_commits
from threadpost.providers.git.worktrees import Worktrees

# Says why a thread needs that worktree, if one does.
InUse = Callable[[Worktree], Coroutine[Any, Any, str | None]]

_UNDER_WAY = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "BISECT_LOG")
# In `git ls-files -v --stage`: files that git is told not to look at, and other repositories.
_UNWATCHED = re.compile(r"\0[a-zS] \d+ \w+ \d\t([^\0]+)")
_GITLINK = re.compile(r"\0. 160000 (\w+) \d\t([^\0]+)")


@dataclass(frozen=True)
class Cleaner:
    worktrees: Worktrees
    repository: Repository
    checkouts: list[Checkout]
    branches: dict[str, str]  # Each local branch's commit.
    users_refs: dict[str, str]  # The commits of the refs in which work counts as merged.
    targets: list[str]  # The commits that the user's checkouts and remotes stand on.

    @classmethod
    async def open(cls, worktrees: Worktrees, repository: Repository) -> Cleaner:
        form = "--format=%(objectname) %(refname)"
        listing = await repository.git("for-each-ref", form, "refs/heads", "refs/remotes/*/HEAD")
        lines = [line.split(" ", 1) for line in listing.checked().split("\n") if line]
        refs = {ref.removeprefix("refs/heads/"): commit for commit, ref in lines}
        checkouts = await repository.checkouts()
        # An agent may have given its work a branch of another name.
        threads = {it.branch for it in checkouts if worktree_around(it.path)}
        users = {
            ref: commit
            for ref, commit in refs.items()
            if not ref.startswith(BRANCH_PREFIX) and ref not in threads
        }
        current = {it.branch for it in checkouts}
        targets = {users[ref] for ref in users if ref in current or ref.startswith("refs/remotes/")}
        return cls(worktrees, repository, checkouts, refs, users, sorted(targets))

    def finds(self, worktree: Worktree) -> bool:
        """Whether anything of it is still there."""
        parts = worktree.path, worktree.aside, worktree.git_dir
        return worktree.branch in self.branches or any(map(os.path.lexists, parts))

    async def clean(self, record: WorktreeRecord, in_use: InUse) -> str | None:
        """Why it is kept, if it is."""
        worktree = record.worktree
        if reason := await in_use(worktree):
            return reason
        async with self.worktrees.cleaning(worktree):
            try:
                # A thread may have been restored while git was looking.
                if reason := await self._work_in(record) or await in_use(worktree):
                    return reason
                await self._remove(record)
            except GitError as error:
                return error.reason
            except OSError as error:
                return f"It cannot be removed: {error}."
        return None

    async def _remove(self, record: WorktreeRecord) -> None:
        worktree, ledger = record.worktree, self.worktrees.ledger
        if ledger.read(record.path) is None:
            ledger.write(record)  # If its thread is restored, this says that it had been made.
        if os.path.lexists(worktree.path):
            # In one step, so that a half-deleted worktree never passes for uncommitted work.
            os.renames(worktree.path, worktree.aside)
        registry = self.worktrees.registries[worktree.project]
        await making.discard(worktree, registry)
        async with registry:
            with suppress(OSError):  # It goes with the last worktree.
                os.rmdir(os.path.dirname(worktree.path))
            if checked := self.branches.get(worktree.branch):
                if await self.repository.commit(f"refs/heads/{worktree.branch}") != checked:
                    raise GitError("Its branch got a commit a moment ago, and is kept.")
                (await self.repository.git("branch", "-D", worktree.branch)).checked()

    async def _work_in(self, record: WorktreeRecord) -> str | None:
        worktree = record.worktree
        if reason := self._not_ours_to_remove(worktree):
            return reason
        head = await self.repository.commit(worktree.head)
        if os.path.lexists(worktree.path):
            if head is None:
                return "Its HEAD names no commit, so git cannot tell what it has changed."
            if reason := await self._uncommitted(worktree.path, worktree.git_dir, head):
                return reason
        for tip in dict.fromkeys(filter(None, (head, self.branches.get(worktree.branch)))):
            if unmerged := await self._unmerged(tip, record.users_commit):
                return f"It has {counted(unmerged, 'commit')} that you have not merged."
        if submodule := await submodule_with_own_commits(self.repository, worktree):
            return f"A submodule has commits that only {submodule} holds."
        return None

    def _not_ours_to_remove(self, worktree: Worktree) -> str | None:
        if os.path.lexists(worktree.path) and not worktree.is_linked():
            return "That folder is no longer the worktree that Threadpost made."
        if moved := worktree.moved_to():
            return f"It was moved to {moved}."
        if worktree.is_locked():
            return "It is locked. `git worktree unlock` lifts that."
        if elsewhere := making.checked_out_elsewhere(self.checkouts, worktree, worktree.branch):
            return f"Its branch is checked out in {elsewhere}."
        inside = os.path.realpath(worktree.path) + os.sep
        if nested := next((it.path for it in self.checkouts if it.path.startswith(inside)), None):
            return f"Another worktree lies in it: {nested}."
        if any(os.path.lexists(os.path.join(worktree.git_dir, name)) for name in _UNDER_WAY):
            return "A merge, rebase or bisection is under way in it."
        return None

    async def _uncommitted(
        self, folder: str, git_dir: str, head: str, objects: str | None = None
    ) -> str | None:
        with inspecting(self.repository, folder, git_dir, head, objects=objects) as inspection:
            status, entries = await asyncio.gather(
                inspection.status(), inspection.git("ls-files", "-z", "-v", "--stage")
            )
        if paths := status.paths:
            more = f" and {counted(len(paths) - 1, 'other file')}" if paths[1:] else ""
            return f"It has uncommitted changes, in {paths[0]}{more}."
        entries = f"\0{entries}"
        for path in _UNWATCHED.findall(entries):
            if os.path.lexists(os.path.join(folder, path)):
                return f"git is told to overlook changes to {path}, so there may be some."
        for commit, path in _GITLINK.findall(entries):
            if reason := await self._in_submodule(os.path.join(folder, path), commit):
                return reason
        return None

    async def _in_submodule(self, folder: str, commit: str) -> str | None:
        if not os.path.isdir(folder) or not os.listdir(folder):
            return None
        git_dir = os.path.realpath(git_dir_of(folder))
        if not Path(git_dir).is_relative_to(Path(self.repository.git_dir, "worktrees")):
            return f"{folder} is a repository of its own, or has files that git does not track."
        reason = await self._uncommitted(folder, git_dir, commit, os.path.join(git_dir, "objects"))
        return reason and f"Its submodule {folder} has uncommitted changes."

    async def _unmerged(self, tip: str, users_commit: str | None) -> int:
        """How many of its commits the user lacks."""
        users = {*self.users_refs.values(), users_commit}
        revisions = "".join(f"^{commit}\n" for commit in users if commit)
        counting = "rev-list", "--count", "--ignore-missing", "--stdin", tip
        counts = await self.repository.git(*counting, given=revisions)
        if count := int(counts.checked()):
            for target in self.targets:
                if await self._was_copied(tip, target):
                    return 0
        return count

    async def _was_copied(self, tip: str, target: str) -> bool:
        """By a squash or a rebase: it has changes, and to merge them would change nothing."""
        repository = self.repository
        merged = await repository.git("merge-tree", "--write-tree", "--no-messages", target, tip)
        if not merged.ok:
            return False
        tree = (await repository.git("rev-parse", f"{target}^{{tree}}")).checked()
        if merged.output != tree:
            return False
        own = await repository.git("diff", "--name-only", "--no-renames", f"{target}...{tip}", "--")
        return bool(own.checked())
