"""Undoes what no sandbox can prevent.

A sandbox opens and closes whole folders that exist. So a command that may commit can also write
beside its own branch, and any command can make a new repository in the workspace.
"""

import asyncio
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.providers.git.command import git
from threadpost.providers.git.layout import git_dir_of
from threadpost.providers.sandbox.controls import SETTINGS, is_control, nested_controls
from threadpost.providers.sandbox.objects import false_objects
from threadpost.providers.sandbox.repository import BRANCHES, OwnBranch, branch_of

# What `git init`, `git clone` and a first commit put into a config. None of it runs a program.
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode)"
    r"|extensions\.(objectformat|refstorage)|user\.(name|email)"
    r"|remote\..*\.(url|fetch|tagopt)|branch\..*\.(remote|merge)"
)
_COMMIT = re.compile(rb"[0-9a-f]{40,64}\n")
_FILE_CLOCK_SECONDS = 2  # A file's times may be this coarse.


@dataclass(frozen=True)
class Before:
    """How things stood when a turn began."""

    controls: list[str]  # The nested repositories and settings that are the user's.
    links: dict[str, str]  # The protected paths that are links, which a sandbox cannot pin.
    tips: dict[str, str]  # The commit of each of the threads' branches.
    since: float


class Inspector:
    def __init__(self, place: Place, own: OwnBranch | None) -> None:
        self._workspace = Path(place.workspace)
        self._project = Path(place.project)
        self._own = own

    async def look(self, controls: list[str], protected: Iterable[Path]) -> Before:
        links = {str(it): os.readlink(it) for it in protected if it.is_symlink()}
        return Before(controls, links, await self._tips(), time.time() - _FILE_CLOCK_SECONDS)

    async def undo(self, before: Before, approved: bool) -> list[str]:
        """Says what it undid. New settings may be the work of a request that was `approved`."""
        notes = []
        for path in await self.suspects(before.controls):
            if not is_control(path.name):  # Without its HEAD, it is an ordinary folder again.
                notes.append(_set_aside(path / "HEAD"))
            elif not (approved and _is_settings(path)):
                notes.append(_set_aside(path))
        for name, target in before.links.items():
            link = Path(name)
            if not approved and not (link.is_symlink() and os.readlink(link) == target):
                if os.path.lexists(link):
                    _set_aside(link)
                link.symlink_to(target)
                notes.append(f"The link {link} was changed, so the hub put it back.")
        if own := self._own:
            notes += [_remove(it, "write somewhere else") for it in list(_foreign_files(own))]
            forged = await asyncio.to_thread(false_objects, own.common / "objects", before.since)
            notes += [_remove(it, "check out what was never committed") for it in forged]
            notes += [_set_aside(path) for path in _false_rebases(own)]
            notes += await self._restore_branches(own, before.tips)
        return notes

    async def suspects(self, known: list[str]) -> list[Path]:
        """The nested repositories and settings that are new, and could run commands."""
        return [
            path
            for path in await asyncio.to_thread(nested_controls, self._workspace)
            if str(path) not in known
            and _has_content(path)  # Sandboxes make empty folders with these names.
            and (_is_settings(path) or not await self._is_plain_repository(path))
        ]

    async def _is_plain_repository(self, path: Path) -> bool:
        if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            return False
        if path.is_file():  # A submodule or a worktree, whose repository is elsewhere.
            target = Path(os.path.realpath(git_dir_of(str(path.parent))))
            private = self._own.private if self._own else self._project
            kept = (self._project / "modules", private / "modules")
            return target.parent == self._project / "worktrees" or any(
                map(target.is_relative_to, kept)
            )
        config = path / "config"
        if path.is_symlink() or config.is_symlink() or not config.is_file():
            return False
        hooks = (hook for hook in path.glob("hooks/*") if hook.suffix != ".sample")
        if any(hooks) or any(path.glob("rebase-*")) or os.path.lexists(path / "commondir"):
            return False
        keys = await git(os.sep, "config", "--file", str(config), "--list", "--name-only")
        return keys.ok and all(map(_PLAIN_SETTING.fullmatch, keys.output.splitlines()))

    async def _tips(self) -> dict[str, str]:
        if not self._own:
            return {}
        form = "--format=%(refname:lstrip=3) %(objectname)"
        listed = await git(str(self._project), "for-each-ref", form, BRANCHES)
        return dict(line.split(" ") for line in listed.output.split("\n") if line)

    async def _restore_branches(self, own: OwnBranch, before: dict[str, str]) -> list[str]:
        """A worktree logs each move of its branch, in a folder that no other thread can write."""
        notes = []
        now = await self._tips()
        for private in own.private.parent.iterdir():
            name = branch_of(private)
            if not name or now.get(name) == before.get(name) or (name == own.name and name in now):
                continue
            logged = _last_logged(private)
            if logged and logged != now.get(name):
                # Given the value to replace, git leaves a branch alone that has moved on since.
                change = (f"{BRANCHES}/{name}", logged, now.get(name, ""))
                if (await git(str(own.common), "update-ref", "--no-deref", *change)).ok:
                    notes.append(
                        f"The branch threadpost/{name} was changed from outside its worktree,"
                        f" so the hub put it back at {logged[:12]}."
                    )
        return notes


def _has_content(path: Path) -> bool:
    return any(
        it.is_symlink() or not (os.path.isdir(it) and os.access(it, os.R_OK | os.X_OK))
        for it in chain([path], path.rglob("*"))
    )


def _is_settings(path: Path) -> bool:
    return path.name.casefold() in SETTINGS


def _foreign_files(own: OwnBranch) -> Iterator[Path]:
    """Links, through which git would later write elsewhere, and branches that name another."""
    objects, *others = own.writable
    yield from (it for it in objects.iterdir() if it.is_symlink() and it not in own.read_only)
    for top in others:
        for folder, folders, files in os.walk(top):
            paths = [Path(folder, name) for name in (*folders, *files)]
            folders[:] = [name for name in folders if Path(folder, name) not in own.read_only]
            for path in paths:
                if path.is_symlink() or path.is_fifo():
                    yield path
                elif top == own.branches and path.is_file() and path.suffix != ".lock":
                    with suppress(FileNotFoundError), path.open("rb") as file:
                        if not _COMMIT.fullmatch(file.read(100)):
                            yield path


def _false_rebases(own: OwnBranch) -> list[Path]:
    """To end a rebase runs its commands and moves the branch it names. A true one leaves HEAD."""
    if branch_of(own.private) != own.name:
        return []
    folders = (own.private / "rebase-merge", own.private / "rebase-apply")
    return [folder for folder in folders if (folder / "head-name").exists()]


def _last_logged(private: Path) -> str | None:
    try:
        return (private / "logs/HEAD").read_bytes().splitlines()[-1].split(b" ")[1].decode()
    except OSError, IndexError, UnicodeDecodeError:
        return None


def _set_aside(path: Path) -> str:
    names = (path.with_name(f"{path.name}.disabled-{number}") for number in count(1))
    try:
        _make_writable(path.parent)
        aside = path.rename(next(name for name in names if not os.path.lexists(name)))
        outcome = f"The hub renamed it to {aside.name}."
    except OSError as error:
        outcome = f"Remove it: the hub could not ({error.strerror})."
    return (
        f"{path} appeared during this turn, and could make git or an agent run commands outside"
        f" the sandbox. {outcome}"
    )


def _remove(path: Path, harm: str) -> str:
    _make_writable(path.parent)
    path.unlink(missing_ok=True)
    return f"{path} could make git {harm}, so the hub removed it."


def _make_writable(folder: Path) -> None:
    if not os.access(folder, os.W_OK):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
