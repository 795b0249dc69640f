"""Which project a folder belongs to, and which branch a workspace is on."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

from threadpost.domain.records import Place, WorkspaceKind
from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line, storable
from threadpost.providers.git.command import GitMissing, git
from threadpost.providers.git.layout import git_dir_of, read_line, worktree_around
from threadpost.providers.git.ledger import WorktreeLedger

_ON_BRANCH = "ref: refs/heads/"
_REFTABLE_HEAD = f"{_ON_BRANCH}.invalid"  # Such a repository keeps its real HEAD in its tables.


class _Stamp(NamedTuple):
    git_dir: str
    changed_at: int


class Projects:
    def __init__(self, home: Path) -> None:
        self._ledger = WorktreeLedger(home)
        self._checkouts: dict[tuple[str, _Stamp], Place] = {}
        self._reftable_branches: dict[str, tuple[str, str | None]] = {}

    async def locate(self, folder: str) -> Place:
        if "\0" in folder or not os.path.isabs(folder) or not os.path.isdir(folder):
            raise Refused("invalid", f"There is no folder at “{one_line(folder, 300)}”.")
        folder = _resolved(folder)
        if place := self._own_worktree(folder):
            return place
        # Nearly every command asks this, and to start git takes longer than all else that it does.
        if (stamp := _config_stamp(folder)) and (known := self._checkouts.get((folder, stamp))):
            return known
        place = await self._ask_git(folder)
        if stamp and place.kind == "checkout" and place.project == stamp.git_dir:
            self._checkouts[folder, stamp] = place
        return place

    async def _ask_git(self, folder: str) -> Place:
        try:
            common = await git(folder, "rev-parse", "--git-common-dir")
        except GitMissing:
            return Place(folder, folder, "folder")
        if not common.ok:
            if "not a git repository (or any" in common.error:
                return Place(folder, folder, "folder")
            # To call it a plain folder would quietly cut its threads off from their siblings.
            raise Refused("invalid", f"git cannot read this folder: {common.cause}")
        project = _resolved(os.path.join(folder, common.output))
        top, own = await asyncio.gather(
            git(folder, "rev-parse", "--show-toplevel"),
            git(folder, "rev-parse", "--absolute-git-dir"),
        )
        # A bare repository, or the inside of `.git`, whatever its config calls its working tree.
        if not top.ok or Path(folder).is_relative_to(_resolved(own.output)):
            return Place(project, folder, "folder")
        kind: WorkspaceKind = "checkout" if _resolved(own.output) == project else "worktree"
        return Place(project, _resolved(top.output), kind)

    def _own_worktree(self, folder: str) -> Place | None:
        """git would answer from files that the worktree's agent can write."""
        path = worktree_around(folder)
        record = self._ledger.read(path) if path else None
        if record is None or not os.path.isdir(record.project):
            return None
        while folder != record.path:
            if os.path.lexists(os.path.join(folder, ".git")):
                return None  # A submodule is a project of its own.
            folder = os.path.dirname(folder)
        return Place(record.project, record.path, "worktree")

    async def branch(self, workspace: str) -> str | None:
        """Read from HEAD: a list of many worktrees cannot wait for git to start in each."""
        git_dir = git_dir_of(workspace)
        head = read_line(f"{git_dir}/HEAD")
        if head != _REFTABLE_HEAD:
            return _shown(head.removeprefix(_ON_BRANCH)) if head.startswith(_ON_BRANCH) else None
        tables = read_line(f"{git_dir}/reftable/tables.list")
        if self._reftable_branches.get(workspace, (None,))[0] != tables:
            # This reads only refs, so no setting can make it run anything.
            current = await git(workspace, "symbolic-ref", "--quiet", "HEAD")
            branch = _shown(current.output.removeprefix("refs/heads/"))
            self._reftable_branches[workspace] = tables, branch
        return self._reftable_branches[workspace][1]


def _config_stamp(folder: str) -> _Stamp | None:
    """Of the nearest `.git`. While that and its config stay the same, so does git's answer."""
    for path in (Path(folder), *Path(folder).parents):
        if os.path.lexists(git_dir := os.path.join(path, ".git")):
            try:
                return _Stamp(git_dir, os.stat(os.path.join(git_dir, "config")).st_ctime_ns)
            except OSError:
                return None
    return None


def _shown(branch: str) -> str | None:
    return storable(branch) or None


def _resolved(path: str) -> str:
    path = os.path.realpath(path)
    if storable(path) != path:
        raise Refused("invalid", f"The path {storable(path)} is not valid UTF-8. Rename it.")
    return path
