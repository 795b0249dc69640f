"""A repository of 50,000 files with 50 worktrees: each command beside the git that it needs.

The worktrees that are made, compared and removed are whole. In the others, `diff` and git read
only the index and the changed files. So those have a whole index, but one folder of files.

The repository lies in memory where there is room, since a disk can take minutes to delete so many
files, for git and the hub alike. The hub's home, which it syncs, stays on the disk.
"""

import asyncio
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from stage import Line, median_ms, unstarted_hub

from support.hub import Hub, git, repository
from support.repositories import commit, new_worktree, write

FILES = int(os.environ.get("BENCH_FILES", 50_000))
WORKTREES, FILES_IN_A_FOLDER = 50, 100
SLOW_TIMES, QUICK_TIMES = 3, 101
MEMORY, ROOM_BYTES = "/dev/shm", 2 * 1024**3
CHANGED = [f"0/{number}.txt" for number in range(5)]


class Stopwatch:
    def __init__(self) -> None:
        self.taken: defaultdict[str, list[float]] = defaultdict(list)

    def __call__[T](
        self, name: str, action: Callable[..., T], *given: object, **named: object
    ) -> T:
        start = time.monotonic()
        result = action(*given, **named)
        self.taken[name].append(time.monotonic() - start)
        return result


def fill(project: Path) -> None:
    """One commit with all the files, of which the checkout shows one folder."""
    head = "commit refs/heads/main\ncommitter B <b@invalid> 0 +0000\ndata 0\nfrom main^0\n"
    files = (
        f"M 644 inline {n // FILES_IN_A_FOLDER}/{n % FILES_IN_A_FOLDER}.txt\ndata <<.\n{n}\n.\n"
        for n in range(FILES)
    )
    git(project, "sparse-checkout", "set", "0")
    stream = head + "".join(files)
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project, input=stream, text=True, check=True
    )
    git(project, "reset", "--hard")


def work_in(worktree: Path) -> None:
    commit(worktree, dict.fromkeys(CHANGED[:3], "committed\n"))
    write(worktree, {CHANGED[3]: "edited\n", "0/new.txt": "new\n"})


def diff_with_git(worktree: Path, others: list[Path], base: str) -> None:
    git(worktree, "status", "--porcelain", "--untracked-files=all")
    git(worktree, "diff", "--numstat", "--patch", base)
    git(worktree, "log", "--oneline", f"{base}..")
    for other in others:
        git(other, "--no-optional-locks", "status", "--porcelain", "--", *CHANGED)


def clean_with_git(project: Path, worktree: Path) -> None:
    git(project, "worktree", "remove", str(worktree))
    git(project, "branch", "--delete", worktree.name)


def timings(hub: Hub) -> dict[str, list[float]]:
    project, timed = hub.project, Stopwatch()
    fill(project)
    base = git(project, "rev-parse", "HEAD")
    others = [new_worktree(hub)[1] for _ in range(WORKTREES - 1)]
    git(project, "config", "--unset", "extensions.worktreeConfig")  # Now none is sparse.
    for other in others[::10]:
        write(other, {CHANGED[0]: "theirs\n"})

    for _ in range(SLOW_TIMES):
        theirs = project.with_name("theirs")
        timed("git new", git, project, "worktree", "add", "-b", theirs.name, str(theirs))
        git(theirs, "status")  # As its agent would have.
        timed("git clean", clean_with_git, project, theirs)
        thread, ours = timed("new", new_worktree, hub)
        git(ours, "status")
        hub.call("archive", thread=thread)
        assert len(timed("clean", hub.call, "clean", folder=str(project))["removed"]) == 1

    thread, worktree = new_worktree(hub)
    work_in(worktree)
    for _ in range(SLOW_TIMES):
        timed("git diff", diff_with_git, worktree, others, base)
        changes = timed("diff", hub.call, "diff", thread=thread, patch=True)
        assert (len(changes["files"]), len(changes["overlaps"])) == (5, 5)

    me = hub.external()
    for _ in range(QUICK_TIMES):
        timed("git wait", git, project, "rev-parse", "--git-common-dir")
        assert timed("wait", hub.call, "wait", folder=str(project))["outcome"] == "finished"
        timed("git list", git, project, "worktree", "list")
        assert len(timed("list", me.call, "thread_list", limit=100)["threads"]) == WORKTREES
    return timed.taken


async def measure() -> AsyncIterator[Line]:
    has_room = os.path.isdir(MEMORY) and shutil.disk_usage(MEMORY).free > ROOM_BYTES
    with TemporaryDirectory(dir=MEMORY if has_room else None) as folder, unstarted_hub() as hub:
        hub.project = repository(Path(folder, "project").resolve())
        taken = await asyncio.to_thread(timings, hub.start())
    for name, job, against in (
        ("new", "a new worktree", "`git worktree add`"),
        ("diff", "`diff`", "`git diff`, `git log`, and `git status` in each worktree"),
        ("clean", "`clean` of one worktree", "`git worktree remove` and `git branch -d`"),
        ("wait", "`wait`, for a project that has finished", "`git rev-parse`"),
        ("list", "`thread_list`", "`git worktree list`"),
    ):
        ours, theirs = median_ms(taken[name]), median_ms(taken[f"git {name}"])
        yield Line(f"{job}, {FILES:,} files", ours, "ms", against, theirs, "≤", 1.3)
