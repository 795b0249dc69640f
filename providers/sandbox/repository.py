"""What a sandbox has to know about a workspace's repository."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.providers.git.command import GitMissing, git
from threadpost.providers.git.layout import BRANCH_PREFIX, Worktree, read_line

BRANCHES = f"refs/heads/{BRANCH_PREFIX}".rstrip("/")


@dataclass(frozen=True)
class OwnBranch:
    """A worktree that is on the branch which the hub made for it. Only there may it commit."""

    common: Path  # The repository's `.git`.
    private: Path  # This worktree's folder in it.
    name: str

    @property
    def branches(self) -> Path:
        return self.common / BRANCHES

    @property
    def writable(self) -> list[Path]:
        """git writes a lock file beside each file that it changes, so these are whole folders."""
        return [
            self.common / "objects",
            self.private,
            self.branches,
            self.common / "logs" / BRANCHES,
        ]

    @property
    def read_only(self) -> list[Path]:
        """A commit only locks HEAD. Changing it would aim a later commit at another branch."""
        files = ("HEAD", "commondir", "gitdir", "config.worktree")
        return [*self._read_only_folders, *(self.private / name for name in files)]

    @property
    def _read_only_folders(self) -> list[Path]:
        return [
            self.common / "objects/info",
            self.common / "objects/pack",
            self.private / "modules",
        ]

    def make_paths(self) -> None:
        """A sandbox can open or close only what exists, and `git gc` removes empty folders."""
        for folder in (*self.writable, *self._read_only_folders):
            folder.mkdir(parents=True, exist_ok=True)
        if not (config := self.private / "config.worktree").exists():
            config.touch()

    async def pack_objects(self) -> None:
        """A commit needs to write among the loose objects. Packed ones are out of its reach."""
        await git(str(self.common), "repack", "-d", "-l", "-n", "-q", "--no-write-bitmap-index")


def own_branch(place: Place) -> OwnBranch | None:
    worktree = Worktree(place.project, place.workspace)
    private = Path(worktree.git_dir)
    if worktree.is_linked() and branch_of(private) == worktree.name:
        return OwnBranch(Path(place.project), private, worktree.name)
    return None


def branch_of(private: Path) -> str | None:
    """The name, within `BRANCHES`, of the branch that a worktree is on."""
    head, prefix = read_line(str(private / "HEAD")), f"ref: {BRANCHES}/"
    return head.removeprefix(prefix) if head.startswith(prefix) else None


async def inherited_change(place: Place, protected: Iterable[Path]) -> str | None:
    """A commit below this worktree that changed one of those paths, and that only threads have.

    A command can commit a file that it cannot write. A new worktree would then check that out.
    """
    if not place.base_commit:
        return None
    users = ("--not", "HEAD", f"--exclude={BRANCH_PREFIX}*", "--branches", "--remotes", "--tags")
    paths = [f":(literal,icase){path.relative_to(place.workspace)}" for path in protected]
    listing = ("rev-list", "-1", "--ignore-missing", place.base_commit, *users, "--", *paths)
    return (await git(place.project, *listing)).output or None


@dataclass(frozen=True)
class GitSettings:
    sources: list[Path]  # Where git's config and hooks come from.
    ignore_file: str | None


async def git_settings(place: Place) -> GitSettings:
    workspace = Path(place.workspace)
    try:
        listed = await git(place.workspace, "config", "--list", "--show-origin", "-z")
    except GitMissing:
        return GitSettings([], None)
    sources: list[Path] = []
    hooks, ignore_file = Path(place.project, "hooks"), None
    fields = listed.output.split("\0")
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = setting.partition("\n")
        file, value = workspace / origin.removeprefix("file:"), os.path.expanduser(value)
        if origin.startswith("file:"):
            sources.append(file)
        if key.startswith(("include.", "includeif.")):
            sources.append(file.parent / value)
        elif key == "core.hookspath":
            hooks = workspace / value
            sources.append(hooks)
        elif key == "core.fsmonitor" and os.sep in value:
            sources.append(workspace / value)
        elif key == "core.excludesfile":
            ignore_file = value
    if hooks.is_dir():
        sources += hooks.iterdir()  # A hook may be a link to a script in the workspace.
    return GitSettings(sources, ignore_file)
