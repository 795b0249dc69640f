"""What a worktree has changed since it began, committed or not."""

import asyncio
import os
from collections.abc import Sequence
from typing import NamedTuple

from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.text import storable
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


class Worker(NamedTuple):
    """A thread, and the worktree that it works in."""

    id: str
    title: str
    record: WorktreeRecord


class ChangedFile(Result):
    path: str
    added: int | None  # Lines. A binary file has none.
    removed: int | None


class Commit(Result):
    commit: str
    subject: str


class Overlap(Result):
    thread_id: str
    title: str
    paths: list[str]


class Diff(Result):
    thread_id: str
    branch: str | None
    base: str
    files: list[ChangedFile]
    commits: list[Commit]  # Newest first.
    uncommitted: list[str]
    overlaps: list[Overlap]
    patch: str | None = None
    patch_is_cut: bool | None = None


async def diff_of(
    repository: Repository, me: Worker, others: Sequence[Worker], *, with_patch: bool
) -> Diff:
    record = me.record
    if (found := await _tip(repository, record)) is None:
        raise Refused("missing", f"{me.id} has neither a worktree nor a branch at present.")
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
    files = [entry.split("\t", 2) for entry in items(counts)]
    return Diff(
        thread_id=me.id,
        branch=branch and storable(branch),
        base=record.base,
        files=[_changed_file(*it) for it in files],
        commits=commits,
        uncommitted=[*map(storable, uncommitted)],
        overlaps=await _overlaps(repository, others, [path for *_, path in files]),
        patch=patch and storable(patch),
        patch_is_cut=is_cut or None,
    )


async def _overlaps(
    repository: Repository, others: Sequence[Worker], paths: list[str]
) -> list[Overlap]:
    """The other threads that have changed some of these paths too."""
    limit, wanted = asyncio.Semaphore(os.cpu_count() or 1), set(paths)
    narrowed = paths if len(paths) <= _PATHS_AT_MOST else []

    async def overlap(other: Worker) -> Overlap:
        async with limit:
            try:
                both = wanted.intersection(await _touched(repository, other.record, narrowed))
            except GitError:
                both = set()  # Its own `diff` says what is wrong with it.
        return Overlap(thread_id=other.id, title=other.title, paths=[*map(storable, sorted(both))])

    return [it for it in await asyncio.gather(*map(overlap, others)) if it.paths] if paths else []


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
    entries = (entry.split(" ", 1) for entry in items(storable(listing)))
    return [Commit(commit=commit, subject=subject) for commit, subject in entries]


def _changed_file(added: str, removed: str, path: str) -> ChangedFile:
    plus, minus = (None if it == "-" else int(it) for it in (added, removed))
    return ChangedFile(path=storable(path), added=plus, removed=minus)


def _whole_lines(patch: str) -> tuple[str, bool]:
    if len(os.fsencode(patch)) >= PATCH_BYTES:
        return patch[: patch.rfind("\n") + 1], True
    return patch and f"{patch}\n", False
