"""The operator's `diff` and `clean`: what the threads' worktrees hold, and removing them."""

import asyncio
import os
from contextlib import suppress
from typing import NamedTuple

from threadpost.actors.system import ActorSystem
from threadpost.domain.records import Place
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.state import State
from threadpost.domain.text import storable
from threadpost.providers.git.changes import changes_of, overlaps
from threadpost.providers.git.cleaning import Cleaner
from threadpost.providers.git.command import GitError
from threadpost.providers.git.layout import Worktree
from threadpost.providers.git.ledger import WorktreeRecord
from threadpost.providers.git.workspaces import GitWorkspaces
from threadpost.providers.git.worktrees import Worktrees

_STOPPING_SECONDS = 15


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


class CleanedWorktree(Result):
    thread_id: str
    title: str | None  # A purged thread has none.
    workspace: str
    branch: str
    reason: str | None = None  # Why it was kept.


class Cleaned(Result):
    removed: list[CleanedWorktree]
    kept: list[CleanedWorktree]


class _Thread(NamedTuple):
    """What is needed of a thread, as it was at one moment."""

    id: str
    title: str
    place: Place
    is_active: bool


async def diff(system: ActorSystem, thread_id: str, *, patch: bool = False) -> Diff:
    worktrees = _worktrees(system)
    project = await system.look(lambda state: state.threads[thread_id].project)
    threads = await system.look(_in_worktrees, project)
    me = next((it for it in threads if it.id == thread_id), None)
    if me is None or (record := worktrees.record_of(me.place)) is None:
        raise Refused(
            "invalid",
            f"{thread_id} has no worktree that Threadpost made, so its changes cannot be told from"
            " yours. Use `git diff`, and next time `new --worktree`.",
        )
    others = [
        (thread, theirs)
        for thread in threads
        if thread.is_active and (theirs := worktrees.record_of(thread.place))
        if theirs.path != record.path
    ]
    try:
        repository = await worktrees.repository(project, record.origin)
        changes = await changes_of(repository, record, with_patch=patch)
        if changes is None:
            raise Refused("missing", f"{thread_id} has neither a worktree nor a branch at present.")
        paths = [file.path for file in changes.files]
        shared = await overlaps(repository, [theirs for _, theirs in others], paths)
    except GitError as error:
        raise Refused("unavailable", storable(error.reason)) from None
    return Diff(
        thread_id=thread_id,
        branch=changes.branch and storable(changes.branch),
        base=record.base,
        files=[
            ChangedFile(path=storable(it.path), added=it.added, removed=it.removed)
            for it in changes.files
        ],
        commits=[Commit(commit=it.commit, subject=storable(it.subject)) for it in changes.commits],
        uncommitted=[*map(storable, changes.uncommitted)],
        overlaps=[
            Overlap(thread_id=thread.id, title=thread.title, paths=[*map(storable, both)])
            for (thread, _), both in zip(others, shared, strict=True)
            if both
        ],
        patch=changes.patch and storable(changes.patch),
        patch_is_cut=changes.patch_is_cut or None,
    )


async def clean(system: ActorSystem, project: str) -> Cleaned:
    worktrees = _worktrees(system)
    await _let_archived_agents_end(system, project)
    threads = await system.look(_in_worktrees, project)
    titles = {thread.id: thread.title for thread in threads}
    # The ledger also has those of purged threads, and the journal those from before the ledger.
    known = [
        *worktrees.ledger.of_project(project),
        *(worktrees.record_of(t.place) for t in threads),
    ]
    records = {record.path: record for record in known if record}
    cleaned = Cleaned(removed=[], kept=[])
    if not records:
        return cleaned
    try:
        origin = next(filter(None, (record.origin for record in records.values())), None)
        cleaner = await Cleaner.open(worktrees, await worktrees.repository(project, origin))
    except GitError as error:
        raise Refused("unavailable", storable(error.reason)) from None

    async def in_use(worktree: Worktree) -> str | None:
        return await system.look(_why_it_is_in_use, worktree)

    async def clean_one(record: WorktreeRecord) -> str | None:
        async with at_once:
            return await cleaner.clean(record, in_use)

    at_once = asyncio.Semaphore(os.cpu_count() or 1)
    present = [record for record in records.values() if cleaner.finds(record.worktree)]
    reasons = await asyncio.gather(*map(clean_one, present))
    for record, reason in zip(present, reasons, strict=True):
        name = record.worktree.name
        (cleaned.kept if reason else cleaned.removed).append(
            CleanedWorktree(
                thread_id=name,
                title=titles.get(name),
                workspace=record.path,
                branch=record.worktree.branch,
                reason=reason and storable(reason),
            )
        )
    # The rest of the ledger is for threads that may be restored.
    needed = {it.place.workspace for it in await system.look(_in_worktrees, project)}
    for path in records.keys() - needed - {it.workspace for it in cleaned.kept}:
        worktrees.ledger.forget(path)
    return cleaned


def _worktrees(system: ActorSystem) -> Worktrees:
    if not isinstance(system.workspaces, GitWorkspaces):
        raise Refused("invalid", "This hub is simulated, and its worktrees hold no files.")
    return system.workspaces.worktrees


def _in_worktrees(state: State, project_id: str) -> list[_Thread]:
    if (project := state.projects.get(project_id)) is None:
        return []
    return [
        _Thread(thread.id, thread.name, thread.place, thread.life == "active")
        for thread in (*project.active.values(), *project.inactive.values())
        if thread.workspace_kind == "worktree"
    ]


def _why_it_is_in_use(state: State, worktree: Worktree) -> str | None:
    """Threads of any project count: a submodule in it is a project of its own."""
    inside = worktree.path + os.sep
    for thread in state.threads.values():
        if (thread.workspace + os.sep).startswith(inside):
            own = thread.id == worktree.name
            who = "Its thread" if own else f"“{thread.name}” ({thread.id}) works in it, and"
            if thread.life in ("active", "proposed"):
                return f"{who} is not archived."
            if thread.terminal_process:
                return f"{who} has its terminal open."
            if thread.has_agent:
                return f"{who} is still stopping."
    return None


async def _let_archived_agents_end(system: ActorSystem, project_id: str) -> None:
    """So that `clean` can follow `archive` at once."""

    def are_stopping(state: State) -> bool:
        project = state.projects.get(project_id)
        return project is not None and any(it.has_agent for it in project.inactive.values())

    with suppress(TimeoutError), system.watching() as changed:
        async with asyncio.timeout(_STOPPING_SECONDS):
            while await system.look(are_stopping):
                await changed.wait()
                changed.clear()
