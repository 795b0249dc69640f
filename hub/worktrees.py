"""The operator's `diff` and `clean`: what the threads' worktrees hold, and removing them."""

import asyncio
import os

from threadpost.actors.system import ActorSystem
from threadpost.domain.records import ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.state import State
from threadpost.domain.text import storable
from threadpost.providers.git.changes import Diff as Diff
from threadpost.providers.git.changes import Worker, diff_of
from threadpost.providers.git.cleaning import Cleaner
from threadpost.providers.git.command import GitError
from threadpost.providers.git.layout import Worktree
from threadpost.providers.git.ledger import WorktreeRecord
from threadpost.providers.git.workspaces import GitWorkspaces
from threadpost.providers.git.worktrees import Worktrees

_STOPPING_SECONDS = 15


class CleanedWorktree(Result):
    thread_id: str
    title: str | None  # A purged thread has none.
    workspace: str
    branch: str
    reason: str | None = None  # Why it was kept.


class Cleaned(Result):
    removed: list[CleanedWorktree]
    kept: list[CleanedWorktree]


async def diff(system: ActorSystem, thread_id: str, *, patch: bool) -> Diff:
    worktrees = _worktrees(system)
    project = await system.look(lambda state: state.threads[thread_id].project)
    workers = {
        thread.id: Worker(thread.id, thread.name, record)
        for thread in await system.look(_in_worktrees, project)
        if thread.life == "active" or thread.id == thread_id
        if (record := worktrees.record_of(thread.place))
    }
    if (me := workers.get(thread_id)) is None:
        raise Refused(
            "invalid",
            f"{thread_id} has no worktree that Threadpost made, so its changes cannot be told from"
            " yours. Use `git diff`, and next time `new --worktree`.",
        )
    others = [it for it in workers.values() if it.record.path != me.record.path]
    try:
        repository = await worktrees.repository(project, me.record.origin)
        return await diff_of(repository, me, others, with_patch=patch)
    except GitError as error:
        raise Refused("unavailable", storable(error.reason)) from None


async def clean(system: ActorSystem, project: str) -> Cleaned:
    worktrees = _worktrees(system)
    # So that `clean` can follow `archive` at once.
    await system.until(lambda state: not _are_stopping(state, project), _STOPPING_SECONDS)
    threads = await system.look(_in_worktrees, project)
    titles = {thread.id: thread.name for thread in threads}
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
    needed = {it.workspace for it in await system.look(_in_worktrees, project)}
    for path in records.keys() - needed - {it.workspace for it in cleaned.kept}:
        worktrees.ledger.forget(path)
    return cleaned


def _worktrees(system: ActorSystem) -> Worktrees:
    if not isinstance(system.workspaces, GitWorkspaces):
        raise Refused("invalid", "This hub is simulated, and its worktrees hold no files.")
    return system.workspaces.worktrees


def _in_worktrees(state: State, project: str) -> list[ThreadRecord]:
    return [thread for thread in state.threads_of(project) if thread.workspace_kind == "worktree"]


def _are_stopping(state: State, project: str) -> bool:
    return any(it.has_agent and it.life != "active" for it in state.threads_of(project))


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
