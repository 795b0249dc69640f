"""Checks a worktree out, for the first time or after the user has removed it.

Its files are put together aside, and then moved into place. So a folder that is there is whole,
whenever the hub or git was stopped.
"""

import asyncio
import contextlib
import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from threadpost.providers.git.command import GitError, run_slow
from threadpost.providers.git.includes import copy_included
from threadpost.providers.git.jobs import Progress
from threadpost.providers.git.layout import Worktree, head_name, read_line
from threadpost.providers.git.ledger import STEPS, WorktreeLedger, WorktreeRecord
from threadpost.providers.git.repository import Checkout, Repository
from threadpost.providers.git.submodules import submodule_with_own_commits

_AS_IT_WAS = (
    "Your worktree was removed, and has been made again from {start}."
    " It has what was committed there. Whatever you had not committed is gone."
)
_AFRESH = (
    "Your worktree and its branch were removed. Both have been made again from the user's present"
    " commit, {start}. That has your earlier work only if the user merged it, so look first."
)

log = logging.getLogger(__name__)


async def check_out(
    repository: Repository,
    record: WorktreeRecord,
    ledger: WorktreeLedger,
    registry: asyncio.Lock,
    *,
    has_setup: bool,
    is_new: bool,
) -> None:
    """`registry` guards the project's list of worktrees: git trips over one that is half added."""
    worktree = record.worktree
    await _check_room(repository, worktree)
    left = None if is_new else await _where_it_was_left(repository, record)
    if "files" not in record.steps_left:
        if left is None:
            record.base = record.users_commit = await _users_head(repository, record)
        record.notice = (_AS_IT_WAS if left else _AFRESH).format(start=left or record.base[:12])
        record.remade += 1
        record.steps_left = [*STEPS]
    start = left or record.base
    # The hook and the set-up run the worktree's code outside any sandbox, so it must be the user's.
    detour = await _detour(repository, record, start) if has_setup or repository.hook else None
    record.destination = (left or worktree.branch) if detour else None
    record.set_up_at = detour if has_setup else None
    ledger.write(record)
    await discard(worktree, registry)
    try:
        if detour and not left:
            (await repository.git("branch", worktree.branch, start)).checked()
        new_branch = () if left or detour else ("-b", worktree.branch)
        await _add(repository, registry, *new_branch, "--", worktree.aside, detour or start)
        # What `git worktree add` would do next, but without holding up the other worktrees.
        filling = "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"
        (await repository.write_files(worktree.aside, *filling)).checked()
        await copy_included(repository, worktree.aside)
        async with registry:
            _move_into_place(worktree)
    finally:
        if os.path.lexists(worktree.path):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(worktree.aside))
        else:
            await discard(worktree, registry)


async def end_detour(repository: Repository, worktree: Worktree, destination: str) -> None:
    """Go on to the commits that threads made. What the set-up changed stays, where it can."""
    going = "checkout", "--quiet", "--no-recurse-submodules"
    if not (await repository.write_files(worktree.path, *going, destination, "--")).ok:
        (
            await repository.write_files(worktree.path, *going, "--force", destination, "--")
        ).checked()


async def _detour(repository: Repository, record: WorktreeRecord, start: str) -> str | None:
    """The user's latest commit below `start`, unless that is `start` itself."""
    if start == record.users_commit:
        return None
    users = [await _users_head(repository, record), *filter(None, [record.users_commit])]
    common = await repository.git("merge-base", "--", start, *users)
    latest = common.output if common.ok else users[0]
    return None if latest == await repository.commit(start) else latest


async def _add(repository: Repository, registry: asyncio.Lock, *arguments: str) -> None:
    """It takes a moment, and is not cut short: half of it would break the user's git."""
    async with registry:
        adding = asyncio.create_task(repository.git("worktree", "add", "--no-checkout", *arguments))
        try:
            (await asyncio.shield(adding)).checked()
        finally:
            await asyncio.wait([adding])


def _move_into_place(worktree: Worktree) -> None:
    """`git worktree move` would read every other worktree, and take a tenth of the whole time."""
    folder = os.path.join(os.path.realpath(os.path.dirname(worktree.path)), worktree.name)
    git_dir = worktree.git_dir
    there, back = git_dir, os.path.join(folder, ".git")
    if not os.path.isabs(read_line(f"{git_dir}/gitdir")):  # By `worktree.useRelativePaths`.
        there, back = os.path.relpath(there, folder), os.path.relpath(back, git_dir)
    Path(worktree.aside, ".git").write_bytes(os.fsencode(f"gitdir: {there}\n"))
    Path(git_dir, "gitdir").write_bytes(os.fsencode(f"{back}\n"))
    os.rename(worktree.aside, folder)


async def discard(worktree: Worktree, registry: asyncio.Lock) -> None:
    """Delete what stands aside, and git's record of a worktree whose folder is gone."""
    async with registry:
        # Not `git worktree prune`, which would also forget the user's own absent worktrees.
        await _delete(worktree.git_dir)
    await _delete(os.path.dirname(worktree.aside))


async def _delete(folder: str) -> None:
    if os.path.lexists(folder):
        await asyncio.to_thread(_delete_tree, folder)


def _delete_tree(folder: str) -> None:
    try:
        shutil.rmtree(folder)
    except PermissionError:  # Some tools, such as Go, leave folders that are read-only.
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder)


async def run_hook(
    repository: Repository, worktree: Worktree, environment: Mapping[str, str], progress: Progress
) -> None:
    """The checkout's `post-checkout`, as `git worktree add` runs it. Its failure undoes nothing."""
    if (hook := repository.hook) and (head := await repository.commit(worktree.head)):
        progress("The post-checkout hook is running in its worktree.")
        ran = await run_slow([hook, "0" * len(head), head, "1"], worktree.path, environment)
        if not ran.ok:
            log.warning("%s failed in %s: %s", hook, worktree.path, ran.cause)


async def _check_room(repository: Repository, worktree: Worktree) -> None:
    path = worktree.path
    with contextlib.suppress(OSError):
        os.rmdir(path)  # An agent that is still running may have put an empty folder back.
    if os.path.lexists(path):
        raise GitError(
            f"{path} is no longer its worktree: git's link to the project is gone or was changed."
            " Save what you need from that folder and remove it, and the worktree is made again."
        )
    if moved := worktree.moved_to():
        raise GitError(f"Its worktree was moved to {moved}. Move it back to {path}, or remove it.")
    if worktree.is_locked():
        raise GitError(f"Its worktree is locked and absent: put {path} back, or unlock it.")
    if submodule := await submodule_with_own_commits(repository, worktree):
        raise GitError(
            f"Its worktree was deleted, and only {submodule} has some commits of a submodule."
            " Fetch them from there, or give them up with `git worktree prune`."
        )


async def _where_it_was_left(repository: Repository, record: WorktreeRecord) -> str | None:
    """A branch that no checkout is on, or the commit of a detached HEAD. None if all is gone."""
    worktree = record.worktree
    if record.destination and await repository.commit(record.destination):
        branch: str | None = record.destination
    elif os.path.isdir(worktree.git_dir) and (commit := await repository.commit(worktree.head)):
        if (branch := await repository.branch_at(worktree.head)) is None:
            return commit
    elif await repository.commit(f"refs/heads/{worktree.branch}"):
        branch = worktree.branch
    else:
        return None
    assert branch
    if elsewhere := checked_out_elsewhere(await repository.checkouts(), worktree, branch):
        is_there = os.path.isdir(elsewhere)
        remedy = "Switch to another branch there" if is_there else "Run `git worktree prune`"
        raise GitError(
            f"Its worktree is gone, and its branch {branch} is checked out in {elsewhere}."
            f" {remedy}, and the worktree is made again."
        )
    return branch


def checked_out_elsewhere(checkouts: list[Checkout], worktree: Worktree, branch: str) -> str | None:
    own = os.path.realpath(worktree.path), os.path.realpath(worktree.aside)
    return next((it.path for it in checkouts if it.branch == branch and it.path not in own), None)


async def _users_head(repository: Repository, record: WorktreeRecord) -> str:
    """Where the user stands, which is where merged work is."""
    head = head_name(record.project, record.origin) if record.origin else None
    if commit := await repository.commit(head or "HEAD") or record.users_commit:
        return commit
    raise GitError("Its worktree cannot be made, because the checkout has no commit to start at.")
