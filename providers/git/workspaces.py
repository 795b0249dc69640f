"""Projects, worktrees and branches, as git sees them."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from threadpost.actors.provider import AgentFault
from threadpost.domain.records import Place, PlaceFor, WorkspaceKind
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Fault, Prepared
from threadpost.domain.text import one_line, storable
from threadpost.providers.git.command import git

_ERROR_CHARS = 400
_BRANCH = "ref: refs/heads/"
_REFTABLE_HEAD = f"{_BRANCH}.invalid"  # Such a repository keeps its real HEAD in its tables.


class GitWorkspaces:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._reftable_branches: dict[str, tuple[bytes, str | None]] = {}
        self._making: dict[str, asyncio.Task[None]] = {}
        # git reads every worktree's files while it adds one, and trips over one that is half made.
        self._one_at_a_time = asyncio.Lock()

    async def locate(self, folder: str) -> Place:
        if "\0" in folder or not os.path.isabs(folder) or not os.path.isdir(folder):
            raise Refused("invalid", f"There is no folder at “{one_line(folder, 300)}”.")
        folder = _resolved(folder)
        try:
            common = await git(folder, "rev-parse", "--git-common-dir")
        except FileNotFoundError:
            return Place(folder, folder, "folder")
        if not common.ok:
            if "not a git repository (or any" in common.error:
                return Place(folder, folder, "folder")
            # To call it a plain folder would quietly cut its threads off from their siblings.
            raise Refused("invalid", f"git cannot read this folder: {_brief(common.error)}")
        project = _resolved(os.path.join(folder, common.output))
        top, own = await asyncio.gather(
            git(folder, "rev-parse", "--show-toplevel"),
            git(folder, "rev-parse", "--absolute-git-dir"),
        )
        if not top.ok:  # A bare repository, or the inside of `.git`.
            return Place(project, folder, "folder")
        kind: WorkspaceKind = "checkout" if _resolved(own.output) == project else "worktree"
        return Place(project, _resolved(top.output), kind)

    async def plan_worktree(self, origin: Place) -> PlaceFor:
        if origin.project == origin.workspace and not Path(origin.project, "HEAD").is_file():
            raise Refused(
                "invalid", "A worktree needs a git repository, and this folder is in none."
            )
        head = await git(origin.workspace, "rev-parse", "--verify", "HEAD^{commit}")
        if not head.ok:
            raise Refused(
                "invalid", "A worktree starts from HEAD, and this workspace has no commit."
            )
        parent = self._worktrees_folder(origin)
        return lambda thread: Place(origin.project, str(parent / thread), "worktree", head.output)

    def _worktrees_folder(self, origin: Place) -> Path:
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

    async def prepare(
        self, place: Place, provider: str, progress: Callable[[str], None]
    ) -> Prepared | None:
        await self.make(place)
        return None

    def is_intact(self, place: Place) -> bool:
        return os.path.isdir(place.workspace)

    async def make(self, place: Place) -> None:
        path = place.workspace
        if place.base_commit and path not in self._making and not os.path.isdir(path):
            self._making[path] = asyncio.create_task(self._make_worktree(place, place.base_commit))
            self._making[path].add_done_callback(lambda _: self._making.pop(path))
        if making := self._making.get(path):
            await asyncio.shield(making)
        if not os.path.isdir(path):
            raise AgentFault(Fault("blocked", f"Its workspace is gone: put {path} back."))

    async def _make_worktree(self, place: Place, base_commit: str) -> None:
        branch = f"threadpost/{os.path.basename(place.workspace)}"
        async with self._one_at_a_time:
            if (await git(place.project, "rev-parse", "--verify", f"refs/heads/{branch}")).ok:
                # The folder was deleted, but its commits are still on the branch.
                arguments = ["--force", place.workspace, branch]
            else:
                arguments = ["-b", branch, place.workspace, base_commit]
            made = await git(place.project, "worktree", "add", *arguments)
        if not os.path.isdir(place.workspace):  # A failing post-checkout hook still leaves one.
            raise AgentFault(Fault("blocked", "git could not make its worktree.", made.error))

    async def branch(self, workspace: str) -> str | None:
        """Read from HEAD: a list of many worktrees cannot wait for git to start in each."""
        try:
            git_dir = os.path.join(workspace, ".git")
            if not os.path.isdir(git_dir):
                linked = os.fsdecode(_read(git_dir)).removeprefix("gitdir: ").rstrip("\r\n")
                git_dir = os.path.join(workspace, linked)
            head = _read(f"{git_dir}/HEAD").decode(errors="replace").strip()
            if head != _REFTABLE_HEAD:
                return head.removeprefix(_BRANCH) if head.startswith(_BRANCH) else None
            tables = _read(f"{git_dir}/reftable/tables.list")
            if self._reftable_branches.get(workspace, (None,))[0] != tables:
                current = await git(workspace, "branch", "--show-current")
                self._reftable_branches[workspace] = tables, storable(current.output) or None
            return self._reftable_branches[workspace][1]
        except OSError:
            return None


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _resolved(path: str) -> str:
    path = os.path.realpath(path)
    if storable(path) != path:
        raise Refused("invalid", f"The path {storable(path)} is not valid UTF-8. Rename it.")
    return path


def _brief(error: str) -> str:
    return one_line(error.removeprefix("fatal: "), _ERROR_CHARS)
