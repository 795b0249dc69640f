"""What a worktree has changed since it began, committed or not."""

import asyncio
import os
from collections.abc import Sequence
from typing import NamedTuple

from threadpost.providers.git.command import GitError
from threadpost.providers.git.inspection import NOT_INTO_SUBMODULES, inspecting
from threadpost.providers.git.ledger import WorktreeRecord
from threadpost.providers.git.repository import Repository, items

PATCH_BYTES = 4_000_000

# git compares each file with each path that it is given, so past this many it is given none.
_PATHS_AT_MOST = 100

# Whatever the user's config says, this runs no other program and has one form.
_DIFF = (
    *("-c", "core.quotePath=false", "-c", "diff.autoRefreshIndex=true"),
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color"),
    *("--no-renames", "--submodule=short", NOT_INTO_SUBMODULES, f"-O{os.devnull}"),
    *("--src-prefix=a/", "--dst-prefix=b/", "-z"),
)


class ChangedFile(NamedTuple):
    path: str
    added: int | None  # Lines. A binary file has none.
    removed: int | None


class Commit(NamedTuple):
    commit: str
    subject: str


class Changes(NamedTuple):
    branch: str | None
    files: list[ChangedFile]
    commits: list[Commit]
    uncommitted: list[str]
    patch: str | None
    patch_is_cut: bool


async def changes_of(
    repository: Repository, record: WorktreeRecord, *, with_patch: bool
) -> Changes | None:
    """None where both the worktree and its branch are gone."""
    if (found := await _tip(repository, record)) is None:
        return None
    revision, tip = found
    worktree, uncommitted = record.worktree, []
    forms = [("--numstat", -1), ("--patch", PATCH_BYTES + 1)][: 1 + with_patch]
    if _has_files(record):
        with inspecting(repository, worktree.path, worktree.git_dir, tip) as inspection:
            status = await inspection.status()
            uncommitted = status.paths
            if uncommitted:
                await inspection.track(status.untracked)
            # With nothing uncommitted, git need not look at every file again.
            ends = (record.base,) if uncommitted else (record.base, tip)
            counts, *patches = [
                await inspection.git(*_DIFF, form, *ends, "--", max_bytes=limit)
                for form, limit in forms
            ]
    else:
        counts, *patches = [
            (await repository.git(*_DIFF, form, record.base, tip, "--", max_bytes=limit)).checked()
            for form, limit in forms
        ]
    patch, is_cut = _whole_lines(patches[0]) if patches else (None, False)
    commits = await _commits(repository, record.base, tip)
    is_head = revision == worktree.head
    branch = (
        await repository.branch_at(revision) if is_head else revision.removeprefix("refs/heads/")
    )
    return Changes(
        branch, [*map(_changed_file, items(counts))], commits, uncommitted, patch, is_cut
    )


async def overlaps(
    repository: Repository, others: Sequence[WorktreeRecord], paths: list[str]
) -> list[list[str]]:
    """For each of the other worktrees, which of these paths it has changed too."""
    limit, wanted = asyncio.Semaphore(os.cpu_count() or 1), set(paths)
    narrowed = paths if len(paths) <= _PATHS_AT_MOST else []

    async def shared(record: WorktreeRecord) -> list[str]:
        async with limit:
            try:
                return sorted(wanted.intersection(await _touched(repository, record, narrowed)))
            except GitError:
                return []  # Its own `diff` says what is wrong with it.

    return await asyncio.gather(*map(shared, others)) if paths else [[] for _ in others]


async def _touched(repository: Repository, record: WorktreeRecord, paths: list[str]) -> list[str]:
    worktree = record.worktree
    if _has_files(record):
        with inspecting(repository, worktree.path, worktree.git_dir, record.base) as inspection:
            return (await inspection.status(paths)).paths
    if found := await _tip(repository, record):
        _, tip = found
        return items(
            (await repository.git(*_DIFF, "--name-only", record.base, tip, "--")).checked()
        )
    return []


def _has_files(record: WorktreeRecord) -> bool:
    """Whatever has become of its `.git`, which an inspection does not read."""
    worktree = record.worktree
    is_there = os.path.isdir(worktree.path) and not os.path.islink(worktree.path)
    return is_there and os.path.isdir(worktree.git_dir) and not record.destination


async def _tip(repository: Repository, record: WorktreeRecord) -> tuple[str, str] | None:
    """The name of its latest commit, and that commit."""
    worktree = record.worktree
    for revision in (record.destination or worktree.head, f"refs/heads/{worktree.branch}"):
        if commit := await repository.commit(revision):
            return revision, commit
    return None


async def _commits(repository: Repository, base: str, tip: str) -> list[Commit]:
    options = "-z", "--format=%H %s", "--encoding=UTF-8", "--no-show-signature"
    listing = (await repository.git("log", *options, f"{base}..{tip}", "--")).checked()
    return [Commit(*entry.split(" ", 1)) for entry in items(listing)]


def _changed_file(entry: str) -> ChangedFile:
    added, removed, path = entry.split("\t", 2)
    return ChangedFile(path, *(None if it == "-" else int(it) for it in (added, removed)))


def _whole_lines(patch: str) -> tuple[str, bool]:
    if len(os.fsencode(patch)) >= PATCH_BYTES:
        return patch[: patch.rfind("\n") + 1], True
    return patch and f"{patch}\n", False
