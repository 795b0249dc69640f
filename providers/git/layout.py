"""Where git and the hub keep a worktree's parts.

An agent can write in its worktree, and in git's folder for that worktree. So files from there are
read here only as data, and no path that they name is followed without a check.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from threadpost.domain.records import Place

BRANCH_PREFIX = "threadpost/"

WORKTREE_NAME = re.compile(r"thread_[a-z0-9]+")  # The hub names a worktree after its thread.
_SMALL_FILE_BYTES = 8192


@dataclass(frozen=True)
class Worktree:
    """One that the hub makes. It is named after the thread that it was made for."""

    project: str
    path: str

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name

    @property
    def git_dir(self) -> str:
        return os.path.join(self.project, "worktrees", self.name)

    @property
    def head(self) -> str:
        """The name of its HEAD in the project, where nothing else of `git_dir` is read."""
        return f"worktrees/{self.name}/HEAD"

    @property
    def aside(self) -> str:
        """Where it stands while it is half made or half removed. No agent ever works there."""
        return os.path.join(f"{self.path}.unfinished", self.name)

    def is_linked(self) -> bool:
        """Whether its folder is there, and git, run in that folder, would find the project."""
        common = os.path.join(self.git_dir, read_line(os.path.join(self.git_dir, "commondir")))
        return (
            not os.path.islink(self.path)
            and os.path.realpath(git_dir_of(self.path)) == self.git_dir
            and os.path.realpath(common) == self.project
        )

    def registered_at(self) -> str | None:
        """The folder that git has on record for it."""
        link = read_line(os.path.join(self.git_dir, "gitdir"))
        return os.path.realpath(os.path.join(self.git_dir, link, os.pardir)) if link else None

    def moved_to(self) -> str | None:
        """Where `git worktree move` has taken it."""
        folder = self.registered_at()
        own = folder in (None, os.path.realpath(self.path), os.path.realpath(self.aside))
        return folder if folder and not own and os.path.isdir(folder) else None

    def is_locked(self) -> bool:
        """By `git worktree lock`. git also locks a worktree while it is adding it."""
        locked = os.path.lexists(os.path.join(self.git_dir, "locked"))
        return locked and self.registered_at() == os.path.realpath(self.path)


def checkout_of(project: str) -> str:
    """The same before and after `git init`."""
    return project.removesuffix("/.git")


def checkout_place(project: str) -> Place:
    return Place(project, checkout_of(project), "checkout")


def worktree_around(folder: str) -> str | None:
    """The path above or at `folder` that has the form of one of the hub's worktrees."""
    if ".worktrees" in folder:
        for path in (Path(folder), *Path(folder).parents):
            beside = (path.parent.name, path.parent.parent.name)
            if WORKTREE_NAME.fullmatch(path.name) and any(
                it.endswith(".worktrees") for it in beside
            ):
                return str(path)
    return None


def git_dir_of(folder: str) -> str:
    """Its `.git`, or the folder that a `.git` file names."""
    dot_git = f"{folder}/.git"
    label, _, link = read_line(dot_git).partition(" ")
    return os.path.join(folder, link) if label == "gitdir:" else dot_git


def head_name(project: str, workspace: str) -> str | None:
    """What the project calls the HEAD of this checkout or worktree, if it is one of its own."""
    git_dir = os.path.realpath(git_dir_of(workspace))
    if git_dir == project:
        return "HEAD"
    parent, name = os.path.split(git_dir)
    return f"worktrees/{name}/HEAD" if parent == os.path.join(project, "worktrees") else None


def read_line(path: str) -> str:
    """Empty where it cannot be read. A named pipe or a huge file does not hold the hub up."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, _SMALL_FILE_BYTES)
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return os.fsdecode(data.partition(b"\0")[0]).rstrip("\r\n")
